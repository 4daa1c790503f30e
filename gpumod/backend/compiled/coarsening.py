"""The totals of a level's clusters, and contraction by hashing within each group."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from gpumod.backend.compiled import table
from gpumod.backend.compiled.jit import jit, prefetch
from gpumod.backend.compiled.rows import count_tasks, rows_of, runs_of
from gpumod.backend.compiled.sparse import inside_weights
from gpumod.backend.compiled.table import (
    BLOCK_ENTRIES,
    add_up,
    emptied,
    new_scratch,
    table_bits,
)
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.backend.contract.sparse import Csr, Level
from gpumod.runtime.threads import parallel_map, pool_size, slices

# The parts that are held at once. They are small, so that they are copied in from the cache.
_PARTS_A_THREAD = 3
_PART_ENTRIES = 1 << 18

_CACHED_GROUPS = 1 << 19  # the labels of no more nodes than this need no prefetching


def tally(level: Level, labels: np.ndarray, k: int) -> np.ndarray:
    totals = np.zeros((k, 3))
    _add_totals(level.totals, inside_weights(level.links, labels), labels, totals)
    return totals


def contract(level: Level, labels: np.ndarray, k: int) -> tuple[Level, np.ndarray]:
    links, rows, longest = level.links, rows_of(level.links), runs_of(level.links)[1]
    n_parts = max(count_tasks(links), links.entries // _PART_ENTRIES)
    groups, members, starts, reach, cuts = _list_members(rows[0], labels, k, n_parts)
    count = len(starts) - 1
    totals, offsets = np.empty((count, 3)), np.zeros(count + 1, np.int64)

    def merge_rows(part: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        listed = groups, members, starts, reach, count > table.DIRECT_SLOTS
        # NumPy asks for huge pages, which Numba does not, so its arrays are far quicker to fill.
        room = np.minimum(reach[slice(*part)], count).sum()
        merged = np.empty(room, np.int32), np.empty(room)
        used = _merge_rows(*rows, longest, level.totals, *listed, *part, totals, offsets, *merged)
        return merged[0][:used], merged[1][:used]

    parts = list(pairwise(cuts.tolist()))
    if len(parts) == 1:
        indices, weights = merge_rows(parts[0])
    else:
        # Memory that is never written costs nothing. A few parts at a time are made and copied in,
        # so that the level is never held twice.
        room = np.minimum(reach, count).sum()
        indices = np.empty(room, np.int32)
        weights = np.empty(room)
        filled = 0
        for wave in slices(len(parts), _PARTS_A_THREAD * pool_size()):
            filled = _append(parallel_map(merge_rows, parts[wave]), indices, weights, filled)
        indices.resize(filled, refcheck=False)
        weights.resize(filled, refcheck=False)
    offsets.cumsum(out=offsets)
    return Level(Csr(links.backend, offsets, indices, weights), totals, level.total), groups


def _append(
    parts: list[tuple[np.ndarray, np.ndarray]], indices: np.ndarray, weights: np.ndarray, start: int
) -> int:
    """Copy the parts' columns and weights in from this place on. Returns where they end."""
    starts = list(accumulate((len(columns) for columns, _ in parts), initial=start))

    def copy(at: int) -> None:
        entries = slice(starts[at], starts[at + 1])
        indices[entries], weights[entries] = parts[at]

    parallel_map(copy, range(len(parts)), starts[-1] - start)
    return starts[-1]


@jit
def _add_totals(own: Any, inside: Any, labels: Any, totals: Any) -> None:
    for node in range(len(labels)):
        cluster = np.uint32(labels[node])
        totals[cluster, INNER] += own[node, INNER] + inside[node]
        totals[cluster, VOLUME] += own[node, VOLUME]
        totals[cluster, SIZE] += own[node, SIZE]


