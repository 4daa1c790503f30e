"""The graph of a table that Dask's workers read, by the plan and the rules of one machine.

Each worker checks its own rows, and the client numbers the nodes from the distinct ids.
"""

import os
import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.backend import CPU, Csr
from gpumod.backend.building import Edges
from gpumod.backend.memory import require_memory
from gpumod.backend.selection import sharded_backend
from gpumod.backend.sharded import symmetric_rows
from gpumod.backend.sharded.workers import Future, Workers, current_client
from gpumod.errors import InputError, InsufficientMemory
from gpumod.graph import Graph, Nodes, Sides, assembled_graph
from gpumod.graph.edges import NO_EDGES, Assembly, drop_loops_and_zeros, weigh
from gpumod.graph.nodes import check_node_count
from gpumod.graph.weights import are_weighted, in_units, unit_of
from gpumod.io.arguments import EdgeOptions
from gpumod.io.table.batches import text_buffers
from gpumod.io.table.cells import TEXT, Cells, joined
from gpumod.io.table.edges import from_pandas
from gpumod.io.table.ids import checked_ids, number_ends
from gpumod.io.table.names import ENDS
from gpumod.io.table.plan import EdgePlan
from gpumod.io.table.spread import Spread, spread_frame, spread_parquet
from gpumod.runtime.progress import report
from gpumod.runtime.resources import free_memory

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

_BYTES_A_ROW = 80  # that one machine needs to read and cluster a row, besides the frame itself
_SHARDED_BYTES_A_ROW = 64  # that the workers need between them

_SAMPLED_ROWS = 1 << 14  # from which the shards' bounds are set


@dataclass(frozen=True, eq=False)
class _Piece:
    """Some rows of the table, checked."""

    rows: Edges  # whose ends are ids in Arrow, until they are numbered
    dropped: int  # for a missing id
    checksum: int
    self_loops: int = 0  # which are dropped once the ends are numbered


class _Survey(NamedTuple):
    ends: np.ndarray  # a sample of them
    self_loops: int
    kept: int
    heaviest: float
    has_weights: bool


def from_frame(frame: "DataFrame", options: EdgeOptions, device: str) -> Graph:
    """With device "auto" it is gathered if it fits. "dask" never gathers, and any other does."""
    if device != "dask":
        import dask

        sizes = dask.compute(frame.index.size, frame.memory_usage(deep=True).sum())
        if (needed := int(_BYTES_A_ROW * sizes[0] + 2 * sizes[1])) <= free_memory():
            return from_pandas(frame.compute(), options)
        if device != "auto":
            raise InsufficientMemory(
                f"the frame needs about {needed / 2**30:,.1f} GiB, and less is free here: "
                "choose device dask, which leaves the edges on the workers"
            )
    try:
        workers = Workers(current_client())
    except InputError as error:
        if device == "dask":
            raise
        raise InsufficientMemory(f"the frame is too large for this machine, and {error}") from None
    return _sharded(workers, spread_frame(workers, frame, options))


def from_parquet(path: str | os.PathLike[str], options: EdgeOptions) -> Graph:
    """Every worker must see the file or the folder at the same path."""
    workers = Workers(current_client())
    return _sharded(workers, spread_parquet(workers, path, options))


def _sharded(workers: Workers, table: Spread) -> Graph:
    plan = table.plan
    report("checking the rows")
    pieces = table.read(partial(_checked, plan))
    sizes, dropped, checksums = zip(*workers.gather(workers.beside(pieces, _facts)), strict=True)
    rows = sum(sizes)
    if not rows:
        raise InputError(NO_EDGES)
    require_memory(sharded_backend(workers, 2 * rows), _SHARDED_BYTES_A_ROW * rows, "Drop edges")
    pieces = [piece for piece, size in zip(pieces, sizes, strict=True) if size]

    report(f"numbering the nodes of {rows:,} rows")
    nodes = _nodes(workers, pieces, table)
    sides = (nodes.left, nodes.right) if isinstance(nodes, Sides) else (nodes,)
    size = sum(map(len, sides))
    check_node_count(size)
    sides = workers.put([pa.array(x, TEXT) if x.dtype == object else x for x in sides])
    pieces = workers.beside(pieces, _numbered, sides, workers.put(frozenset(checksums)))
    surveys = workers.gather(workers.beside(pieces, _survey, rows))
    kept = sum(each.kept for each in surveys)
    if not kept:
        raise InputError(NO_EDGES)

    report(f"sharing out {kept:,} edges")
    unit = unit_of(max(each.heaviest for each in surveys))
    sample = np.concatenate([each.ends for each in surveys])
    shares = np.quantile(sample, np.arange(1, len(workers)) / len(workers))
    bounds = np.r_[0, shares, size].astype(np.int64)
    has_weights = any(each.has_weights for each in surveys)
    pieces = workers.beside(pieces, _edges, unit, has_weights)
    arrays, listing = symmetric_rows(workers, pieces, bounds, has_weights)
    matrix = Csr(sharded_backend(workers, len(arrays[1])), *arrays)

    assembly = Assembly(
        adjacency=matrix.reweighted(None) if plan.options.ignore_weights else matrix,
        unit=unit,
        nodes=nodes,
        weighing=plan.options.weighing,
        has_weights=has_weights,
        rows=rows,
        self_loops=sum(each.self_loops for each in surveys),
        kept=kept,
        listing=listing,
    )
    return replace(plan.explained(assembled_graph(assembly), nodes, sum(dropped)), home=CPU)


