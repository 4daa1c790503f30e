"""How well clusters hold when their graph is thinned and clustered again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import Array
from gpumod.graph import Graph
from gpumod.pipeline.answer import Labels
from gpumod.results.padding import pad_rows

# The clusters that modularity cuts out of a random graph of 500 nodes or more stay below this.
CHANCE = 0.3


@dataclass(frozen=True, eq=False)
class Stability:
    """A cluster's match in a rerun is the one with which it has the highest Jaccard index."""

    nodes: Array = field(repr=False)  # the share of reruns with the node in its cluster's match
    clusters: np.ndarray = field(repr=False)  # the mean of that index, in the order of `sizes`
    at_chance: np.ndarray = field(repr=False)  # whether each cluster is no firmer than chance
    mean: float  # over the clustered nodes, of their cluster's
    share_at_chance: float  # of those nodes
    runs: int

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
        clusters /= runs
        at_chance = _is_at_chance(clusters, sizes)
        mean, share = (float(np.average(x, weights=sizes)) for x in (clusters, at_chance))
        return cls(pad_rows(graph, nodes / runs, 0), clusters, at_chance, mean, share, runs)

    def summary(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {
            "runs": self.runs,
            "mean": self.mean,
            "share_at_chance": self.share_at_chance,
            "clusters": self.clusters.tolist(),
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

    def __str__(self) -> str:
        runs = f"{self.runs:,} rerun{'s' * (self.runs != 1)}"
        return f"{self.mean:.2f} on average, over {runs}. {self.warning}".rstrip()


def best_matches(labels: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster of `labels`, the one of `other` with the highest Jaccard index, and that."""
    shared = sparse.csr_array((np.ones(len(labels)), (labels, other))).tocoo()
    united = np.bincount(labels)[shared.row] + np.bincount(other)[shared.col] - shared.data
    indices = shared.data / united
    order = np.lexsort((-indices, shared.row))
    best = order[np.flatnonzero(np.diff(shared.row[order], prepend=-1))]
    return shared.col[best], indices[best]


def _is_at_chance(stabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether each cluster is under `CHANCE` of the way up from the index of an unrelated one.

    Two unrelated sets that each hold a share p of the nodes have an index of p/(2 − p). A
    cluster with over half counts as a half, or one with nearly all could never pass.
    """
    shares = np.minimum(sizes / sizes.sum(), 1 / 2)
    unrelated = shares / (2 - shares)
    return stabilities < unrelated + CHANCE * (1 - unrelated)
