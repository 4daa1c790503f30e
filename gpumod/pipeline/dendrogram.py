"""Nested partitions that lead up to modularity's answer, as Louvain's and Leiden's levels do."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.randomness import Step
from gpumod.partition.components import pieces
from gpumod.partition.consensus import consensus, passes
from gpumod.partition.levels import Partition, contracted
from gpumod.partition.multilevel import coarsen
from gpumod.partition.search import Search
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import Run


class Tier(NamedTuple):
    """One partition of a dendrogram."""

    labels: np.ndarray  # on the host, for each node of the run's matrix
    gain: float  # in Q over the tier before, or for the first over single nodes


def dendrogram(run: Run, resolution: float, tied: np.ndarray) -> list[Tier]:
    """One or more partitions into connected clusters, each of which merges some of the last's.

    Nodes with the same number in `tied` count as one, so an edge between them is a self-loop.

    A pass refines its clusters on the way down, and they no longer nest on its own levels. So the
    answer is found first, and the tiers are the levels of a coarsening within its clusters.
    """
    level = run.level(Weights.GIVEN)
    places = np.arange(level.size)
    if np.bincount(tied).max() > 1:
        level, groups = contracted(level, tied, int(tied.max()) + 1)
        places = CPU.asarray(groups)
    search = Search.by_modularity(level, run.context)
    objective = replace(search.modularity, resolution=resolution)
    search = search.by(objective)

    found = passes(level, objective, run.context.effort.passes, search.rng(Step.PASS))
    best = search.connected(consensus(found, objective, search.rng(Step.CONSENSUS)))
    coarsening = coarsen(level, objective, search.rng(Step.CYCLES), best.labels)
    nested = []
    for depth, coarse in enumerate(coarsening.levels[1:], 1):
        groups = coarsening.groups_at(depth)
        nested.append(pieces(Partition.singletons(coarse).prolonged(level, groups)))

    tiers = []
    last = Partition.singletons(level)
    for each in [*nested, best]:
        gain = search.value(each) - search.value(last)
        if gain > 0 and each.k < last.k:  # the same clusters in another order may gain by rounding
            tiers.append(Tier(CPU.asarray(each.labels)[places], gain))
            last = each
    return tiers or [Tier(places, 0.0)]
