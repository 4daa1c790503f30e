"""Bringing a partition within size bounds, and searching without leaving them."""

from dataclasses import dataclass

from gpumod.backend import Array
from gpumod.backend.contract.moves import SIZE, Modularity
from gpumod.partition.capacity import agglomerate, moves_within_capacity
from gpumod.partition.components import pieces
from gpumod.partition.dividing import split_by_modularity, split_into_few
from gpumod.partition.joining import join_small
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import objective_near
from gpumod.partition.search import Search
from gpumod.partition.sizes import SizeBounds
from gpumod.runtime.randomness import Step


@dataclass(frozen=True, eq=False)
class Fitter:
    """What brings a partition of one graph within the bounds."""

    search: Search  # by Q
    bounds: SizeBounds
    chosen_by_q: bool  # whether Q chose the level of the clusters

    def fitted(self, found: Partition) -> Partition:
        found, rng = self.split(found), self.search.rng(Step.GROUPING)
        return join_small(found, self.objective, self.bounds, rng)

    def split(self, found: Partition) -> Partition:
        found, rng = self.search.own(found), self.search.rng(Step.SPLITTING)
        if self.chosen_by_q:
            return split_by_modularity(found, self.objective, self.bounds.most, rng)
        return split_into_few(found, self.bounds, rng)

    @property
    def objective(self) -> Modularity:
        assert isinstance(self.search.criterion, Modularity)
        return self.search.criterion


@dataclass(frozen=True, eq=False)
class BoundedSearch(Search):
    """A search that keeps to the bounds, with which a warm start follows a bounded answer."""

    fitter: Fitter
    spare_pieces: int  # that the bounds forced on that answer

    def moves(
        self, start: Partition, free: bool = False, min_gain: Array | None = None
    ) -> Partition:
        start, most = self.own(start), self.fitter.bounds.most
        if min_gain is not None:
            # New nodes leave an overfull cluster, so that they do not force it to split.
            backend = self.level.backend
            overfull = backend.asarray(start.table[:, SIZE] > most)[start.labels]
            alone = backend.xp.arange(start.k, count := start.k + self.level.size)
            labels = backend.xp.where(overfull & (min_gain == 0), alone, start.labels)
            start = Partition.of(self.level, labels, count).closed_up()
        start = self.own(self.fitter.split(start))
        objective, rng = objective_near(start, self.criterion), self.rng(Step.MOVES)
        return moves_within_capacity(start, objective, most, rng, min_gain=min_gain)

    def cycles(self, start: Partition, free: bool = False) -> Partition:
        """Whole clusters merge where they fit, and then every node may move."""
        start = self.own(start)
        merged = agglomerate(
            self.fitter.search.own(start),
            self.fitter.objective,
            self.fitter.bounds.most,
            self.rng(Step.CYCLES),
        )
        return self.moves(self.best([start, merged]))

    def connected(self, found: Partition) -> Partition:
        """As connected as the bounds allow, and within them."""
        parts = pieces(found := self.own(found))
        if self.fitter.bounds.are_met(found.table) and parts.k - found.k <= self.spare_pieces:
            return found
        return self.own(self.fitter.fitted(parts))
