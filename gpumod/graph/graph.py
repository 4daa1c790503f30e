"""The validated graph: symmetric CSR on one device, its node ids, and what was changed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import CPU, Array, Backend, Csr, adopt, backend_of, select_for_graph
from gpumod.backend.building import Edges
from gpumod.errors import InputError, check_integer
from gpumod.graph.edges import NO_EDGES, Assembly, Weighing, assemble
from gpumod.graph.nodes import Sides, declared_nodes, number_nodes
from gpumod.graph.reading import Reading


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
    dimensions: int | None = None  # of those points, if they are known
    # Of points, on the host: each node that has a copy, above its first copy. They share a label.
    copies: np.ndarray | None = None
    # Likewise each node of a small group that lies far from all others, above the group's first.
    far_groups: np.ndarray | None = None
    # What the file gave each node, on the host, with a column for each of its weights.
    node_weights: np.ndarray | None = None
    # Of input with no weights: the columns or attributes that could have been meant as such.
    unused_scores: tuple[str, ...] = ()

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
        if not self.n_edges:  # as a cluster's own graph may be
            raise InputError(NO_EDGES)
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
        whether they have an edge or not. Each row adds its weight, or 1, to its unordered pair,
        unless the rows only list the same edges from both ends. With `ignore_weights` each pair
        counts once. With `bipartite`, sources and targets are different nodes even where their
        ids are equal. `geometric` is as in `read_graph`.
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
                nodes = declared_nodes(source, target, check_integer("n_nodes", n_nodes, 1))
            if unmasked is not None and weight is not None:
                kept = backend.asarray(unmasked)
                source, target, weight = source[kept], target[kept], weight[kept]
            assembly = assemble(Edges(source, target, weight), nodes, Weighing(ignore_weights))
            return assembled_graph(assembly).declared(geometric)


def graph_of(adjacency: Csr, nodes: Array, unit: float, changes: Reading) -> Graph:
    """The graph of a finished matrix. Weights that are all the same are not stored."""
    weights = adjacency.weights
    if weights is not None and float(weights.min()) == float(weights.max()):
        adjacency, unit = adjacency.reweighted(None), unit * float(weights[0])
    return Graph(adjacency, nodes, unit, changes, adjacency.backend)


def assembled_graph(assembly: Assembly) -> Graph:
    sides = assembly.nodes if isinstance(assembly.nodes, Sides) else None
    nodes = sides.nodes if sides else assembly.nodes
    graph = graph_of(assembly.adjacency, nodes, assembly.unit, assembly.reading())
    return replace(graph, bipartition=sides)