@jit
def _list_members(offsets: Any, labels: Any, k: int, parts: int) -> Any:
    """Each node's group, the nodes by group, and each group's first place and count of entries.

    Last come the groups at which parts with about equally many entries begin.
    """
    n, tallies = len(labels), np.zeros((k, 2), np.int64)
    for node in range(n):
        tallies[np.uint32(labels[node]), 0] += 1
        tallies[np.uint32(labels[node]), 1] += offsets[node + 1] - offsets[node]
    starts, reach, cuts = (
        np.empty(k + 1, np.int64),
        np.empty(k, np.int64),
        np.empty(parts + 1, np.int64),
    )
    count = listed = entries = cut = 0
    for label in range(k):
        size = tallies[label, 0]
        if size and cut < parts and entries * parts >= cut * offsets[n]:
            cuts[cut] = count
            cut += 1
        starts[count], reach[count] = listed, tallies[label, 1]
        entries += tallies[label, 1]
        tallies[label, 0], tallies[label, 1] = listed, count
        listed += size
        count += size > 0
    starts[count], cuts[cut] = n, count
    groups, members = np.empty(n, np.int32), np.empty(n, np.int32)
    for node in range(n):
        its = np.uint32(labels[node])
        members[np.uint64(tallies[its, 0])], groups[node] = node, tallies[its, 1]
        tallies[its, 0] += 1
    return groups, members, starts[: count + 1], reach[:count], cuts[: cut + 1]


@jit
def _merge_rows(
    offsets: Any, indices: Any, weights: Any, longest: int, own: Any, groups: Any, members: Any,
    starts: Any, reach: Any, hashed: bool, first: int, last: int, totals: Any, lengths: Any,
    columns: Any, merged: Any,
) -> Any:  # fmt: skip
    """Write the rows of some groups one after another, and return how many entries they have.

    Their totals are filled in, and their lengths one place on.
    """
    k = len(totals)
    weighted = len(weights) > 0
    far = np.uint64(len(groups) > _CACHED_GROUPS)
    written = np.uint64(0)
    most = 0
    for group in range(first, last):
        most = max(most, reach[group])
    scratch = new_scratch(longest, most, k, hashed)
    clusters, links, end = scratch.clusters, scratch.weights, starts[last]

    for group in range(first, last):
        inner, volume, size, seen, count = 0.0, 0.0, 0.0, np.uint64(0), np.uint64(0)
        bits, inside = table_bits(min(reach[group], k)) if hashed else 0, 0
        for at in range(starts[group], starts[group + 1]):
            prefetch(offsets, members[np.uint64(min(at + 16, end - 1))])
            ahead = np.uint32(members[np.uint64(min(at + 8, end - 1))])
            prefetch(indices, offsets[ahead])
            prefetch(weights, offsets[ahead] * weighted)
            prefetch(own, 3 * ahead + VOLUME)
            ahead = np.uint32(members[np.uint64(min(at + 3, end - 1))])
            stop = np.uint64(offsets[ahead + np.uint32(1)]) * far
            for entry in range(np.uint64(offsets[ahead]), stop):
                prefetch(groups, indices[entry])
            node = np.uint32(members[np.uint64(at)])
            inner, volume = inner + own[node, INNER], volume + own[node, VOLUME]
            size += own[node, SIZE]
            for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + np.uint32(1)])):
                other, weight = (
                    groups[np.uint32(indices[entry])],
                    weights[entry] if weighted else 1.0,
                )
                inside += np.int64(weight) * (other == group)
                clusters[count], links[count] = other, weight
                count += np.uint64(other != group)
            if count >= BLOCK_ENTRIES or at + 1 == starts[group + 1]:
                seen, count = add_up(scratch, np.uint64(0), count, seen, bits), np.uint64(0)
        for each in range(seen):
            place, slot = written + each, scratch.slots[each]
            columns[place], merged[place] = emptied(scratch.keys, scratch.sums, slot, bits)
        inner += inside
        totals[group, INNER], totals[group, VOLUME], totals[group, SIZE] = inner, volume, size
        lengths[group + 1] = seen
        written += seen
    return written
