"""Improving partitions of one graph by one criterion."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import Modularity
from gpumod.backend.randomness import Rng, Step
from gpumod.context import Context
from gpumod.partition import objectives
from gpumod.partition.components import connected
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import Criterion, move_nodes, objective_near, v_cycle

# A V-cycle's gain is weighed against at least this many nats an edge. Where a partition saves
# next to nothing, any gain is a large share of that.
_LEAST_NATS = 0.2


@dataclass(frozen=True, eq=False)
class Search:
    """Each call draws its own numbers from the seed, so none depends on an earlier one.

    A start may be a partition of the same nodes under other weights.
    """

    level: Level
    criterion: Criterion
    context: Context

    @classmethod
    def by_modularity(cls, level: Level, context: Context) -> Search:
        return cls(level, objectives.modularity(level.total), context)

    def by_description(self, edges: float) -> Search:
        """The level's weight counts for this many edges, each taken from both its ends."""
        return self.by(Description(self.level.size, self.level.total, edges / self.level.total))

    def by(self, criterion: Criterion) -> Search:
        return replace(self, criterion=criterion)

    def on(self, level: Level) -> Search:
        """The same search on a contracted level."""
        return replace(self, level=level)

    @property
    def modularity(self) -> Modularity:
        """Q on this level, whatever the criterion is."""
        return objectives.modularity(self.level.total)

    def rng(self, step: Step) -> Rng:
        return Rng(self.level.backend, self.context.seed, step)

    def own(self, found: Partition) -> Partition:
        """The same clusters, with their totals under this search's weights."""
        if found.level is self.level:
            return found
        return Partition.of(self.level, found.labels, found.k)

    def value(self, found: Partition) -> float:
        """The criterion's value, of which more is always better."""
        return self.own(found).value(self.criterion)

    def best(self, candidates: Iterable[Partition]) -> Partition:
        """The first on a tie."""
        return max(candidates, key=self.value)

    @property
    def seeks_anticommunities(self) -> bool:
        return isinstance(self.criterion, Modularity) and self.criterion.sign < 0

    def moves(
        self, start: Partition, free: bool = False, min_gain: Array | None = None
    ) -> Partition:
        """Local moving. If k is `free`, clusters may be emptied."""
        start = self.own(start)
        found = move_nodes(
            start,
            objective_near(start, self.criterion),
            self.rng(Step.MOVES),
            anywhere=self.seeks_anticommunities,  # a node's best one holds none of its neighbours
            may_empty=free,
            min_gain=min_gain,
        )
        return self.best([found.closed_up(), start])

    def cycles(self, start: Partition, free: bool = False) -> Partition:
        """V-cycles, while they pay. If k is `free`, clusters may split and merge."""
        if self.seeks_anticommunities:  # groups are made along edges, so they would not help
            return self.moves(start)
        found, rng, floor = self.own(start), self.rng(Step.CYCLES), 0.0
        if isinstance(self.criterion, Description):
            floor = _LEAST_NATS * self.criterion.edges * self.level.total / 2
        for _ in range(self.context.effort.cycles):
            before = self.value(found)
            cycled = v_cycle(found, objective_near(found, self.criterion), rng, free)
            found = self.best([cycled, found])
            if self.value(found) - before <= self.context.effort.cycle_gain * max(
                abs(before), floor
            ):
                break
        return found

    def priced_cycle(self, start: Partition, free: bool, price: float) -> Partition:
        """One V-cycle in which a group must gain this much for each of its nodes."""
        objective = objective_near(start := self.own(start), self.criterion)
        return self.best([v_cycle(start, objective, self.rng(Step.CYCLES), free, price), start])

    def connected(self, found: Partition) -> Partition:
        found = self.own(found)
        return connected(found, objective_near(found, self.criterion), self.rng(Step.MOVES))

    def edge_value(self, found: Partition) -> float:
        """What one more edge inside a typical cluster adds to the criterion."""
        total, (inner, volume, size) = self.level.total, self.own(found).table.T
        if isinstance(criterion := self.criterion, Description):
            background = criterion.objective(self.own(found).table).background
            return math.log(max(inner.sum() * total / (background * volume @ volume), math.e))
        penalties = criterion.constant + criterion.per_volume * volume + criterion.per_node * size
        return 2 * total / self.level.links.entries / float(np.average(penalties, weights=volume))
