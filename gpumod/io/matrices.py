"""Matrices as input: of samples, and of adjacency, whose graph is built on their own device."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import Array, adopt, backend_of
from gpumod.backend.building import Edges
from gpumod.errors import InputError
from gpumod.graph import (
    MEND_ENTRIES,
    Graph,
    Nodes,
    Reading,
    Sides,
    check_node_count,
    checked_weights,
    consume_edges,
    count_true,
    pair_namer,
    ready_made,
)
from gpumod.io.arguments import EdgeOptions, Locate, refusal
from gpumod.io.indices import check_indices
from gpumod.io.totals import refuse_totals


@dataclass(frozen=True, eq=False)
class DataMatrix:
    """Samples by features: the `values`, the names of the `columns`, and any `ids` of the rows.

    Examples:
        >>> import gpumod, numpy as np
        >>> data = gpumod.io.DataMatrix(np.eye(2), ["x", "y"], np.array(["a", "b"], object))
        >>> gpumod.neighbors(data).nodes.tolist()
        ['a', 'b']
    """

    values: Any  # samples by features: a NumPy array or a SciPy CSR array, all finite
    columns: list[str]  # each feature's name, or its position in the file from 1
    ids: np.ndarray | None  # each sample's name, if the file has them
    notes: tuple[str, ...] = ()  # how the file was understood


def from_rows(
    source: Array,
    target: Array,
    weight: Array | None,
    nodes: Nodes,
    options: EdgeOptions,
    locate: Locate | None = None,
) -> Graph:
    """`build_graph`, with the weights ignored or their logarithm taken if the options say so."""
    edges = Edges(source, target, weight)
    graph = consume_edges(edges, nodes, options.ignore_weights, options.log_weights, locate)
    return graph.noted(*["weights ignored"] * options.ignore_weights)


def from_entries(
    rows: Array,
    columns: Array,
    values: Array,
    nodes: Nodes,
    options: EdgeOptions,
    locate: Locate | None = None,
    mirrored: bool = False,
) -> Graph:
    """The graph (A + Aᵀ)/2 of the matrix with these entries, in any order; repeats add up.

    With `mirrored`, each entry stands for its image across the diagonal too. With `Sides`, the
    rows are the left nodes and the columns the right ones.
    """
    backend = backend_of(rows)
    rows, columns = backend.asarray(rows, np.int32), backend.asarray(columns, np.int32)
    if isinstance(nodes, Sides):
        columns, mirrored = columns + len(nodes.left), True
    if options.ignore_weights:
        values = values != 0  # a stored zero is no more an edge than one left out
    values = checked_weights(values, locate or pair_namer(rows, columns, nodes), MEND_ENTRIES)
    loop, positive = rows == columns, values > 0
    edge = positive & ~loop
    self_loops, zeros = count_true(loop & positive), count_true(~loop & ~positive)

    def part(keep: Array) -> Graph:
        return from_rows(rows[keep], columns[keep], values[keep], nodes, options)

    above, below = edge & (rows < columns), edge & (rows > columns)
    has_both = not mirrored and count_true(above) and count_true(below)
    if has_both and _same(graph := part(above), mirror := part(below)):
        merged = graph.changes.merged + mirror.changes.merged
        changes = Reading(len(rows), merged, self_loops, zeros, notes=graph.changes.notes)
        return replace(graph, changes=changes)
    graph = part(edge)
    merged, lopsided = graph.changes.merged if mirrored else 0, not mirrored
    changes = Reading(len(rows), merged, self_loops, zeros, lopsided, graph.changes.notes, lopsided)
    halved = lopsided and not options.ignore_weights
    return replace(graph, weight_unit=graph.weight_unit / (1 + halved), changes=changes)


def _same(first: Graph, second: Graph) -> bool:
    one, other = first.adjacency, second.adjacency
    scaled = one.values() * (first.weight_unit / second.weight_unit)
    pairs = (one.offsets, other.offsets), (one.indices, other.indices), (scaled, other.values())
    return one.entries == other.entries and not any(count_true(x != y) for x, y in pairs)


def matrix_nodes(shape: tuple[int, ...], options: EdgeOptions, xp: Any, first: int = 0) -> Nodes:
    """The nodes of a matrix, numbered from `first`."""
    options.allow("a matrix", "bipartite")
    if len(shape) != 2 or (shape[0] != shape[1] and not options.bipartite):
        remedy = "if its rows and columns are two kinds of node, set `bipartite=True`; for arrays "
        remedy += "of edges, use Graph.from_edges(source, target, weight)"
        raise refusal(f"an adjacency matrix must be square, and not {tuple(shape)}", remedy)
    check_node_count(sum(shape) if options.bipartite else shape[0])
    sides = (np.arange(first, first + size) for size in shape)
    return Sides(*sides) if options.bipartite else xp.arange(first, first + shape[0])


def from_sparse(matrix: Any, options: EdgeOptions) -> Graph:
    """The graph of a SciPy or CuPy sparse matrix in any format."""
    check_indices(matrix)
    with (backend := backend_of(matrix)).active():
        nodes = matrix_nodes(matrix.shape, options, backend.xp)
        if sparse.issparse(matrix) and options == EdgeOptions() and (graph := ready_made(matrix)):
            return graph
        entries = matrix.tocoo()
        return from_entries(entries.row, entries.col, entries.data, nodes, options)


def from_dense(matrix: Any, options: EdgeOptions, nodes: Nodes | None = None) -> Graph:
    """The graph of a NumPy, CuPy or DLPack array."""
    with (backend := backend_of(matrix)).active():
        matrix = backend.asarray(adopt(matrix.filled(0) if np.ma.isMA(matrix) else matrix))
        numbered = matrix_nodes(matrix.shape, options, backend.xp)
        if matrix.dtype.kind not in "biuf":
            raise InputError(f"an adjacency matrix must hold real numbers; got {matrix.dtype}")
        if isinstance(matrix, np.ndarray):
            names = (nodes.left, nodes.right) if isinstance(nodes, Sides) else (nodes, nodes)
            refuse_totals(matrix, *names)
        (rows, columns), nodes = backend.xp.nonzero(matrix), numbered if nodes is None else nodes
        return from_entries(rows, columns, matrix[rows, columns], nodes, options)
