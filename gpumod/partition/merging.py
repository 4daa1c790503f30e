"""Merging whole clusters, down to a given k."""

import numpy as np
from scipy import sparse

from gpumod.backend import Level
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME, Modularity
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, contract, rows_on_host
from gpumod.partition.tree import forest_labels

# In a round, this share of the spare clusters merge at once. The last few go one at a time.
_SHARE = 1 / 4


def merge_gains(
    level: Level,
    one: np.ndarray,
    other: np.ndarray,
    between: np.ndarray,
    judge: Description | Modularity,
) -> np.ndarray:
    """What it would gain to merge just one pair of a host level's nodes, for each of these."""
    totals = level.totals
    united = totals[one] + totals[other]
    united[:, INNER] += 2 * between
    if isinstance(judge, Description):
        each = zip(apart := judge.terms(totals), judge.terms(united), strict=True)
        sums = [terms.sum() for terms in apart]
        own, inner, expected = (new - terms[one] - terms[other] for terms, new in each)
        after = judge.saving_of_sums(
            sums[0] + own, sums[1] + inner, sums[2] + expected, level.size - 1
        )
        return after - judge.saving_of_sums(sums[0], sums[1], sums[2], level.size)
    terms = judge.terms(totals, level.total)
    return judge.terms(united, level.total) - terms[one] - terms[other]


def keeping(found: Partition, kept: np.ndarray) -> Partition:
    """Only these clusters. Each other joins the one that it has most links to, or the first."""
    if len(kept) == found.k:
        return found
    coarse, groups = contract(found)
    links = rows_on_host(coarse, others := np.setdiff1d(np.arange(found.k), kept))
    weights = sparse.csr_array(
        (links.values(), links.indices, links.offsets), (links.size, found.k)
    )
    labels = np.empty(found.k, np.int32)
    labels[others], labels[kept] = weights[:, kept].argmax(axis=1), np.arange(len(kept))
    return Partition.of(coarse, labels, len(kept)).prolonged(found.level, groups)


def merged_down(
    found: Partition, k: int, judge: Description | Modularity, least: float = 0
) -> Partition:
    """The same partition, if it has at most k clusters."""
    if found.k <= k:
        return found
    coarse, groups = contract(found)
    labels = merge_down(coarse, k, judge, least)
    return Partition.of(coarse, labels, k).prolonged(found.level, groups)


def merge_down(
    level: Level, k: int, judge: Description | Modularity, least: float = 0
) -> np.ndarray:
    """Each node's cluster, once the merges that lose least have left k of them.

    Clusters of fewer than `least` nodes merge first. Those with no link join the largest cluster,
    but only at the end, or together they would pass for one with a thin cut.
    """
    level = level.to(level.backend.for_level(0))
    labels, strayed = np.arange(level.size, dtype=np.int32), np.zeros(level.size, bool)
    while level.size > k:
        totals, links = level.totals, level.links
        stray = (links.counts == 0) & (totals[:, SIZE] < least)
        if stray.any() and np.count_nonzero(~stray) >= k:
            strayed |= stray[labels]
            into = np.where(stray, stray.argmin(), np.arange(level.size)).astype(np.int32)
            level = Level(links, totals * ~stray[:, None], level.total)
            level, groups = level.backend.contract(level, into, level.size)
            labels = groups[labels]
            continue
        # Clusters with no edge between them can merge too, and those of like volume lose least.
        order = np.argsort(totals[:, VOLUME], kind="stable").astype(np.int32)
        rows = links.rows()
        once = np.flatnonzero(rows < links.indices)
        one, other = np.r_[rows[once], order[:-1]], np.r_[links.indices[once], order[1:]]
        between = np.r_[links.values()[once], np.zeros(level.size - 1)]
        gains = merge_gains(level, one, other, between, judge)

        best = np.full(level.size, -np.inf)
        for side in (one, other):
            np.maximum.at(best, side, gains)
        partner = np.empty(level.size, np.int32)
        for side, far in ((one, other), (other, one)):
            wins = gains == best[side]
            partner[side[wins]] = far[wins]
        small = np.flatnonzero(totals[:, SIZE] < least)
        eager = small if len(small) else np.arange(level.size)
        eager = eager[
            np.argsort(-best[eager], kind="stable")[: 1 + int(_SHARE * (level.size - k - 1))]
        ]
        merged = forest_labels(level.size, np.c_[eager, partner[eager]])
        level, groups = level.backend.contract(level, merged, level.size)
        labels = groups[labels]
    labels[strayed] = level.totals[:, VOLUME].argmax()
    return labels
