"""The partitions that the default chooses among. Each is found when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

from gpumod.backend.contract.moves import SIZE
from gpumod.partition.consensus import consensus
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import bottom_up, coarsen, refined_top
from gpumod.partition.search import Search
from gpumod.partition.tree import Leaves
from gpumod.pipeline import thresholds
from gpumod.pipeline.scales import nats_between, shapes_at_a_gap
from gpumod.runtime.progress import Phases
from gpumod.runtime.randomness import Step
from gpumod.spectral.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Candidates:
    modularity: Search
    description: Search
    edges: float  # that the weight of the description counts for, each taken from both its ends
    phases: Phases

    @property
    def first_pass(self) -> Partition:
        """P, from one multilevel pass on Q."""
        return self._pass_and_groups[0]

    @property
    def groups(self) -> Partition:
        """G, which the description makes bottom-up of that pass's first coarse level."""
        return self._pass_and_groups[1]

    @property
    def nats_between(self) -> float:
        """What grouping G's clusters saves on each link between them."""
        return self._pass_and_groups[2]

    @property
    def is_nested(self) -> bool:
        """Whether there is structure between G's clusters, so that no planted partition fits."""
        return self.nats_between >= thresholds.NOISE_NATS

    @cached_property
    def _pass_and_groups(self) -> tuple[Partition, Partition, float]:
        """All three need the first coarse level, which is too large to keep."""
        by_q, by_length = self.modularity, self.description
        with self.phases.phase("bottom-up"):
            rng = by_q.rng(Step.PASS)
            coarsening = coarsen(by_q.level, by_q.criterion, rng)
            first = refined_top(coarsening, by_q.criterion, rng)
            if not coarsening.groups:
                return first, by_length.own(first), 0.0
            coarse, groups = coarsening.levels[1], coarsening.groups[0]
            del coarsening
            if by_length.level is not by_q.level:
                coarse, groups = contract(Partition.of(by_length.level, groups, coarse.size))
            found = bottom_up(coarse, by_length.criterion, rng)
            saved = nats_between(contract(found)[0], self.edges, rng)
            return first, found.prolonged(by_length.level, groups), saved

    def consensus(self, resolution: float = 1.0) -> Partition:
        """P, made steadier by further passes. Their core groups are joined at this resolution."""
        search = self.modularity
        own, final = search.modularity, replace(search.modularity, resolution=resolution)
        with self.phases.phase("refine"):
            rng = search.rng(Step.CONSENSUS)
            return consensus(self.first_pass, own, search.effort.passes, rng, final)

    @cached_property
    def planted(self) -> Leaves:
        """F, the connected partition of shortest description that V-cycles reach from P."""
        search, groups = self.description, self.groups
        start = self.consensus() if search.effort.all_starts else self.first_pass
        if groups.k > start.k:  # merging is surer than splitting
            start = search.best([start, groups])
        with self.phases.phase("refine"):
            if search.effort.all_starts:
                found = self._or_finer(search.cycles(start, free=True))
            elif groups.k == self.first_pass.k:  # both criteria agree on the clusters
                found = search.moves(start, free=True)
            else:
                found = search.cycles(start, free=True)
            return Leaves(search.connected(found))

    def _or_finer(self, found: Partition) -> Partition:
        """Q's resolution limit merges small blocks, which V-cycles may then fail to part.

        Parting those costs next to no Q, whereas cutting a real community into its cores does.
        """
        search, by_q = self.description, self.modularity
        start = bottom_up(by_q.level, replace(by_q.modularity, resolution=2.0), by_q.rng(Step.PASS))
        finer = search.cycles(search.moves(start, free=True), free=True)
        if by_q.value(finer) < (1 - thresholds.NEAR) * by_q.value(found):
            return found
        return search.best([found, finer])

    @cached_property
    def fine(self) -> Leaves:
        """The finest clusters that stand out: F, or in a nested graph G after moves."""
        if not self.is_nested:
            return self.planted
        return Leaves(self.description.moves(self.groups, free=True))

    @cached_property
    def shapes(self) -> Partition | None:
        """The level of F's tree that stands out at a gap, if one does."""
        return shapes_at_a_gap(self.planted, self.edges)

    @property
    def weighed(self) -> Search:
        """The description with Q's weights, of which the mean is one edge.

        It would find clusters in random weights, so it never decides how many there are.
        """
        level = self.modularity.level
        edges = level.links.entries / level.total
        return self.modularity.by(Description(level.size, level.total, edges))

    def following_heavy_edges(self, found: Partition) -> Partition:
        """Nodes move once more if heavy edges side with the clusters, as in a table of flows."""
        by_q, by_length = self.modularity, self.description
        if by_q.level is by_length.level:
            return found
        muted = by_length.by(by_length.modularity).value(found)
        is_borne_out = by_q.value(found) > thresholds.HEAVY_GAIN * muted
        return self.weighed.moves(found) if is_borne_out else found

    def saves(self, found: Partition) -> bool:
        """Whether, as communities, it describes the graph in fewer nats than no partition does."""
        search = self.description
        return search.value(found := search.own(found)) > 1 and found.value(search.modularity) > 0

    def fits(self, found: Partition) -> bool:
        """Whether it saves nats, and does more than peel a few groups off one giant cluster."""
        largest = found.table[:, SIZE].max() / found.level.size
        return bool(largest <= thresholds.GIANT) and self.saves(found)

    def accounts_for(self, verdict: Verdict) -> bool:
        """Whether F saves nats and has a cluster for each that the spectrum counts."""
        found = self.planted.partition
        return not verdict.saturated and verdict.k <= found.k and self.saves(found)
