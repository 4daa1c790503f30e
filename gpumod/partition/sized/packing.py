"""Sharing nodes of unequal size among parts, where single moves have not met the cap.

It is bin packing, which is NP-hard, so the search for the tightest is limited. It runs on the host.
"""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np

# A round of trades reads every node. They end after so many readings, or at least so many rounds.
_READINGS, _FEWEST_ROUNDS = 4_000_000, 32

# Up to this many nodes, every packing is tried, though for no more than this many steps.
_SEARCHED_NODES, _SEARCH_STEPS = 64, 200_000


def least_largest(sizes: np.ndarray, k: int) -> float:
    """No packing's largest part is smaller. Of the k·j + 1 largest nodes, some part has j + 1."""
    sums = np.r_[0, np.sort(sizes)[::-1].cumsum()]
    shares = np.arange((len(sizes) - 1) // k + 1)
    return float(max(sums[-1] / k, (sums[k * shares + 1] - sums[(k - 1) * shares]).max()))


def repacked(sizes: np.ndarray, labels: np.ndarray, k: int, most: float) -> np.ndarray:
    """The largest first, each node keeps its part if that has room, or else joins the lightest."""
    order, loads, lightest = (
        np.argsort(-sizes, kind="stable"),
        [0.0] * k,
        [(0.0, x) for x in range(k)],
    )
    parts = labels[order].tolist()
    for at, size in enumerate(sizes[order].tolist()):
        if loads[parts[at]] + size > most:
            while lightest[0][0] != loads[part := lightest[0][1]]:  # it has grown since
                heapq.heapreplace(lightest, (loads[part], part))
            parts[at] = part
        loads[parts[at]] += size
    packed = np.empty(len(sizes), np.int32)
    packed[order] = parts
    return packed


def tightest(
    sizes: np.ndarray, k: int, enough: float, start: np.ndarray | None = None
) -> np.ndarray:
    """Labels whose largest part is as small as could be found, or small `enough`.

    Trades improve on a `start`, or else on a greedy packing that heeds no earlier labels.
    """
    ranks, enough = sizes.argsort(kind="stable"), max(enough, np.ceil(least_largest(sizes, k)))
    sizes, idle = sizes[ranks], 0  # in ascending order from here on
    labels = (
        repacked(sizes, np.zeros(len(sizes), np.int32), k, 0) if start is None else start[ranks]
    )
    for turn in range(max(_READINGS // len(sizes), _FEWEST_ROUNDS)):
        loads = np.bincount(labels, sizes, k)
        if loads.max() <= enough or idle == min(k, _FEWEST_ROUNDS):
            break
        light, heavy = np.split(loads.argsort(kind="stable"), [k - k // 2])
        pairs = heavy[::-1], np.roll(light, -turn)[: k // 2]
        idle = 0 if _traded(sizes, labels, loads, *pairs) else idle + 1
    if len(sizes) <= _SEARCHED_NODES:
        best = [np.bincount(labels, sizes).max()]
        for parts in islice(_search(sizes[::-1].tolist(), [], [0.0] * k, best), _SEARCH_STEPS):
            if len(parts) == len(sizes):
                labels[::-1] = parts
            if best[0] <= enough:
                break
    return labels[ranks.argsort()]


def _traded(
    sizes: np.ndarray, labels: np.ndarray, loads: np.ndarray, heavy: np.ndarray, light: np.ndarray
) -> bool:
    """Each heavy part gives its light one a node, for a smaller one or none. Says whether any did.

    The best trade closes half of the gap between the two. The sizes are in ascending order.
    """
    n, partners = len(sizes), np.arange(len(loads))
    partners[light] = heavy
    # What might be given back: each node, and then nothing from each light part.
    parts, given = np.r_[labels, light], np.r_[sizes, np.zeros(len(light))]
    gaps = loads[partners[parts]] - loads[parts]
    members = labels.argsort(kind="stable")
    wanted = partners[parts] * n + sizes.searchsorted(given + gaps / 2)
    nearest = (labels[members] * np.int64(n) + members).searchsorted(wanted) - np.array([[0], [1]])
    taken = members[nearest.clip(0, n - 1)]
    falls = np.minimum(sizes[taken] - given, gaps - sizes[taken] + given)
    side, back = np.nonzero((falls > 0) & (labels[taken] == partners[parts]))
    order = np.argsort(-falls[side, back], kind="stable")
    best = order[np.unique(parts[back[order]], return_index=True)[1]]
    side, back = side[best], back[best]
    labels[taken[side, back]], labels[back[back < n]] = parts[back], partners[parts[back[back < n]]]
    return bool(len(best))


def _search(
    sizes: list[float], parts: list[int], loads: list[float], best: list[float]
) -> Iterator[list[int]]:
    """Each start of a packing that could beat `best[0]`, which a whole one then lowers."""
    if len(parts) == len(sizes):
        best[0] = max(loads)
    yield parts
    for load in sorted(set(loads), reverse=True) if len(parts) < len(sizes) else ():
        part, grown = loads.index(load), load + sizes[len(parts)]
        if max(grown, *loads) < best[0]:
            loads[part] = grown
            yield from _search(sizes, [*parts, part], loads, best)
            loads[part] = load
