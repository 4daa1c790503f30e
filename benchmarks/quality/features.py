"""Clustering by links and features together, beside each of them alone."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize

import gpumod
from benchmarks.graphs import GRAPHS
from benchmarks.quality import peers
from benchmarks.quality.tables import Options, Section, Target

INFORMATIVE = ("cora", "citeseer", "blogcatalog", "acm", "dblpv7", "starmap")
POINTS = ("clinc", "pbmc", "satellite", "pendigits")


@cache
def attributed(name: str) -> tuple[gpumod.Graph, sparse.csr_array, np.ndarray]:
    stored = np.load(GRAPHS.parent / f"features/{name}.npz")
    X = sparse.csr_array((stored["data"], stored["indices"], stored["indptr"]), stored["shape"])
    graph = gpumod.Graph.from_edges(stored["u"], stored["v"], n_nodes=X.shape[0])
    return graph, X, stored["y"]


def _ami(truth: np.ndarray, labels: np.ndarray) -> float:
    return adjusted_mutual_info_score(truth[truth >= 0], labels[truth >= 0])


def _count(truth: np.ndarray) -> int:
    return len(np.unique(truth[truth >= 0]))


def _both_ways(options: Options, graph: gpumod.Graph, X: Any, truth: np.ndarray) -> np.ndarray:
    """The mean AMI with no k and with k given. With no X, it is that of the graph alone."""
    scores = []
    for seed in range(options.seeds):
        used = (
            graph if X is None else gpumod.with_features(graph, X, device=options.device, seed=seed)
        )
        results = (options.cluster(used, k, seed=seed) for k in (None, _count(truth)))
        scores.append([_ami(truth, result.labels) for result in results])
    return np.mean(scores, axis=0)


def _peer(options: Options, labels: Callable[[int], np.ndarray], truth: np.ndarray) -> float:
    seeds = range(options.seeds if options.peers else 0)
    return float(np.mean([_ami(truth, labels(seed)) for seed in seeds] or np.nan))


def _peers(options: Options, graph: gpumod.Graph, X: Any, truth: np.ndarray) -> list[float]:
    """Leiden, and k-means on 64 components of the unit rows, as they are and after two means."""
    points = normalize(X)
    if X.shape[1] > 64:
        points = TruncatedSVD(64, random_state=0).fit_transform(points)
    walk = normalize(graph.to_scipy() + sparse.eye_array(graph.n_nodes), "l1")
    programs = [lambda seed: peers.leiden(graph, seed)] + [
        lambda seed, x=x: KMeans(_count(truth), n_init=4, random_state=seed).fit_predict(x)
        for x in (normalize(points), normalize(walk @ (walk @ points)))
    ]
    return [_peer(options, program, truth) for program in programs]


def features(options: Options) -> Section:
    """AMI with node features"""
    yield "graph", "no k", "k given", "Leiden", "k-means", "k-means, smoothed"
    rows = {}
    for name in (*INFORMATIVE, "actor"):
        rows[name] = [*_both_ways(options, *attributed(name)), *_peers(options, *attributed(name))]
        yield name, *rows[name]
    yield "mean, without actor", *(means := np.mean([rows[x] for x in INFORMATIVE], axis=0))
    yield Target.at_least("the mean AMI with features and no k", means[0], 0.53)
    yield Target.at_least("the mean AMI with features and k given", means[1], 0.59)


def false_features(options: Options) -> Section:
    """Features that say nothing of the graph, alone and beside good ones"""
    yield "graph", "left out, of 3", "lost with no k", "lost with k given"
    rows, rng = [], np.random.default_rng(0)
    for name in INFORMATIVE:
        graph, X, truth = attributed(name)
        size, shuffled = len(truth), X[rng.permutation(len(truth))]
        blobs = 3 * rng.normal(size=(8, 50))[rng.integers(8, size=size)] + rng.normal(
            size=(size, 50)
        )
        false = shuffled, blobs, rng.normal(size=(size, 100))
        unchanged = sum(gpumod.with_features(graph, x).n_edges == graph.n_edges for x in false)
        beside = [sparse.hstack([X, sparse.csr_array(x)], "csr") for x in false[:2]]
        lost = _both_ways(options, graph, X, truth) - np.mean(
            [_both_ways(options, graph, x, truth) for x in beside], axis=0
        )
        rows.append([unchanged, *lost])
        yield name, *rows[-1]
    yield "mean", *(means := np.mean(rows, axis=0))
    yield Target.at_least("the false features that are left out, of 3", means[0], 3)
    yield Target.at_most("the mean AMI lost to unrelated features", means[1:].max(), 0.02)


def weak_features(options: Options) -> Section:
    """AMI with k given, where only some columns of the features are known"""
    yield "graph", "no columns", "30", "200", "all"
    rng = np.random.default_rng(0)
    for name in INFORMATIVE:
        graph, X, truth = attributed(name)
        some = [X[:, rng.choice(X.shape[1], count, replace=False)] for count in (30, 200)]
        yield name, *(_both_ways(options, graph, x, truth)[1] for x in (None, *some, X))


def linked_points(name: str) -> tuple[gpumod.Graph, np.ndarray, np.ndarray]:
    """Up to 5,000 real points. Each draws three edges, half of them within its own class."""
    stored, rng = np.load(GRAPHS.parent / f"points/{name}.npz"), np.random.default_rng(0)
    some = rng.permutation(len(stored["y"]))[:5000]
    truth = np.unique(stored["y"][some], return_inverse=True)[1]
    order, sizes = np.argsort(truth), np.bincount(truth)
    source = np.arange(len(some)).repeat(3)
    alike = order[(sizes.cumsum() - sizes)[truth[source]] + rng.integers(sizes[truth[source]])]
    target = np.where(rng.random(len(source)) < 0.5, alike, rng.permutation(source))
    graph = gpumod.Graph.from_edges(source, target, n_nodes=len(some), ignore_weights=True)
    return graph, stored["X"][some].astype(np.float64), truth


def dense_features(options: Options) -> Section:
    """AMI with k given, for real points as the features of a faint planted graph"""
    yield "points", "graph alone", "with features", "in mixed units", "k-means", "k-means, smoothed"
    rng = np.random.default_rng(0)
    for name in POINTS:
        graph, X, truth = linked_points(name)
        units = 10.0 ** rng.integers(-3, 7, X.shape[1])
        mixed = units * (X + 100 * X.std() * rng.random(X.shape[1]))
        ours = [_both_ways(options, graph, x, truth)[1] for x in (None, X, mixed)]
        yield name, *ours, *_peers(options, graph, X, truth)[1:]


SECTIONS = (features, false_features, weak_features, dense_features)
