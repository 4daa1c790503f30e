"""Refining parts. It makes the moves of `reference/parts.py`, and reads few rows to do so.

Each node's weight to its own part is kept exact as its neighbours move, beside a ceiling on its
weight to any other part. A row is read again only if that ceiling leaves the node a chance to move.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend import jet
from gpumod.backend.compiled.jit import helper, inner_step, jit, pick, prefetch
from gpumod.backend.compiled.random import word
from gpumod.backend.compiled.rows import CACHED_NODES, count_tasks, rows_of, runs_of
from gpumod.backend.contract.moves import SIZE
from gpumod.backend.contract.parts import (
    BUCKET_SHIFT,
    BUCKETS,
    LOWEST_BUCKET,
    STAYS,
    Refining,
    Transfer,
)
from gpumod.backend.contract.sparse import Level
from gpumod.runtime.threads import parallel_map, pool_size

_HOME, _CEILING = range(2)  # the columns of `State.links`

_STALE = -2  # a node's best part, once a neighbour has moved. Until then its ceiling is exact.

# A round reads about one in so many of a level's entries.
_READ_SHARE = 2

_ROWS_AHEAD = 4


class State(NamedTuple):
    offsets: Any
    indices: Any
    weights: Any
    own: Any  # each node's size
    labels: Any
    sizes: Any
    links: Any
    best: Any
    moved_in: Any  # the last round that moved each node
    targets: Any  # STAYS, but for the listed nodes in the course of a round
    listed: Any  # each task lists its nodes in its own stretch
    verdicts: Any  # of each listed node: whether it is confirmed, or the bucket of its offer


def refine_parts(
    level: Level, labels: np.ndarray, k: int, rules: Refining
) -> tuple[np.ndarray, np.ndarray]:
    return jet.refine(level, _Parts(level, labels, k), rules)


class _Parts:
    def __init__(self, level: Level, labels: np.ndarray, k: int) -> None:
        n, links, own = level.size, level.links, level.totals[:, SIZE].copy()
        self.labels, self.sizes, self._round = labels.copy(), np.bincount(labels, own, k), 0
        self._state = State(
            *rows_of(links), own, self.labels, self.sizes, np.empty((n, 2)), np.empty(n, np.int32),
            np.full(n, -1, np.int8), np.full(n, STAYS, np.int32), np.empty(n, np.int32),
            np.empty(n, np.uint8),
        )  # fmt: skip
        runs, tasks = runs_of(links)[0], min(count_tasks(links), pool_size())
        bounds = runs[np.arange(tasks + 1) * (len(runs) - 1) // tasks]
        self._spans, self._work = list(pairwise(bounds.tolist())), links.entries // _READ_SHARE
        self.cut = sum(self._each(_survey, self._spans)) / 2

    def improve(self, loss: float) -> None:
        self._round += 1
        lists = self._each(_propose, self._spans, 1 - loss, self._round)
        self._each(_confirm, lists)
        for first, last in lists:
            self.cut -= _make_confirmed(self._state, first, last, self._round)

    def transfer(self, plan: Transfer) -> None:
        plan = plan._replace(seed=np.uint64(plan.seed))
        lists = np.array(self._each(_list_offers, self._spans, plan))
        self.cut -= _take_offers(self._state, lists, plan)

    def _each(self, step: Any, spans: list[tuple[int, int]], *more: Any) -> list[Any]:
        return parallel_map(lambda span: step(self._state, *span, *more), spans, self._work)


@helper
def _entries(offsets: Any, node: Any) -> Any:
    return range(np.uint64(offsets[node]), np.uint64(offsets[node + np.uint32(1)]))


@jit
def _survey(state: State, first: int, last: int) -> float:
    """Each node's weight at home, with all the rest as its ceiling. Returns the sum of the rest."""
    offsets, indices, weights, labels = state.offsets, state.indices, state.weights, state.labels
    weighted, cut = len(weights) > 0, 0
    for node in range(np.uint64(first), np.uint64(last)):
        part, home, degree = labels[node], 0, 0
        for entry in _entries(offsets, node):
            weight = int(weights[entry]) if weighted else 1
            home += weight * (labels[np.uint32(indices[entry])] == part)
            degree += weight
        state.links[node, _HOME], state.links[node, _CEILING] = home, degree - home
        state.best[node] = _STALE if degree > home else STAYS
        cut += degree - home
    return float(cut)


