"""A partition of a graph, however it was found: its figures, its tables and its files."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.errors import InputError, check_integer, require_extra
from gpumod.graph import Graph
from gpumod.io.source import FilePath
from gpumod.io.write.markup import write_graph
from gpumod.io.write.output import Outputs
from gpumod.partition.scores import Scores
from gpumod.partition.sized.shares import Balance
from gpumod.pipeline.answer import Labels
from gpumod.results.links import links, subgraph
from gpumod.results.members import leading_rows

if TYPE_CHECKING:
    import pandas

# A cluster is just a small component if no edge leaves it, and it has under this share of the
# largest cluster's nodes.
_SMALL_COMPONENT = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """The part of a `Result` that needs only the graph and the labels."""

    graph: Graph
    labels: Array  # each node's cluster; −1 if it has no edge
    clusters: np.ndarray  # their ids, the largest first: 0..k − 1 unless labels were given
    scores: Scores
    # The id that stands for each label that `from_labels` was given as a name.
    names: dict[str, int] = field(default_factory=dict, kw_only=True)
    # Of parts of equal size.
    balance: Balance | None = field(default=None, kw_only=True)

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def nodes(self) -> Array:
        return self.graph.nodes

    @property
    def sides(self) -> np.ndarray | None:
        return self.graph.sides

    @property
    def ids(self) -> Array:
        return self.graph.ids

    @property
    def device(self) -> str:
        return self.graph.device

    @property
    def modularity(self) -> float:
        return self.scores.modularity

    @property
    def balanced_modularity(self) -> float:
        return self.scores.balanced_modularity

    @property
    def normalized_modularity(self) -> float:
        return self.scores.normalized_modularity

    @property
    def edge_cut(self) -> float:
        return self.scores.edge_cut

    @property
    def imbalance(self) -> float | None:
        """With parts of equal size, the share by which the largest is over the mean."""
        return self.balance.imbalance if self.balance else None

    @property
    def sizes(self) -> np.ndarray:
        return self.scores.sizes

    @property
    def volumes(self) -> np.ndarray:
        return self.scores.volumes

    @property
    def conductances(self) -> np.ndarray:
        return self.scores.conductances

    @property
    def consistent(self) -> bool:
        return self.scores.consistent

    @property
    def small_components(self) -> int:
        """How many of the clusters are just small components."""
        whole = self.conductances < 1e-12
        return int((whole & (self.sizes < _SMALL_COMPONENT * self.sizes[0])).sum())

    @cached_property
    def disconnected(self) -> int:
        """How many of the clusters are in pieces."""
        ranks, matrix = self.ranks[self.ranks >= 0], self.graph.linked
        with matrix.backend.active():
            roots = CPU.asarray(matrix.backend.components(matrix, matrix.backend.asarray(ranks)))
        lone = self._places[(self.ranks < 0) & (self._places >= 0)]  # which equal parts have
        return int((np.bincount(np.r_[ranks[roots == np.arange(len(roots))], lone]) > 1).sum())

    @cached_property
    def ranks(self) -> np.ndarray:
        """On the host, the place of each node's cluster in `clusters` and `sizes`; else −1."""
        if not self.holds_isolated:
            return self._places
        with self.graph.backend.active():  # the evidence is of the nodes that have an edge
            return np.where(CPU.asarray(self.graph.adjacency.counts) > 0, self._places, -1)

    @property
    def holds_isolated(self) -> bool:
        """Whether the clusters hold nodes with no edge, as parts of equal size do."""
        return int(self.sizes.sum()) > self.graph.linked.size

    @property
    def isolated_nodes(self) -> int:
        return self.graph.n_nodes - self.graph.linked.size

    def describe(self, top: int = 5) -> pandas.DataFrame:
        """A pandas table with a row for each cluster, the largest first.

        Its columns are the id `cluster`, `size`, `volume`, `conductance` and `members`: a list of
        the `top` nodes with the most weight inside the cluster. If `from_labels` was given names
        for the clusters, they are the index.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.karate_club_graph(), 2)
            >>> sorted(result.describe(top=2)["members"])
            [[0, 1], [33, 32]]
        """
        pandas, ids = require_extra("pandas", "pandas"), self.clusters
        columns = {
            "cluster": ids,
            "size": self.sizes,
            "volume": self.volumes,
            "conductance": self.conductances,
            "members": leading_members(self, self.k, check_integer("top", top, 1)),
        }
        return pandas.DataFrame(columns, titles(self, self.k) if self.names else None)

    def subgraph(self, cluster: int) -> Graph:
        """The cluster with this id as a graph of its own, with the same node ids and weights.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.barbell_graph(5, 0))
            >>> result.subgraph(0)
            <Graph: 5 nodes, 10 edges, on cpu>
        """
        self.graph.backend.require_whole("subgraph")
        found = np.flatnonzero(self.clusters == check_integer("cluster", cluster, 0))
        if not len(found):
            raise InputError(f"no cluster has the id {cluster}: give one of result.clusters")
        return subgraph(self.graph, np.flatnonzero(self._places == found[0]), f"cluster {cluster}")

    def cluster_graph(self) -> pandas.DataFrame:
        """A pandas table with a row for each pair of clusters that an edge links, inner edges too.

        Its columns are the ids `source` ≤ `target`, the `weight` of the edges, and the `ratio` of
        that weight to what the degrees predict.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.barbell_graph(5, 0))
            >>> result.cluster_graph()["weight"].tolist()
            [10.0, 1.0, 10.0]
        """
        self.graph.backend.require_whole("cluster_graph")
        pandas = require_extra("pandas", "pandas")
        return pandas.DataFrame(links(self.graph, self.ranks[self.ranks >= 0], self.clusters))

    @property
    def _linked_labels(self) -> Labels:
        """Without any part of equal size that has only nodes with no edge."""
        numbers = np.cumsum(self.volumes > 0, dtype=np.int32) - 1
        return Labels(numbers[self.ranks[self.ranks >= 0]], int(numbers[-1]) + 1)

    @cached_property
    def _places(self) -> np.ndarray:
        """`ranks`, but with the nodes that have no edge if they have a part."""
        labels, order = CPU.asarray(self.labels), self.clusters.argsort()
        if np.array_equal(self.clusters, np.arange(self.k)):
            return labels
        places = order[self.clusters[order].searchsorted(labels)]
        return np.where(labels < 0, -1, places).astype(np.int32)

    def communities(self) -> list[set[Any]]:
        """The clusters as sets of node ids, then each node with no edge as a set of its own.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.barbell_graph(5, 0))
            >>> sorted(map(sorted, result.communities()))
            [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
        """
        ranks, nodes = self._places, CPU.asarray(self.nodes)
        clustered = nodes[np.argsort(ranks, kind="stable")][(ranks < 0).sum() :]
        clusters = [set(part.tolist()) for part in np.split(clustered, np.cumsum(self.sizes)[:-1])]
        return clusters + [{node} for node in nodes[ranks < 0].tolist()]

    def to_frame(self) -> pandas.DataFrame:
        """A pandas table with the columns `node` and `cluster`; if bipartite, `side` and `id`.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.barbell_graph(5, 0))
            >>> result.to_frame().groupby("cluster")["node"].count().tolist()
            [5, 5]
        """
        columns = {"node": CPU.asarray(self.nodes), "cluster": CPU.asarray(self.labels)}
        if self.graph.bipartite:
            columns |= {"side": self.sides, "id": self.ids}
        return require_extra("pandas", "pandas").DataFrame(columns)

    def write_graph(self, path: FilePath, *, outputs: Outputs | None = None) -> None:
        """Write the graph as .graphml or .gexf, with the attribute `cluster` on each node.

        The file appears whole or not at all, when `outputs` ends if that is given.

        Examples:
            >>> import tempfile
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.barbell_graph(5, 0))
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     result.write_graph(f"{folder}/clusters.graphml")
            ...     network = nx.read_graphml(f"{folder}/clusters.graphml")
            >>> sorted({cluster for _, cluster in network.nodes(data="cluster")})
            [0, 1]
        """
        write_graph(self.graph, self.labels, path, outputs)


def leading_members(found: Clusters, clusters: int, top: int) -> list[list[Any]]:
    """The ids of the `top` leading nodes of each of the largest `clusters`."""
    nodes = CPU.asarray(found.nodes)
    leaders = leading_rows(found.graph, found.ranks, min(clusters, found.k), top)
    return [nodes[rows].tolist() for rows in leaders]


def titles(found: Clusters, clusters: int) -> list[str]:
    """The name of each of the largest `clusters`, or its id if it has none."""
    names = {id: name for name, id in found.names.items()}
    return [names.get(id, str(id)) for id in found.clusters[:clusters].tolist()]
