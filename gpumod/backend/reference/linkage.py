"""Average linkage on a graph, by the nearest-neighbour chain, and the tree that its merges make.

Each merge depends on the last, so it runs on the host. The reference runs these loops as they are
written, and the compiled backend compiles them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.backend.contract.sparse import Level

# The chain's last link wins a tie, by this factor, or the chain might never end.
_FAVOUR = 1 + 1e-12

# A call comes back after so many entries, since Python cannot act on Ctrl-C before it does.
_CALL_ENTRIES = 1 << 26


class Forest(NamedTuple):
    """The clusters so far. Each is named by one of its nodes, and its links are a list of rows.

    A cluster with only one neighbour can merge with no other. It waits in that neighbour's heap,
    so that a hub's row is not read again for each of its whiskers.
    """

    offsets: Any
    ends: Any  # of each row, which shrinks as its entries are added together
    columns: Any
    weights: Any
    volumes: Any
    owner: Any  # the cluster that absorbed each, or itself
    following: Any  # the next row of the same cluster, or −1
    places: Any  # where each neighbour stands in the row being read, or −1
    pulls: Any  # w/vol of each cluster that waits, or 0
    heaps: Any  # (n, 3): the first that waits for each cluster, and each one's two children
    starts: Any  # the nodes, those of low degree first
    chain: Any
    merges: Any  # rows of (kept, absorbed, w/(vol·vol))
    counts: Any  # the starts taken, the chain's length, and the merges


def average_linkage(level: Level, merge: Callable[[Forest], bool] | None = None) -> np.ndarray:
    """`merge` may be `merge_chains`, compiled."""
    links, n = level.links, level.size
    offsets = links.offsets.astype(np.int64)
    forest = Forest(
        offsets, offsets[1:].copy(), links.indices.astype(np.int64), links.values().copy(),
        level.totals[:, VOLUME].copy(), np.arange(n), np.full(n, -1), np.full(n, -1), np.zeros(n),
        np.full((n, 3), -1), np.argsort(links.counts, kind="stable"), np.empty(n, np.int64),
        np.empty((n, 3)), np.zeros(3, np.int64),
    )  # fmt: skip
    while not (merge or merge_chains)(forest):
        pass
    merges = forest.merges[: forest.counts[2]] * [1, 1, level.total]
    return merges[np.argsort(-merges[:, 2], kind="stable")]


def merge_chains(forest: Forest) -> bool:
    """Make more merges, and return whether none is left.

    A pair merges once each is the other's closest. That finds the merges of the greedy method,
    though in another order.
    """
    offsets, ends, columns, weights, volumes, owner, following, places = forest[:8]
    pulls, heaps, starts, chain, merges, counts = forest[8:]

    def meld(one: int, other: int) -> int:
        """Two skew heaps as one, with the strongest pull first."""
        root = tail = -1
        while one >= 0 or other >= 0:
            if one < 0 or (other >= 0 and pulls[other] > pulls[one]):
                one, other = other, one
            if tail < 0:
                root = one
            else:
                heaps[tail, 1] = one
            if other < 0:
                break
            tail, one = one, heaps[one, 2]
            heaps[tail, 2] = heaps[tail, 1]
        return root

    def close_up(cluster: int) -> int:
        """Leave each neighbour once in a cluster's rows. Returns the last row."""
        row = tail = cluster
        while row >= 0:
            filled = offsets[row]
            for entry in range(offsets[row], ends[row]):
                other = columns[entry]
                while owner[other] != other:
                    owner[other] = owner[owner[other]]
                    other = owner[other]
                if places[other] >= 0:
                    weights[places[other]] += weights[entry]
                elif other != cluster and not pulls[other]:
                    columns[filled], weights[filled], places[other] = other, weights[entry], filled
                    filled += 1
            ends[row] = filled
            if row != cluster and filled > offsets[row]:
                following[tail], tail = row, row
            row = following[row]
        following[tail] = -1
        return tail

    def absorb(kept: int, other: int, pull: float) -> None:
        merges[counts[2], 0], merges[counts[2], 1] = kept, other
        merges[counts[2], 2] = pull / volumes[kept]
        owner[other], volumes[kept] = kept, volumes[kept] + volumes[other]
        counts[2] += 1

    taken, depth, visited = counts[0], counts[1], 0
    while visited < _CALL_ENTRIES and (depth or taken < len(starts)):
        if not depth:
            chain[0], taken = starts[taken], taken + 1
            depth = 1 if owner[chain[0]] == chain[0] and not pulls[chain[0]] else 0
            continue
        top, below = chain[depth - 1], chain[depth - 2] if depth > 1 else -1
        tail, closest, best, weight, neighbours, row = close_up(top), -1, 0.0, 0.0, 0, top
        while row >= 0:
            for entry in range(offsets[row], ends[row]):
                other = columns[entry]
                places[other] = -1
                pull = weights[entry] / volumes[other] * (_FAVOUR if other == below else 1.0)
                if pull > best or (pull == best and other < closest):
                    closest, best, weight = other, pull, weights[entry]
            neighbours += ends[row] - offsets[row]
            row = following[row]
        visited += neighbours + 1

        if heaps[top, 0] >= 0 and pulls[heaps[top, 0]] > best:
            while heaps[top, 0] >= 0 and pulls[heaps[top, 0]] > best:
                whisker = heaps[top, 0]
                heaps[top, 0] = meld(heaps[whisker, 1], heaps[whisker, 2])
                absorb(top, whisker, pulls[whisker])
            depth = max(depth - 1, 1)  # it has grown, so may no longer be the closest to `below`
        elif closest < 0:
            depth = 0  # a whole component
        elif closest == below:
            following[tail], following[below] = following[below], top
            heaps[below, 0] = meld(heaps[below, 0], heaps[top, 0])
            absorb(below, top, weight / volumes[top])
            depth = max(depth - 2, 1)
        elif depth == 1 and neighbours == 1 and heaps[top, 0] < 0:
            pulls[top], depth = weight / volumes[top], 0
            heaps[closest, 0] = meld(heaps[closest, 0], top)
        else:
            chain[depth] = closest
            depth += 1
    counts[0], counts[1] = taken, depth
    return not depth and taken == len(starts)


def join_branches(ends: Any, resolutions: Any, total: float, totals: Any, children: Any) -> None:
    """Fill in what each merge joins and its totals, which follow those of the leaves.

    Each of `ends` becomes a leaf of its branch's heavier side, so that undoing a merge cuts off the
    lighter.
    """
    leaves = len(ends) + 1
    above, names = np.arange(len(totals)), np.arange(len(totals))
    for merge in range(len(ends)):
        for side in range(2):
            branch = ends[merge, side]
            while above[branch] != branch:
                above[branch] = above[above[branch]]
                branch = above[branch]
            above[branch], children[merge, side] = leaves + merge, branch
            ends[merge, side] = names[branch]
        one, other, made = children[merge, 0], children[merge, 1], leaves + merge
        between = resolutions[merge] * totals[one, VOLUME] * totals[other, VOLUME] / total
        totals[made, INNER] = totals[one, INNER] + totals[other, INNER] + 2 * between
        totals[made, VOLUME] = totals[one, VOLUME] + totals[other, VOLUME]
        totals[made, SIZE] = totals[one, SIZE] + totals[other, SIZE]
        names[made] = names[one if totals[one, VOLUME] >= totals[other, VOLUME] else other]
