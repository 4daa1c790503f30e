"""Levels and their partitions. Contraction sums the totals along, so objectives stay exact."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpumod.backend import CPU, Array, Backend, Csr, Level
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME, Objective
from gpumod.partition.description import Description


@dataclass(frozen=True, eq=False)
class Partition:
    """Labels 0..k − 1 of a level's nodes, and the totals (k, 3) of those clusters."""

    level: Level
    labels: Array
    totals: Array
    _values: dict[Objective | Description, float] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, level: Level, labels: Array, k: int) -> "Partition":
        labels = level.backend.asarray(labels, np.int32)
        return cls(level, labels, level.backend.tally(level, labels, k))

    @classmethod
    def singletons(cls, level: Level) -> "Partition":
        return cls(level, level.backend.xp.arange(level.size, dtype=np.int32), level.totals)

    @property
    def k(self) -> int:
        return len(self.totals)

    @cached_property
    def table(self) -> np.ndarray:
        """The totals, on the host."""
        return self.level.backend.to_host(self.totals)

    @property
    def normalized_cut(self) -> float:
        return float((1 - self.table[:, INNER] / self.table[:, VOLUME]).sum())

    def value(self, criterion: Objective | Description) -> float:
        """More is always better."""
        if (value := self._values.get(criterion)) is None:
            if isinstance(criterion, Description):
                value = criterion.saving(self.table)
            else:
                value = float(criterion.terms(self.table, self.level.total).sum())
        return self._values.setdefault(criterion, value)

    def closed_up(self) -> "Partition":
        """The same clusters, without the labels that are not in use."""
        used, backend = self.table[:, SIZE] > 0, self.level.backend
        if used.all():
            return self
        position = backend.asarray(np.cumsum(used) - 1, np.int32)
        return Partition(self.level, position[self.labels], backend.asarray(self.table[used]))

    def prolonged(self, finer: Level, groups: Array) -> "Partition":
        """The same clusters on the level whose nodes `groups` takes to this one's."""
        backend = finer.backend
        return Partition(finer, backend.asarray(self.labels)[groups], backend.asarray(self.totals))


def finest_level(matrix: Csr) -> Level:
    """Each node as a group of one, with the weights as whole numbers that sum to under 2⁵¹."""
    matrix = matrix.to(matrix.backend.for_level(matrix.entries, finest=True))
    xp = matrix.backend.xp
    if matrix.weights is not None and not _are_counts(matrix):
        matrix = matrix.reweighted(xp.ceil(matrix.weights * whole_scale(matrix.total)))
    return level_of(matrix)


def whole_scale(total: float) -> float:
    """The largest power of 2 that keeps weights with this sum under 2⁵¹."""
    return math.ldexp(1.0, 51 - math.frexp(total)[1])


def _are_counts(matrix: Csr) -> bool:
    """As those of repeated rows are. A level can then share them."""
    xp, weights, total = matrix.backend.xp, matrix.weights, matrix.total
    return total % 1 == 0 and total < 2**51 and float((xp.ceil(weights) - weights).max()) == 0


def level_of(matrix: Csr) -> Level:
    """Each node as a group of one. For moves, the weights must be whole numbers already."""
    totals = matrix.backend.xp.zeros((matrix.size, 3))
    totals[:, VOLUME], totals[:, SIZE] = matrix.degrees, 1
    return Level(matrix, totals, matrix.total)


def sized(level: Level) -> Level:
    """The same level with each node's size as its volume."""
    totals = level.totals.copy()
    totals[:, VOLUME] = totals[:, SIZE]
    return Level(level.links, totals, level.total)


def contract(partition: Partition) -> tuple[Level, Array]:
    """The level of the clusters in use, where it is best worked on, and each node's place in it."""
    return contracted(partition.level, partition.labels, partition.k)


def contracted(level: Level, labels: Array, k: int) -> tuple[Level, Array]:
    """The same from bare labels, which spares the totals."""
    backend = level.backend
    coarse, groups = backend.contract(level, backend.asarray(labels, np.int32), k)
    return coarse.to(backend.for_level(coarse.links.entries)), groups


def repeated(level: Level, times: int) -> Level:
    """Copies of a level with no link between them. Each keeps its objective, since S is not raised.

    So one pass makes several independent ones, with no more calls, and on more threads.
    """
    if times == 1:
        return level
    totals = level.backend.xp.tile(level.totals, (times, 1))
    return Level(level.backend.repeated(level.links, times), totals, level.total)


def rows_on_host(level: Level, nodes: np.ndarray) -> Csr:
    """The rows of these ascending nodes alone, with their columns as they are."""
    backend = level.backend
    places = backend.xp.arange(level.size, dtype=np.int32)
    return backend.chosen_rows(level.links, backend.asarray(nodes), places).to(CPU)


def renumber(backend: Backend, labels: Array, count: int) -> tuple[Array, int]:
    """Labels in 0..count − 1 with the unused ones closed up, and how many are left."""
    xp = backend.xp
    used = xp.zeros(count, np.int32)
    used[labels] = 1
    position = xp.cumsum(used, dtype=np.int32)
    return (position - 1)[labels], int(position[-1])
