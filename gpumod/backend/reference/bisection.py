"""Recursive bisection of a small level, each bisection multilevel, in loops that Numba compiles.

The moves are Fiduccia and Mattheyses's, of which each depends on the last. So this step has no form
in whole arrays, and a GPU leaves it to the host. Both backends of the host run these functions.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.contract.moves import SIZE
from gpumod.backend.contract.sparse import Level
from gpumod.backend.reference.sparse import as_scipy
from gpumod.runtime.threads import parallel_map

# A graph is coarsened to about this many nodes, by groups of at most this many mean nodes a level.
_COARSEST, _GROUP = 40, 4.0
_STALLED = 0.9  # a level that keeps over this share of the nodes is the last

# Starts that are grown on the coarsest level: one for every few nodes, within these limits.
_FEWEST_STARTS, _MOST_STARTS, _NODES_A_START = 2, 8, 8

# A pass ends after a tenth of the nodes, within these limits, have moved to no gain.
_LEAST_PATIENCE, _MOST_PATIENCE = 6, 100
_PASSES = 4

_READINGS = 32  # of each entry in a bisection, about

_signed: Any = np.int64  # Numba's `int` would leave an unsigned number as it is


class Piece(NamedTuple):
    """A graph with whole weights and sizes. Its indices are uint32, and all the rest int64."""

    offsets: Any
    indices: Any
    weights: Any
    sizes: Any


class _Task(NamedTuple):
    piece: Piece
    nodes: np.ndarray  # its nodes' places in the level
    first: int  # of the parts that it is to be cut into
    k: int


def draw(stream: Any, count: int) -> int:
    """A number below `count`, from the minimal standard generator, whose state is `stream[0]`."""
    stream[0] = stream[0] * 48271 % 2147483647
    return stream[0] * count >> 31


def merged(piece: Piece, groups: Any, count: int) -> Piece:
    """The graph of the groups 0..count − 1. A node of group `count` is left out."""
    offsets, indices, weights, sizes = piece
    heads, after = np.zeros(count + 1, np.int64), np.empty(len(sizes), np.int64)  # of lists, from 1
    for node in range(len(sizes)):
        after[node], heads[groups[node]] = heads[groups[node]], node + 1
    starts, totals = np.zeros(count + 1, np.int64), np.zeros(count, np.int64)
    columns, links = np.empty(len(indices) + 1, np.uint32), np.empty(len(indices), np.int64)
    sums, filled = np.zeros(count + 1, np.int64), 0
    for group in range(count):
        member, sums[group], sums[count] = heads[group], 1, 1  # so that neither is listed
        while member:
            totals[group] += sizes[member - 1]
            for entry in range(np.uint64(offsets[member - 1]), np.uint64(offsets[member])):
                columns[np.uint64(filled)] = other = groups[indices[entry]]
                filled += int(sums[other] == 0)
                sums[other] += weights[entry]
            member = after[member - 1]
        for entry in range(np.uint64(starts[group]), np.uint64(filled)):
            links[entry], sums[columns[entry]] = sums[columns[entry]], 0
        starts[group + 1], sums[group] = filled, 0
    return Piece(starts, columns[:filled], links[:filled], totals)


def grouped(piece: Piece, most: float, stream: Any) -> tuple[Any, int]:
    """Each node's group, and their number. A lone node joins the group that it is closest to.

    If none has room, it joins the last node that was turned away by the same group.
    """
    offsets, indices, weights, sizes = piece
    n = len(sizes)
    groups, order, totals = np.empty(n, np.uint32), np.zeros(n, np.int64), np.empty(n, np.int64)
    for node in range(n):
        place = draw(stream, node + 1)
        order[node] = order[place]
        order[place], groups[node], totals[node] = node, node, sizes[node]
    sums, seen = np.zeros(n, np.int64), np.empty(n + 1, np.uint32)
    waiting = np.zeros(n + 1, np.int64)  # at each group, from 1; and last, among nodes with no edge
    for place in range(n):
        node = _signed(order[place])
        if totals[node] != sizes[node]:
            continue
        count, best, closest, favourite, heaviest = 0, -1, 0.0, n, 0
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            seen[np.uint64(count)] = group = groups[indices[entry]]
            count += int(sums[group] == 0)
            sums[group] += weights[entry]
        for group in seen[:count]:
            link, sums[group] = sums[group], 0
            if link > heaviest:
                favourite, heaviest = _signed(group), link
            if link > closest * totals[group] and totals[group] + sizes[node] <= most:
                best, closest = _signed(group), link / totals[group]
        if best < 0:
            best = waiting[favourite] - 1
            if best < 0 or totals[best] + sizes[node] > most:
                waiting[favourite] = node + 1
                continue
        groups[node], totals[node] = best, 0
        totals[best] += sizes[node]
    count = 0
    for group in range(n):
        sums[group] = count
        count += int(totals[group] > 0)
    for node in range(n):
        groups[node] = sums[groups[node]]
    return groups, count


def sift(heap: Any, length: int, places: Any, gains: Any, node: int, at: int) -> None:
    """Settle a node from a vacant place of a heap whose highest gain is at place 1."""
    gain = gains[node]
    while at > 1 and gains[heap[at >> 1]] <= gain:
        heap[at] = heap[at >> 1]
        places[heap[at]], at = at, at >> 1
    while 2 * at <= length:
        child = 2 * at + int(2 * at < length and gains[heap[2 * at + 1]] > gains[heap[2 * at]])
        if gains[heap[child]] <= gain:
            break
        heap[at] = heap[child]
        places[heap[at]], at = at, child
    heap[at], places[node] = node, at


def improve(
    piece: Piece, sides: Any, caps: tuple[float, float], everyone: bool
) -> tuple[float, int]:
    """Passes of single moves, each taken back to its best state. Returns its excess and its cut.

    The candidates are the nodes on the border, or `everyone`. A side over its cap moves first,
    which also grows the other side from a single node.
    """
    offsets, indices, weights, sizes = piece
    n, cut = len(sizes), 0
    gains, degrees, places = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    totals, lengths = np.zeros(2, np.int64), np.zeros(2, np.int64)
    heaps, moved = np.empty((2, n + 1), np.uint32), np.empty(n, np.int64)
    for node in range(n):
        degree = outside = 0
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            degree += weights[entry]
            outside += weights[entry] * (sides[indices[entry]] != sides[node])
        gains[node], degrees[node], cut = 2 * outside - degree, degree, cut + outside
        totals[sides[node]] += sizes[node]
    cut //= 2
    best = (max(totals[0] - caps[0], totals[1] - caps[1], 0.0), cut)
    patience = min(max(n // 10, _LEAST_PATIENCE), _MOST_PATIENCE)

    for _ in range(_PASSES):
        lengths[0] = lengths[1] = count = kept = unlisted = 0
        for node in range(n):
            places[node], side = (
                0,
                _signed(sides[node]),
            )  # 0 is outside the heaps, and −1 has moved
            if everyone or gains[node] > -degrees[node] or not degrees[node]:
                lengths[side] += 1
                sift(heaps[side], lengths[side], places, gains, node, lengths[side])
        while count - kept < patience:
            side = int(totals[1] - caps[1] > totals[0] - caps[0])
            is_free = totals[side] <= caps[side] and lengths[1 - side] > 0
            if is_free and (not lengths[side] or gains[heaps[1 - side, 1]] > gains[heaps[side, 1]]):
                side = 1 - side
            if lengths[side]:
                node, last = _signed(heaps[side, 1]), _signed(heaps[side, lengths[side]])
                lengths[side] -= 1
                sift(heaps[side], lengths[side], places, gains, last, 1)
            else:  # the side has no border left, so any node of it will do
                while unlisted < n and (places[unlisted] or sides[unlisted] != side):
                    unlisted += 1
                if unlisted == n:
                    break
                node = unlisted
            places[node], moved[count], count, cut = -1, node, count + 1, cut - gains[node]
            flip(piece, sides, gains, totals, node)
            for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                other = _signed(indices[entry])
                side, place = _signed(sides[other]), places[other]
                gains[other] += weights[entry] * (4 * (side != sides[node]) - 2)
                if place >= 0:
                    lengths[side] += int(place == 0)
                    sift(heaps[side], lengths[side], places, gains, other, place or lengths[side])
            state = (max(totals[0] - caps[0], totals[1] - caps[1], 0.0), cut)
            if state[0] < best[0] or (state[0] == best[0] and state[1] < best[1]):
                best, kept = state, count
        for node in moved[kept:count]:
            flip(piece, sides, gains, totals, node)
            for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                is_apart = sides[indices[entry]] != sides[node]
                gains[indices[entry]] += weights[entry] * (4 * is_apart - 2)
        cut = best[1]
        if not kept:
            break
    return best


def flip(piece: Piece, sides: Any, gains: Any, totals: Any, node: int) -> None:
    totals[sides[node]] -= piece.sizes[node]
    sides[node], gains[node] = 1 - sides[node], -gains[node]
    totals[sides[node]] += piece.sizes[node]


def bisect(piece: Piece, total: float, caps: tuple[float, float], seed: int) -> Any:
    """Each node's side, 0 or 1. A side is over its cap only if the nodes' sizes force that."""
    stream = np.zeros(1, np.int64)
    stream[0] = seed
    pieces, all_groups = [piece], [piece.indices]  # the first only gives the list its type
    n = len(piece.sizes)
    while n > _COARSEST:
        groups, count = grouped(pieces[-1], total * min(_GROUP / n, 2 / _COARSEST), stream)
        if count > _STALLED * n:
            break
        pieces.append(merged(pieces[-1], groups, count))
        all_groups.append(groups)
        n = count

    sides, best, slack = np.zeros(n, np.uint8), (np.inf, 0), caps[0] + caps[1] - total
    for depth in range(len(pieces) - 1, -1, -1):
        # Groups cannot meet the caps as closely as their nodes can.
        size = len(pieces[depth].sizes)
        more = max(total / size - slack / 2, 0.0) if depth else 0.0
        loose = (caps[0] + more, caps[1] + more)
        if depth < len(pieces) - 1:
            coarse, sides = sides, np.empty(size, np.uint8)
            for node in range(size):
                sides[node] = coarse[all_groups[depth + 1][node]]
            improve(pieces[depth], sides, loose, False)
            continue
        for start in range(
            min(max(n // _NODES_A_START * len(pieces), _FEWEST_STARTS), _MOST_STARTS)
        ):
            grown = np.zeros(n, np.uint8)
            grown[draw(stream, n)] = 1
            state = improve(pieces[depth], grown, loose, start % 4 == 1)
            if state[0] < best[0] or (state[0] == best[0] and state[1] < best[1]):
                sides, best = grown, state
    return sides


def half(piece: Piece, nodes: Any, sides: Any, side: int) -> tuple[Piece, Any]:
    """The graph of one side, and which of the `nodes` it has."""
    groups, chosen, count = np.empty(len(sides), np.uint32), np.empty(len(sides), np.int64), 0
    for node in range(len(sides)):
        groups[node], chosen[count] = count, nodes[node]
        count += int(sides[node] == side)
    for node in range(len(sides)):
        groups[node] = groups[node] if sides[node] == side else count
    return merged(piece, groups, count), chosen[:count]


def bisect_recursively(
    level: Level,
    k: int,
    least: float,
    most: float,
    seed: int,
    bisect: Callable[..., Any] = bisect,
    half: Callable[..., tuple[Piece, Any]] = half,
) -> np.ndarray:
    # Ties fall by the order of a row's entries, which the backends' contractions do not share.
    # A symmetric matrix's columns are its rows, sorted.
    links, labels = as_scipy(level.links).tocsc(), np.zeros(level.size, np.int32)
    whole = Piece(
        links.indptr.astype(np.int64), links.indices.astype(np.uint32),
        links.data.astype(np.int64), level.totals[:, SIZE].astype(np.int64),
    )  # fmt: skip

    def divide(task: _Task) -> list[_Task]:
        piece, nodes, first, k = task
        if k == 1 or len(nodes) <= k:
            labels[nodes] = first + np.arange(len(nodes)) % k
            return []
        total, counts = float(piece.sizes.sum()), (k // 2, k - k // 2)
        stream = 1 + (seed + 0x9E3779B97F4A7C15 * (first * 2**32 + k)) % 2147483646
        sides = bisect(piece, total, _caps(total, counts, least, most), stream)
        if k == 2:
            labels[nodes] = sides.astype(np.int32) + first
            return []
        one, other = (half(piece, nodes, sides, side) for side in (0, 1))
        return [_Task(*one, first, counts[0]), _Task(*other, first + counts[0], counts[1])]

    tasks = [_Task(whole, np.arange(level.size), 0, k)]
    while tasks:
        entries = sum(len(task.piece.indices) for task in tasks)
        tasks = [each for pair in parallel_map(divide, tasks, _READINGS * entries) for each in pair]
    return labels


def _caps(total: float, counts: tuple[int, int], least: float, most: float) -> tuple[float, float]:
    """Each bisection that is still to come gets an equal share of the room in the parts."""
    k = sum(counts)
    growth = max(most * k / total, 1.0) ** (1 / math.ceil(math.log2(k)))
    one, other = (
        float(
            max(
                math.ceil(total * count / k),
                min(total * count / k * growth, total - least * (k - count)),
            )
        )
        for count in counts
    )
    return one, other
