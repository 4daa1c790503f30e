"""Nested levels on the public graphs, beside graspologic-native's hierarchical Leiden.

    python -m benchmarks nested [quality | speed | SECTION ...] [--graphs NAME ...] [--no-peers]

Prints a Markdown table for each section, and exits with status 1 if a target is missed.
"""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

import gpumod
from benchmarks.graphs import GRAPHS
from benchmarks.quality.tables import Section, Target, print_sections, read
from gpumod.backend.host import WAIT
from gpumod.nested import MAX_CHILDREN, MAX_SIZE

_GENERATED = ("gc22-", "sbp-")  # among the public graphs
_LEAST_EDGES = 2_000
_MANY_EDGES = 100_000

_NEW_SHARE = 0.01  # of the edges
_UPDATES = 30
_TIMINGS = 3


@dataclass(frozen=True)
class Options:
    graphs: Sequence[str] = ()  # all the real ones, if there are none
    most_edges: float = np.inf
    device: str = "cpu"
    peers: bool = True

    def nest(self, graph: Any, **more: Any) -> gpumod.CommunityTree:
        return gpumod.nest(graph, device=self.device, **more)


class Edges(NamedTuple):
    ends: np.ndarray  # (2, m)
    weights: np.ndarray

    def where(self, kept: np.ndarray) -> "Edges":
        return Edges(self.ends[:, kept], self.weights[kept])

    def graph(self) -> gpumod.Graph:
        """It has only the nodes that these edges touch."""
        return gpumod.Graph.from_edges(*self.ends, self.weights)

    def for_peer(self) -> list[tuple[str, str, float]]:
        sources, targets = self.ends.astype(str).tolist()
        return list(zip(sources, targets, self.weights.tolist(), strict=True))

    def share_inside(self, labels: np.ndarray) -> float:
        sources, targets = labels[self.ends]
        return float(self.weights[sources == targets].sum() / self.weights.sum())


def real_graphs(options: Options) -> Iterator[tuple[str, Edges]]:
    """The nodes of each are 0..n − 1."""
    names = sorted(file.name.split(".")[0] for file in GRAPHS.glob("*.edges.tsv.gz"))
    for name in options.graphs or [name for name in names if not name.startswith(_GENERATED)]:
        upper = sparse.triu(read(name).to_scipy()).tocoo()
        if _LEAST_EDGES < upper.nnz <= options.most_edges:
            yield name, Edges(np.array(upper.coords), upper.data)


def _peer(edges: list[tuple[str, str, float]]) -> list[Any]:
    """It splits a cluster that has `max_cluster_size` nodes or more."""
    import graspologic_native

    return graspologic_native.hierarchical_leiden(edges, max_cluster_size=MAX_SIZE + 1, seed=1)


def _peer_communities(edges: Edges) -> tuple[set[frozenset[str]], np.ndarray]:
    """The members of each community, and each node's leaf."""
    members = defaultdict(set)
    leaves = np.full(edges.ends.max() + 1, -1)
    for entry in _peer(edges.for_peer()):
        members[entry.cluster].add(entry.node)
        if entry.is_final_cluster:
            leaves[int(entry.node)] = entry.cluster
    return set(map(frozenset, members.values())), leaves


def _over_bounds(tree: gpumod.CommunityTree) -> int:
    frame = tree.to_frame()
    children = frame["children"].map(len)
    return int((((children == 0) & (frame["size"] > MAX_SIZE)) | (children > MAX_CHILDREN)).sum())


def _mean(figures: Sequence[float]) -> float:
    return float(np.mean(figures)) if len(figures) else np.nan


