"""From points to labels, beside PyNNDescent followed by igraph's Leiden."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import NearestNeighbors

import gpumod
from benchmarks.model import Case, Program, Row, Trial
from gpumod.backend import Backend
from gpumod.points.recipe import NEIGHBORS
from gpumod.runtime.progress import Phases
from gpumod.runtime.resources import usable_cores

_CLUSTERS = 30
_LEAST_POINTS = 1000
_RECALL_SAMPLE = 1000


def mixture(size: int, width: int, decay: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian clusters of unequal size, in float32, whose centres are about a radius apart.

    Each has its own axes, and along the i-th a spread in proportion to i^−decay. Real embeddings
    and principal components fall off in some such way. With no decay, a search is far harder.
    """
    draw = np.random.default_rng(0)
    labels = draw.choice(_CLUSTERS, size, p=draw.dirichlet([5] * _CLUSTERS))
    spreads = np.arange(1.0, width + 1) ** -decay
    points = np.empty((size, width), np.float32)
    for label in range(_CLUSTERS):
        members = np.flatnonzero(labels == label)
        axes = np.linalg.qr(draw.normal(size=(width, width)))[0] * spreads / np.linalg.norm(spreads)
        centre = draw.normal(size=width) / np.sqrt(2 * width)
        points[members] = centre + draw.normal(size=(len(members), width)) @ axes.T
    return points, labels


@dataclass(frozen=True, eq=False)
class Points:
    """They start on the host, so a GPU's time includes their upload."""

    backend: Backend
    rows: np.ndarray
    truth: np.ndarray

    @property
    def size(self) -> str:
        return "{:,} × {:,}".format(*self.rows.shape)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    @cached_property
    def true_links(self) -> tuple[np.ndarray, np.ndarray]:
        """From a sample of the points to their nearest, by scikit-learn's exact search."""
        sample = np.random.default_rng(1).permutation(len(self.rows))[:_RECALL_SAMPLE]
        exact = NearestNeighbors(n_neighbors=NEIGHBORS + 1, algorithm="brute").fit(self.rows)
        nearest = exact.kneighbors(self.rows[sample], return_distance=False)[:, 1:]
        return sample.repeat(NEIGHBORS), nearest.ravel()

    def quality(self, links: sparse.csr_array, labels: np.ndarray) -> Row:
        """The recall is the share of the true links that are edges of the graph."""
        return {
            "k": len(np.unique(labels)),
            "ami": adjusted_mutual_info_score(self.truth, labels),
            "recall": float(np.mean(links[self.true_links] > 0)),
        }


@dataclass(frozen=True)
class Mixture:
    size: int
    width: int
    decay: float = 1.0

    def scaled(self, scale: float) -> "Mixture":
        return replace(self, size=max(round(self.size * scale), _LEAST_POINTS))

    def __call__(self, case: Case) -> Points:
        return Points(case.backend, *mixture(self.scaled(case.scale).size, self.width, self.decay))


def ours(given: Points) -> Trial:
    device = given.backend.name

    def call(phases: Phases) -> gpumod.Result:
        with phases.phase("neighbors"):
            graph = gpumod.neighbors(given.rows, device=device)
        with phases.phase("cluster"):
            return gpumod.cluster(graph, device=device)

    def assess(result: gpumod.Result) -> Row:
        figures = given.quality(result.graph.to_scipy(), result.labels)
        return figures | {"graph_bytes": result.graph.adjacency.nbytes}

    return Trial(call, assess)


def descent_and_leiden(given: Points) -> Trial:
    """Both at their defaults, on the same kind of graph as ours."""
    import igraph
    from pynndescent import NNDescent

    size, options = len(given.rows), {"n_jobs": usable_cores(), "random_state": 0}

    def call(phases: Phases) -> tuple[sparse.csr_array, np.ndarray]:
        with phases.phase("neighbors"):
            nearest = NNDescent(given.rows, n_neighbors=NEIGHBORS + 1, **options).neighbor_graph[0]
            ends = np.arange(size).repeat(NEIGHBORS), nearest[:, 1:].ravel()
            links = sparse.csr_array((np.ones(size * NEIGHBORS, bool), ends), shape=(size, size))
            edges = sparse.triu(links := links + links.T, 1, "coo")
        with phases.phase("cluster"):
            random.seed(0)
            network = igraph.Graph(size, np.c_[edges.row, edges.col])
            return links, np.array(network.community_leiden("modularity").membership)

    return Trial(call, lambda output: given.quality(*output))


ALONE = {"gpumod": Program(ours)}
SEARCHES = ALONE | {"pynndescent": Program(descent_and_leiden, "pynndescent", "cpu")}
