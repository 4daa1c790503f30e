"""Merging whole clusters: while Q rises, while the description shortens, or down to a given k."""

import numpy as np

from gpumod.backend import CPU, Array, Level
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, contract, renumber
from gpumod.partition.multilevel import coarsen, uncoarsen
from gpumod.partition.objectives import normalized_modularity
from gpumod.randomness import Rng

# Greedy merging holds a dense matrix of the groups, and takes time with the cube of their number.
_MOST_GROUPS = 1024

# Groups with less than this share of the nodes merge first, or they would survive as outliers.
_CRUMB = 0.005


class _Groups:
    """A small level on the host, whose nodes are merged one pair at a time."""

    def __init__(self, level: Level) -> None:
        links = level.links.to(CPU)
        self.between = np.zeros((links.size, links.size))
        self.between[links.rows(), links.indices] = links.values()
        self.totals = CPU.asarray(level.totals).T.copy()
        self.alive = np.ones(links.size, bool)
        self._labels = np.arange(links.size)

    def united(self, a: Array, b: Array) -> np.ndarray:
        """The inner weight, volume and size that each pair would have."""
        totals = self.totals[:, a] + self.totals[:, b]
        totals[0] += 2 * self.between[a, b]
        return totals

    def merge(self, a: int, b: int) -> None:
        self.totals[:, a] = self.united(a, b)
        self.between[a] = self.between[:, a] = self.between[a] + self.between[b]
        self.between[b] = self.between[:, b] = self.between[a, a] = 0
        self._labels[self._labels == b], self.alive[b] = a, False

    def labels(self) -> tuple[np.ndarray, int]:
        return renumber(CPU, self._labels, len(self.alive))


def merge_by_modularity(level: Level, labels: Array, k: int, rng: Rng) -> tuple[Array, int]:
    """Let clusters merge while Q rises, though never into one."""
    coarse, _ = contract(Partition.of(level, labels, k))
    hierarchy = coarsen(coarse, coarse.backend.xp.zeros(k, np.int32), rng)
    count = hierarchy.levels[-1].links.size
    if count == 1:
        return labels, k
    return level.backend.asarray(hierarchy.prolong(np.arange(count, dtype=np.int32)))[labels], count


def merge_by_description(description: Description, labels: Array, k: int) -> tuple[Array, int]:
    """Merge the linked pair that shortens the description most, while one does and k > 2."""
    level = description.level
    groups = _Groups(contract(Partition.of(level, labels, k))[0])
    while k > 2 and groups.between.any():
        a, b = np.nonzero(np.triu(groups.between))
        terms = description.terms(*groups.totals)
        sums = terms[:, groups.alive].sum(axis=1)
        changes = description.terms(*groups.united(a, b)) - terms[:, a] - terms[:, b]
        lengths = description.length(sums[:, None] + changes, k - 1)
        best = int(lengths.argmin())
        if lengths[best] >= description.length(sums, k):
            break
        groups.merge(a[best], b[best])
        k -= 1
    return level.links.backend.asarray(groups.labels()[0])[labels], k


def agglomerate(level: Level, k: int, rng: Rng) -> Array | None:
    """k clusters with a thin cut: coarsen freely, merge greedily by Q_N, refine on the way back.

    None if coarsening leaves too many groups.
    """
    backend, objective = level.links.backend, normalized_modularity()
    hierarchy = coarsen(level, backend.xp.zeros(level.links.size, np.int32), rng, least=k)
    count = hierarchy.levels[-1].links.size
    if count > _MOST_GROUPS:
        return None
    groups, everyone = _Groups(hierarchy.levels[-1]), np.arange(count)

    def terms(totals: np.ndarray) -> np.ndarray:
        return objective.terms(totals.T, level.total)

    def gains_with(a: int) -> np.ndarray:
        apart, united = terms(groups.totals), terms(groups.united(np.full(count, a), everyone))
        return np.where(groups.alive & (everyone != a), united - apart[a] - apart, -np.inf)

    gains = np.array([gains_with(a) for a in range(count)])
    for _ in range(count - k):
        crumbs = groups.alive & (groups.totals[2] < _CRUMB * level.links.size)
        rows = np.flatnonzero(crumbs if crumbs.any() else groups.alive)
        row, a = divmod(int(gains[rows].argmax()), count)
        groups.merge(a, rows[row])
        gains[:, rows[row]] = -np.inf
        gains[a] = gains[:, a] = gains_with(a)
    return uncoarsen(hierarchy, groups.labels()[0], k, objective, rng).labels