def trees(options: Options) -> Section:
    """The tree, with leaves of at most 10 nodes"""
    yield (
        "graph", "edges", "communities", "the peer's", "ratio", "weight in leaves", "the peer's",
        "over a bound", "the peer's leaves", "nodes in leaves with no edge",
    )  # fmt: skip
    over = 0
    ratios = []
    gains = []
    for name, edges in real_graphs(options):
        tree = options.nest(edges.graph())
        count = tree.summary()["communities"]
        inside = edges.share_inside(tree.labels)
        sources, targets = tree.labels[edges.ends]
        bare = 1 - np.isin(tree.labels, sources[sources == targets]).mean()
        peer_count = peer_inside = peer_over = np.nan
        if options.peers:
            communities, leaves = _peer_communities(edges)
            peer_count = len(communities)
            peer_inside = edges.share_inside(leaves)
            peer_over = int((np.bincount(leaves) > MAX_SIZE).sum())
        own_over = _over_bounds(tree)
        over += own_over
        ratios.append(count / peer_count)
        gains.append(inside - peer_inside)
        yield (
            name, len(edges.weights), count, peer_count, ratios[-1], inside, peer_inside,
            own_over, peer_over, bare,
        )  # fmt: skip
    over += sum(
        _over_bounds(options.nest(x)) for x in (nx.star_graph(5000), nx.complete_graph(300))
    )
    yield Target.at_most("the count over a bound, with a star and a clique", over, 0)
    yield Target.at_most("the mean ratio of communities to the peer's", _mean(ratios), 0.65)
    yield Target.at_least("the mean lead in weight inside the leaves", _mean(gains), 0)


def _before_new_edges(edges: Edges, random: np.random.Generator) -> Edges:
    """Without some edges, though each node keeps one."""
    order = random.permutation(len(edges.weights))
    firsts = np.unique(edges.ends[:, order].T, return_index=True)[1] // 2
    spare = np.delete(order, firsts)
    kept = np.ones(len(order), bool)
    kept[random.permutation(spare)[: round(_NEW_SHARE * len(order))]] = False
    return edges.where(kept)


def _before_any_edges(edges: Edges, random: np.random.Generator) -> Edges:
    """Without some edges, and so without the nodes that have no other."""
    return edges.where(random.permutation(len(edges.weights)) >= _NEW_SHARE * len(edges.weights))


def _before_new_nodes(edges: Edges, random: np.random.Generator) -> Edges:
    """Without some nodes, whose edges make up the share."""
    arrivals = random.permutation(edges.ends.max() + 1)[edges.ends].max(axis=0)
    return edges.where(arrivals <= np.quantile(arrivals, 1 - _NEW_SHARE, method="lower"))


def _members_by_id(tree: gpumod.CommunityTree) -> set[tuple[int, frozenset[int]]]:
    frame = tree.to_frame()
    return set(zip(frame["community"], map(frozenset, frame["members"]), strict=True))


def _share_kept(before: set[Any], after: set[Any]) -> float:
    return len(before & after) / max(len(before), len(after))


def lasting(options: Options) -> Section:
    """The share of communities that keep their id and members after 1% of new edges"""
    yield "graph", "among old nodes", "the peer's", "some with new nodes", "all with new nodes"
    shares = []
    for name, edges in real_graphs(options):
        random = np.random.default_rng(0)
        graph = edges.graph()
        earlier = [
            before(edges, random)
            for before in (_before_new_edges, _before_any_edges, _before_new_nodes)
        ]
        own = []
        for each in earlier:
            tree = options.nest(each.graph())
            updated = options.nest(graph, init=tree)
            own.append(_share_kept(_members_by_id(tree), _members_by_id(updated)))
        shares.append(own)
        peers = np.nan
        if options.peers:  # which has no ids that last, so its members alone count
            peers = _share_kept(_peer_communities(earlier[0])[0], _peer_communities(edges)[0])
        yield name, own[0], peers, own[1], own[2]
    among_old, some_new, all_new = np.mean(shares, axis=0)
    yield Target.at_least("the mean share kept, among old nodes", among_old, 0.95)
    yield Target.at_least("the mean share kept, some with new nodes", some_new, 0.88)
    yield Target.at_least("the mean share kept, all with new nodes", all_new, 0.88)


