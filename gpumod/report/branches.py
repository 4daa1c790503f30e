"""A result's tree, pruned to the branches that a drawing has room for."""

from dataclasses import dataclass

import numpy as np

from gpumod.backend import CPU
from gpumod.report.evidence import main_clusters
from gpumod.results.result import Result

# More lines than this, side by side, would run together.
MOST_TIPS = 100


@dataclass(frozen=True, eq=False)
class Branches:
    """Some of the leaves, in an order in which every branch's are side by side."""

    ranks: np.ndarray  # of each tip's cluster
    merges: np.ndarray  # the row of `linkage` that joins each tip to the next
    pruned: bool  # there were too many leaves, so the tips are those of a sample of the nodes


def branches(result: Result) -> Branches:
    """Small components are left out. No other branch with 1/`MOST_TIPS` of the rest is."""
    tree, linked = result.hierarchy, result.ranks >= 0
    leaves = CPU.asarray(tree.finest)[linked]
    sizes = np.bincount(leaves)
    ranks = np.empty(len(sizes), np.int64)
    ranks[leaves] = result.ranks[linked]

    order, merges = _side_by_side(tree.linkage[:, :2].astype(np.int64).tolist(), sizes.tolist())
    tips = np.flatnonzero(np.isin(ranks[order], main_clusters(result)))
    if pruned := len(tips) > MOST_TIPS:
        ends = sizes[order[tips]].cumsum()
        sample = (np.arange(MOST_TIPS) + 0.5) * ends[-1] / MOST_TIPS
        tips = tips[np.unique(ends.searchsorted(sample))]
    # Two leaves meet at the last of the merges that lie between them.
    return Branches(ranks[order[tips]], np.maximum.reduceat(merges[: tips[-1]], tips[:-1]), pruned)


def _side_by_side(children: list[list[int]], sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The leaves in order, the larger branch first, and the merge between each and the next."""
    leaves = len(sizes)
    for one, other in children:
        sizes.append(sizes[one] + sizes[other])
    order, merges, waiting = [], [], [(len(sizes) - 1, -1)]
    while waiting:
        branch, before = waiting.pop()
        if branch < leaves:
            order.append(branch)
            merges.append(before)
        else:
            smaller, larger = sorted(children[branch - leaves], key=sizes.__getitem__)
            waiting += [(smaller, branch - leaves), (larger, before)]
    return np.array(order), np.array(merges[1:], np.int64)
