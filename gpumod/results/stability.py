"""How well clusters hold when their graph is thinned and clustered again."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import Array
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.pipeline.answer import Labels
from gpumod.results.padding import pad_rows

# The clusters that modularity cuts out of a random graph of 500 nodes or more stay below this.
CHANCE = 0.3


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """A cluster's match in a rerun is the one with which it has the highest Jaccard index.

    Attributes:
        clusters: Each cluster's mean index with its match, in the order of `sizes`.
        nodes: The share of reruns in which a node is in its cluster's match; 0 if it has no edge.
        sizes: The sizes of the result's clusters.
        runs: The number of reruns. They keep the result's k, resolution or level, and its bounds.
        assumption: What the reruns took for granted, if the labels came from elsewhere.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> stability = gpumod.cluster(nx.ring_of_cliques(3, 8)).stability(runs=2)
        >>> stability.clusters.tolist(), bool(stability.at_chance.any())
        ([1.0, 1.0, 1.0], False)
    """

    nodes: Array
    clusters: np.ndarray
    sizes: np.ndarray
    runs: int
    assumption: str = ""

    @classmethod
    def of(cls, graph: Graph, own: Labels, reruns: Iterable[np.ndarray]) -> "Stability":
        """From labels of the nodes that have an edge, on the host."""
        labels, sizes = own.values, np.bincount(own.values)
        nodes, clusters, runs = np.zeros(len(labels)), np.zeros(own.k), 0
        for other in reruns:
            matches, indices = best_matches(labels, other)
            nodes += matches[labels] == other
            clusters += indices
            runs += 1
        return cls(pad_rows(graph, nodes / runs, 0), clusters / runs, sizes, runs)

    @property
    def mean(self) -> float:
        """The mean of `clusters`, weighted by size."""
        return float(np.average(self.clusters, weights=self.sizes))

    @cached_property
    def at_chance(self) -> np.ndarray:
        """Whether each cluster is no firmer than chance: under 0.3, or up to 0.53 for a large one.

        That is `CHANCE` of the way up from the index of an unrelated cluster.
        Two unrelated sets that each hold a share p of the nodes have an index of p/(2 − p). A
        cluster with over half counts as a half, or one with nearly all could never pass.
        """
        shares = np.minimum(self.sizes / self.sizes.sum(), 1 / 2)
        unrelated = shares / (2 - shares)
        return self.clusters < unrelated + CHANCE * (1 - unrelated)

    @property
    def share_at_chance(self) -> float:
        """Of the clustered nodes."""
        return float(np.average(self.at_chance, weights=self.sizes))

    def check_is_of(self, sizes: np.ndarray) -> None:
        if not np.array_equal(sizes, self.sizes):
            raise InputError("this stability is of another result: give this one's stability()")

    def summary(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {
            "runs": self.runs,
            "mean": self.mean,
            "share_at_chance": self.share_at_chance,
            "clusters": self.clusters.tolist(),
            "assumption": self.assumption or None,
        }

    @property
    def warning(self) -> str:
        """Empty unless most of the nodes are in clusters that do not hold."""
        if self.share_at_chance <= 1 / 2:
            return ""
        return (
            f"Most of the nodes ({self.share_at_chance:.0%}) are in clusters that are no firmer "
            "than chance: they fall apart when a tenth of the edges is dropped."
        )

    def __repr__(self) -> str:
        runs = f"{self.runs:,} rerun{'s' * (self.runs != 1)}"
        sentences = (f"{self.mean:.2f} on average, over {runs}.", self.warning, self.assumption)
        return " ".join(filter(None, sentences))


def best_matches(labels: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster of `labels`, the one of `other` with the highest Jaccard index, and that."""
    shared = sparse.csr_array((np.ones(len(labels)), (labels, other))).tocoo()
    united = np.bincount(labels)[shared.row] + np.bincount(other)[shared.col] - shared.data
    indices = shared.data / united
    order = np.lexsort((-indices, shared.row))
    best = order[np.flatnonzero(np.diff(shared.row[order], prepend=-1))]
    return shared.col[best], indices[best]