def _checked(plan: EdgePlan, number: int, cells: Cells) -> _Piece:
    count = len(cells.columns[0])
    if count:
        cells = plan.ends_and_weights(cells)
    if not len(cells.columns[0]):
        return _Piece(Edges((), (), None), count, number)
    source, target = (checked_ids(cells.columns[at], ENDS[at], cells.locate) for at in (0, 1))
    rows = Edges(source, target, plan.weights(cells))
    weigh(rows, plan.options.weighing, cells.locate)
    return _Piece(rows, count - len(source), _checksum(rows, number))


def _checksum(rows: Edges, start: int) -> int:
    for chunk in (*rows.source.chunks, *rows.target.chunks):
        if chunk.type == TEXT:
            offsets, text = text_buffers(chunk)
            start = zlib.crc32(text[offsets[0] : offsets[-1]].data, start)
            start = zlib.crc32(np.diff(offsets).data, start)
        else:
            start = zlib.crc32(chunk.to_numpy(), start)
    return start if rows.weight is None else zlib.crc32(rows.weight, start)


def _facts(piece: _Piece) -> tuple[int, int, int]:
    return len(piece.rows.source), piece.dropped, piece.checksum


def _nodes(workers: Workers, pieces: list[Future], table: Spread) -> Nodes:
    ids = workers.reduce(_united, workers.beside(pieces, _ids))
    cells = Cells([pa.chunked_array([end]) for end in ids], lambda _: f"a row of {table.name}")
    return number_ends(cells, table.plan.options.ids, table.plan.bipartite)[0]


def _ids(piece: _Piece) -> list[pa.Array]:
    return [pc.unique(piece.rows.source), pc.unique(piece.rows.target)]


def _united(one: list[pa.Array], other: list[pa.Array]) -> list[pa.Array]:
    """A column of floats has become integers in the pieces where all of it was whole."""
    return [pc.unique(joined([*both])) for both in zip(one, other, strict=True)]


def _numbered(piece: _Piece, sides: list[Any], checksums: frozenset[int]) -> _Piece:
    """`sides` has the sorted ids of all the nodes, or of each side.

    The rows of a lost worker are read again. Other rows would not fit the graph that was built.
    """
    if piece.checksum not in checksums:
        raise InputError(
            "the table has changed since it was read, and a lost worker's rows had to be read "
            "again: start again, and leave the input as it is while the job runs"
        )
    source = _positions(piece.rows.source, sides[0])
    target = _positions(piece.rows.target, sides[-1])
    if len(sides) == 2:
        target = target + len(sides[0])
    rows = Edges(source, target, piece.rows.weight)
    return replace(piece, rows=rows, self_loops=drop_loops_and_zeros(rows))


def _positions(ids: pa.ChunkedArray, nodes: Any) -> np.ndarray:
    if isinstance(nodes, pa.Array):
        return pc.index_in(ids.cast(TEXT), nodes).to_numpy()
    encoded = ids.combine_chunks().dictionary_encode()
    places = nodes.searchsorted(encoded.dictionary.to_numpy().astype(nodes.dtype))
    return places.astype(np.int32)[encoded.indices.to_numpy()]


def _survey(piece: _Piece, all_rows: int) -> _Survey:
    rows = piece.rows
    step = 1 + all_rows // _SAMPLED_ROWS
    ends = np.r_[rows.source[::step], rows.target[::step]]
    heaviest = 1.0 if rows.weight is None else float(rows.weight.max(initial=0))
    return _Survey(ends, piece.self_loops, len(rows.source), heaviest, are_weighted(rows.weight))


def _edges(
    piece: _Piece, unit: float, has_weights: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    pa.default_memory_pool().release_unused()  # the ids' memory, which Arrow would keep
    rows = piece.rows
    return rows.source, rows.target, in_units(rows.weight, unit) if has_weights else None
