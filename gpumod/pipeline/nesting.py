"""The tree in which an answer's clusters are one level, with finer and coarser ones around it."""

from dataclasses import dataclass

import numpy as np

from gpumod.backend import CPU, Level
from gpumod.backend.contract.moves import VOLUME
from gpumod.choices import Structure
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import Criterion
from gpumod.partition.tree import Tree, with_joins
from gpumod.pipeline.answer import Labels
from gpumod.pipeline.scales import falls, nats_between
from gpumod.pipeline.search import Search, best_of
from gpumod.pipeline.thresholds import NOISE_NATS, STEEP_FALL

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


def nest(search: Search, labels: Labels, structure: Structure) -> Nesting:
    """Only communities have parts. Other clusters, and noise, are the leaves themselves."""
    answer = leaves = search.partition(labels)
    if structure in (Structure.COMMUNITY, Structure.MIXED):
        leaves = _parts(search, pieces(answer))
    level = contract(leaves)[0]
    level = level.to(level.backend.for_level(0))
    clusters = np.empty(leaves.k, np.int32)
    clusters[CPU.asarray(leaves.labels)] = CPU.asarray(answer.labels)

    backend, volumes = level.backend, level.totals[:, VOLUME]
    inside = Level(backend.inside_clusters(level.links, clusters), level.totals, level.total)
    below = with_joins(backend.average_linkage(inside), volumes, clusters)
    above = backend.average_linkage(contract(Partition.of(level, clusters, answer.k))[0])
    above[:, :2] = np.unique(clusters, return_index=True)[1][above[:, :2].astype(int)]
    tree = Tree.of_merges(level.totals, with_joins(np.r_[below, above], volumes), level.total)

    resolutions = np.maximum.accumulate(tree.resolutions[::-1])[::-1]
    levels = _worth_a_look(search, level, tree, resolutions, answer.k)
    return Nesting(CPU.asarray(leaves.labels), tree, resolutions, levels)


def _parts(search: Search, whole: Partition) -> Partition:
    """By the description, or by Q in a graph too small or too sparse to compress."""

    def best_by(criterion: Criterion) -> Partition:
        return best_of([whole, pieces(search.bottom_up(criterion, whole.labels))], criterion)

    shortest = best_by(search.description)
    return shortest if search.saves(shortest) else best_by(search.modularity)


def _worth_a_look(
    search: Search, level: Level, tree: Tree, resolutions: np.ndarray, k: int
) -> list[int]:
    levels, steepness = {tree.leaves, k}, falls(tree, search.description, search.least_share)
    steepest = np.argsort(-steepness, kind="stable")[:_MOST_GAPS]
    others = (tree.leaves - steepest[steepness[steepest] >= STEEP_FALL]).tolist()
    if nats_between(level, search.description, search.rng) > NOISE_NATS:
        others += [1 + int((resolutions <= resolution).sum()) for resolution in _RESOLUTIONS]
    total = level.total
    modularities = tree.running_sums(search.modularity.terms(tree.totals, total))
    least = search.least_share * modularities.max()
    # Whole components are clusters at every level, so only the other clusters are compared.
    strays = int((resolutions == 0).sum())
    for other in others:
        ratios = [max(other - strays, 1) / max(each - strays, 1) for each in levels]
        weighty = other > 1 + strays / 2 and modularities[-other] >= least
        if weighty and not any(1 / _DISTINCT < ratio < _DISTINCT for ratio in ratios):
            levels.add(other)
    return sorted(levels, reverse=True)
