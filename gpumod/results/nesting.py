"""The tree in which an answer's clusters are one level, with finer and coarser ones around it."""

from dataclasses import dataclass

import numpy as np

from gpumod.backend import CPU, Level
from gpumod.backend.contract.moves import VOLUME
from gpumod.backend.randomness import Step
from gpumod.partition.components import pieces
from gpumod.partition.consensus import overlay
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.scales import falls, nats_between
from gpumod.partition.search import Search
from gpumod.partition.subgraphs import region, with_region
from gpumod.partition.tree import Tree, with_joins
from gpumod.pipeline.answer import Labels
from gpumod.pipeline.ladder import by_modularity
from gpumod.pipeline.planted import saves
from gpumod.pipeline.problem import BY_DESCRIPTION, BY_MODULARITY, Goal, Problem, Weights
from gpumod.pipeline.run import Run

# With structure at every scale, the levels at these resolutions are as good a choice as any.
_RESOLUTIONS = (4, 1, 1 / 4, 1 / 16)

# A level adds nothing beside another whose number of clusters is within this factor.
_DISTINCT = 1.3
_MOST_GAPS = 3


@dataclass(frozen=True, eq=False)
class Nesting:
    leaves: np.ndarray  # of each node
    tree: Tree
    resolutions: np.ndarray  # of the merges, raised where that is needed to keep them in order
    levels: list[int]


def nest(run: Run, labels: Labels, problem: Problem, has_parts: bool) -> Nesting:
    """Only communities have parts. Other clusters, and noise, are the leaves themselves."""
    answer = leaves = Partition.of(run.search(BY_MODULARITY).level, *labels)
    if has_parts:
        leaves = _parts(run, pieces(answer), problem)
    level = contract(leaves)[0]
    level = level.to(level.backend.for_level(0))
    clusters = np.empty(leaves.k, np.int32)
    clusters[CPU.asarray(leaves.labels)] = CPU.asarray(answer.labels)

    backend, volumes = level.backend, level.totals[:, VOLUME]
    inside = Level(backend.inside_clusters(level.links, clusters), level.totals, level.total)
    below = with_joins(backend.average_linkage(inside), volumes, clusters)
    above = backend.average_linkage(contract(Partition.of(level, clusters, answer.k))[0])
    above[:, :2] = np.unique(clusters, return_index=True)[1][above[:, :2].astype(int)]
    tree = Tree.of_merges(level, with_joins(np.r_[below, above], volumes))

    resolutions = np.maximum.accumulate(tree.resolutions[::-1])[::-1]
    levels = _worth_a_look(run, level, tree, resolutions, answer.k)
    return Nesting(CPU.asarray(leaves.labels), tree, resolutions, levels)


def _parts(run: Run, whole: Partition, problem: Problem) -> Partition:
    """What the description makes of each cluster, and Q of each of those parts.

    On a small graph, they are made no fewer than the clusters of Q on the whole graph.
    """
    by_q, found = run.search(BY_MODULARITY), whole

    # The description has already chosen not to split its own answer.
    if problem != BY_DESCRIPTION:
        by_length = run.search(BY_DESCRIPTION)
        rng = by_length.rng(Step.PASS)
        parts = pieces(bottom_up(by_length.level, by_length.criterion, rng, whole.labels))
        if saves(run, shortest := by_length.best([whole, parts])):
            found = shortest
    found = _divided_by_q(by_q, by_q.own(found))
    if not run.context.effort.all_starts:
        return found
    plain = Partition.of(
        by_q.level, *by_modularity(run, Problem(Goal.MODULARITY, Weights.GIVEN)).labels
    )
    return pieces(overlay(found, plain)) if found.k < plain.k else found


def _divided_by_q(by_q: Search, found: Partition) -> Partition:
    """Clusters under Q's resolution limit are passed over, if they are most of the graph.

    A cut through a connected cluster gains only if it weighs less than vol²/4S.
    """
    level, rng = by_q.level, by_q.rng(Step.PASS)
    weights = level.links.weights
    lightest = 1.0 if weights is None else float(weights.min())
    volumes = found.table[:, VOLUME]
    is_large = volumes * volumes > 4 * level.total * lightest
    if not is_large.any():
        return found
    if 2 * volumes[is_large].sum() > level.total:
        parts = bottom_up(level, by_q.criterion, rng, found.labels)
    else:
        nodes, large = region(found, is_large, apart=True)
        parts = with_region(found, nodes, bottom_up(large, by_q.criterion, rng))
    return by_q.best([found, pieces(parts)])


def _worth_a_look(run: Run, level: Level, tree: Tree, resolutions: np.ndarray, k: int) -> list[int]:
    edges, thresholds = run.weigh(Weights.COUNTS).edges, run.thresholds
    levels, steepness = {tree.leaves, k}, falls(tree, edges, thresholds)
    steepest = np.argsort(-steepness, kind="stable")[:_MOST_GAPS]
    others = (tree.leaves - steepest[steepness[steepest] >= thresholds.steep_fall]).tolist()
    if nats_between(level, edges, run.rng(Step.GROUPING)) >= thresholds.noise_nats:
        others += [1 + int((resolutions <= resolution).sum()) for resolution in _RESOLUTIONS]
    modularities = tree.modularities
    least = thresholds.least_share_of_q * modularities.max()
    # Whole components are clusters at every level, so only the other clusters are compared.
    strays = int((resolutions == 0).sum())
    for other in others:
        ratios = [max(other - strays, 1) / max(each - strays, 1) for each in levels]
        weighty = other > 1 + strays / 2 and modularities[-other] >= least
        if weighty and not any(1 / _DISTINCT < ratio < _DISTINCT for ratio in ratios):
            levels.add(other)
    return sorted(levels, reverse=True)