def _nights(edges: Edges, random: np.random.Generator) -> Iterator[gpumod.Graph]:
    """Each night 1% of the nodes and of the edges arrive, and half as many leave."""

    def present(count: int) -> Iterator[np.ndarray]:
        turns = random.random(count) / _NEW_SHARE
        for night in range(_UPDATES + 1):
            yield (night / 2 <= turns) & (turns < 1 / _NEW_SHARE - _UPDATES + night)

    nights = zip(present(edges.ends.max() + 1), present(len(edges.weights)), strict=True)
    for has_node, has_edge in nights:
        yield edges.where(has_edge & has_node[edges.ends].all(axis=0)).graph()


def updates(options: Options) -> Section:
    """After 30 updates that add and remove both edges and nodes"""
    yield (
        "graph", "over a bound", "ids reused", "levels", "a cold tree's", "communities",
        "a cold tree's", "drift",
    )  # fmt: skip
    faults = []
    for name, edges in real_graphs(options):
        tree = None
        over = reused = 0
        living: set[int] = set()
        ended: set[int] = set()
        for graph in _nights(edges, np.random.default_rng(0)):
            tree = options.nest(graph, init=tree)
            ids = set(tree.to_frame()["community"])
            over += _over_bounds(tree)
            reused += len(ids & ended)
            ended |= living - ids
            living = ids
        levels = tree.summary()["levels"]
        cold = options.nest(graph).summary()["levels"]
        faults.append((over, reused, len(levels) - len(cold)))
        yield name, over, reused, len(levels), len(cold), sum(levels), sum(cold), tree.drift
    over, reused, deeper = np.max(faults, axis=0)
    yield Target.at_most("the count over a bound", over, 0)
    yield Target.at_most("the count of ids reused", reused, 0)
    yield Target.at_most("the most levels beyond a cold tree's", deeper, 2)


def _seconds(call: Callable[[], Any], clock: Callable[[], float]) -> float:
    """The least of a few runs, of which the first may load compiled code."""
    times = []
    for _ in range(_TIMINGS):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def speed(options: Options, clock: Callable[[], float] = time.perf_counter) -> Section:
    """Milliseconds, from a graph in each program's own form"""
    yield "graph", "edges", "gpumod", "the peer", "times as fast"
    # Small graphs run in NumPy until a larger one has loaded the compiled steps.
    options.nest(gpumod.datasets.planted_partition(5_000, 4)[0])
    ratios = []
    large = []
    for name, edges in real_graphs(options):
        own = _seconds(partial(options.nest, edges.graph()), clock)
        peers = _seconds(partial(_peer, edges.for_peer()), clock) if options.peers else np.nan
        ratios.append(peers / own)
        if len(edges.weights) > _MANY_EDGES:
            large.append(peers / own)
        yield name, len(edges.weights), 1000 * own, 1000 * peers, peers / own
    yield Target.at_least("the least ratio over 100,000 edges", min(large, default=np.nan), 3)
    yield Target.at_least("the least ratio", min(ratios), 1)


SECTIONS = {section.__name__: (section,) for section in (trees, lasting, updates, speed)}
SECTIONS["quality"] = (trees, lasting, updates)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks nested", description=__doc__.splitlines()[0]
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--graphs", nargs="+", default=(), metavar="NAME")
    parser.add_argument("--most-edges", type=float, default=np.inf, metavar="N")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args(arguments)
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    options = Options(given.graphs, given.most_edges, given.device, given.peers)
    if not any(real_graphs(options)):
        parser.error(f"no graph in {GRAPHS} is chosen and has over {_LEAST_EDGES:,} edges")
    os.environ[WAIT] = "1"  # so that no figure depends on what has been compiled
    names = given.sections or ["quality", "speed"]
    return print_sections([section for name in names for section in SECTIONS[name]], options)
