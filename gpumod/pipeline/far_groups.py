"""A few points far from all others are a cluster, though they must link to some neighbours."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU
from gpumod.partition.components import pieces
from gpumod.partition.consensus import overlay
from gpumod.partition.levels import Partition
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import BY_MODULARITY
from gpumod.pipeline.run import Run


def with_far_groups_apart(run: Run, answer: Answer, k: int | None) -> Answer:
    """Each far group as a cluster, unless k or a scale is given, or that would break a limit."""
    settings = run.settings
    is_free = k is None and not settings.scale
    if run.graph.far_groups is None or not (is_free and settings.is_default):
        return answer
    members, firsts = run.graph.far_groups
    groups = np.zeros(run.graph.n_nodes, np.int32)
    groups[members] = 1 + np.unique(firsts, return_inverse=True)[1]
    groups = groups[CPU.asarray(run.graph.adjacency.counts) > 0]

    labels = CPU.asarray(answer.labels.values)
    apart = np.where(groups > 0, answer.labels.k - 1 + groups, labels)
    level = run.search(BY_MODULARITY).level
    found = pieces(Partition.of(level, apart, int(apart.max()) + 1))
    before = Partition.of(level, labels, answer.labels.k)
    if overlay(before, found).k == before.k == found.k:
        return answer
    bounds = SizeBounds(settings.min_size or 1, settings.max_size or level.size)
    if found.k > (settings.max_k or found.k) or not bounds.are_met(found.table):
        return answer
    return replace(answer, labels=Labels.of(found), solution=None)
