"""Ways to make exactly k clusters of those that moves have found."""

from dataclasses import replace

import numpy as np

from gpumod.backend.contract.moves import SIZE
from gpumod.backend.randomness import Step
from gpumod.context import Thresholds
from gpumod.partition.levels import Partition
from gpumod.partition.merging import keeping, merge_down, merged_down
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.search import Search
from gpumod.partition.tree import Leaves


def count_sizeable(found: Partition, k: int, thresholds: Thresholds) -> int:
    sizes = found.table[:, SIZE]
    return int(np.count_nonzero(sizes >= thresholds.sizeable * sizes.sum() / k))


def is_mostly_sizeable(found: Partition, thresholds: Thresholds) -> bool:
    """Whether it does more than peel small groups off a giant cluster."""
    return 2 * count_sizeable(found, found.k, thresholds) > found.k


def own_clusters(
    leaves: Leaves, k: int, thresholds: Thresholds, are_planted: bool, is_geometric: bool
) -> Partition | None:
    """The graph's own clusters, if it has just k: planted blocks, components, or shapes.

    A stray clique can save more nats than a whole block, but it is not what k was meant to count.
    """
    sizes = (found := leaves.partition).table[:, SIZE]
    if are_planted and count_sizeable(found, k, thresholds) == k:
        return keeping(found, np.argsort(-sizes, kind="stable")[:k])
    merges = leaves.tree.weighty_merges(tiny := thresholds.tiny * sizes.sum() / k)
    if len(merges) < k - 1:
        return None
    inside, between = np.r_[np.inf, leaves.tree.resolutions[merges]][[-k, 1 - k]]
    is_gap = is_geometric and inside >= thresholds.steep_fall * between
    if inside > 0 and (between == 0 or is_gap):
        return leaves.prolonged(leaves.grouped(leaves.tree.cut(k, tiny)))
    return None


def grouped(search: Search, first: Partition, leaves: Leaves, k: int) -> dict[str, Partition]:
    """A pass's clusters, merged greedily down to k, and a cut of the leaves' tree.

    If neither has k clusters, the resolution rises until a pass finds so many.
    """
    by_q, resolution, rng = (
        Search.by_modularity(first.level, search.context),
        1.0,
        search.rng(Step.SPLITTING),
    )
    finer, coarse = first, search.on(leaves.level)
    while max(finer.k, leaves.partition.k) < k:
        resolution *= max(2, k / finer.k)
        finer = bottom_up(by_q.level, replace(by_q.modularity, resolution=resolution), rng)
    starts = {"modularity": merged_down(finer, k, by_q.criterion)} if finer.k >= k else {}
    labels = leaves.tree.cut(k, search.context.thresholds.tiny * first.table[:, SIZE].sum() / k)
    if labels.max() + 1 < k <= leaves.partition.k:  # its tree has too few sizeable branches
        labels = merge_down(leaves.level, k, search.criterion)
    if labels.max() + 1 == k:
        starts["tree"] = leaves.prolonged(coarse.cycles(leaves.grouped(labels)))
    return starts
