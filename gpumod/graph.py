"""The validated graph: symmetric CSR on one device, its node ids, and what was changed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from gpumod.backend import CPU, Array, Backend, Csr, adopt, backend_of, select_for_graph
from gpumod.backend.building import Edges, sorted_and_placed, symmetric_csr
from gpumod.backend.contract.sparse import offset_dtype
from gpumod.errors import InputError, check_integer
from gpumod.runtime.limits import MAX_NODES

# Weights are held relative to the largest. Below this ratio a product of two would underflow.
SMALLEST_WEIGHT = 1e-100

# The note on a graph that `with_features` made.
COMBINED = "linked by features too, so the scores are of the combined graph"


@dataclass(frozen=True)
class Reading:
    """What the input rules did to the rows that a graph was built from."""

    rows: int = 0
    merged: int = 0  # rows that repeated an earlier pair, in either direction
    self_loops: int = 0
    zero_weights: int = 0
    symmetrised: bool = False  # a matrix was replaced by (A + Aᵀ)/2
    notes: tuple[str, ...] = ()  # how a reader understood its input, such as the columns it used
    directed: bool = False  # the input's edges had a direction, which was discarded

    def describe(self) -> list[str]:
        """One short phrase for each thing that happened."""
        counted = (
            (self.merged, "repeated row", "merged"),
            (self.self_loops, "self-loop", "dropped"),
            (self.zero_weights, "zero weight", "dropped"),
        )
        phrases = [f"{n:,} {what}{'s' * (n != 1)} {fate}" for n, what, fate in counted if n]
        if self.symmetrised:
            phrases.append("matrix symmetrised as (A + Aᵀ)/2")
        elif self.directed:
            phrases.append("direction discarded")
        return [*self.notes, *phrases]


@dataclass(frozen=True, eq=False)
class Sides:
    """The ids of a bipartite graph's two kinds of node, on the host. The left ones come first."""

    left: np.ndarray
    right: np.ndarray

    @cached_property
    def nodes(self) -> np.ndarray:
        """Names that keep user 1 apart from movie 1: "left:1" and "right:1"."""
        names = [f"left:{name}" for name in self.left.tolist()]
        return np.array(names + [f"right:{name}" for name in self.right.tolist()], object)


