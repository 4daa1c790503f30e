"""Agglomeration that leaves no cluster with more than so many nodes."""

from dataclasses import replace

from gpumod.backend import Level
from gpumod.backend.contract.moves import SIZE, Modularity
from gpumod.backend.randomness import Rng
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.subgraphs import with_entries

_GROUPING_SWEEPS = 4

# The resolution falls by this factor from one level to the next. With a steeper fall, clusters fill
# up with whatever is near before their closest groups have formed.
_FALL = 3.0


def agglomerate(
    start: Partition,
    objective: Modularity,
    most: int,
    rng: Rng,
    from_resolution: float = 0.0,
    stalled: float = 1.0,
) -> Partition:
    """Merge linked clusters while that gains and they fit.

    The resolution falls level by level to the objective's, so the densest groups form first. There
    it ends with the first level that keeps this `stalled` share of the nodes.
    """
    level, groups = start.level, start.labels
    if start.k < level.size:
        level, groups = contract(start)
    resolution = max(from_resolution, objective.resolution)
    while (level := mergeable(level, most)).links.entries:
        now, size = replace(objective, resolution=resolution), level.size
        moved = move_nodes(
            Partition.singletons(level), now, rng, sweeps=_GROUPING_SWEEPS, may_empty=True, cap=most
        )
        level, merged = contract(pieces(moved))
        groups = start.level.backend.asarray(merged)[groups]
        if resolution == objective.resolution and level.size >= stalled * size:
            break
        resolution = max(resolution / _FALL, objective.resolution)
    return Partition(start.level, groups, start.level.backend.asarray(level.totals))


def mergeable(level: Level, most: int) -> Level:
    """The level without the links whose two ends would not fit in one cluster."""
    links, sizes = level.links, level.totals[:, SIZE]
    if 2 * float(sizes.max()) <= most:
        return level
    fit = sizes[links.rows()] + sizes[links.indices] <= most
    return replace(level, links=with_entries(links, fit))
