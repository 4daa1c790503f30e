"""Improving partitions of one graph, and finding the one with the shortest description."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import INNER, SIZE, Likelihood, Objective
from gpumod.partition import objectives
from gpumod.partition.components import connected
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, contract, finest_level
from gpumod.partition.multilevel import Criterion, bottom_up, move_nodes, objective_near, v_cycle
from gpumod.partition.tree import Tree
from gpumod.partition.weights import Evidence
from gpumod.pipeline.answer import Labels, Refined
from gpumod.pipeline.scales import level_at_a_gap, nats_between
from gpumod.pipeline.thresholds import (
    CYCLE_GAIN,
    HASTY_CYCLE_GAIN,
    LEAST_SHARE_OF_Q,
    MOST_CYCLES,
    NESTED_NATS,
    NOISE_NATS,
    SHAPES_SHARE_OF_Q,
    SPARSE_NODES,
    TOLL,
)
from gpumod.progress import Phases
from gpumod.randomness import Rng


@dataclass(frozen=True, eq=False)
class Fine:
    """Connected clusters of short description, the level that they make, and its tree."""

    partition: Partition
    description: Description
    seed: int

    @cached_property
    def level(self) -> Level:
        return contract(self.partition)[0]

    @cached_property
    def tree(self) -> Tree:
        return Tree.of(self.level)

    @cached_property
    def nats_between(self) -> float:
        return nats_between(self.level, self.description, Rng(self.level.backend, self.seed))

    @property
    def is_flat(self) -> bool:
        """Whether there is only noise between the clusters, as in a planted partition."""
        return self.nats_between < NOISE_NATS

    @property
    def k(self) -> int:
        return self.partition.k

    @property
    def effective_k(self) -> float:
        """How many equal clusters would have the same entropy. Strays count for little."""
        shares = self.partition.table[:, SIZE] / self.partition.level.size
        return float(np.exp(-shares @ np.log(shares)))

    def grouped(self, labels: np.ndarray) -> Partition:
        return Partition.of(self.level, labels, int(labels.max()) + 1)

    def prolong(self, found: Partition) -> Partition:
        return found.prolonged(self.partition.level, self.partition.labels)


class Search:
    """Moves are made on capped weights. The order of calls decides their random numbers."""

    def __init__(
        self, evidence: Evidence, penalty: float, rng: Rng, phases: Phases, hasty: bool
    ) -> None:
        self._hasty = hasty
        self.level, self.rng, self._phases = finest_level(evidence.matrix), rng, phases
        total = self.level.total
        self.description = Description(self.level.size, total, evidence.edges / total)
        self.modularity = objectives.modularity(total)
        self.penalized = objectives.penalized_modularity(penalty * total / self.level.size)

    @cached_property
    def is_geometric(self) -> bool:
        """Whether nearly every node has many neighbours, as in a neighbour graph or an image."""
        links = self.level.links
        sparse = (2 * links.counts < links.entries / links.size).astype(np.float64)
        return float(sparse.mean()) < SPARSE_NODES

    @property
    def least_share(self) -> float:
        """Of the best Q, for a thin cut to count."""
        return SHAPES_SHARE_OF_Q if self.is_geometric else LEAST_SHARE_OF_Q

    def gap_in(self, fine: Fine) -> Partition | None:
        """The level of its tree that a steep fall follows, if there is one."""
        labels = level_at_a_gap(fine.tree, self.description, self.least_share)
        return None if labels is None else fine.grouped(labels)

    def partition(self, labels: Labels) -> Partition:
        return Partition.of(self.level, *labels)

    def saves(self, found: Partition) -> bool:
        """Whether it describes the graph in fewer nats than no partition does."""
        return self.description.saving(found.table) > 1

    def moves(self, start: Partition, criterion: Criterion, free: bool = False) -> Partition:
        objective = objective_near(start, criterion)
        found = move_nodes(start, objective, self.rng, may_empty=free)
        found = found.closed_up() if free else found
        return best_of([found, start], criterion)

    def cycles(
        self, start: Partition, criterion: Criterion, free: bool = False, most: int = MOST_CYCLES
    ) -> Partition:
        """V-cycles, while they pay. If k is `free`, clusters may split and merge."""
        enough = HASTY_CYCLE_GAIN if self._hasty and criterion is self.description else CYCLE_GAIN
        for _ in range(most):
            before = worth(start, criterion)
            found = v_cycle(start, objective_near(start, criterion), self.rng, free)
            start = best_of([found, start], criterion)
            if worth(start, criterion) - before <= enough * abs(before):
                break
        return start

    def connected(self, found: Partition, criterion: Criterion) -> Partition:
        return connected(found, objective_near(found, criterion), self.rng)

    def settled(self, found: Partition, criterion: Criterion, free: bool = True) -> Partition:
        """With no move left that a warm start would make. If k is `free`, it is connected too.

        A node can stay inactive while its cluster's volume changes, or be left behind by a piece.
        """
        for _ in range(MOST_CYCLES):
            found = self.connected(found, criterion) if free else found
            objective = objective_near(found, criterion)
            toll = self.level.backend.xp.full(
                self.level.size, TOLL / 2 * self.edge(found, objective)
            )
            before = found.table
            found = move_nodes(found, objective, self.rng, may_empty=free, toll=toll).closed_up()
            if not free or np.array_equal(found.table, before):
                return found
        return self.connected(found, criterion)

    def edge(self, found: Partition, objective: Objective) -> float:
        """What one more edge inside a cluster adds to Q or to the likelihood."""
        if not isinstance(objective, Likelihood):
            return 2 / (self.description.edges * self.level.total)
        inner, volume, _ = found.table.T
        contrast = inner.sum() * self.level.total / (objective.background * volume @ volume)
        return math.log(max(contrast, math.e))

    def bottom_up(self, criterion: Criterion, within: Array | None = None) -> Partition:
        return bottom_up(self.level, criterion, self.rng, within)

    @cached_property
    def fine(self) -> Fine:
        """What moves make of single nodes."""
        with self._phases.phase("bottom-up"):
            first = self._fine(self.bottom_up(self.description))
            # In a plainly nested graph these clusters are only a start, so need not be the best.
            if self._hasty and first.nats_between > NESTED_NATS:
                return first
            start = first.partition
            del first  # with its level, which can be nearly as large as the graph
            return self.shortest(start)

    def shortest(self, start: Partition) -> Fine:
        """The shortest description near a start, or among the levels of its tree."""
        description = self.description
        fine = self._fine(self.cycles(start, description, free=True))
        tree, linked = fine.tree, np.count_nonzero(fine.tree.resolutions)
        sums = tree.running_sums(description.terms(tree.totals))[: linked + 1]
        merges = int(description.saving_of_sums(sums, fine.k - np.arange(len(sums))).argmax())
        if not merges:
            return fine
        merged = self.moves(
            fine.prolong(fine.grouped(tree.cut(fine.k - merges))), description, True
        )
        return self._fine(merged)

    def _fine(self, found: Partition) -> Fine:
        found = self._without_loners(self.connected(found, self.description))
        return Fine(found, self.description, self.rng.seed())

    def _without_loners(self, found: Partition) -> Partition:
        """A hub that fits no cluster is cheapest to describe alone, but that is no community."""
        alone = found.table[:, INNER] == 0
        if not alone.any():
            return found
        coarse, groups = contract(found)
        toll = coarse.backend.asarray(np.where(alone, 0.0, np.inf))
        start = Partition.singletons(coarse)
        joined = move_nodes(start, self.modularity, self.rng, may_empty=True, toll=toll)
        found = joined.closed_up().prolonged(found.level, groups)
        return self.connected(self.moves(found, self.description, True), self.modularity)


def worth(found: Partition, criterion: Criterion) -> float:
    if isinstance(criterion, Description):
        return criterion.saving(found.table)
    return found.value(criterion)


def best_of(candidates: list[Partition], criterion: Criterion) -> Partition:
    """The first on a tie."""
    return max(candidates, key=lambda found: worth(found, criterion))


def refined(start: Partition, found: Partition, criterion: Criterion) -> Refined:
    name = criterion.name if getattr(criterion, "resolution", 1) == 1 else None
    return Refined(Labels(start.labels, start.k), Labels(found.labels, found.k), name)
