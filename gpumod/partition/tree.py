"""The tree that average linkage makes of a level's nodes, with the totals of every branch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpumod.backend import Level
from gpumod.backend.contract.moves import SIZE, VOLUME
from gpumod.partition.levels import Partition, contract
from gpumod.partition.objectives import modularity


@dataclass(frozen=True, eq=False)
class Tree:
    """Leaves are 0..m − 1, and merge i makes branch m + i, as in SciPy. All is on the host."""

    ends: np.ndarray  # (m − 1, 2): a leaf of each side of each merge
    children: np.ndarray  # (m − 1, 2): the branches that it joins
    resolutions: np.ndarray  # (m − 1,): the γ under which Q gains by it; 0 if no edge joins them
    totals: np.ndarray  # (2m − 1, 3)

    @property
    def leaves(self) -> int:
        return len(self.ends) + 1

    @classmethod
    def of(cls, level: Level) -> "Tree":
        level = level.to(level.backend.for_level(0))
        merges = with_joins(level.backend.average_linkage(level), level.totals[:, VOLUME])
        return cls.of_merges(level, merges)

    @classmethod
    def of_merges(cls, level: Level, merges: np.ndarray) -> "Tree":
        """From rows of a leaf of each side and the resolution, which join a host level's nodes."""
        ends, resolutions = merges[:, :2].astype(np.int64, order="C"), merges[:, 2].copy()
        totals, children = np.r_[level.totals, np.empty((len(ends), 3))], np.empty_like(ends)
        level.backend.join_branches(ends, resolutions, level.total, totals, children)
        return cls(ends, children, resolutions, totals)

    @cached_property
    def modularities(self) -> np.ndarray:
        """Q of the clusters that are left after 0, 1, … m − 1 merges."""
        total = self.totals[-1, VOLUME]
        terms = modularity(total).terms(self.totals, total)
        changes = terms[self.leaves :] - terms[self.children].sum(axis=1)
        return np.cumsum(np.r_[terms[: self.leaves].sum(), changes])

    def cut(self, k: int, least: float = 0) -> np.ndarray:
        """Each leaf's cluster, with the last k − 1 merges undone.

        A merge with under `least` nodes on one side stands, so there may be fewer clusters.
        """
        undone = self.weighty_merges(least)[::-1][: k - 1]
        return forest_labels(self.leaves, np.delete(self.ends, undone, axis=0))

    def weighty_merges(self, least: float) -> np.ndarray:
        """Those with at least this many nodes on each side."""
        return np.flatnonzero(self.totals[self.children, SIZE].min(axis=1) >= least)


@dataclass(frozen=True, eq=False)
class Leaves:
    """A partition whose clusters are to be grouped: the level that they make, and its tree."""

    partition: Partition

    @cached_property
    def level(self) -> Level:
        return contract(self.partition)[0]

    @cached_property
    def tree(self) -> Tree:
        return Tree.of(self.level)

    def grouped(self, labels: np.ndarray) -> Partition:
        return Partition.of(self.level, labels, int(labels.max()) + 1)

    def prolonged(self, found: Partition) -> Partition:
        """A partition of the leaves, as one of their nodes."""
        return found.prolonged(self.partition.level, self.partition.labels)


def with_joins(
    merges: np.ndarray, volumes: np.ndarray, within: np.ndarray | None = None
) -> np.ndarray:
    """The merges, and then those that join what they leave apart, but not across `within`.

    Each part joins the largest, the smallest first, so the large parts are the last to go.
    """
    parts = forest_labels(len(volumes), merges[:, :2].astype(np.int64))
    firsts = np.unique(parts, return_index=True)[1]
    firsts = firsts[np.argsort(np.bincount(parts, volumes), kind="stable")]
    constraints = np.zeros(len(firsts), int) if within is None else within[firsts]
    last = np.zeros(constraints.max() + 1, int)
    np.maximum.at(last, constraints, np.arange(len(firsts)))
    joins = np.c_[firsts[last[constraints]], firsts, np.zeros(len(firsts))]
    return np.r_[merges, joins[joins[:, 0] != joins[:, 1]]]


def forest_labels(size: int, ends: np.ndarray) -> np.ndarray:
    """Labels from 0 up that are the same at both ends of each of these pairs."""
    # SciPy's own takes five times as long on the small forests that each round of merging makes.
    roots = np.arange(size)
    while len(ends := ends[ends[:, 0] != ends[:, 1]]):
        np.minimum.at(roots, ends.max(axis=1), ends.min(axis=1))
        while ((above := roots[roots]) != roots).any():
            roots = above
        ends = roots[ends]
    return (np.cumsum(roots == np.arange(size), dtype=np.int32) - 1)[roots]
