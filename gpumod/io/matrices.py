"""Matrices as input: of samples, and of adjacency, whose graph is built on their own device."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import CPU, Array, Csr, adopt, backend_of
from gpumod.backend.building import Edges, count_true
from gpumod.backend.contract.sparse import offset_dtype
from gpumod.errors import InputError
from gpumod.graph import Graph, Nodes, Reading, Sides, assembled_graph, graph_of
from gpumod.graph.edges import assemble, drop_loops_and_zeros
from gpumod.graph.nodes import check_node_count, pair_namer
from gpumod.graph.weights import MEND_ENTRIES, checked_weights, relative_weights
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
    counts_rows: bool = False  # pandas stored it with an unnamed index of 0..n−1


def from_rows(
    edges: Edges, nodes: Nodes, options: EdgeOptions, locate: Locate | None = None
) -> Graph:
    return assembled_graph(assemble(edges, nodes, options.weighing, locate))


def from_entries(
    rows: Array,
    columns: Array,
    values: Array,
    nodes: Nodes,
    options: EdgeOptions,
    locate: Locate | None = None,
) -> Graph:
    """The graph of the matrix with these entries, in any order; repeats add up.

    They are read as the rows of a table. Where those rows' directions would add, the graph is
    (A + Aᵀ)/2. With `Sides`, the rows are the left nodes.
    """
    backend = backend_of(rows)
    rows = backend.asarray(rows, np.int32)
    columns = backend.asarray(columns, np.int32)
    if isinstance(nodes, Sides):
        columns = columns + len(nodes.left)
    if options.ignore_weights:
        values = values != 0  # a stored zero is no more an edge than one left out
    values = checked_weights(values, locate or pair_namer(rows, columns, nodes), MEND_ENTRIES)

    edges = Edges(rows, columns, values)
    stored_loops = drop_loops_and_zeros(edges)
    zeros = len(rows) - stored_loops - len(edges.source)
    self_loops = count_true((rows == columns) & (values > 0))
    assembly = assemble(edges, nodes, options.weighing, thorough=True)

    graph = assembled_graph(assembly)
    is_averaged = assembly.is_directed
    mirror_images = min(assembly.listing.both_ways, graph.n_edges)
    changes = replace(
        graph.changes,
        rows=len(rows),
        merged=0 if is_averaged else graph.changes.merged - mirror_images,
        self_loops=self_loops,
        zero_weights=zeros,
        symmetrised=is_averaged,
    )
    if is_averaged and not options.ignore_weights:
        graph = replace(graph, weight_unit=graph.weight_unit / 2)
    return replace(graph, changes=changes)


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
        if sparse.issparse(matrix) and options == EdgeOptions() and (graph := _ready_made(matrix)):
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


def _ready_made(matrix: Any) -> Graph | None:
    """Copy a SciPy matrix that already obeys every input rule, at the cost of one transpose."""
    if matrix.format not in ("csr", "csc"):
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
    return graph_of(adjacency, np.arange(adjacency.size), unit, Reading(count))