@inner_step
def _read_row(state: State, node: Any, sums: Any, seen: Any, room: Any) -> tuple[Any, float]:
    """Renew a node's best part and ceiling. Returns its best part with room, and the weight."""
    indices, weights, labels = state.indices, state.weights, state.labels
    weighted, home, count = len(weights) > 0, np.uint32(labels[node]), np.uint64(0)
    for entry in _entries(state.offsets, node):
        seen[count] = part = np.uint32(labels[np.uint32(indices[entry])])
        count += np.uint64(sums[part] == 0)
        sums[part] += np.int64(weights[entry]) if weighted else 1
    sums[home], size = 0, state.own[node]
    most = most_open = rank = rank_open = 0
    for each in range(count):
        link, sums[seen[each]], its = sums[seen[each]], 0, np.int64(seen[each]) ^ np.int64(node)
        wins = (link > most) | ((link == most) & (its < rank))
        most, rank = pick(wins, link, most), pick(wins, its, rank)
        if len(room) and size <= room[seen[each]]:
            wins = (link > most_open) | ((link == most_open) & (its < rank_open))
            most_open, rank_open = pick(wins, link, most_open), pick(wins, its, rank_open)
    state.best[node], state.links[node, _CEILING] = rank ^ np.int64(node) if most else STAYS, most
    return rank_open ^ np.int64(node) if most_open else STAYS, float(most_open)


@helper
def _fetch_row(state: State, at: Any, last: Any) -> None:
    """Ask for the row of a later node of the list, and for the labels along a nearer one."""
    if len(state.labels) > CACHED_NODES and at + np.uint64(2 * _ROWS_AHEAD) < last:
        node = np.uint32(state.listed[at + np.uint64(2 * _ROWS_AHEAD)])
        prefetch(state.indices, state.offsets[node])
        prefetch(state.weights, state.offsets[node] * (len(state.weights) > 0))
        for entry in _entries(state.offsets, np.uint32(state.listed[at + np.uint64(_ROWS_AHEAD)])):
            prefetch(state.labels, state.indices[entry])


@jit
def _propose(state: State, first: int, last: int, share: float, turn: int) -> tuple[int, int]:
    """List the nodes of a stretch that propose a move. Returns the list's own stretch."""
    links, best, listed, k = state.links, state.best, state.listed, len(state.sizes)
    sums, seen, start = np.zeros(k, np.int64), np.empty(k + 1, np.uint32), np.uint64(first)
    end = kept = start
    for node in range(start, np.uint64(last)):
        listed[end], might = node, links[node, _CEILING] >= share * links[node, _HOME]
        end += np.uint64(might & (best[node] != STAYS) & (state.moved_in[node] != turn - 1))
    for at in range(start, end):
        _fetch_row(state, at, end)
        chooser = np.uint32(listed[at])
        if best[chooser] == _STALE:
            _read_row(state, chooser, sums, seen, state.sizes[:0])
        if best[chooser] != STAYS and links[chooser, _CEILING] >= share * links[chooser, _HOME]:
            listed[kept], state.targets[chooser] = chooser, best[chooser]
            kept += np.uint64(1)
    return first, int(np.int64(kept))


@jit
def _confirm(state: State, first: int, last: int) -> None:
    """Only a neighbour that proposes a better move changes what a node's own gains."""
    indices, weights, labels, targets = state.indices, state.weights, state.labels, state.targets
    links, weighted = state.links, len(weights) > 0
    for at in range(np.uint64(first), np.uint64(last)):
        node = np.uint32(state.listed[at])
        source, target = labels[node], targets[node]
        after = gain = links[node, _CEILING] - links[node, _HOME]
        for entry in _entries(state.offsets, node):
            other = np.uint32(indices[entry])
            if targets[other] != STAYS:
                was, now = labels[other], targets[other]
                its = links[other, _CEILING] - links[other, _HOME]
                change = (now == target) + (was == source) - (was == target) - (now == source)
                is_better = (its > gain) | ((its == gain) & (other < node))
                after += (weights[entry] if weighted else 1.0) * (change * is_better)
        state.verdicts[at] = after >= 0


@inner_step
def _move(state: State, node: Any, target: int) -> float:
    """Returns by how much the cut falls."""
    indices, weights, labels, links = state.indices, state.weights, state.labels, state.links
    weighted, source, before, home = len(weights) > 0, labels[node], links[node, _HOME], 0.0
    for entry in _entries(state.offsets, node):
        other, weight = np.uint32(indices[entry]), weights[entry] if weighted else 1.0
        joined = pick(labels[other] == target, weight, 0.0)
        links[other, _HOME] += joined - pick(labels[other] == source, weight, 0.0)
        links[other, _CEILING] += weight - joined
        state.best[other], home = _STALE, home + joined
    links[node, _HOME], links[node, _CEILING] = home, max(links[node, _CEILING], before)
    labels[node], state.best[node] = target, _STALE
    state.sizes[source] -= state.own[node]
    state.sizes[target] += state.own[node]
    return home - before


