"""The backend that NetworkX calls for `backend="gpumod"`. Its arguments are NetworkX's.

Louvain's and Leiden's functions share one algorithm, whose communities are connected. A call that
cannot be answered as NetworkX means it raises `NotImplementedError`, which lets NetworkX go on to
its next backend.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from random import Random
from typing import Any, ClassVar, TypeAlias

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.memory import frees_on_shortage
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.networks import networkx_rows, real_numbers
from gpumod.pipeline.dendrogram import dendrogram
from gpumod.pipeline.run import open_run
from gpumod.settings import Settings

Communities: TypeAlias = list[set[Any]]

_THRESHOLD = 1e-7  # NetworkX's default
_SEEDS = 2**31  # NetworkX's wrapper of a RandomState draws below this on every platform

# Tests in NetworkX's test_louvain.py that only its own order of moves is sure to pass.
_THEIR_PARTITION = "expects the partition of the karate club that NetworkX finds with seed 2"
_SEEDED_TESTS = {
    "test_karate_club_partition": _THEIR_PARTITION,
    "test_none_weight_param": _THEIR_PARTITION,
    "test_undirected_selfloops": _THEIR_PARTITION,
    "test_multigraph": "expects one partition of two graphs whose best partitions differ",
}


@dataclass(frozen=True, eq=False)
class Converted:
    """A graph's edges. NetworkX caches this, and may offer it to a later call with no weights."""

    __networkx_backend__: ClassVar[str] = "gpumod"

    nodes: np.ndarray  # the objects themselves
    source: np.ndarray
    target: np.ndarray
    weights: dict[Hashable, np.ndarray | None]  # None where an attribute is not all numbers


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why a call is declined before its graph is converted."""
    given = dict(zip(("G", "weight", "resolution"), args, strict=False)) | kwargs
    resolution = given.get("resolution", 1)
    if given["G"].is_directed():
        return "gpumod has no modularity for directed graphs: pass G.to_undirected()"
    if callable(given.get("weight")):
        return "weight must be the name of an edge attribute, or None"
    if not (isinstance(resolution, Real) and 0 <= float(resolution) < math.inf):
        return "resolution must be a finite number of at least 0"
    return True


def convert_from_nx(
    G: Any, edge_attrs: dict[Hashable, Any] | None = None, **_others: Any
) -> Converted:
    """It refuses no weights, since NetworkX would remember that for other calls on the graph."""
    rows = networkx_rows(G, with_attributes=bool(edge_attrs))
    weights = {name: real_numbers(rows.values(name)) for name in edge_attrs or ()}
    return Converted(np.fromiter(G, object, len(G)), rows.source, rows.target, weights)


def convert_to_nx(result: Any, *, name: str | None = None) -> Any:
    """No function here returns a graph, so each result is already as NetworkX has it."""
    return result


def on_start_tests(items: list[Any]) -> None:
    """NetworkX calls this when it runs its own tests against the backend."""
    import pytest

    for item in items:
        if item.path.name == "test_louvain.py" and item.name in _SEEDED_TESTS:
            reason = _SEEDED_TESTS[item.name]
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError))


def louvain_communities(
    G: Converted,
    weight: Hashable = "weight",
    resolution: float = 1,
    threshold: float = _THRESHOLD,
    max_level: int | None = None,
    seed: Random | None = None,
    *,
    device: str = "auto",
) -> Communities:
    """The last partition of `louvain_partitions`, or the one at `max_level`."""
    if max_level is not None and not (isinstance(max_level, Integral) and max_level > 0):
        raise InputError("max_level argument must be a positive integer or None")
    levels = _levels(G, weight, resolution, threshold, seed, device)
    return _as_sets(G.nodes, levels[:max_level][-1])


def louvain_partitions(
    G: Converted,
    weight: Hashable = "weight",
    resolution: float = 1,
    threshold: float = _THRESHOLD,
    seed: Random | None = None,
    *,
    device: str = "auto",
) -> Iterator[Communities]:
    """Nested partitions of rising modularity, up to the first that adds at most `threshold`.

    The work is done at once, because NetworkX can pass on only a call that is declined at once.
    """
    levels = _levels(G, weight, resolution, threshold, seed, device)
    return (_as_sets(G.nodes, labels) for labels in levels)


def leiden_communities(
    G: Converted,
    weight: Hashable = "weight",
    resolution: float = 1,
    max_level: int | None = None,
    seed: Random | None = None,
    *,
    device: str = "auto",
) -> Communities:
    """The last partition of `leiden_partitions`, or the one at `max_level`."""
    return louvain_communities(G, weight, resolution, 0, max_level, seed, device=device)


def leiden_partitions(
    G: Converted,
    weight: Hashable = "weight",
    resolution: float = 1,
    seed: Random | None = None,
    *,
    device: str = "auto",
) -> Iterator[Communities]:
    """Nested partitions, for as long as modularity rises."""
    return louvain_partitions(G, weight, resolution, 0, seed, device=device)


@frees_on_shortage
def _levels(
    network: Converted,
    weight: Hashable,
    resolution: float,
    threshold: float,
    seed: Random | None,
    device: str,
) -> list[np.ndarray]:
    """Each node's label at each level. A node with no edge has a label of its own."""
    size = len(network.nodes)
    weights = _weights(network, weight)
    if not len(network.source) or (weights is not None and not weights.any()):
        return [np.arange(size)]
    graph, owners = _with_loops_as_edges(network, weights)
    linked = owners[CPU.asarray(graph.adjacency.counts) > 0]
    settings = Settings(device=device, seed=(seed or Random()).randrange(_SEEDS))
    with open_run(graph, settings, whole="NetworkX's backend") as run:
        tiers = dendrogram(run, float(resolution), linked)
    levels = []
    for tier in tiers:
        labels = np.arange(size, 2 * size)
        labels[linked] = tier.labels
        levels.append(labels)
        if tier.gain <= threshold:
            break
    return levels


def _weights(network: Converted, weight: Hashable) -> np.ndarray | None:
    if weight is None:
        return None
    weights = network.weights[weight]
    if weights is None or not (np.isfinite(weights) & (weights >= 0)).all():
        raise NotImplementedError(
            f"gpumod needs each edge's {weight!r} to be a finite number of at least 0: "
            "remove the other edges, or pass weight=None"
        )
    return weights


def _with_loops_as_edges(
    network: Converted, weights: np.ndarray | None
) -> tuple[Graph, np.ndarray]:
    """The graph, and for each of its nodes the one of the network that it stands for.

    Self-loops count in NetworkX's modularity, and a `Graph` has none. So each becomes an edge to a
    new node, which stands for the same one.
    """
    size = len(network.nodes)
    is_loop = network.source == network.target
    owners = np.concatenate([np.arange(size), network.source[is_loop]])
    target = network.target.copy()
    target[is_loop] = np.arange(size, len(owners))
    return Graph.from_edges(network.source, target, weights, n_nodes=len(owners)), owners


def _as_sets(nodes: np.ndarray, labels: np.ndarray) -> Communities:
    """The communities, in the order of their first nodes."""
    communities: dict[int, set[Any]] = defaultdict(set)
    for node, label in zip(nodes.tolist(), labels.tolist(), strict=True):
        communities[label].add(node)
    return list(communities.values())
