"""Graphs from adjacency matrices, on the device that holds them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import CPU, Array, Csr, adopt, backend_of
from gpumod.backend.contract.graphs import offset_dtype
from gpumod.errors import InputError
from gpumod.graph import (
    Changes,
    Graph,
    build_graph,
    check_node_count,
    checked_weights,
    graph_of,
    pair_namer,
    relative_weights,
)
from gpumod.io.options import EdgeOptions
from gpumod.limits import MAX_NODES, MAX_UNTOUCHED_NODES

Locate = Callable[[int], str]


def check_declared_size(where: str, count: int, entries: int, what: str = "nodes") -> None:
    """Refuse a size that a file declares and its entries cannot account for."""
    if count > MAX_NODES:
        raise InputError(f"{where} declares {count:,} {what}, over the limit of {MAX_NODES:,}")
    if count > 2 * entries + MAX_UNTOUCHED_NODES:
        raise InputError(
            f"{where} declares {count:,} {what} but its entries reach at most {2 * entries:,}, "
            f"and the limit is {MAX_UNTOUCHED_NODES:,} with no entry: correct the size, or leave "
            "out the empty ones"
        )


def noted(graph: Graph, *notes: str) -> Graph:
    return replace(graph, changes=replace(graph.changes, notes=notes + graph.changes.notes))


def from_rows(
    source: Array,
    target: Array,
    weight: Array | None,
    nodes: Array,
    options: EdgeOptions,
    locate: Locate | None = None,
    notes: tuple[str, ...] = (),
) -> Graph:
    """`build_graph`, with the weights ignored or their logarithm taken if the options say so."""
    if options.log_weights and weight is not None:
        weight = checked_weights(weight, locate or pair_namer(source, target, nodes))
        weight = backend_of(weight).xp.log1p(weight)
        notes = (*notes, "each weight w taken as log(1 + w)")
    notes = (*notes, *["weights ignored"] * options.ignore_weights)
    ignore = options.ignore_weights
    return build_graph(
        source, target, weight, nodes, ignore_weights=ignore, locate=locate, notes=notes
    )


def from_entries(
    rows: Array,
    columns: Array,
    values: Array,
    nodes: Array,
    options: EdgeOptions,
    locate: Locate | None = None,
    mirrored: bool = False,
) -> Graph:
    """The graph (A + Aᵀ)/2 of the matrix with these entries, in any order; repeats add up.

    With `mirrored`, each entry stands for its image across the diagonal too.
    """
    backend = backend_of(rows)
    rows, columns = backend.asarray(rows, np.int32), backend.asarray(columns, np.int32)
    if options.ignore_weights:
        values = values != 0  # a stored zero is no more an edge than one left out
    values = checked_weights(values, locate or pair_namer(rows, columns, nodes))
    off_diagonal = rows != columns
    edge = off_diagonal & (values > 0)
    self_loops = int((~off_diagonal & (values > 0)).sum())
    zeros = int((off_diagonal & ~edge).sum())

    def part(keep: Array) -> Graph:
        return from_rows(rows[keep], columns[keep], values[keep], nodes, options)

    above, below = edge & (rows < columns), edge & (rows > columns)
    if not mirrored and bool(above.any()) and bool(below.any()):
        graph, mirror = part(above), part(below)
        if _same(graph, mirror):
            merged = graph.changes.merged + mirror.changes.merged
            changes = Changes(len(rows), merged, self_loops, zeros, notes=graph.changes.notes)
            return replace(graph, changes=changes)
    graph = part(edge)
    merged = graph.changes.merged if mirrored else 0
    changes = Changes(len(rows), merged, self_loops, zeros, not mirrored, graph.changes.notes)
    halved = not mirrored and not options.ignore_weights
    return replace(graph, weight_unit=graph.weight_unit / (1 + halved), changes=changes)


def _same(first: Graph, second: Graph) -> bool:
    one, other = first.adjacency, second.adjacency
    return (
        one.entries == other.entries
        and bool((one.offsets == other.offsets).all())
        and bool((one.indices == other.indices).all())
        and bool((one.values() * (first.weight_unit / second.weight_unit) == other.values()).all())
    )


def _size(shape: tuple[int, ...], options: EdgeOptions) -> int:
    options.refuse("a matrix", "source", "target", "weight")
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(
            f"an adjacency matrix must be square; got the shape {tuple(shape)}. For arrays of "
            "edges, use Graph.from_edges(source, target, weight)"
        )
    check_node_count(shape[0])
    return shape[0]


def from_sparse(matrix: Any, options: EdgeOptions) -> Graph:
    """The graph of a SciPy or CuPy sparse matrix in any format."""
    size = _size(matrix.shape, options)
    if sparse.issparse(matrix) and (graph := _ready_made(matrix, options)):
        return graph
    backend = backend_of(matrix)
    with backend.active():
        entries = matrix.tocoo()
        return from_entries(
            entries.row, entries.col, entries.data, backend.xp.arange(size), options
        )


def _ready_made(matrix: Any, options: EdgeOptions) -> Graph | None:
    """Copy a SciPy matrix that already obeys every input rule, at the cost of one transpose."""
    if matrix.format not in ("csr", "csc") or options.ignore_weights or options.log_weights:
        return None
    count = matrix.nnz
    offsets, indices, values = matrix.indptr, matrix.indices[:count], matrix.data[:count]
    if not count or values.dtype.kind not in "biuf":
        return None
    least, most = float(values.min()), float(values.max())
    if not 0 < least <= most < np.inf:
        return None
    uniform = least == most
    stored = np.ones(count, bool) if uniform else values
    own = sparse.csr_array((stored, indices, offsets), shape=matrix.shape)
    if not own.has_canonical_format or own.diagonal().any():
        return None
    mirror = own.tocsc()
    pairs = ((mirror.indptr, offsets), (mirror.indices, indices), (mirror.data, stored))
    if not all(np.array_equal(*pair) for pair in pairs):
        return None
    weights, unit = (None, most) if uniform else relative_weights(np.asarray(values, np.float64))
    offsets = mirror.indptr.astype(offset_dtype(count), copy=False)
    adjacency = Csr(CPU, offsets, mirror.indices.astype(np.int32, copy=False), weights)
    return graph_of(adjacency, np.arange(adjacency.size), unit, Changes(count))


def from_dense(matrix: Any, options: EdgeOptions, nodes: Array | None = None) -> Graph:
    """The graph of a square NumPy, CuPy or DLPack array."""
    backend = backend_of(matrix)
    with backend.active():
        matrix = backend.asarray(adopt(matrix.filled(0) if np.ma.isMA(matrix) else matrix))
        size = _size(matrix.shape, options)
        if matrix.dtype.kind not in "biuf":
            raise InputError(f"an adjacency matrix must hold real numbers; got {matrix.dtype}")
        rows, columns = backend.xp.nonzero(matrix)
        nodes = backend.xp.arange(size) if nodes is None else nodes
        return from_entries(rows, columns, matrix[rows, columns], nodes, options)
