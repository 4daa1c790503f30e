"""The level on which k clusters are decided, and what has been found there.

A graph with clusters at every scale is decided on a coarse level, and any other as it is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpumod.backend.randomness import Rng, Step
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import Coarsening, bottom_up, coarsen, refined_top
from gpumod.partition.scales import scale_of
from gpumod.partition.search import Search
from gpumod.partition.starts import own_clusters
from gpumod.partition.tree import Leaves
from gpumod.pipeline.blocks import Blocks
from gpumod.pipeline.planted import misfit, planted_fit
from gpumod.pipeline.problem import BY_DESCRIPTION, BY_MODULARITY, BY_WEIGHED_DESCRIPTION, Problem
from gpumod.pipeline.run import Run

# A coarse level has at least this many nodes for each cluster.
_NODES_A_CLUSTER = 10


@dataclass(frozen=True, eq=False)
class DecidingLevel:
    run: Run
    problem: Problem
    lower: Coarsening  # from the graph's own level up to this one
    first: Partition  # the clusters that Q makes there
    leaves: Leaves  # the finest clusters, which may be grouped into k
    fit: Partition | None  # the planted partition, unless the graph has clusters at every scale
    rng: Rng

    @cached_property
    def search(self) -> Search:
        return self.run.search(self.problem).on(self.lower.levels[-1])

    @cached_property
    def faint_fit(self) -> Partition | None:
        """The planted partition, if moves have found too little for it to fit."""
        return self.fit if self.fit and misfit(self.run, self.fit) else None

    def own_clusters(self, k: int) -> Partition | None:
        """The graph's own clusters, if it has just k."""
        are_planted = self.leaves.partition is self.fit
        run = self.run
        own = own_clusters(self.leaves, k, run.thresholds, are_planted, run.graph.geometric)
        return own and self.lower.prolonged(own)

    def uncoarsened(self, found: Partition) -> Partition:
        """V-cycles here, and moves on each level down. A planted fit has had its V-cycles."""
        if self.fit and not self.run.context.effort.all_starts:
            return found
        return self.lower.refined(self.search.cycles(found), self.search.criterion, self.rng)


class _Planted(NamedTuple):
    first: Partition  # the pass's clusters
    fit: Partition


def from_a_pass(run: Run, k: int) -> DecidingLevel:
    """One pass serves every k of a sweep."""
    found = run.once("pass", _one_pass, run)
    if isinstance(found, _Planted):
        return _finest(run, k, found.first, found.fit)
    with run.phases.phase("refine"):
        return _coarse(run, k, found)


def from_blocks(run: Run, blocks: Blocks) -> DecidingLevel:
    """For no more clusters than there are blocks."""
    return _finest(run, blocks.found.k, blocks.found, blocks.found)


def _one_pass(run: Run) -> Coarsening | _Planted:
    """Its levels if the graph has clusters at every scale, and else the planted partition."""
    by_q = run.search(BY_MODULARITY)
    rng = run.rng(Step.PASS)
    with run.phases.phase("bottom-up"):
        levels = coarsen(by_q.level, by_q.criterion, rng)
        scale = scale_of(levels, run.search(BY_DESCRIPTION))
        if scale.is_nested:
            return levels
        first = refined_top(levels, by_q.criterion, rng)
        del levels
    return _Planted(first, planted_fit(run, first, scale.groups))


def _finest(run: Run, k: int, first: Partition, fit: Partition) -> DecidingLevel:
    lower = Coarsening([run.search(BY_DESCRIPTION).level], [], [None])
    leaves = Leaves(fit if fit.k >= k else first)
    return DecidingLevel(run, BY_DESCRIPTION, lower, first, leaves, fit, run.rng(Step.PASS))


def _coarse(run: Run, k: int, levels: Coarsening) -> DecidingLevel:
    """Such a graph has evidence to spare, so its weights can count in full."""
    least = max(run.context.effort.coarse_nodes, _NODES_A_CLUSTER * k)
    # Small components never shrink, so they do not count toward the level's size.
    lower, upper = levels.split(least + levels.levels[-1].size)
    rng = run.rng(Step.PASS)
    first = refined_top(upper, run.search(BY_MODULARITY).criterion, rng)
    finest = bottom_up(first.level, run.search(BY_WEIGHED_DESCRIPTION).criterion, rng)
    leaves = Leaves(finest if finest.k >= k else first)
    return DecidingLevel(run, BY_WEIGHED_DESCRIPTION, lower, first, leaves, None, rng)
