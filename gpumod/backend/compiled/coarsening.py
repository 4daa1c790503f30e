"""The totals of a level's clusters, and contraction by hashing within each group."""

from itertools import pairwise
from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import jit, prefetch
from gpumod.backend.compiled.rows import rows_of, tasks
from gpumod.backend.compiled.sparse import inside_weights
from gpumod.backend.contract.moves import INNER, SIZE
from gpumod.backend.contract.sparse import Csr, Level
from gpumod.runtime.threads import parallel_map

_VACANT = -1


def tally(level: Level, labels: np.ndarray, k: int) -> np.ndarray:
    totals = np.zeros((k, 3))
    _add_totals(level.totals, labels, totals)
    totals[:, INNER] += np.bincount(labels, inside_weights(level.links, labels), k)
    return totals


def contract(level: Level, labels: np.ndarray, k: int) -> tuple[Level, np.ndarray]:
    links, rows = level.links, rows_of(level.links)
    used = np.zeros(k, bool)
    used[labels] = True
    position = np.cumsum(used, dtype=np.int32) - 1
    groups, count = position.take(labels), int(position[-1]) + 1
    totals = np.zeros((count, 3))
    _add_totals(level.totals, groups, totals)

    starts, reach = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    members = _list_members(rows[0], groups, starts, reach)
    offsets = np.zeros(count + 1, np.int64)

    def merge_rows(part: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        room = np.minimum(np.diff(reach[part[0] : part[1] + 1]), count)
        indices, weights = np.empty(room.sum(), np.int32), np.empty(room.sum())
        filled = _merge_rows(
            *rows, groups, members, starts, *part, room.max(), totals, offsets[1:], indices, weights
        )
        return indices[:filled], weights[:filled]

    shares = np.linspace(0, links.entries, len(tasks(links, links.size)), endpoint=False)
    cuts = np.union1d(reach.searchsorted(shares), [count]).tolist()
    parts = parallel_map(merge_rows, list(pairwise(cuts)))
    np.cumsum(offsets, out=offsets)
    indices, weights = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])

    def join(at: int) -> None:
        """Each part is dropped once it is copied, so that the level is never held twice."""
        entries = slice(offsets[cuts[at]], offsets[cuts[at + 1]])
        indices[entries], weights[entries] = parts[at]
        parts[at] = indices[:0], weights[:0]

    parallel_map(join, range(len(parts)))
    return Level(Csr(links.backend, offsets, indices, weights), totals, level.total), groups


@jit
def _add_totals(own: Any, labels: Any, totals: Any) -> None:
    for node in range(len(labels)):
        for column in range(SIZE + 1):
            totals[labels[node], column] += own[node, column]


@jit
def _list_members(offsets: Any, groups: Any, starts: Any, reach: Any) -> Any:
    """The nodes by group. `starts` and `reach` become the nodes and entries before each group."""
    for node in range(len(groups)):
        starts[groups[node]] += 1
        reach[groups[node] + 1] += offsets[node + 1] - offsets[node]
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
        reach[group] += reach[group - 1]
    members = np.empty(len(groups), np.int32)
    for node in range(len(groups) - 1, -1, -1):
        starts[groups[node]] -= 1
        members[starts[groups[node]]] = node
    return members


@jit
def _merge_rows(
    offsets: Any, indices: Any, weights: Any, groups: Any, members: Any, starts: Any,
    first: int, last: int, longest: int, totals: Any, lengths: Any, columns: Any, sums: Any,
) -> int:  # fmt: skip
    """Write the rows of some groups one after another, and add their inner weight to `totals`.

    A slot holds a place in `columns`, and is vacant if that lies before the present row.
    """
    bits = 9
    while 1 << bits < 2 * longest:
        bits += 1
    slots = np.empty(1 << bits, np.int64)
    for slot in range(len(slots)):
        slots[slot] = _VACANT
    mask, shift = np.uint64(len(slots) - 1), np.uint64(64 - bits)
    weighted, filled = len(weights) > 0, 0
    for group in range(first, last):
        row, inner = filled, 0.0
        for at in range(starts[group], starts[group + 1]):
            if at + 16 < len(members):
                prefetch(offsets, members[at + 16])
                prefetch(indices, offsets[members[at + 8]])
                prefetch(weights, offsets[members[at + 8]] * weighted)
                ahead = members[at + 2]
                for entry in range(offsets[ahead], min(offsets[ahead + 1], offsets[ahead] + 32)):
                    prefetch(groups, indices[np.uint64(entry)])
            for entry in range(offsets[members[at]], offsets[members[at] + 1]):
                other = groups[np.uint32(indices[np.uint64(entry)])]
                weight = weights[np.uint64(entry)] if weighted else 1.0
                if other == group:
                    inner += weight
                    continue
                place = (np.uint64(other) * np.uint64(0x9E3779B97F4A7C15)) >> shift
                while slots[place] >= row and columns[np.uint64(slots[place])] != other:
                    place = (place + np.uint64(1)) & mask
                if slots[place] >= row:
                    sums[np.uint64(slots[place])] += weight
                else:
                    slots[place] = filled
                    columns[np.uint64(filled)], sums[np.uint64(filled)] = other, weight
                    filled += 1
        totals[group, INNER] += inner
        lengths[group] = filled - row
    return filled
