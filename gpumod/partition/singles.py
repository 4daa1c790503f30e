"""Spending a spare cluster on a small group of nodes, and never on a single one."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.backend.contract.moves import INNER, SIZE
from gpumod.backend.randomness import Rng
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contracted
from gpumod.partition.merging import merged_down
from gpumod.partition.multilevel import coarsen, move_nodes, objective_near
from gpumod.partition.search import Search
from gpumod.partition.subgraphs import region, with_region

_FAIR_SIZE = 10  # nodes in a part that is split off, if there is any such part

_CHOICE = 100  # groups are sought among this many times the nodes that they need


def without_single_nodes(found: Partition, search: Search, rng: Rng) -> Partition:
    """As many clusters, of which none is a single node while another has two pairs of nodes."""
    k, resolution = found.k, 1.0
    if _count(found) == k or found.table[:, SIZE].max() < 4:
        return found
    found = search.own(found)
    least = max(2, min(_FAIR_SIZE, search.context.thresholds.sizeable * found.level.size / k))
    while _count(found) < k and found.table[:, SIZE].max() >= 4:
        objective, before = replace(search.modularity, resolution=resolution), found.k
        levels = coarsen(found.level, objective, rng, found.labels)
        for depth in range(len(levels.groups), 0, -1):  # the largest parts first
            if missing := k - _count(found):
                found = _peeled(found, levels.groups_at(depth), missing, least, search)
        if not levels.groups:  # a clique does not part until it falls into single nodes
            found = _peeled(found, _halves(found), k - _count(found), 2, search)
        if found.k == before:
            resolution, least = 2 * resolution, max(2, least / 2)
    return without_single_nodes(merged_down(found, k, search.criterion, least=2), search, rng)


def with_small_clusters(found: Partition, k: int, search: Search, rng: Rng) -> Partition:
    """These clusters, and groups that are split off the smallest of them, up to k in all.

    Pieces with no link to the rest of their cluster go first. There are fewer than k if the graph
    has too few such groups.
    """
    if found.k < k and (apart := pieces(found)).k > found.k:
        found = _peeled(found, apart.labels, k - found.k, 2, search)
    if found.k >= k:
        return found
    sizes = found.table[:, SIZE]
    order = np.argsort(sizes, kind="stable")
    enough = np.cumsum(sizes[order]).searchsorted(_CHOICE * _FAIR_SIZE * (k - found.k))
    nodes, level = region(found, np.isin(np.arange(found.k), order[: enough + 1]), apart=True)
    singles = Partition.singletons(level)
    groups = move_nodes(singles, search.modularity, rng, may_empty=True, cap=_FAIR_SIZE)
    parts = with_region(found, nodes, pieces(groups))
    return _peeled(found, parts.labels, k - found.k, _FAIR_SIZE / 2, search)


def _count(found: Partition) -> int:
    return int(np.count_nonzero(found.table[:, SIZE] > 1))


def _halves(found: Partition) -> np.ndarray:
    """The first and the second half of each cluster's nodes."""
    labels, sizes = CPU.asarray(found.labels), found.table[:, SIZE]
    ranks = np.argsort(labels, kind="stable").argsort() - (np.cumsum(sizes) - sizes)[labels]
    return 2 * labels + (2 * ranks >= sizes[labels])


def _peeled(found: Partition, parts: Array, most: int, least: float, search: Search) -> Partition:
    """Up to so many of these parts become clusters: those that it costs least to set apart."""
    coarse, groups = contracted(found.level, parts, int(parts.max()) + 1)
    backend, owners = coarse.backend, np.empty(coarse.size, np.int32)
    owners[CPU.asarray(groups)] = CPU.asarray(found.labels)
    inside = backend.inside_weights(coarse.links, backend.asarray(owners))
    (own, inside), whole = backend.download(coarse.totals, inside), found.table[owners]
    rest = whole - own
    rest[:, INNER] -= 2 * inside
    objective = objective_near(found, search.criterion)
    own_terms, rest_terms, terms = (objective.terms(x, coarse.total) for x in (own, rest, whole))

    left, k = found.table[:, SIZE].copy(), found.k
    for part in np.argsort(terms - own_terms - rest_terms, kind="stable"):
        if k == found.k + most:
            break
        if least <= own[part, SIZE] <= left[owners[part]] - least:
            left[owners[part]] -= own[part, SIZE]
            owners[part], k = k, k + 1
    return Partition.of(coarse, owners, k).prolonged(found.level, groups)
