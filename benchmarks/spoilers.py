"""Changes to a graph: those that should leave its clusters alone, and those that should not."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
from scipy import sparse

import gpumod
from benchmarks import families
from benchmarks.families import Labelled

Rng = np.random.Generator
Change = Callable[[gpumod.Graph, Rng], gpumod.Graph]


def _edges(graph: gpumod.Graph) -> tuple[np.ndarray, np.ndarray]:
    edges = sparse.triu(graph.to_scipy()).tocoo()
    return np.array(edges.coords, np.int64), edges.data


def _with_edges(graph: gpumod.Graph, added: np.ndarray) -> gpumod.Graph:
    """The new edges have the median weight, and new nodes come last."""
    ends, weights = _edges(graph)
    weights = np.r_[weights, np.full(added.shape[1], np.median(weights))]
    nodes = max(graph.n_nodes, added.max() + 1)
    return gpumod.Graph.from_edges(*np.c_[ends, added], weights, n_nodes=nodes)


def with_leaves(graph: gpumod.Graph, rng: Rng, count: int = 0) -> gpumod.Graph:
    n, count = graph.n_nodes, count or graph.n_nodes // 100
    return _with_edges(graph, np.array([n + np.arange(count), rng.integers(n, size=count)]))


def with_cliques(
    graph: gpumod.Graph, rng: Rng, sizes: list[int], hung: bool = False
) -> gpumod.Graph:
    starts = graph.n_nodes + np.cumsum([0, *sizes[:-1]])
    added = [start + np.triu_indices(size, 1) for start, size in zip(starts, sizes, strict=True)]
    anchors = np.array([starts, rng.integers(graph.n_nodes, size=len(sizes))])
    return _with_edges(graph, np.hstack(added + [anchors] * hung))


def with_strays(graph: gpumod.Graph, rng: Rng) -> gpumod.Graph:
    """Loose cliques of 2 to 6 nodes, with 1% of the nodes in all."""
    return with_cliques(graph, rng, rng.integers(2, 7, max(1, graph.n_nodes // 400)).tolist())


def with_hubs(graph: gpumod.Graph, rng: Rng, count: int = 50, reach: int = 600) -> gpumod.Graph:
    others = [rng.choice(graph.n_nodes, reach, replace=False) for _ in range(count)]
    hubs = graph.n_nodes + np.arange(count).repeat(reach)
    return _with_edges(graph, np.array([hubs, np.concatenate(others)]))


def with_heavy_edges(
    graph: gpumod.Graph, rng: Rng, count: int = 0, times: float = 1e3
) -> gpumod.Graph:
    ends, weights = _edges(graph)
    weights[rng.choice(len(weights), count or len(weights) // 100, replace=False)] *= times
    return gpumod.Graph.from_edges(*ends, weights, n_nodes=graph.n_nodes)


def with_zipf_weights(graph: gpumod.Graph, rng: Rng) -> gpumod.Graph:
    ends, weights = _edges(graph)
    return gpumod.Graph.from_edges(*ends, rng.zipf(2, len(weights)), n_nodes=graph.n_nodes)


def rewired(graph: gpumod.Graph, share: float, rng: Rng) -> gpumod.Graph:
    """This share of the edges give way to edges between random nodes. Every node stays."""
    ends, _ = _edges(graph)
    chosen = rng.choice(ends.shape[1], round(share * ends.shape[1]), replace=False)
    ends[:, chosen] = rng.integers(graph.n_nodes, size=(2, len(chosen)))
    changed = gpumod.Graph.from_edges(*ends, n_nodes=graph.n_nodes, ignore_weights=True)
    return replace(changed, nodes=graph.nodes)


def spoilt(draw: Callable[[int], Labelled], change: Change, seed: int) -> Labelled:
    """The labels are still those of the original nodes alone."""
    graph, truth = draw(seed)
    return change(graph, np.random.default_rng(seed)).declared(graph.geometric), truth


def four_blocks(seed: int) -> Labelled:
    network = nx.planted_partition_graph(4, 500, 0.025, 0.002, seed=seed)
    return gpumod.as_graph(nx.to_scipy_sparse_array(network, range(2000))), np.arange(2000) // 500


SMALL_CHANGES: dict[str, Change] = {
    "leaves": with_leaves,
    "stray components": with_strays,
    "heavy edges": with_heavy_edges,
}

AWKWARD: dict[str, Callable[[int], Labelled]] = {
    **{
        f"four blocks and {name}": partial(spoilt, four_blocks, change)
        for name, change in {
            "three loose 10-cliques": partial(with_cliques, sizes=[10] * 3),
            "three hung 10-cliques": partial(with_cliques, sizes=[10] * 3, hung=True),
            "50 hubs of 600 links": with_hubs,
            "one weight of 10⁵": partial(with_heavy_edges, count=1, times=1e5),
            "Zipf(2) weights": with_zipf_weights,
        }.items()
    },
    "two rings and 33 leaves": partial(spoilt, families.rings, partial(with_leaves, count=33)),
    "19 unequal blocks that overlap": families.overlapping_blocks,
}


def _event(
    blocks: Callable[[np.ndarray, int], np.ndarray], k: int, seed: int
) -> tuple[gpumod.Graph, gpumod.Graph, np.ndarray]:
    """A planted graph before and after `blocks` relabels its nodes, and the nodes not concerned.

    A node has 14 edges in its block and 6 anywhere. Only those of the changed blocks are redrawn.
    """
    rng, size = np.random.default_rng(seed), max(100, 4000 // k)
    old = np.arange(k * size) // size
    new = blocks(old.copy(), size)
    moved = np.flatnonzero(new[: len(old)] != old)
    concerned = np.isin(new, np.r_[new[moved], old[moved], new[len(old) :]])

    def inside(labels: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        order, counts, source = labels.argsort(kind="stable"), np.bincount(labels), nodes.repeat(7)
        place = (np.cumsum(counts) - counts)[labels[source]] + rng.integers(counts[labels[source]])
        return np.array([source, order[place]])

    def anywhere(nodes: np.ndarray) -> np.ndarray:
        return np.array([nodes.repeat(3), rng.integers(len(old), size=3 * len(nodes))])

    within, noise = inside(old, np.arange(len(old))), anywhere(np.arange(len(old)))
    after = [within[:, ~concerned[within[0]]], inside(new, np.flatnonzero(concerned)), noise]
    after.append(anywhere(np.arange(len(old), len(new))))
    graphs = (
        gpumod.Graph.from_edges(*np.hstack(x), ignore_weights=True)
        for x in ([within, noise], after)
    )
    return *graphs, np.flatnonzero(~concerned[: len(old)])


EVENTS = {
    "splits": partial(
        _event, lambda old, size: np.where(np.arange(len(old)) < size // 2, old.max() + 1, old)
    ),
    "arrives": partial(_event, lambda old, size: np.r_[old, np.full(size, old.max() + 1)]),
    "merges": partial(_event, lambda old, size: np.maximum(old, 1)),
}