@jit
def _make_confirmed(state: State, first: int, last: int, turn: int) -> float:
    """Returns by how much the cut falls."""
    gain = 0.0
    for at in range(np.uint64(first), np.uint64(last)):
        node = np.uint32(state.listed[at])
        if state.verdicts[at]:
            gain += _move(state, node, np.int64(state.targets[node]))
            state.moved_in[node] = turn
        state.targets[node] = STAYS
    return gain


@helper
def _bucket(loss: float, scale: float, size: float) -> int:
    bits = int(np.float64(abs(loss * scale / size)).view(np.int64))
    steps = min(max((bits >> BUCKET_SHIFT) - LOWEST_BUCKET, 0), BUCKETS // 2 - 1)
    return BUCKETS // 2 + pick(loss < 0, -steps, steps)


@helper
def _drawn_part(plan: Transfer, node: Any) -> int:
    lots, low, high = plan.lots, 0, len(plan.lots) - 1
    lot = np.int64(word(plan.seed, np.uint64(node)) % np.uint64(lots[high]))
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if lots[middle] > lot else (middle + 1, high)
    return low


@jit
def _list_offers(state: State, first: int, last: int, plan: Transfer) -> tuple[int, int]:
    """List a stretch's offers that may be needed. Returns the list's own stretch.

    Once the offers up to some bucket cover a part's need, no later one from that bucket on counts.
    """
    labels, links, own, need, k = state.labels, state.links, state.own, plan.need, len(plan.need)
    sums, seen = np.zeros(k, np.int64), np.empty(k + 1, np.uint32)
    rows, limits, needy, count = np.zeros(k, np.int64), np.zeros(k, np.int64), 0, first
    parts_at = np.zeros(BUCKETS + 1, np.int64)  # how many have each limit
    for each in range(k):
        if need[each] > 0:
            rows[each], limits[each], needy = needy, BUCKETS, needy + 1
    offered, covered, loosest = np.zeros((needy, BUCKETS + 1)), np.zeros(k), BUCKETS
    parts_at[BUCKETS] = needy

    for index in range(first, last):
        node = np.uint32(index)
        source, size = np.uint32(labels[node]), own[node]
        if size > plan.spare[source]:
            continue
        home, link, target = links[node, _HOME], links[node, _CEILING], np.int64(state.best[node])
        if _bucket(home - link, plan.scale, size) >= (loosest if plan.fills else limits[source]):
            continue
        if target == _STALE or (target != STAYS and size > plan.room[target]):
            target, link = _read_row(state, node, sums, seen, plan.room)
        target = _drawn_part(plan, node) if target == STAYS else target
        part = target if plan.fills else np.int64(source)
        bucket = _bucket(home - link, plan.scale, size)
        if size > plan.room[target] or bucket >= limits[part]:
            continue
        state.listed[count], state.verdicts[count], state.targets[node] = node, bucket, target
        count += 1
        offered[rows[part], bucket] += size
        covered[part] += size  # by the buckets below the limit
        while covered[part] >= need[part]:
            parts_at[limits[part]] -= 1
            limits[part] -= 1
            parts_at[limits[part]] += 1
            covered[part] -= offered[rows[part], limits[part]]
        while not parts_at[loosest]:
            loosest -= 1
    return first, count


@jit
def _take_offers(state: State, lists: Any, plan: Transfer) -> float:
    """Returns by how much the cut falls."""
    starts = np.zeros(BUCKETS + 1, np.int64)
    for each in range(len(lists)):
        for at in range(lists[each, 0], lists[each, 1]):
            starts[state.verdicts[at] + 1] += 1
    for bucket in range(BUCKETS):
        starts[bucket + 1] += starts[bucket]
    ranked = np.empty(starts[BUCKETS], np.uint32)
    for each in range(len(lists)):
        for at in range(lists[each, 0], lists[each, 1]):
            ranked[starts[state.verdicts[at]]] = state.listed[at]
            starts[state.verdicts[at]] += 1

    covered, asked, gain = np.zeros(len(plan.need)), np.zeros(len(plan.need)), 0.0
    limit = plan.spare if plan.fills else plan.room
    for node in ranked:
        source, target, state.targets[node] = state.labels[node], state.targets[node], STAYS
        needy, other = (target, source) if plan.fills else (source, target)
        if covered[needy] < plan.need[needy]:
            covered[needy] += state.own[node]
            asked[other] += state.own[node]
            if asked[other] <= limit[other]:
                gain += _move(state, node, np.int64(target))
    return gain
