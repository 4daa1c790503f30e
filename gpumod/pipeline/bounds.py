"""Size bounds: the answer that a run would give without them, changed where it breaks them."""

from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.backend.contract.moves import SIZE, Modularity
from gpumod.choices import Basis, Structure
from gpumod.errors import InputError
from gpumod.partition.capacity import agglomerate, moves_within_capacity
from gpumod.partition.components import pieces
from gpumod.partition.consensus import consensus
from gpumod.partition.dividing import split_by_modularity, split_into_few
from gpumod.partition.joining import join_small
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import objective_near, v_cycle
from gpumod.partition.search import Search
from gpumod.partition.sizes import SizeBounds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.communities import Part, joined
from gpumod.pipeline.run import Run
from gpumod.runtime.randomness import Step


def check_divisible(run: Run) -> None:
    """Refuse bounds that no partition can meet. A component under `min_size` does not count."""
    bounds = _bounds_of(run)
    if bounds.most >= 2 * bounds.least - 1 or bounds.most >= run.matrix.size:
        return
    sizes = np.bincount(CPU.asarray(run.matrix.backend.components(run.matrix)))
    nodes = int(sizes[sizes >= bounds.least].sum())
    if not bounds.can_divide(nodes):
        parts = bounds.fewest_parts(nodes)
        raise InputError(
            f"min_size={bounds.least} and max_size={bounds.most} cannot both be met: {nodes:,} "
            f"nodes are too many for {parts - 1:,} cluster{'s' * (parts != 2)} and too few for "
            f"{parts:,}. Lower min_size to {nodes // parts}, or raise max_size to "
            f"{-(-nodes // (parts - 1))}"
        )


def narrowed(run: Run) -> Run:
    """With bounds, a run seeks only communities: its clusters are to be connected."""
    if not run.settings.is_bounded:
        return run
    return replace(run, settings=replace(run.settings, structure=Structure.COMMUNITY))


def within_bounds(run: Run, answer: Answer) -> Answer:
    """The same answer, if it meets the run's size bounds."""
    if not run.settings.is_bounded:
        return answer
    answer = replace(answer, verdict=None)  # a narrowed run's is not the graph's
    with run.phases.phase("bounds"):
        # A forced cut claims no finding, so it spares the user's weights and not the capped ones.
        cutting = run.search_on(run.matrix)
        cutting = cutting.by(replace(cutting.modularity, resolution=run.settings.resolution or 1.0))
        found, bounds = Partition.of(cutting.level, *answer.labels), _bounds_of(run)
        if bounds.are_met(found.table):
            return answer
        fitter = Fitter(cutting, bounds, answer.basis in (Basis.MODULARITY, Basis.RESOLUTION))
        is_capped = run.matrix.weights is not None and answer.basis is Basis.MODULARITY
        if is_capped and found.table[:, SIZE].max() > bounds.most:
            # The clusters that fit follow the same weights as those that are cut.
            found = consensus(found, fitter.objective, 2, cutting.rng(Step.CONSENSUS))
            found = v_cycle(found, fitter.objective, cutting.rng(Step.CYCLES), free=True)
        found = fitter.fitted(found)
        own = run.candidates.description if answer.basis is Basis.DESCRIPTION else cutting
        search = BoundedSearch(**vars(own), fitter=fitter, spare_pieces=pieces(found).k - found.k)
    labels = Labels.of(found)
    return Answer(answer.labels, labels, Basis.BOUNDS, search, converged=answer.converged)


def parts_within_bounds(run: Run, parts: list[Part]) -> list[Part]:
    """The same parts if they meet the bounds, or else one for the whole graph."""
    if not run.settings.is_bounded:
        return parts
    answer = within_bounds(run, joined(run, parts))
    return [Part.whole(run, answer)] if answer.basis is Basis.BOUNDS else parts


def _bounds_of(run: Run) -> SizeBounds:
    """A bound that is left out, or is past the number of nodes, is one that every cluster meets."""
    settings, nodes = run.settings, run.matrix.size
    return SizeBounds(min(settings.min_size or 1, nodes), min(settings.max_size or nodes, nodes))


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
