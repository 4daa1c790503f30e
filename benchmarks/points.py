"""From points to labels: beside PyNNDescent and Leiden, as the points grow, and on a GPU.

    python -m benchmarks.points [race] [growth] [gpu] [--repeats 3] [--scale 1]

Prints a Markdown table for each section, and exits with status 1 if a target is missed.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import NearestNeighbors

import gpumod
from benchmarks import meters
from benchmarks.quality.tables import Section, Target, markdown
from gpumod.backend import CPU, Backend, select_backend
from gpumod.backend.selection import gpu_present
from gpumod.points.recipe import NEIGHBORS
from gpumod.runtime.resources import usable_cores

_CLUSTERS = 30
_RECALL_SAMPLE = 2000

# Enough points for a first run to reach every step that must be compiled.
_WARM_UP = 50_000


@dataclass(frozen=True)
class Options:
    repeats: int = 3
    scale: float = 1.0

    def points(self, size: int, width: int, decay: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        return mixture(round(size * self.scale), width, decay)

    def timed(self, call: Callable[[], Any], backend: Backend = CPU) -> tuple[float, Any]:
        """The median seconds, and what the last call returned."""
        times = []
        for _ in range(self.repeats):
            seconds, output = meters.timed(backend, call)
            times.append(seconds)
        return median(times), output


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


def recall(points: np.ndarray, links: sparse.csr_array) -> float:
    """The share of a sample's true neighbours, by scikit-learn, that the graph links them to."""
    sample = np.random.default_rng(1).permutation(len(points))[:_RECALL_SAMPLE]
    exact = NearestNeighbors(n_neighbors=NEIGHBORS + 1, algorithm="brute").fit(points)
    truth = exact.kneighbors(points[sample], return_distance=False)[:, 1:]
    return float(np.mean(links[sample.repeat(NEIGHBORS), truth.ravel()] > 0))


def _ours(points: Any, device: str = "cpu") -> gpumod.Result:
    return gpumod.cluster(gpumod.neighbors(points, device=device), device=device)


def _theirs(points: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Both at their defaults, on the same kind of graph."""
    import igraph
    from pynndescent import NNDescent

    size = len(points)
    index = NNDescent(points, n_neighbors=NEIGHBORS + 1, n_jobs=usable_cores(), random_state=0)
    ends = np.arange(size).repeat(NEIGHBORS), index.neighbor_graph[0][:, 1:].ravel()
    links = sparse.csr_array((np.full(len(ends[0]), 0.5), ends), shape=(size, size))
    edges = sparse.triu(links := links + links.T, 1).tocoo()
    random.seed(0)
    network = igraph.Graph(size, np.c_[edges.row, edges.col])
    return links, np.array(network.community_leiden("modularity", weights=edges.data).membership)


def race(options: Options) -> Section:
    """From points to labels on the CPU, beside PyNNDescent followed by igraph's Leiden"""
    yield "points", "gpumod, s", "peers, s", "times as fast", "recall", "peers'", "AMI", "peers'"
    few = options.points(_WARM_UP, 50)[0]
    _ours(few), _theirs(few)
    rows = []
    for width, decay in ((50, 1.0), (384, 1.0), (50, 0.0)):
        points, truth = options.points(200_000, width, decay)
        ours, result = options.timed(partial(_ours, points))
        theirs, (links, labels) = options.timed(partial(_theirs, points))
        recalls = [recall(points, graph) for graph in (result.graph.to_scipy(), links)]
        scores = [adjusted_mutual_info_score(truth, found) for found in (result.labels, labels)]
        rows.append((theirs / ours, *recalls, *scores))
        yield f"{len(points):,} × {width}{', no decay' * (not decay)}", ours, theirs, *rows[-1]
    speed, _, _, score, their_score = rows[0]
    yield Target("at least twice as fast in 50 dimensions", speed >= 2)
    yield Target("with an AMI no lower", round(score, 3) >= round(their_score, 3))
    yield Target("a recall of 0.95 or more on each", min(row[1] for row in rows) >= 0.95)


def growth(options: Options) -> Section:
    """Ten times the points on the CPU, with the peak memory beyond the graph over the data's"""
    yield "points", "neighbors, s", "cluster, s", "both, s", "neighbors' memory", "cluster's", "AMI"
    _ours(options.points(_WARM_UP, 50)[0])
    totals = []
    for size in (100_000, 1_000_000):
        points, truth = options.points(size, 50)
        with meters.peak_memory(CPU) as peak:
            search, graph = options.timed(partial(gpumod.neighbors, points, device="cpu"))
            # From the second repeat on, the graph of the one before is held too.
            memory = [peak() - graph.adjacency.nbytes * min(options.repeats, 2)]
        with meters.peak_memory(CPU) as peak:
            clustering, result = options.timed(partial(gpumod.cluster, graph, device="cpu"))
            memory.append(peak())
        totals.append(search + clustering)
        shares = [size / points.nbytes for size in memory]
        score = adjusted_mutual_info_score(truth, result.labels)
        yield f"{len(points):,} × 50", search, clustering, totals[-1], *shares, score
    ratio = totals[1] / totals[0]
    yield Target(f"at most 20 times the time ({ratio:.1f})", ratio <= 20)
    yield Target("the search takes at most 4 times the data's memory", shares[0] <= 4)
    yield Target("and so does the clustering", shares[1] <= 4)


def gpu(options: Options) -> Section:
    """From points on the host to labels, on a GPU"""
    yield "points", "seconds", "recall", "AMI"
    if not gpu_present():
        yield "not measured: there is no GPU", "", "", ""
        return
    points, truth = options.points(1_000_000, 50)
    _ours(points[:_WARM_UP], "cuda")
    seconds, result = options.timed(partial(_ours, points, "cuda"), select_backend("cuda"))
    found, score = result.graph.to_scipy(), adjusted_mutual_info_score(truth, result.labels)
    yield f"{len(points):,} × 50", seconds, recall(points, found), score
    yield Target("at most 10 s", seconds <= 10)


SECTIONS = {section.__name__: section for section in (race, growth, gpu)}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--repeats", type=int, default=Options.repeats)
    parser.add_argument("--scale", type=float, default=Options.scale, help="of the points' number")
    given = parser.parse_args(arguments)
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    print(meters.hardware(CPU))
    missed = False
    for name in given.sections or SECTIONS:
        section = SECTIONS[name](Options(given.repeats, given.scale))
        header: Any = next(section)
        print(f"\n## {SECTIONS[name].__doc__}\n\n{markdown(header)}")
        print("|---|" + "--:|" * (len(header) - 1))
        for item in section:
            if isinstance(item, Target):
                print(f"\n{'Met' if item.met else 'MISSED'}: {item.claim}.")
                missed |= not item.met
            else:
                print(markdown(item), flush=True)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
