"""Changing the number of clusters: merging them while Q rises, and splitting them on evidence."""

import numpy as np
from scipy.special import gammaln, rel_entr

from gpumod.backend import CPU, Array
from gpumod.backend.structures import Level
from gpumod.partition.levels import contract, renumber
from gpumod.partition.multilevel import coarsen
from gpumod.randomness import Draws


def merge_clusters(level: Level, labels: Array, k: int, draws: Draws) -> tuple[Array, int]:
    """Let whole clusters merge while Q rises."""
    xp = level.links.backend.xp
    hierarchy = coarsen(contract(level, labels, k), xp.zeros(k, np.int32), draws)
    count = hierarchy.levels[-1].links.size
    if count == 1:
        return labels, k
    return hierarchy.spread(xp.arange(count, dtype=np.int32))[labels], count


def split_clusters(
    level: Level, labels: Array, k: int, max_k: int, draws: Draws
) -> tuple[Array, int]:
    """Split each cluster into the groups that raise Q, if they shorten the graph's description.

    A block can be too small to show in the whole graph's spectrum and yet be plain inside its
    cluster. Q alone is no evidence, as it rises when a large random block is cut up.
    """
    backend, links = level.links.backend, level.links
    hierarchy = coarsen(level, labels, draws)
    top = hierarchy.levels[-1]
    between, parents = top.links.to(CPU), backend.to_host(hierarchy.labels)
    # Uneven weights carry the information of fewer edges than there are.
    edge = 1.0 if links.weights is None else float((links.weights**2).sum()) / level.total
    inner = backend.to_host(top.inner) / edge
    volume = inner + CPU.inside_weights(between, parents) / edge
    savings = _savings(parents, k, inner, volume, backend.to_host(top.size))

    added = np.bincount(parents, minlength=k) - 1
    split, room = np.zeros(k, bool), max_k - k
    for cluster in np.argsort(-savings, kind="stable"):
        if savings[cluster] > 0 and added[cluster] <= room:
            split[cluster], room = True, room - added[cluster]
    parts = np.where(split[parents], k + np.arange(len(parents)), parents)
    parts, count = renumber(CPU, parts, k + len(parents))
    return hierarchy.spread(backend.asarray(parts)), count


def _savings(
    parents: np.ndarray, k: int, inner: np.ndarray, volume: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """For each cluster, the nats saved by describing its edges as a planted partition of its groups.

    That is the gain in likelihood over a random graph with the same degrees, less the cost of
    naming each node's group.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(parents, values, k)

    ends, nodes, groups = total(volume), total(size), total(np.ones(len(parents)))
    edges = np.maximum(ends, 1) / 2
    inside = np.clip(total(inner) / (2 * edges), 0, 1)
    by_chance = np.clip(total(volume**2) / (2 * edges) ** 2, 1e-12, 1 - 1e-12)
    gain = edges * (rel_entr(inside, by_chance) + rel_entr(1 - inside, 1 - by_chance))
    members = gammaln(nodes + 1) - total(gammaln(size + 1)) - gammaln(groups + 1)
    sizes = gammaln(nodes) - gammaln(groups) - gammaln(nodes - groups + 1)
    cost = members + sizes + np.log1p(edges)
    return np.where((groups > 1) & (inside > by_chance), gain - cost, 0.0)
