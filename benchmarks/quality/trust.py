"""Stability and size bounds: how good they are and, in `costs`, what they take."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score

import gpumod
from benchmarks import families
from benchmarks.meters import peak_memory, timed
from benchmarks.quality.points import published
from benchmarks.quality.tables import Options, Section, Target, read
from gpumod.backend import Backend, select_backend
from gpumod.datasets import planted_partition
from gpumod.results.stability import best_matches

BOUNDED = ("pgp", "astro-ph", "fb100-cornell")
MAX_SIZES = (100, 1000)

_REPEATS = 3  # of a timing, of which the quickest counts


def _real_graphs() -> Iterator[tuple[str, gpumod.Graph]]:
    rows, _, metric = published("clinc")
    yield "clinc", gpumod.neighbors(rows, metric=metric, device="cpu")
    yield from ((name, read(name)) for name in ("pubmed", "astro-ph"))


def stability(options: Options) -> Section:
    """Mean stability in eight reruns"""
    yield "graph", "resolution", "k", "stability", "share no firmer than chance"
    points = np.random.default_rng(0).normal(size=(5000, 50))
    blocks = {
        "10 planted blocks": planted_partition(5000, 10, 20, 0.2)[0],
        "LFR": families.lfr(5000, (20, 100), 0.3, 100, seed=0)[0],
    }
    noise = {
        "a random graph": planted_partition(5000, 1, 10, 0.0)[0],
        "p2p-gnutella31": read("p2p-gnutella31"),
        "one Gaussian in 50 dimensions": gpumod.neighbors(points, device="cpu"),
    }
    # A known limit: in few dimensions, the same cuts of one sample come back.
    flat = {
        f"one Gaussian in {width} dimensions": gpumod.neighbors(points[:, :width], device="cpu")
        for width in (20, 10, 2)
    }
    means = {}
    for graphs, resolution in ((blocks, None), (noise | flat, 1)):
        for name, graph in graphs.items():
            result = options.cluster(graph, resolution=resolution)
            found = result.stability()
            means[name] = found.mean
            yield name, resolution or "", result.k, found.mean, found.share_at_chance
    yield Target("clear planted blocks are over 0.95", min(map(means.get, blocks)) > 0.95)
    for name in noise:
        yield Target(f"{name} is under 0.3", means[name] < 0.3)


def moved(options: Options) -> Section:
    """AUC for the nodes that another seed moves"""
    yield "graph", "resolution", "mean stability", "share moved", "stability", "confidence"
    scores: dict[int | None, list[float]] = {None: [], 1: []}
    for name, graph in _real_graphs():
        for resolution, aucs in scores.items():
            seeds = range(options.seeds + 1)
            results = [options.cluster(graph, resolution=resolution, seed=seed) for seed in seeds]
            means = np.mean([_foresight(*pair) for pair in pairwise(results)], axis=0)
            yield name, resolution or "", *means
            aucs.append(means[2])
    yield Target.at_least("the least AUC of stability at resolution 1", min(scores[1]), 0.85)
    yield Target.at_least("the least AUC of stability by default", min(scores[None]), 0.85)


def _foresight(result: gpumod.Result, other: gpumod.Result) -> list[float]:
    """A node stays if the other run has it in the best match of its cluster."""
    found, labels = result.stability(), result.labels
    stays = best_matches(labels, other.labels)[0][labels] == other.labels
    aucs = (roc_auc_score(stays, x) for x in (found.nodes, result.confidence))
    return [found.mean, 1 - stays.mean(), *aucs]


def _leidenalg(graph: gpumod.Graph, most: int) -> Callable[[int], Any]:
    """A call that takes a seed, and makes the default two iterations on a graph built before."""
    import igraph
    import leidenalg

    edges = sparse.triu(graph.to_scipy()).tocoo()
    network = igraph.Graph(graph.n_nodes, np.c_[edges.row, edges.col])

    def optimised(seed: int) -> Any:
        weights = edges.data if graph.weighted else None
        found = leidenalg.ModularityVertexPartition(network, weights=weights)
        optimiser = leidenalg.Optimiser()
        optimiser.set_rng_seed(seed)
        optimiser.max_comm_size = most
        optimiser.community_constraint_enforcement = 1e6  # at its default, the bound is ignored
        optimiser.optimise_partition(found)
        return found

    return optimised


def bounds(options: Options) -> Section:
    """Q with max_size, beside leidenalg with max_comm_size"""
    yield "graph", "max_size", "Q", "largest", "leidenalg", "its largest"
    leads, are_met = [], True
    for name in BOUNDED:
        graph, seeds = read(name), range(options.seeds)
        for most in MAX_SIZES:
            ours = [options.cluster(graph, max_size=most, seed=seed) for seed in seeds]
            q, largest = np.mean([x.modularity for x in ours]), max(x.sizes[0] for x in ours)
            are_met &= largest <= most and not any(x.disconnected for x in ours)
            peer, its_largest = np.nan, ""
            if options.peers:
                theirs = [*map(_leidenalg(graph, most), seeds)]
                peer = np.mean([gpumod.score(graph, x.membership).modularity for x in theirs])
                its_largest = max(max(x.sizes()) for x in theirs)
            yield name, most, q, largest, peer, its_largest
            leads.append(q - peer)
    yield Target("every cluster is within the bound, and connected", are_met)
    yield Target.at_least("the least lead over leidenalg", np.min(leads), 0)


def _seconds(backend: Backend, call: Callable[[], Any]) -> float:
    return min(timed(backend, call)[0] for _ in range(_REPEATS))


def _megabytes(backend: Backend, call: Callable[[], Any]) -> float:
    with peak_memory(backend) as peak:
        call()
        return peak() / 1e6


def costs(options: Options) -> Section:
    """What size bounds and stability cost. These are timings, so they need a quiet machine"""
    yield "case", "cost", "compared with", "its cost", "ratio"
    backend = select_backend(options.device)
    options.cluster(read("astro-ph"), min_size=10, max_size=100)  # loads the compiled steps

    speeds = []
    for name in BOUNDED:
        graph = read(name).to(backend.name)
        for most in MAX_SIZES:
            ours, theirs = _seconds(backend, partial(options.cluster, graph, max_size=most)), np.nan
            if options.peers:
                theirs = timed(backend, partial(_leidenalg(graph, most), 0))[0]
            yield f"{name}, max_size={most}, s", ours, "leidenalg", theirs, ours / theirs
            speeds.append(theirs / ours)

    graph, slowdowns = read("com-dblp").to(backend.name), []
    free = _seconds(backend, partial(options.cluster, graph))
    for least, most in ((None, 100), (None, 1000), (10, 500)):
        ours = _seconds(backend, partial(options.cluster, graph, min_size=least, max_size=most))
        yield f"com-dblp, {least or 1} to {most} nodes, s", ours, "no bounds", free, ours / free
        slowdowns.append(ours / free)

    ratios: dict[str, list[float]] = {"s": [], "MB": []}
    for name in ("astro-ph", "com-dblp"):
        once = partial(options.cluster, read(name).to(backend.name))
        for unit, measure in (("s", _seconds), ("MB", _megabytes)):
            one, eight = measure(backend, once), measure(backend, once().stability)
            yield f"{name}, eight reruns, {unit}", eight, "one clustering", one, eight / one
            ratios[unit].append(eight / one)

    yield Target.at_least("the least speed over leidenalg's", np.min(speeds), 5)
    yield Target.at_most("the time with bounds over that without", max(slowdowns), 3)
    yield Target.at_most("the time of eight reruns, in clusterings", max(ratios["s"]), 9)
    yield Target.at_most("the memory of eight reruns, in clusterings", max(ratios["MB"]), 2)


SECTIONS = (stability, moved, bounds, costs)
