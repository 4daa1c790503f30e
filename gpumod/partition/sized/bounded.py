"""Bringing a partition within size bounds, and searching without leaving them."""

from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array
from gpumod.backend.contract.moves import SIZE, Modularity
from gpumod.backend.randomness import Step
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, renumber
from gpumod.partition.multilevel import move_nodes, objective_near
from gpumod.partition.search import Search
from gpumod.partition.sized.capacity import agglomerate
from gpumod.partition.sized.dividing import split_by_modularity, split_into_few
from gpumod.partition.sized.equal import equal_parts, refined
from gpumod.partition.sized.joining import join_small
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.partition.subgraphs import region, with_region


@dataclass(frozen=True, eq=False)
class Fitter:
    """What brings a partition of one graph within the bounds."""

    search: Search  # by Q
    bounds: SizeBounds
    chosen_by_q: bool  # whether Q chose the level of the clusters

    def fits(self, found: Partition) -> bool:
        return self.bounds.are_met(self.search.own(found).table)

    def fitted(self, found: Partition) -> Partition:
        if self.bounds.are_close:
            return self.evened()
        found, rng = self.split(found), self.search.rng(Step.GROUPING)
        return join_small(found, self.objective, self.bounds, rng)

    def evened(self, start: Partition | None = None) -> Partition:
        """Parts of about equal size with a small cut, beside the components that are too small.

        They are a start's clusters, refined, if those are neither too many nor too few.
        """
        level, bounds, rng = self.search.level, self.bounds, self.search.rng(Step.SPLITTING)
        components = pieces(Partition.of(level, level.backend.xp.zeros(level.size, np.int32), 1))
        if not (large := components.table[:, SIZE] >= bounds.least).any():
            return components
        nodes, rest = region(components, large) if not large.all() else (slice(None), level)
        counts = range(bounds.fewest_parts(rest.size), rest.size // bounds.least + 1)
        labels, k = renumber(level.backend, start.labels[nodes], start.k) if start else (None, 0)
        if k in counts:
            found = refined(rest, labels, k, bounds, rng)
        else:  # the mean size is halfway between the bounds, which leaves the parts most freedom
            k = min(max(round(2 * rest.size / (bounds.least + bounds.most)), counts[0]), counts[-1])
            found = equal_parts(rest, k, bounds, rng)
        return with_region(components, nodes, Partition.of(rest, found.labels, k))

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
        return move_nodes(
            start, objective, rng, may_empty=True, min_gain=min_gain, cap=most
        ).closed_up()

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
        if self.fitter.fits(found) and parts.k - found.k <= self.spare_pieces:
            return found
        return self.own(self.fitter.fitted(parts))


@dataclass(frozen=True, eq=False)
class EvenSearch(Search):
    """The same for close bounds, within which parts lower their cut and may be in pieces."""

    fitter: Fitter

    def moves(
        self, start: Partition, free: bool = False, min_gain: Array | None = None
    ) -> Partition:
        return self.connected(start)

    def cycles(self, start: Partition, free: bool = False) -> Partition:
        return self.own(self.fitter.evened(start))

    def connected(self, found: Partition) -> Partition:
        found = self.own(found)
        return found if self.fitter.fits(found) else self.cycles(found)
