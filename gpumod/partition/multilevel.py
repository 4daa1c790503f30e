"""Coarsening and V-cycles: moves of whole groups, which single nodes could never make."""

from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Array
from gpumod.backend.structures import Level, Objective, Totals
from gpumod.memory import require_memory
from gpumod.partition.levels import contract, labels_of_groups, renumber, tally
from gpumod.partition.moves import move_nodes
from gpumod.partition.objectives import modularity
from gpumod.randomness import Draws

# Groups need not be the best ones, only small and sound, so few sweeps are spent on them.
_GROUPING_SWEEPS = 8

# Coarsening ends when a round leaves more than this share of the nodes.
_SHRINK = 0.9

# Up to this many (node, cluster) pairs, a level's nodes try every cluster. That lets a whole
# component move, and a cluster that is stranded on one grow.
_ANYWHERE_PAIRS = 1 << 16

# The fenced copy of a level, and the sorting of its entries to contract it.
_BYTES_AN_ENTRY = 40


@dataclass(frozen=True, eq=False)
class Hierarchy:
    levels: list[Level]  # the finest first
    groups: list[Array]  # groups[i] takes the nodes of levels[i] to those of levels[i + 1]
    labels: Array  # the cluster of each node of the coarsest level

    def spread(self, labels: Array) -> Array:
        """Labels of the coarsest level's nodes as labels of the finest's."""
        for groups in reversed(self.groups):
            labels = labels[groups]
        return labels


def coarsen(level: Level, labels: Array, draws: Draws, least: int = 1) -> Hierarchy:
    """Gather nodes into groups that raise Q, then groups into groups, never across clusters.

    No level has fewer than `least` nodes.
    """
    backend = level.links.backend
    require_memory(backend, _BYTES_AN_ENTRY * level.links.entries)
    levels, all_groups = [level], []
    while True:
        links, size = level.links, level.links.size
        fenced = replace(level, links=links.select(labels[links.rows()] == labels[links.indices]))
        groups, _ = move_nodes(
            fenced,
            backend.xp.arange(size, dtype=np.int32),
            Totals(level.inner, level.volume, level.size),
            modularity(level),
            draws,
            sweeps=_GROUPING_SWEEPS,
            may_empty=True,
        )
        groups, count = renumber(backend, groups, size)
        if least <= count < size:
            level = contract(level, groups, count)
            labels = labels_of_groups(backend, labels, groups, count)
            levels.append(level)
            all_groups.append(groups)
        # Whole components cannot shrink, and there may be thousands of them.
        if count < least or size - count <= (1 - _SHRINK) * int((links.counts > 0).sum()):
            return Hierarchy(levels, all_groups, labels)


def descend(
    hierarchy: Hierarchy, labels: Array, k: int, objective: Objective, draws: Draws
) -> tuple[Array, Totals]:
    """Make moves on each level, from labels of the coarsest down to the finest."""
    totals = tally(hierarchy.levels[-1], labels, k)
    for depth, level in reversed(list(enumerate(hierarchy.levels))):
        if depth < len(hierarchy.groups):
            labels = labels[hierarchy.groups[depth]]
        anywhere = level.links.size * k <= _ANYWHERE_PAIRS
        labels, totals = move_nodes(level, labels, totals, objective, draws, anywhere=anywhere)
    return labels, totals


def v_cycle(
    level: Level, labels: Array, k: int, objective: Objective, draws: Draws
) -> tuple[Array, Totals]:
    hierarchy = coarsen(level, labels, draws)
    return descend(hierarchy, hierarchy.labels, k, objective, draws)
