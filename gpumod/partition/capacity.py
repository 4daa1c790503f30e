"""Moves and agglomeration that leave no cluster with more than so many nodes.

The backends' moves know no such capacity. So they propose, and what overflows is taken back.
"""

from dataclasses import replace

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import SIZE, VOLUME, Modularity, Objective
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.subgraphs import with_entries
from gpumod.runtime.randomness import Rng

# Each round is one sweep. More add under 0.001 to Q.
_ROUNDS = 4

_GROUPING_SWEEPS = 4

# The resolution falls by this factor from one level to the next. With a steeper fall, clusters fill
# up with whatever is near before their closest groups have formed.
_FALL = 3.0


def moves_within_capacity(
    start: Partition,
    objective: Objective,
    most: int,
    rng: Rng,
    *,
    may_empty: bool = True,
    min_gain: Array | None = None,
) -> Partition:
    """Local moving of single nodes, from a start that fits. The result scores no worse.

    Rounds take turns. In one, a node may enter a full cluster if another leaves it. In the next,
    full clusters are hidden, so that the nodes they turned away try their second choice.
    """
    best = found = start
    for turn in range(_ROUNDS):
        within = None
        if turn % 2:
            own = np.where(found.table[:, SIZE] >= most, np.arange(found.k), -1)
            within = found.level.backend.asarray(own, np.int32)[found.labels]
        proposed = move_nodes(
            found, objective, rng, sweeps=1, may_empty=may_empty, within=within, min_gain=min_gain
        )
        found = _admitted(found, proposed, most)
        best = max(best, found, key=lambda each: each.value(objective))
    return best.closed_up()


def agglomerate(
    start: Partition, objective: Modularity, most: int, rng: Rng, from_resolution: float = 0.0
) -> Partition:
    """Merge linked clusters while that gains and they fit.

    The resolution falls level by level to the objective's, so the densest groups form first.
    """
    level, groups = start.level, start.labels
    if start.k < level.size:
        level, groups = contract(start)
    resolution = max(from_resolution, objective.resolution)
    while (level := mergeable(level, most)).links.entries:
        now, size = replace(objective, resolution=resolution), level.size
        moved = move_nodes(
            Partition.singletons(level), now, rng, sweeps=_GROUPING_SWEEPS, may_empty=True
        )
        level, merged = contract(pieces(_trimmed(moved, resolution, most)))
        groups = start.level.backend.asarray(merged)[groups]
        if resolution == objective.resolution and level.size == size:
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


def _admitted(before: Partition, proposed: Partition, most: int) -> Partition:
    """The proposed moves, less those into each overfull cluster that gain the least weight."""
    if proposed.table[:, SIZE].max() <= most:
        return proposed
    level, backend = before.level, before.level.backend
    movers = backend.xp.flatnonzero(proposed.labels != before.labels)
    now, then = (backend.inside_weights(level.links, x.labels)[movers] for x in (proposed, before))
    sources, targets, gains = backend.download(
        before.labels[movers], proposed.labels[movers], now - then
    )
    order = np.lexsort((-gains, targets))
    places = np.empty(len(order), int)  # in the queue for each target
    places[order] = np.arange(len(order)) - targets[order].searchsorted(targets[order])

    # A node that is turned away no longer makes room where it came from.
    room, admitted = most - before.table[:, SIZE], np.ones(len(order), bool)
    while True:
        fit = places < (room + np.bincount(sources[admitted], minlength=before.k))[targets]
        if np.array_equal(fit, admitted):
            break
        admitted = fit
    labels = before.labels.copy()
    labels[movers] = backend.asarray(np.where(admitted, targets, sources))
    return Partition.of(level, labels, before.k)


def _trimmed(found: Partition, resolution: float, most: int) -> Partition:
    """Each overfull cluster cut into runs that fit, with its most attached members in the first."""
    if not (overfull := found.table[:, SIZE] > most).any():
        return found
    level, backend = found.level, found.level.backend
    members = backend.xp.flatnonzero(backend.asarray(overfull)[found.labels])
    inside = backend.inside_weights(level.links, found.labels)
    clusters, totals, inside = backend.download(
        found.labels[members], level.totals[members], inside[members]
    )
    volumes, sizes = totals[:, VOLUME], totals[:, SIZE].astype(np.int64)
    expected = resolution * volumes * (found.table[clusters, VOLUME] - volumes) / level.total
    order = np.lexsort(((expected - inside) / sizes, clusters))
    clusters, sizes = clusters[order], sizes[order]

    # A run starts at each multiple of the capacity. A member that would straddle one stands alone.
    ahead = np.cumsum(sizes) - sizes
    ahead -= ahead[clusters.searchsorted(clusters)]
    straddles = ahead % most + sizes > most
    runs = np.empty(len(order), np.int32)
    runs[order] = np.cumsum((ahead % most == 0) | straddles | np.r_[False, straddles[:-1]]) - 1
    labels = found.labels.copy()
    labels[members] = backend.asarray(found.k + runs)
    return Partition.of(level, labels, found.k + int(runs.max()) + 1)
