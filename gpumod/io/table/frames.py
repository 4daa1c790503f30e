"""Graphs from tables that Dask's workers read: a Dask frame, or Parquet on a shared disk.

The rules are those of one machine, by its own functions. The top of the table chooses the columns,
each worker checks its own rows, and the client numbers the nodes from the distinct ids.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.backend import CPU, Csr
from gpumod.backend.memory import require_memory
from gpumod.backend.selection import sharded_backend
from gpumod.backend.sharded import symmetric_rows
from gpumod.backend.sharded.workers import Future, Workers, current_client
from gpumod.errors import InputError, InsufficientMemory
from gpumod.graph import (
    NO_EDGES,
    SMALLEST_WEIGHT,
    Graph,
    Reading,
    checked_weights,
    graph_of,
    relative_weights,
)
from gpumod.io.arguments import EdgeOptions, one_line, refusal
from gpumod.io.source import open_source, parsing
from gpumod.io.table.cells import SAMPLE_ROWS, TEXT, Cells, Table
from gpumod.io.table.columns import choose_columns
from gpumod.io.table.ids import checked_ids, with_integer_ids
from gpumod.io.table.tables import arrow_table, from_pandas, from_typed
from gpumod.runtime.progress import report
from gpumod.runtime.resources import free_memory

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

_BYTES_A_ROW = 80  # that one machine needs to read and cluster a row, besides the frame itself
_SHARDED_BYTES_A_ROW = 64  # that the workers need between them

_PIECE_ROWS = 1 << 19  # Parquet's row groups are read together until they have this many
_SAMPLED_ROWS = 1 << 14  # from which the shards' bounds are set


class Piece(NamedTuple):
    """Some rows of the table, checked."""

    source: Any  # ids in Arrow or, once they are numbered, positions in NumPy
    target: Any
    weight: np.ndarray | None
    dropped: int = 0  # for a missing id


@dataclass(frozen=True)
class Spread:
    """A table of which the client has seen only the top."""

    top: Table
    # Has the workers call a function on these columns of each piece, as `Cells`.
    read: Callable[[list[int], Callable[[Cells], Piece]], list[Future]]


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
    return _sharded(workers, _spread_frame(workers, frame), options)


def from_parquet(path: str | os.PathLike[str], options: EdgeOptions) -> Graph:
    """Every worker must see the file or the folder at the same path."""
    workers = Workers(current_client())
    return _sharded(workers, _spread_parquet(workers, path), options)


# The two kinds of table


def _spread_frame(workers: Workers, frame: "DataFrame") -> Spread:
    from dask import delayed

    # A named index is a column, after the others. So is each level of one that `groupby` made.
    index, width = frame._meta.index, len(frame.columns)
    levels = index.nlevels if index.name is not None or index.nlevels > 1 else 0
    names = [*map(str, frame.columns), *(str(name or "") for name in index.names[:levels])]
    sample: list[list[str]] = [[] for _ in names]
    for partition in frame.partitions:
        (top,) = workers.gather(
            workers.computed([delayed(_top)(*partition.to_delayed(), len(names))])
        )
        sample = [(old + new)[:SAMPLE_ROWS] for old, new in zip(sample, top, strict=True)]
        if not names or len(sample[0]) == SAMPLE_ROWS:
            break

    def read(used: list[int], check: Callable[[Cells], Piece]) -> list[Future]:
        own = [at for at in used if at < width]
        chosen = frame[[frame.columns[at] for at in own]]
        places = [own.index(at) if at < width else len(own) + at - width for at in used]
        task = delayed(partial(_of_partition, places, check), name="gpumod-read", pure=False)
        return workers.computed([task(x, at) for at, x in enumerate(chosen.to_delayed())])

    return Spread(Table("the frame", names, sample, NotImplemented, levels), read)


def _top(partition: Any, width: int) -> list[list[str]]:
    return [[*map(str, x.tolist())] for x in _columns(partition.head(SAMPLE_ROWS))[:width]]


def _columns(partition: Any) -> list[Any]:
    levels = map(partition.index.get_level_values, range(partition.index.nlevels))
    return [*(column for _, column in partition.items()), *levels]


def _of_partition(
    places: list[int], check: Callable[[Cells], Piece], partition: Any, number: int
) -> Piece:
    try:
        arrays = [pa.array(_columns(partition)[at]) for at in places]
    except (pa.ArrowException, OverflowError) as error:
        cause = f"a column of partition {number} must be all numbers or all text"
        raise refusal(f"{cause} ({one_line(error)})", "convert it with astype") from None
    columns = pa.table(arrays, [*map(str, range(len(arrays)))]).columns
    return check(Cells(columns, lambda row: f"the row at position {row} of partition {number}"))


def _spread_parquet(workers: Workers, path: str | os.PathLike[str]) -> Spread:
    from pyarrow.dataset import dataset

    with open_source(path) as source:  # which refuses a folder that Spark did not finish
        if not source.head.startswith(b"PAR1") or not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"Dask reads only Parquet, which {source.name} is not: convert it")
        with parsing(source, "Parquet", lambda error: type(error) is pa.ArrowInvalid):
            whole = dataset(os.path.abspath(path), partitioning="hive")  # noqa: PTH100
            files = list(whole.get_fragments())
            schemas = [whole.schema, *(file.physical_schema for file in files)]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            whole = dataset(os.path.abspath(path), schema, partitioning="hive")  # noqa: PTH100
            top = whole.head(SAMPLE_ROWS, batch_readahead=0, fragment_readahead=0)
            pieces = [piece for file in files for piece in _runs_of_groups(file)]

    def read(used: list[int], check: Callable[[Cells], Piece]) -> list[Future]:
        task = partial(_of_file, schema, [schema.names[at] for at in used], check)
        return [workers.submit(at, task, *piece) for at, piece in enumerate(pieces)]

    return Spread(arrow_table(top, source.name), read)


def _runs_of_groups(file: Any) -> list[tuple[Any, int]]:
    """Parts of a file, each with the number of the rows before it."""
    starts = np.cumsum([0, *(group.num_rows for group in file.row_groups)])
    firsts = np.unique(starts[:-1] // _PIECE_ROWS, return_index=True)[1]
    runs = np.split(np.arange(len(starts) - 1), firsts)[1:]
    return [(file.subset(row_group_ids=run.tolist()), int(starts[run[0]])) for run in runs]


def _of_file(
    schema: pa.Schema, names: list[str], check: Callable[[Cells], Piece], file: Any, before: int
) -> Piece:
    try:
        table = file.to_table(schema, columns=names, use_threads=False)
        table.validate(full=True)
    except (OSError, pa.ArrowInvalid) as error:
        cause = f"a Dask worker cannot read {file.path} ({one_line(error)})"
        raise InputError(f"{cause}: each must see a whole copy at that path") from None
    return check(Cells(table.columns, lambda row: f"row {before + row + 1} of {file.path}"))


# From either to a graph


def _sharded(workers: Workers, table: Spread, options: EdgeOptions) -> Graph:
    if not any(table.top.sample):
        raise InputError(f"{table.top.name} has no rows, so {NO_EDGES}")
    used, note = choose_columns(table.top, options)
    report("checking the rows")
    pieces = table.read(used, partial(_checked, options))
    sizes, dropped = np.array(workers.gather(workers.beside(pieces, _size))).T
    if not (rows := int(sizes.sum())):
        raise InputError(NO_EDGES)
    require_memory(sharded_backend(workers, 2 * rows), _SHARDED_BYTES_A_ROW * rows, "Drop edges")
    pieces = [piece for piece, size in zip(pieces, sizes, strict=True) if size]

    report(f"numbering the nodes of {rows:,} rows")
    named = _named(workers.reduce(_united, workers.beside(pieces, _ids)), table.top, used, options)
    ends = (sides.left, sides.right) if (sides := named.bipartition) else (named.nodes,)
    ends = workers.put([pa.array(x, TEXT) if x.dtype == object else x for x in ends])
    pieces = workers.beside(pieces, _numbered, ends)
    samples, *counts = zip(*workers.gather(workers.beside(pieces, _survey, rows)), strict=True)
    (self_loops, kept), sample = map(sum, counts[:2]), np.concatenate(samples)
    if not kept:
        raise InputError(NO_EDGES)
    back = workers.reduce(np.logical_or, workers.beside(pieces, _reversed, workers.put(sample)))

    report(f"sharing out {kept:,} edges")
    unit = relative_weights(np.array(counts[2]))[1]
    shares = np.quantile(sample, np.arange(1, len(workers)) / len(workers))
    pieces = workers.beside(pieces, _edges, unit)
    arrays = symmetric_rows(workers, pieces, np.r_[0, shares, named.n_nodes].astype(np.int64))
    matrix = Csr(sharded_backend(workers, len(arrays[1])), *arrays)

    notes = ["weights ignored"] * options.ignore_weights
    notes += ["each weight w taken as log(1 + w)"] * (options.log_weights and len(used) > 2)
    if options.ids == "integer":
        notes.append(f"rows dropped for a missing id: {dropped.sum():,}")
    merged, notes = kept - matrix.entries // 2, [note, *named.changes.notes[1:], *notes]
    changes = Reading(rows, merged, self_loops, rows - self_loops - kept, notes=tuple(notes))
    matrix = matrix.reweighted(None) if options.ignore_weights else matrix
    graph = graph_of(matrix, named.nodes, unit, changes).noted(directed=bool(0 < back.mean() < 1))
    return replace(graph, home=CPU, bipartition=named.bipartition)


def _checked(options: EdgeOptions, cells: Cells) -> Piece:
    rows, weight = len(cells.columns[0]), None
    if rows and options.ids == "integer":
        cells = with_integer_ids(cells)
    if not len(cells.columns[0]):
        return Piece((), (), None, rows)
    ends = zip(cells.columns, ("source", "target"), strict=False)
    source, target = (checked_ids(column, role, cells.locate) for column, role in ends)
    if len(cells.columns) > 2:
        remedy = "correct it, or set `weight` or `ignore_weights=True`"
        weight = checked_weights(cells.numbers(2, "weight", remedy), cells.locate)
        weight = np.log1p(weight) if options.log_weights else weight
    return Piece(source, target, weight, rows - len(source))


def _size(piece: Piece) -> tuple[int, int]:
    return len(piece.source), piece.dropped


def _ids(piece: Piece) -> list[pa.Array]:
    return [pc.unique(piece.source), pc.unique(piece.target)]


def _united(one: list[pa.Array], other: list[pa.Array]) -> list[pa.Array]:
    """A column of floats has become integers in the pieces where all of it was whole."""
    pairs = ([pa.table([ids], ["id"]) for ids in both] for both in zip(one, other, strict=True))
    return [pc.unique(pa.concat_tables(x, promote_options="permissive")["id"]) for x in pairs]


def _named(ids: list[pa.Array], top: Table, used: list[int], options: EdgeOptions) -> Graph:
    """A graph with the table's nodes, read by one machine from a row for each distinct id.

    One more row links the last source to the first target, so that not all can be self-loops.
    """
    rows, (source, target) = np.arange(max(map(len, ids))), ids
    source = source.take(np.r_[rows % len(source), len(source) - 1])
    target = target.take(np.r_[rows % len(target), 0])
    names = [(top.names or [])[at] for at in used[:2]]
    table = arrow_table(
        pa.table([source, target], names), top.name, lambda _: f"a row of {top.name}"
    )
    kinds = "text" if options.ids == "text" else None
    ends = EdgeOptions(names[0], names[1], "none", bipartite=options.bipartite, ids=kinds)
    return from_typed(table, ends)


def _numbered(piece: Piece, ends: list[Any]) -> Piece:
    """`ends` has the sorted ids of all the nodes, or of each side."""

    def positions(ids: pa.ChunkedArray, nodes: Any) -> np.ndarray:
        if isinstance(nodes, pa.Array):
            return pc.index_in(ids.cast(TEXT), nodes).to_numpy()
        encoded = ids.combine_chunks().dictionary_encode()
        places = nodes.searchsorted(encoded.dictionary.to_numpy().astype(nodes.dtype))
        return places.astype(np.int32)[encoded.indices.to_numpy()]

    target = positions(piece.target, ends[-1]) + len(ends[0]) * (len(ends) - 1)
    return Piece(positions(piece.source, ends[0]), target, piece.weight)


def _kept(piece: Piece) -> np.ndarray:
    return (piece.source != piece.target) & (piece.weight is None or piece.weight > 0)


def _survey(piece: Piece, rows: int) -> tuple[np.ndarray, int, int, float]:
    """A sample of the edges' ends, the counts of self-loops and of edges, and the top weight."""
    kept = np.flatnonzero(_kept(piece))
    sample = kept[:: 1 + rows // _SAMPLED_ROWS]
    heaviest = 1.0 if piece.weight is None else float(piece.weight[kept].max(initial=0))
    self_loops = int(np.count_nonzero(piece.source == piece.target))
    return np.c_[piece.source[sample], piece.target[sample]], self_loops, len(kept), heaviest


def _reversed(piece: Piece, sample: np.ndarray) -> np.ndarray:
    """Whether each sampled edge comes the other way round here."""
    rows = np.flatnonzero(np.isin(piece.source, sample[:, 1]))
    rows = rows[np.isin(piece.target[rows], sample[:, 0])]
    return np.isin(sample @ [1, 2**32], np.c_[piece.target[rows], piece.source[rows]] @ [1, 2**32])


def _edges(piece: Piece, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    pa.default_memory_pool().release_unused()  # the ids' memory, which Arrow would keep
    kept, weight = _kept(piece), piece.weight
    weight = None if weight is None else np.maximum(weight[kept] / unit, SMALLEST_WEIGHT)
    return piece.source[kept], piece.target[kept], weight
