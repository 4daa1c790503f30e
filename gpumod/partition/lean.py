"""Grouping and refining on Q by the backend's lean step, which keeps only the clusters' volumes."""

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import VOLUME, Modularity, Objective, Sweeps
from gpumod.backend.randomness import Rng
from gpumod.partition.levels import Partition

# The step undoes no sweep. On a smaller level, or at a higher resolution, a batch could overfill
# the few clusters that all of it wants.
_LEAST_ENTRIES = 1 << 13
_MOST_RESOLUTION = 1.0

# Groups need not be the best ones, only small and cohesive, so few sweeps are spent on them. The
# first take all the nodes, and the rest only those whose neighbours have moved. Without those, a
# node may stay in the group across a bridge.
GROUPING_SWEEPS = 4
_FULL_SWEEPS = 2

# Refining ends with a sweep that moves this share of the nodes that the first one did.
_FEW_MOVES = 0.02
_MOST_SWEEPS = 16


def applies(level: Level, objective: Objective) -> bool:
    if not isinstance(objective, Modularity) or objective.slope <= 0:
        return False
    return objective.resolution <= _MOST_RESOLUTION and level.links.entries > _LEAST_ENTRIES


def groups_of(singles: Partition, objective: Objective, rng: Rng, within: Array | None) -> Array:
    """The labels of the groups that single nodes form, each inside one of the clusters `within`."""
    assert isinstance(objective, Modularity)
    level = singles.level
    rules = Sweeps(rng.seed(), objective.resolution, GROUPING_SWEEPS, _FULL_SWEEPS, within=within)
    return level.backend.group_nodes(level, singles.labels, singles.totals[:, VOLUME], rules)[0]


def refined(
    start: Partition,
    levels: list[Level],
    groups: list[Array],
    constraints: list[Array | None] | None,
    objective: Objective,
    rng: Rng,
) -> Partition:
    """A partition of the finest level that scores no worse, from moves on each level down.

    The lists are a `Coarsening`'s, and `start` is of the level that the last `groups` leads to.
    """
    assert isinstance(objective, Modularity)
    labels = start.labels
    volumes = start.totals[:, VOLUME]
    for depth in reversed(range(len(groups) + 1)):
        level = levels[depth]
        backend = level.backend
        active = None
        if depth < len(groups):
            active = _at_a_border(levels[depth + 1], labels, level, groups[depth])
            labels = backend.asarray(labels)[groups[depth]]
        within = constraints[depth] if constraints else None
        rules = Sweeps(
            rng.seed(), objective.resolution, _MOST_SWEEPS, 1, _FEW_MOVES, within, active
        )
        labels, volumes = backend.group_nodes(level, labels, backend.asarray(volumes), rules)

    found = Partition.of(level, labels, start.k)
    if found.value(objective) < start.value(objective):
        found = start
        for depth in reversed(range(len(groups))):
            found = found.prolonged(levels[depth], groups[depth])
    return found.closed_up()


def _at_a_border(coarse: Level, labels: Array, finer: Level, groups: Array) -> Array | None:
    """The finer nodes whose group has a link to another cluster, if they are quick to find."""
    if 2 * coarse.links.entries > finer.links.entries:
        return None
    is_at_border = coarse.backend.inside_weights(coarse.links, labels) < coarse.links.degrees
    return finer.backend.asarray(is_at_border)[groups]
