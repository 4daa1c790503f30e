"""NetworkX's Louvain with and without the backend, and the conversion in `as_graph`.

python -m benchmarks networkx [GRAPH ...]
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean, median
from time import perf_counter
from typing import Any

import networkx as nx

import gpumod
from benchmarks.quality.tables import Section, print_sections, read

GRAPHS = ("football", "power-grid", "polblogs", "pgp", "pubmed", "astro-ph", "email-enron")
SEEDS = (0, 1, 2)


def network_of(name: str) -> nx.Graph:
    """Only a weighted graph has attributes on its edges."""
    graph = read(name)
    entries = graph.to_scipy().tocoo()
    is_upper = entries.row < entries.col
    source = graph.nodes[entries.row[is_upper]].tolist()
    target = graph.nodes[entries.col[is_upper]].tolist()
    network = nx.Graph()
    if graph.weighted:
        weights = entries.data[is_upper].tolist()
        network.add_weighted_edges_from(zip(source, target, weights, strict=True))
    else:
        network.add_edges_from(zip(source, target, strict=True))
    network.__networkx_cache__ = None  # so that each call pays for its conversion
    return network


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    found = call()
    return perf_counter() - start, found


def seconds_and_modularity(network: nx.Graph, **options: Any) -> tuple[float, float]:
    louvain = partial(nx.community.louvain_communities, network, **options)
    runs = [timed(partial(louvain, seed=seed)) for seed in SEEDS]
    scores = [nx.community.modularity(network, communities) for _, communities in runs]
    return median(seconds for seconds, _ in runs), mean(scores)


def louvain(names: Sequence[str]) -> Section:
    """Louvain through NetworkX, conversion included: median seconds and mean Q of three seeds"""
    yield "Graph", "Edges", "NetworkX", "gpumod", "Speed-up", "NetworkX's Q", "Our Q", "as_graph"
    for name in names:
        network = network_of(name)
        nx.community.louvain_communities(network, backend="gpumod")  # loads the compiled steps
        theirs, their_q = seconds_and_modularity(network)
        ours, our_q = seconds_and_modularity(network, backend="gpumod")
        converting = median(timed(partial(gpumod.as_graph, network))[0] for _ in SEEDS)
        edges = f"{network.number_of_edges():,}"
        yield name, edges, theirs, ours, f"{theirs / ours:.1f}", their_q, our_q, converting


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks networkx", description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS, metavar="GRAPH")
    return print_sections([louvain], parser.parse_args(arguments).graphs)
