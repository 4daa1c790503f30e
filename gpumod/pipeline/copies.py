"""Equal points share a label. A graph cannot promise that, since copies get different links."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.randomness import Step
from gpumod.partition.levels import Partition, contracted
from gpumod.partition.matching import majority_ids
from gpumod.partition.merging import merged_down
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.search import Search
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import BY_MODULARITY
from gpumod.pipeline.run import Run


def with_copies_together(run: Run, answer: Answer, k: int | None) -> Answer:
    """Copies join the cluster that has most of them, unless k or a bound forbids it."""
    if run.graph.copies is None:
        return answer
    groups, labels = _groups(run, run.graph.copies), CPU.asarray(answer.labels.values)
    united, count = majority_ids(labels, groups)[groups], int(groups.max()) + 1
    if np.array_equal(united, labels) or (k or 0) > count:
        return answer
    if run.settings.is_bounded:
        bounds = SizeBounds(run.settings.min_size or 1, run.settings.max_size or len(labels))
        united = _within(bounds, labels, groups, np.unique(groups[united != labels]))
    search = run.search(BY_MODULARITY)
    found = Partition.of(search.level, united, int(united.max()) + 1).closed_up()
    if k and found.k < k:
        found = _divided(search, found, groups, k)
    elif answer.problem.wants_connected and not run.settings.is_bounded:
        found = _connected(search, found, groups)
    solution = None if answer.solution and answer.solution.contracted else answer.solution
    return replace(answer, labels=Labels.of(found), solution=solution)


def _groups(run: Run, copies: np.ndarray) -> np.ndarray:
    """For each node that has an edge, a number from 0 that only its copies share."""
    firsts = np.arange(run.graph.n_nodes)
    firsts[copies[0]] = copies[1]
    return np.unique(firsts[CPU.asarray(run.graph.adjacency.counts) > 0], return_inverse=True)[1]


def _within(
    bounds: SizeBounds, labels: np.ndarray, groups: np.ndarray, split: np.ndarray
) -> np.ndarray:
    """Each of these groups in the first of its clusters that has room, or else in a new one.

    What is left of another cluster comes along, if it would be too small.
    """
    labels, order = labels.copy(), groups.argsort(kind="stable")
    sizes = np.r_[np.bincount(labels), np.zeros(len(split), int)]
    starts, stops = (groups[order].searchsorted(split, end) for end in ("left", "right"))
    for new, (start, stop) in enumerate(zip(starts, stops, strict=True), len(sizes) - len(split)):
        homes, counts = np.unique(labels[members := order[start:stop]], return_counts=True)
        left = sizes[homes] - counts
        is_small = left < bounds.least
        moving = len(members) + left[is_small].sum()
        hosts = [*zip(homes, left * ~is_small, strict=True), (new, 0)]
        for at in [*np.argsort(-counts, kind="stable"), -1]:
            host, staying = hosts[at]
            if bounds.least <= staying + moving <= bounds.most:
                if moving > len(members):
                    labels[np.isin(labels, homes[is_small])] = host
                labels[members], sizes[homes] = host, left * ~is_small
                sizes[host] = staying + moving
                break
    return labels


def _whole(found: Partition, groups: np.ndarray) -> tuple[Partition, np.ndarray]:
    """The same clusters on a level with a node for each group, which nothing can then split."""
    level, places = contracted(found.level, groups, int(groups.max()) + 1)
    labels = np.empty(level.size, np.int32)
    labels[CPU.asarray(places)] = CPU.asarray(found.labels)
    return Partition.of(level, labels, found.k), places


def _connected(search: Search, found: Partition, groups: np.ndarray) -> Partition:
    """Copies that have left a cluster may have held it together."""
    coarse, places = _whole(found, groups)
    return search.on(coarse.level).connected(coarse).prolonged(found.level, places)


def _divided(search: Search, found: Partition, groups: np.ndarray, k: int) -> Partition:
    """Some clusters held nothing but copies, and are gone. Others are divided in their place."""
    (coarse, places), objective = _whole(found, groups), search.modularity
    parts, rng = coarse, search.rng(Step.SPLITTING)
    while parts.k < k:  # at a high enough resolution, each group is a part
        parts = bottom_up(coarse.level, objective, rng, coarse.labels)
        objective = replace(objective, resolution=2 * objective.resolution)
    return merged_down(parts, k, search.criterion).prolonged(found.level, places)
