"""A partition built from the bottom up, for graphs whose clusters are thin cuts in a geometry."""

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.backend.structures import Level, Objective
from gpumod.partition.levels import renumber
from gpumod.partition.multilevel import coarsen
from gpumod.partition.objectives import normalized_modularity
from gpumod.randomness import Draws

# Merging holds a dense matrix of the groups, and takes time with the cube of their number.
_MOST_GROUPS = 1024

# Groups with less than this share of the nodes merge first, or they would survive as outliers.
_CRUMB = 0.005


def agglomerate(level: Level, k: int, draws: Draws) -> Array | None:
    """Coarsen freely, then merge groups greedily down to k by Q_N. None if they are too many."""
    backend = level.links.backend
    hierarchy = coarsen(level, backend.xp.zeros(level.links.size, np.int32), draws)
    depth = sum(coarse.links.size >= k for coarse in hierarchy.levels) - 1
    top = hierarchy.levels[depth]
    if top.links.size > _MOST_GROUPS:
        return None
    return hierarchy.spread(backend.asarray(_merge(top, k, normalized_modularity(top))), depth)


def _merge(level: Level, k: int, objective: Objective) -> np.ndarray:
    links, count = level.links.to(CPU), level.links.size
    between = np.zeros((count, count))
    between[links.rows(), links.indices] = links.values()
    inner, volume, size = (CPU.asarray(x).copy() for x in (level.inner, level.volume, level.size))
    labels, alive = np.arange(count), np.ones(count, bool)
    crumb = _CRUMB * size.sum()

    def gains_with(a: int) -> np.ndarray:
        apart = objective.terms(inner, volume, size, level.total)
        merged = (inner[a] + inner + 2 * between[a], volume[a] + volume, size[a] + size)
        gains = objective.terms(*merged, level.total) - apart[a] - apart
        return np.where(alive & (np.arange(count) != a), gains, -np.inf)

    gains = np.array([gains_with(a) for a in range(count)])
    for _ in range(count - k):
        crumbs = np.flatnonzero(alive & (size < crumb))
        rows = crumbs if len(crumbs) else np.flatnonzero(alive)
        row, a = divmod(int(gains[rows].argmax()), count)
        b = rows[row]
        inner[a] += inner[b] + 2 * between[a, b]
        volume[a] += volume[b]
        size[a] += size[b]
        between[a] = between[:, a] = between[a] + between[b]
        labels[labels == b], alive[b], gains[:, b] = a, False, -np.inf
        gains[a] = gains[:, a] = gains_with(a)
    return renumber(CPU, labels, count)[0]
