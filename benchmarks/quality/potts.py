"""Clustering at a given density, beside igraph's Leiden on the constant Potts model."""

import random
from collections.abc import Callable
from statistics import geometric_mean
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.cluster import adjusted_rand_score, pair_confusion_matrix

import gpumod
from benchmarks.graphs import GRAPHS, LEAGUE, Network
from benchmarks.quality.real import REAL
from benchmarks.quality.tables import Options, Section, Target, read

_DENSITIES = (0.01, 0.1, 0.5)  # as shares of the mean weight of an edge

_CUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.9, 0.95)  # on the probability of a match


def _value(graph: gpumod.Graph, labels: np.ndarray, density: float) -> float:
    edges, sizes = graph.to_scipy().tocoo(), np.bincount(labels).astype(float)
    inside = edges.data[labels[edges.row] == labels[edges.col]].sum()
    return float((inside - density * sizes @ (sizes - 1)) / edges.data.sum())


def _igraph(network: Network) -> Callable[[float], np.ndarray]:
    import igraph

    graph = igraph.Graph(network.graph.n_nodes, np.column_stack(network.ends()))
    weights = network.weights().tolist() if network.graph.weighted else None

    def call(density: float) -> np.ndarray:
        random.seed(0)
        return np.array(graph.community_leiden("CPM", weights, density).membership)

    return call


def potts(options: Options) -> Section:
    """The Potts model's value over igraph's at three densities, and the speed over igraph's"""
    yield "graph", *(f"value at {share:g}" for share in _DENSITIES), "speed"
    values, speeds = [], {}
    options.cluster(read(LEAGUE[0]), density=1)  # which loads the compiled steps
    for name in REAL if options.peers else ():
        network, row, times = Network.of(read(name), 1), [], []
        peer, graph = _igraph(network), network.graph
        for density in graph.to_scipy().data.mean() * np.array(_DENSITIES):
            start, ours = perf_counter(), options.cluster(network.fresh(), density=density).labels
            middle, theirs = perf_counter(), peer(density)
            times.append((perf_counter() - middle) / (middle - start))
            row.append(_value(graph, ours, density) / _value(graph, theirs, density))
        values, speeds[name] = values + row, geometric_mean(times)
        yield name, *row, speeds[name]
    speed = geometric_mean(speeds[name] for name in LEAGUE) if speeds else np.nan
    yield Target.at_least("the mean Potts value over igraph's", np.mean(values or np.nan), 0.99)
    yield Target.at_least("the least Potts value over igraph's", np.min(values or np.nan), 0.99)
    yield Target.at_least("the speed over igraph's on the league", speed, 1)


def matches(entities: int, seed: int) -> tuple[gpumod.Graph, np.ndarray]:
    """Scored pairs of records, and each record's entity. Most entities have a few records.

    A true pair is found nine times in ten and scores about 0.85. There is a false pair for every
    second record, which scores about 0.55.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.geometric(0.35, entities) + 1
    entity, ends = np.repeat(np.arange(entities), sizes), []
    for step in range(1, sizes.max()):
        first = np.flatnonzero(entity[:-step] == entity[step:])
        ends.append(np.c_[first, first + step][rng.random(len(first)) < 0.9])
    true, false = np.concatenate(ends), rng.integers(len(entity), size=(len(entity) // 2, 2))
    scores = np.r_[rng.beta(17, 3, len(true)), rng.beta(11, 9, len(false))]
    return gpumod.Graph.from_edges(*np.r_[true, false].T, scores, n_nodes=len(entity)), entity


def _pair_f1(truth: np.ndarray, labels: np.ndarray) -> float:
    (_, wrong), (missed, right) = pair_confusion_matrix(truth, labels)
    return float(2 * right / (2 * right + wrong + missed))


def duplicates(options: Options) -> Section:
    """Pair F1 on generated matches among 60,000 entities"""
    yield "clustering", "pair F1"
    graph, entities = matches(60_000, 0)
    network = Network.of(graph, 1, entities)
    found = {"the default": options.cluster(network.graph).labels}
    found["density=0.4"] = options.cluster(network.graph, density=0.4).labels
    found |= {"igraph's CPM at 0.4": _igraph(network)(0.4)} if options.peers else {}
    scores = {name: _pair_f1(network.truth, labels) for name, labels in found.items()}
    yield from scores.items()
    lead = scores["density=0.4"] - scores.get("igraph's CPM at 0.4", np.nan)
    yield Target.at_least("the lead in pair F1 over igraph", lead, -0.005)


def _splink_predictions() -> tuple[gpumod.Graph, np.ndarray]:
    """Splink's own scores for pairs of made-up records, and each record's entity."""
    table = pd.read_csv(GRAPHS.parent / "faults" / "splink-predictions.csv")
    graph = gpumod.as_graph(table)
    entity = {}
    for side in "lr":
        entity |= zip(table[f"unique_id_{side}"], table[f"group_{side}"], strict=True)
    return graph, np.array([entity[node] for node in graph.nodes])


def densities(options: Options) -> Section:
    """The adjusted Rand index at each density, and that of the components of the pairs above it"""
    yield "pairs and method", *(f"{cut:g}" for cut in _CUTS)
    sets = {"Splink's": _splink_predictions(), "generated": matches(60_000, 0)}
    for name, (graph, entities) in sets.items():
        linked = graph.to_scipy().sum(axis=1) > 0
        ours = [options.cluster(graph, density=cut).labels for cut in _CUTS]
        plain = [connected_components(graph.to_scipy() >= cut)[1] for cut in _CUTS]
        for method, found in (("density", ours), ("components", plain)):
            scores = [adjusted_rand_score(entities[linked], each[linked]) for each in found]
            yield f"{name}, {method}", *scores


SECTIONS = (potts, duplicates, densities)
