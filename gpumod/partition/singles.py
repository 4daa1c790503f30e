"""Spending a spare cluster on a split, where a criterion has spent it on a single node."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.contract.moves import INNER, SIZE
from gpumod.partition.levels import Partition, contract
from gpumod.partition.merging import merged_down
from gpumod.partition.multilevel import bottom_up, objective_near
from gpumod.partition.search import Search
from gpumod.runtime.randomness import Rng


def without_single_nodes(found: Partition, search: Search, rng: Rng) -> Partition:
    """As many clusters, of which none is a single node while another has two pairs of nodes."""
    k, resolution = found.k, 1.0
    if _count(found) == k or found.table[:, SIZE].max() < 4:
        return found
    found = search.own(found)
    while (missing := k - _count(found)) and found.table[:, SIZE].max() >= 4:
        objective = replace(search.modularity, resolution=resolution)
        parts = bottom_up(found.level, objective, rng, found.labels)
        # A clique does not part until it falls into single nodes.
        parts = parts if _count(parts) else _halved(found)
        before, found = found.k, _peeled(found, parts, missing, search)
        resolution *= 1 if found.k > before else 2
    return without_single_nodes(merged_down(found, k, search.criterion, least=2), search, rng)


def _count(found: Partition) -> int:
    return int(np.count_nonzero(found.table[:, SIZE] > 1))


def _halved(found: Partition) -> Partition:
    """The first and the second half of each cluster's nodes."""
    labels, sizes = CPU.asarray(found.labels), found.table[:, SIZE]
    ranks = np.argsort(labels, kind="stable").argsort() - (np.cumsum(sizes) - sizes)[labels]
    return Partition.of(
        found.level, 2 * labels + (2 * ranks >= sizes[labels]), 2 * found.k
    ).closed_up()


def _peeled(found: Partition, parts: Partition, most: int, search: Search) -> Partition:
    """Up to so many of these parts become clusters: those that it costs least to set apart."""
    coarse, groups = contract(parts)
    level, owners = coarse.to(CPU), np.empty(parts.k, np.int32)
    owners[CPU.asarray(groups)] = CPU.asarray(found.labels)
    own, whole = level.totals, found.table[owners]
    rest = whole - own
    rest[:, INNER] -= 2 * level.backend.inside_weights(level.links, owners)
    objective = objective_near(found, search.criterion)
    own_terms, rest_terms, terms = (objective.terms(x, level.total) for x in (own, rest, whole))

    left, k = found.table[:, SIZE].copy(), found.k
    for part in np.argsort(terms - own_terms - rest_terms, kind="stable"):
        if k < found.k + most and 2 <= own[part, SIZE] <= left[owners[part]] - 2:
            left[owners[part]] -= own[part, SIZE]
            owners[part], k = k, k + 1
    return Partition.of(coarse, owners, k).prolonged(found.level, groups)
