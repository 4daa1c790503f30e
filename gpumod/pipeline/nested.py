"""The recipes of `nest`: a forest from nothing, and an earlier forest brought up to date."""

from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import CPU, Level
from gpumod.backend.randomness import Rng, Step
from gpumod.graph import Graph
from gpumod.partition.levels import Partition, finest_level, level_of
from gpumod.partition.nested.forest import NONE, Forest
from gpumod.partition.nested.growing import (
    Bounds,
    made_shallow,
    with_few_children,
    with_small_leaves,
)
from gpumod.partition.nested.links import are_connected, inside
from gpumod.partition.nested.naming import inheriting, named
from gpumod.partition.nested.placing import fitted
from gpumod.partition.objectives import modularity
from gpumod.pipeline.problem import at_given_scale
from gpumod.pipeline.run import Run
from gpumod.pipeline.scaled import at_scale
from gpumod.runtime.progress import Phases
from gpumod.settings import Settings


@dataclass(frozen=True, eq=False)
class TopLevel:
    """A cold run's clusters of all of a graph's nodes. One with no edge is a cluster of its own."""

    level: Level
    labels: np.ndarray
    resolution: float
    rng: Rng
    phases: Phases

    @classmethod
    def of(cls, run: Run) -> "TopLevel":
        problem = at_given_scale(run.settings)
        found = at_scale(run, problem).labels
        matrix = run.graph.adjacency
        is_linked = CPU.asarray(matrix.counts) > 0
        labels = found.k + np.cumsum(~is_linked) - 1
        labels[is_linked] = CPU.asarray(found.values)
        level = run.once(matrix, finest_level, matrix)
        return cls(level, labels, problem.resolution, run.rng(Step.SPLITTING), run.phases)

    @classmethod
    def of_edgeless(cls, graph: Graph, settings: Settings) -> "TopLevel":
        resolution = at_given_scale(settings).resolution
        level = level_of(graph.adjacency.to(CPU))
        return cls(level, np.arange(level.size), resolution, Rng(CPU, seed=0), Phases())

    def modularity(self, labels: np.ndarray) -> float:
        """Q of any clusters, at this resolution."""
        if not self.level.total:
            return 0.0
        objective = replace(modularity(self.level.total), resolution=self.resolution)
        clusters, labels = np.unique(labels, return_inverse=True)
        return Partition.of(self.level, labels, len(clusters)).value(objective)


@dataclass(frozen=True, eq=False)
class Nested:
    """A finished forest, whose communities are in order of level and id."""

    forest: Forest
    connected: np.ndarray  # for each community
    changed: np.ndarray  # for each community
    unused_id: int


def built(top: TopLevel, bounds: Bounds) -> Nested:
    forest, level = _within_bounds(top, Forest.flat(top.labels), bounds)
    with top.phases.phase("levels"):
        forest, unused_id = named(forest, 0)
        return Nested(forest, are_connected(level, forest), np.ones(forest.count, bool), unused_id)


def updated(top: TopLevel, bounds: Bounds, earlier: Nested, rows: np.ndarray) -> Nested:
    """`rows` has each node's place among the earlier nodes, or NONE."""
    with top.phases.phase("place"):
        kept = replace(earlier.forest, leaves=np.r_[earlier.forest.leaves, NONE][rows])
        forest = fitted(top.level, kept, earlier.connected, top.labels, bounds.max_size)
    forest, level = _within_bounds(top, forest, bounds)
    with top.phases.phase("levels"):
        forest, unchanged = inheriting(forest, earlier.forest, rows)
        if len(unchanged) < forest.count:  # a tree that has not changed is left as deep as it is
            forest = made_shallow(level, forest, bounds, top.rng)
            forest, unchanged = inheriting(forest, earlier.forest, rows)
        forest, unused_id = named(forest, earlier.unused_id)
        changed = ~np.isin(forest.ids, unchanged)
        return Nested(forest, are_connected(level, forest), changed, unused_id)


def _within_bounds(top: TopLevel, forest: Forest, bounds: Bounds) -> tuple[Forest, Level]:
    """Also returns the graph without its links between top-level communities."""
    with top.phases.phase("leaves"):
        level = inside(top.level, forest.roots[forest.leaves])
        forest = with_small_leaves(level, forest, bounds.max_size, top.rng)
    with top.phases.phase("levels"):
        return with_few_children(level, forest, bounds.max_children, top.rng), level
