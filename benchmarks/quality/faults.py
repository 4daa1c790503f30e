"""Graphs on which a simpler default goes badly wrong, each with the least that is right."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families, spoilers
from benchmarks.graphs import GRAPHS
from benchmarks.quality.tables import Options, Section, Target, read
from gpumod.datasets import planted_partition


class Case(NamedTuple):
    figure: Callable[[Options, int], float]  # of a seed
    least: float


def _modularity(name: str, options: Options, seed: int, k: int | None = None) -> float:
    return options.cluster(read(name), k, seed=seed).modularity


def _agreement(
    draw: Callable[[int], families.Labelled], given: bool, options: Options, seed: int
) -> float:
    graph, truth = draw(seed)
    labels = options.cluster(graph, len(set(truth)) if given else None, seed=seed).labels
    return adjusted_mutual_info_score(truth, labels[: len(truth)])


@cache
def _points(name: str) -> families.Labelled:
    return families.published_points(GRAPHS.parent / "points" / f"{name}.npz")


def _beside_a_clique(seed: int) -> families.Labelled:
    graph, truth = planted_partition(4000, 6, 8, 0.55, seed)
    return spoilers.with_cliques(graph, np.random.default_rng(seed), [5]), truth


def _side_by_side(seed: int) -> families.Labelled:
    drawn = [planted_partition(4000, 6, 10, 0.4, 2 * seed + at) for at in range(2)]
    matrix = sparse.block_diag([graph.to_scipy() for graph, _ in drawn])
    return gpumod.as_graph(matrix), np.r_[drawn[0][1], 6 + drawn[1][1]]


def _one_giant_block(seed: int) -> families.Labelled:
    return planted_partition(20_000, 11, 16, 0.3, seed, sizes=[19_000] + [100] * 10)


def _followers(seed: int) -> families.Labelled:
    followers, hubs = 20 + np.arange(10_000), np.arange(20).repeat(500)
    ends = np.c_[[hubs, followers], np.random.default_rng(seed).choice(followers, (2, 200))]
    return gpumod.Graph.from_edges(*ends), np.r_[np.arange(20), hubs]


def _tree(options: Options, seed: int) -> float:
    return options.cluster(nx.random_labeled_tree(5000, seed=seed), seed=seed).modularity


def _least_density(options: Options, seed: int) -> float:
    result = options.cluster(read("email-eu-core"), seed=seed)
    return float(np.min((1 - result.conductances) * result.volumes.sum() / result.volumes))


def _uncut_share(options: Options, seed: int) -> float:
    rng = np.random.default_rng(seed)
    edges = sparse.triu(planted_partition(100_000, 1, 6, seed=seed)[0].to_scipy()).tocoo()
    weights = (rng.lognormal(0, 2, edges.nnz), rng.zipf(2, edges.nnz), rng.random(edges.nnz))
    graph = gpumod.Graph.from_edges(edges.row, edges.col, weights[seed % 3])
    result = options.cluster(graph, seed=seed)
    return 1 - 2 * result.scores.edge_cut / result.volumes.sum()


WITH_NO_K = {
    "amazon-electronics: Q": Case(partial(_modularity, "amazon-electronics"), 0.76),
    "word-eat: Q": Case(partial(_modularity, "word-eat"), 0.47),
    "retail: Q": Case(partial(_modularity, "retail"), 0.2),
    "six faint blocks beside a 5-clique: AMI": Case(
        partial(_agreement, _beside_a_clique, False), 0.38
    ),
    "two planted graphs side by side: AMI": Case(partial(_agreement, _side_by_side, False), 0.8),
    "blocks of 19,000 and 100: AMI": Case(partial(_agreement, _one_giant_block, False), 0.9),
    "20 hubs and their followers: AMI": Case(partial(_agreement, _followers, False), 0.95),
    "a tree: Q": Case(_tree, 0.9),
    "email-eu-core: the least density over chance": Case(_least_density, 1),
    "random weights on 100,000 random nodes: the weight inside": Case(_uncut_share, 1),
}
WITH_K = {
    "Gnutella, k = 16: Q": Case(partial(_modularity, "p2p-gnutella31", k=16), 0.45),
    **{
        f"{x}, k given: AMI": Case(partial(_agreement, lambda _, x=x: _points(x), True), 0.43)
        for x in ("clinc", "dna")
    },
    **{
        f"{name}, k given: AMI": Case(partial(_agreement, draw, True), 0.9)
        for name, draw in spoilers.AWKWARD.items()
        if "cliques" in name
    },
}


def faults(options: Options) -> Section:
    """Graphs on which a simpler default goes badly wrong"""
    yield "graph and figure", "mean", "worst seed", "target"
    targets = []
    for name, case in (WITH_NO_K | WITH_K).items():
        figures = [case.figure(options, seed) for seed in range(options.seeds)]
        yield name, np.mean(figures), min(figures), float(case.least)
        targets.append(Target.at_least(name, np.mean(figures), case.least))
    yield from targets


SECTIONS = (faults,)