# The id of each node, or those of each side.
Nodes: TypeAlias = Array | Sides


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph with positive weights and no self-loops, on the host or a GPU.

    Build one with `gpumod.read_graph`, `gpumod.as_graph` or `Graph.from_edges`.

    Examples:
        >>> import gpumod
        >>> graph = gpumod.Graph.from_edges([10, 20, 20], [20, 30, 10])
        >>> graph
        <Graph: 3 nodes, 2 weighted edges, on cpu>
        >>> graph.nodes.tolist()
        [10, 20, 30]
        >>> graph.to_scipy().toarray().tolist()
        [[0.0, 2.0, 0.0], [2.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """

    adjacency: Csr  # the weights are the user's divided by `weight_unit`
    nodes: Array  # the id of each row, on `home`
    weight_unit: float
    changes: Reading
    home: Backend  # where the user's arrays were, and so where results go
    bipartition: Sides | None = None
    geometric: bool = False  # declared to link points that lie near each other; never guessed
    # Of points, on the host: each node that has a copy, above its first copy. They share a label.
    copies: np.ndarray | None = None

    @property
    def bipartite(self) -> bool:
        """Whether the graph was given as two kinds of node, each with its own ids."""
        return self.bipartition is not None

    @property
    def sides(self) -> np.ndarray | None:
        """For each node of a bipartite graph, "left" or "right"."""
        if (both := self.bipartition) is None:
            return None
        return np.array(["left", "right"], object).repeat([len(both.left), len(both.right)])

    @property
    def ids(self) -> Array:
        """Each node's id as it was written: `nodes`, less the side of a bipartite graph."""
        if (both := self.bipartition) is None:
            return self.nodes
        mixed = both.left.dtype != both.right.dtype
        return np.concatenate([both.left, both.right], dtype=object if mixed else None)

    @property
    def n_nodes(self) -> int:
        return self.adjacency.size

    @property
    def n_edges(self) -> int:
        """The number of unordered pairs."""
        return self.adjacency.entries // 2

    @property
    def weighted(self) -> bool:
        """Whether any two edges differ in weight."""
        return self.adjacency.weights is not None

    @property
    def backend(self) -> Backend:
        return self.adjacency.backend

    @property
    def device(self) -> str:
        return self.backend.name

    @cached_property
    def linked(self) -> Csr:
        """The adjacency among the nodes that have an edge: the part that is clustered."""
        with self.backend.active():
            return self.adjacency.without_isolated()

    def to(self, device: str) -> Graph:
        """The same graph on "cpu", "cuda" or "cuda:N", where it stays across calls."""
        backend = select_for_graph(device, self.backend, self.adjacency.entries)
        if backend is self.backend:
            return self
        with backend.active():
            return replace(self, adjacency=self.adjacency.to(backend))

    def declared(self, geometric: bool | None) -> Graph:
        """The same graph, said to be geometric or not. None leaves that as it is."""
        if geometric not in (None, True, False):
            raise InputError(f"geometric must be True or False; got {geometric!r}")
        if geometric is None or geometric == self.geometric:
            return self
        return replace(self, geometric=bool(geometric))

    def noted(self, *notes: str, directed: bool = False) -> Graph:
        """The same graph, with more to say of how it was read."""
        old = self.changes
        changes = replace(old, notes=notes + old.notes, directed=directed or old.directed)
        return replace(self, changes=changes)

    def to_scipy(self) -> sparse.csr_array:
        """A copy of the adjacency matrix on the host, in the user's units."""
        self.backend.require_whole("to_scipy")
        matrix = self.adjacency.to(CPU)
        arrays = (matrix.values() * self.weight_unit, matrix.indices, matrix.offsets)
        return sparse.csr_array(arrays, shape=(matrix.size, matrix.size), copy=True)

    def __repr__(self) -> str:
        kind = "weighted " * self.weighted + "edge" + "s" * (self.n_edges != 1)
        nodes = f"{self.n_nodes:,} nodes" + " on two sides" * self.bipartite
        kind += ", geometric" * self.geometric
        return f"<Graph: {nodes}, {self.n_edges:,} {kind}, on {self.device}>"

    @classmethod
    def from_edges(
        cls,
        source: Any,
        target: Any,
        weight: Any = None,
        *,
        n_nodes: int | None = None,
        ignore_weights: bool = False,
        bipartite: bool = False,
        geometric: bool = False,
    ) -> Graph:
        """Build a graph from NumPy, CuPy or DLPack arrays, on the device that holds them.

        The nodes are the distinct ids, sorted. With `n_nodes` they are 0..n_nodes − 1 instead,
        whether they have an edge or not. Each row adds its weight, or 1, to its unordered pair;
        with `ignore_weights` each pair counts once. With `bipartite`, sources and targets are
        different nodes even where their ids are equal. `geometric` is as in `read_graph`.
        A row whose weight is masked is no edge, though its nodes stay.
        """
        if np.ma.is_masked(source) or np.ma.is_masked(target):
            raise InputError("a node id is masked: drop the rows that lack an id")
        unmasked = (
            np.flatnonzero(~weight.mask) if np.ma.isMA(weight) and weight.mask.any() else None
        )
        backend = backend_of(source)
        with backend.active():
            source, target = backend.asarray(adopt(source)), backend.asarray(adopt(target))
            weight = None if weight is None else backend.asarray(adopt(weight))
            columns = [column for column in (source, target, weight) if column is not None]
            if source.ndim != 1 or any(column.shape != source.shape for column in columns):
                shapes = ", ".join(str(column.shape) for column in columns)
                raise InputError(f"the edge arrays must be 1-D and equally long; got {shapes}")
            if not len(source):
                raise InputError(NO_EDGES)
            if bipartite and n_nodes is not None:
                raise InputError("n_nodes does not apply to a bipartite graph: leave it out")
            if bipartite:
                left, source = number_nodes(source)
                right, target = number_nodes(target)
                nodes, target = Sides(CPU.asarray(left), CPU.asarray(right)), target + len(left)
            elif n_nodes is None:
                nodes, source, target = number_nodes(source, target)
            else:
                nodes = _declared_nodes(source, target, check_integer("n_nodes", n_nodes, 1))
            if unmasked is not None and weight is not None:
                kept = backend.asarray(unmasked)
                source, target, weight = source[kept], target[kept], weight[kept]
            graph = build_graph(source, target, weight, nodes, ignore_weights=ignore_weights)
            return graph.declared(geometric)


NO_EDGES = "the graph has no edges: give at least one, between two nodes and of positive weight"


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise InputError(f"{count:,} nodes is over the limit of {MAX_NODES:,}")


def count_true(mask: Array) -> int:
    """CuPy compiles for seconds to sum booleans, or to sum integers in a wider type."""
    if isinstance(mask, np.ndarray):
        return int(np.count_nonzero(mask))
    most = np.iinfo(np.int32).max
    parts = (mask[start : start + most] for start in range(0, len(mask), most))
    return sum(int(part.astype(np.int32).sum(dtype=np.int32)) for part in parts)


def number_nodes(*ends: Array, rows: int = 0) -> tuple[Array, ...]:
    """The sorted distinct ids in some arrays, then each array as positions among them.

    If they hold only the distinct ids of a table's columns, `rows` is its length.
    """
    xp, rows = backend_of(ends[0]).xp, rows or len(ends[0])
    whole = [end for end in ends if end.dtype.kind in "iu"]
    lowest = min((int(end.min()) for end in whole), default=0)
    highest = max((int(end.max()) for end in whole), default=0)
    if len(whole) == len(ends):
        if lowest >= 0 and highest < 8 * max(map(len, ends)):  # a table is then quicker than a sort
            seen = xp.zeros(highest + 1, bool)
            for end in ends:
                seen[end] = True
            position = xp.cumsum(seen, dtype=np.int32) - 1
            return xp.flatnonzero(seen), *(position[end] for end in ends)
        # NumPy would join signed and unsigned ids as floats, and round the large ones.
        if lowest < 0 and highest >= 2**63:
            raise InputError("node ids must fit one 64-bit integer type; pass them as strings")
        ends = tuple(
            end.astype(np.int64 if highest < 2**63 else np.uint64, copy=False) for end in ends
        )
    if any(end.dtype.kind == "f" for end in ends) and max(highest, -lowest) > 2**53:
        raise InputError("ids this large would be rounded to floats: make both ends integers")
    if any(end.dtype.kind not in "iu" and count_true(end != end) for end in ends):
        raise InputError("a node id is NaN: drop the rows that lack an id")
    try:
        return sorted_and_placed(ends, rows)
    except TypeError:
        raise InputError("node ids must be all numbers or all strings, with none missing") from None


def _declared_nodes(source: Array, target: Array, count: int) -> Array:
    check_node_count(count)
    for ends in (source, target):
        if ends.dtype.kind not in "iu" or int(ends.min()) < 0 or int(ends.max()) >= count:
            raise InputError(f"with n_nodes={count}, ids must be integers from 0 to {count - 1}")
    return backend_of(source).xp.arange(count)


def build_graph(
    source: Array,
    target: Array,
    weight: Array | None,
    nodes: Nodes,
    ignore_weights: bool = False,
    locate: Callable[[int], str] | None = None,
) -> Graph:
    """Apply the input rules to rows whose ends are positions in `nodes`, all on one device.

    `locate` names a row in an error, such as "line 7 of edges.tsv"; the default names its pair.
    """
    return consume_edges(Edges(source, target, weight), nodes, ignore_weights, locate=locate)


def consume_edges(
    edges: Edges,
    nodes: Nodes,
    ignore_weights: bool = False,
    log_weights: bool = False,
    locate: Callable[[int], str] | None = None,
) -> Graph:
    """`build_graph` for a caller who gives the arrays up, so that they make room for the graph."""
    backend = backend_of(edges.source)
    xp, rows, notes = backend.xp, len(edges.source), list[str]()
    sides, nodes = (nodes, nodes.nodes) if isinstance(nodes, Sides) else (None, nodes)
    check_node_count(len(nodes))
    edges.source = backend.asarray(edges.source, np.int32)
    edges.target = backend.asarray(edges.target, np.int32)

    keep = edges.source != edges.target
    self_loops = rows - count_true(keep)
    if ignore_weights:
        edges.weight = None
    elif edges.weight is not None:
        edges.weight = checked_weights(
            edges.weight, locate or pair_namer(edges.source, edges.target, nodes)
        )
        if log_weights:
            edges.weight, notes = xp.log1p(edges.weight), ["each weight w taken as log(1 + w)"]
        keep &= edges.weight > 0
    kept = rows - self_loops if edges.weight is None else count_true(keep)
    if not kept:
        raise InputError(NO_EDGES)
    if kept < rows:
        edges.keep(keep)
    del keep

    edges.weight, unit = relative_weights(edges.weight)
    adjacency = symmetric_csr(edges, len(nodes), counted=not ignore_weights)
    merged = kept - adjacency.entries // 2
    if sides:
        counts = f"{len(sides.left):,} nodes on the left and {len(sides.right):,} on the right"
        notes.append(f"bipartite, with {counts}")
    changes = Reading(rows, merged, self_loops, rows - self_loops - kept, notes=tuple(notes))
    return replace(graph_of(adjacency, nodes, unit, changes), bipartition=sides)


def relative_weights(weight: Array | None) -> tuple[Array | None, float]:
    """Positive float64 weights as a new array with its largest in [1, 2), and their unit."""
    if weight is None:
        return None, 1.0
    unit = math.ldexp(0.5, math.frexp(float(weight.max()))[1])  # a power of two loses no bits
    weight = weight / unit
    return backend_of(weight).xp.maximum(weight, SMALLEST_WEIGHT, out=weight), unit


def graph_of(adjacency: Csr, nodes: Array, unit: float, changes: Reading) -> Graph:
    """The graph of a finished matrix. Weights that are all the same are not stored."""
    weights = adjacency.weights
    if weights is not None and float(weights.min()) == float(weights.max()):
        adjacency, unit = adjacency.reweighted(None), unit * float(weights[0])
    return Graph(adjacency, nodes, unit, changes, adjacency.backend)


def ready_made(matrix: Any) -> Graph | None:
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


def pair_namer(source: Array, target: Array, nodes: Nodes) -> Callable[[int], str]:
    """A way to name a row in an error, by the ids of its ends."""

    def name(row: int) -> str:
        names = nodes.nodes if isinstance(nodes, Sides) else CPU.asarray(nodes)
        ends = names[[int(source[row]), int(target[row])]]
        return "the pair ({!r}, {!r})".format(*ends.tolist())

    return name


_MEND_ROWS = (
    "correct or remove such rows, or if every row is an edge whatever its weight, "
    "set ignore_weights=True (--ignore-weights)"
)
_MEND_SIGNS = (
    "drop the negative rows, as edges[edges['weight'] > 0] does in pandas, or "
    "awk -F, 'NR == 1 || $3 > 0' for a CSV file with a header and the weights third"
)
MEND_ENTRIES = (
    "set such entries to 0, which means no edge, as np.where(matrix > 0, matrix, 0) or a sparse "
    "matrix's .maximum(0) does; or take absolute values if the sign does not matter"
)


def checked_weights(weight: Array, locate: Callable[[int], str], remedy: str = _MEND_ROWS) -> Array:
    """Weights in float64, or an error that names the first bad one by `locate`."""
    if weight.dtype.kind not in "biuf":
        raise InputError(f"weights must be real numbers; got an array of {weight.dtype}")
    weight = weight.astype(np.float64, copy=False)
    bad = ~((weight >= 0) & (weight < np.inf))
    if count_true(bad):
        row = int(bad.astype(np.int32).argmax())
        value = float(weight[row])
        if value < 0:
            cause = f"negative weight {value:g}, and signed graphs are not supported"
            remedy = _MEND_SIGNS if remedy is _MEND_ROWS else remedy
        else:
            cause = f"non-finite weight {value:g}"
        raise InputError(f"{locate(row)} has the {cause}: {remedy}")
    return weight
