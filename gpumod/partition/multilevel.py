"""Local moving, coarsening and V-cycles: whole groups make moves that no single node could."""

from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import Modularity, Moves, Objective
from gpumod.memory import require_memory
from gpumod.partition.levels import Partition, contract
from gpumod.randomness import Rng

SWEEPS = 16
_SETTLED = 1e-4

# Groups need not be the best ones, only small and sound, so few sweeps are spent on them.
_GROUPING_SWEEPS = 4

# Coarsening ends when a round leaves more than this share of the nodes.
_SHRINK = 0.9

# Up to this many (node, cluster) pairs, a level's nodes try every cluster. That lets a whole
# component move, and a cluster that is stranded on one grow.
_ANYWHERE_PAIRS = 1 << 16

# The levels below one, and the room to contract it.
_BYTES_AN_ENTRY = 32


def move_nodes(
    start: Partition, objective: Objective, rng: Rng, anywhere: bool = False
) -> Partition:
    """A partition into the same k clusters that scores no worse."""
    rules = Moves(rng.seed(), SWEEPS, _SETTLED, anywhere)
    level = start.level
    return Partition(
        level, *level.backend.move_nodes(level, start.labels, start.totals, objective, rules)
    )


@dataclass(frozen=True, eq=False)
class Coarsening:
    levels: list[Level]  # the finest first
    groups: list[Array]  # groups[i] takes the nodes of levels[i] to those of levels[i + 1]
    labels: Array  # the cluster of each node of the coarsest level

    def prolong(self, labels: Array) -> Array:
        """Labels of the coarsest level's nodes as labels of the finest's."""
        for level, groups in zip(self.levels[-2::-1], self.groups[::-1], strict=True):
            labels = level.backend.asarray(labels)[groups]
        return labels


def coarsen(level: Level, labels: Array, rng: Rng, least: int = 1) -> Coarsening:
    """Gather nodes into groups that raise Q, then groups into groups, never across clusters.

    No level has fewer than `least` nodes.
    """
    require_memory(level.backend, _BYTES_AN_ENTRY * level.links.entries)
    levels, all_groups = [level], []
    objective = Modularity("modularity", constant=level.total)
    while True:
        backend, start = level.backend, Partition.singletons(level)
        rules = Moves(rng.seed(), _GROUPING_SWEEPS, may_empty=True, within=labels)
        moved = backend.move_nodes(level, start.labels, start.totals, objective, rules)
        coarse, groups = contract(Partition(level, *moved))
        size, count = level.size, coarse.size
        # Whole components cannot shrink, and there may be thousands of them.
        linked = min(size, level.links.entries)
        if least <= count < size:
            of_group = backend.xp.empty(count, np.int32)
            of_group[groups] = labels
            level, labels = coarse, coarse.backend.asarray(of_group)
            levels.append(level)
            all_groups.append(groups)
        if count < least or size - count <= (1 - _SHRINK) * linked:
            return Coarsening(levels, all_groups, labels)


def uncoarsen(
    coarsening: Coarsening, labels: Array, k: int, objective: Objective, rng: Rng
) -> Partition:
    """Make moves on each level, from labels of the coarsest down to the finest."""
    found = Partition.of(coarsening.levels[-1], labels, k)
    for depth, level in reversed(list(enumerate(coarsening.levels))):
        if depth < len(coarsening.groups):
            labels = level.backend.asarray(found.labels)[coarsening.groups[depth]]
            found = Partition(level, labels, level.backend.asarray(found.totals))
        found = move_nodes(found, objective, rng, level.size * k <= _ANYWHERE_PAIRS)
    return found


def v_cycle(start: Partition, objective: Objective, rng: Rng) -> Partition:
    coarsening = coarsen(start.level, start.labels, rng)
    return uncoarsen(coarsening, coarsening.labels, start.k, objective, rng)
