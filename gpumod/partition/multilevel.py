"""Local moving, coarsening and V-cycles: whole groups make moves that no single node could."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import SIZE, Modularity, Moves, Objective
from gpumod.backend.memory import require_memory
from gpumod.backend.randomness import Rng
from gpumod.partition import lean
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, contracted
from gpumod.partition.objectives import modularity

Criterion: TypeAlias = Description | Modularity

_SWEEPS = 16
_SETTLED = 1e-3

_FEW_NODES = 1024  # on which a look for empty clusters is cheaper than a contraction

# A level is the last if under this share of the linked nodes of the one before have merged.
_STALLED = 0.1

# Up to this many (node, cluster) pairs, a level's nodes try every cluster when k is fixed. That
# lets a whole component move, and a cluster that is stranded on one grow.
_ANYWHERE_PAIRS = 1 << 16

# Random edges between groups stay distinct, so levels can stop shrinking in entries. A large one
# is not kept if the next has over this share of them, or memory would grow faster than the graph.
_LARGE_LEVEL = 1 << 20
_LEAST_SHRINKING = 0.75

# The levels below one, and the room to contract it.
_BYTES_AN_ENTRY = 32


def objective_near(found: Partition, criterion: Criterion | Objective) -> Objective:
    """What moves raise. A description's rates are frozen as this partition has them."""
    return criterion.objective(found.table) if isinstance(criterion, Description) else criterion


def move_nodes(
    start: Partition,
    objective: Objective,
    rng: Rng,
    *,
    sweeps: int = _SWEEPS,
    anywhere: bool = False,
    may_empty: bool = False,
    within: Array | None = None,
    min_gain: Array | None = None,
    cap: float = np.inf,
) -> Partition:
    """A partition that scores no worse. `Moves` has the rules."""
    level = start.level
    rules = Moves(rng.seed(), sweeps, _SETTLED, anywhere, may_empty, within, min_gain, cap)
    moved = level.backend.move_nodes(level, start.labels, start.totals, objective, rules)
    return Partition(level, *moved)


@dataclass(frozen=True, eq=False)
class Coarsening:
    levels: list[Level]  # the finest first
    groups: list[Array]  # groups[i] takes the nodes of levels[i] to those of levels[i + 1]
    constraints: list[Array | None]  # the cluster that each level's nodes were kept within

    def groups_at(self, depth: int) -> Array:
        """The place of each of the finest nodes in the level at this depth."""
        places = self.levels[depth].backend.xp.arange(self.levels[depth].size, dtype=np.int32)
        for at in reversed(range(depth)):
            places = self.levels[at].backend.asarray(places)[self.groups[at]]
        return places

    def prolonged(self, found: Partition) -> Partition:
        """A partition of the coarsest level, as one of the finest."""
        if not self.groups:
            return found
        return found.prolonged(self.levels[0], self.groups_at(len(self.groups)))

    def refined(self, found: Partition, criterion: Criterion, rng: Rng) -> Partition:
        """The same, with moves on each level down that keep the number of clusters."""
        if not self.groups:
            return found
        return uncoarsen(self, found, objective_near(found, criterion), rng)

    def split(self, least: float) -> tuple[Coarsening, Coarsening]:
        """The levels up to the last with this many nodes, and those from it on."""
        at = max(1, sum(level.size >= least for level in self.levels)) - 1
        return (
            Coarsening(self.levels[: at + 1], self.groups[:at], self.constraints[: at + 1]),
            Coarsening(self.levels[at:], self.groups[at:], self.constraints[at:]),
        )


def coarsen(
    level: Level, criterion: Criterion | Objective, rng: Rng, within: Array | None = None
) -> Coarsening:
    """Gather nodes into groups, then groups into groups, never across the clusters `within`."""
    require_memory(level.backend, _BYTES_AN_ENTRY * level.links.entries)
    levels, constraints = [level], [within]
    all_groups: list[Array] = []
    while level.links.entries:
        start = Partition.singletons(level)
        objective = _grouping(start, criterion, is_first=not all_groups, is_free=within is None)
        labels = _groups(start, objective, rng, within)
        if labels is None:
            break
        coarse, groups = contracted(level, labels, level.size)
        if coarse.size == level.size:
            break
        if within is not None:
            of_group = level.backend.xp.empty(coarse.size, np.int32)
            of_group[groups] = within
            within = coarse.backend.asarray(of_group)
        entries = level.links.entries
        if (
            all_groups
            and entries > _LARGE_LEVEL
            and coarse.links.entries > _LEAST_SHRINKING * entries
        ):
            del levels[-1], constraints[-1]
            groups = levels[-1].backend.asarray(groups)[all_groups.pop()]
        levels.append(level := coarse)
        all_groups.append(groups)
        constraints.append(within)
        if start.k - coarse.size < _STALLED * min(start.k, entries):
            break
    return Coarsening(levels, all_groups, constraints)


def _groups(start: Partition, objective: Objective, rng: Rng, within: Array | None) -> Array | None:
    """The labels of the groups that a level's single nodes form, or None if they form none."""
    level = start.level
    if lean.applies(level, objective):
        return lean.groups_of(start, objective, rng, within)
    moved = move_nodes(
        start, objective, rng, sweeps=lean.GROUPING_SWEEPS, may_empty=True, within=within
    )
    if level.size <= _FEW_NODES and moved.table[:, SIZE].all():
        return None
    return moved.labels


def _grouping(
    start: Partition, criterion: Criterion | Objective, is_first: bool, is_free: bool
) -> Objective:
    """Q groups tiny nodes as well as the description does, in a third of the time."""
    level = start.level
    if isinstance(criterion, Modularity):
        return criterion
    is_large = level.links.entries > _LARGE_LEVEL
    if (is_first and not is_free) or (
        is_large and level.links.total > _LEAST_SHRINKING * level.total
    ):
        return modularity(level.total)
    if isinstance(criterion, Description) and level.size == criterion.nodes:
        return criterion.objective()
    return objective_near(start, criterion)


def uncoarsen(
    coarsening: Coarsening,
    found: Partition,
    objective: Objective,
    rng: Rng,
    free: bool = False,
    constrained: bool = False,
    anywhere: bool = True,
    price: float = 0.0,
) -> Partition:
    """Make moves on each level, from a partition of the coarsest down to the finest.

    If k is `free`, clusters may be emptied. If `constrained`, they stay within the coarsening's
    clusters. With k fixed, a small level's groups may move `anywhere`, even with no edge there.
    A group moves only if it gains the `price` for each of its nodes.
    """
    for depth, level in reversed(list(enumerate(coarsening.levels))):
        if depth < len(coarsening.groups):
            found = found.prolonged(level, coarsening.groups[depth])
        if free and not price and lean.applies(level, objective):
            constraints = coarsening.constraints if constrained else None
            return lean.refined(
                found, coarsening.levels, coarsening.groups[:depth], constraints, objective, rng
            )
        tries_all = anywhere and not free and level.size * found.k <= _ANYWHERE_PAIRS
        within = coarsening.constraints[depth] if constrained else None
        min_gain = price * level.totals[:, SIZE] if price else None
        found = move_nodes(
            found,
            objective,
            rng,
            anywhere=tries_all,
            may_empty=free,
            within=within,
            min_gain=min_gain,
        )
    return found.closed_up() if free else found


def bottom_up(
    level: Level, criterion: Criterion | Objective, rng: Rng, within: Array | None = None
) -> Partition:
    """The clusters that moves make of single nodes, each inside one of the clusters `within`."""
    return refined_top(coarsen(level, criterion, rng, within), criterion, rng)


def refined_top(coarsening: Coarsening, criterion: Criterion | Objective, rng: Rng) -> Partition:
    """The nodes of the coarsest level as clusters, after moves on every level."""
    top = Partition.singletons(coarsening.levels[-1])
    return uncoarsen(
        coarsening, top, objective_near(top, criterion), rng, free=True, constrained=True
    )


def v_cycle(
    start: Partition, objective: Objective, rng: Rng, free: bool = False, price: float = 0.0
) -> Partition:
    """A partition that scores no worse. If k is `free`, clusters may split and merge.

    With a `price` on each node that changes its cluster, none splits.
    """
    grouping = objective if free else modularity(start.level.total)
    coarsening = coarsen(start.level, grouping, rng, start.labels)
    top = coarsening.levels[-1]
    found = Partition(top, coarsening.constraints[-1], top.backend.asarray(start.totals))
    if free and not price:
        found = max(bottom_up(top, objective, rng), found, key=lambda found: found.value(objective))
    return uncoarsen(coarsening, found, objective, rng, free, price=price)
