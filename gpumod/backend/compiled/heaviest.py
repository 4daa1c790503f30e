"""Each node's best cluster by Q, in one reading of its row: the inner loop of `grouping.py`.

A thread sums a row's weight to each cluster in a table that it never clears. Sums start from a
floor that rises past all of them after each row, so a slot at or below the floor is empty.
"""

from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.compiled import table
from gpumod.backend.compiled.jit import helper, inner_step, pick, prefetch
from gpumod.backend.contract.moves import VOLUME

_CACHED_NODES = 1 << 16  # up to which looking a neighbour's cluster up is no wait for memory
_ROWS_AHEAD = 8
_LINE = 8  # numbers in a cache line


class Way(IntEnum):
    DIRECT = 0
    GATHERED = 1  # the clusters along a block of rows are looked up first
    HASHED = 2  # the same, and the table is hashed


class Tables(NamedTuple):
    """A row of each array for each thread, or one thread's rows."""

    sums: Any
    keys: Any  # none, unless the table is hashed
    floor: Any
    clusters: Any  # at the far end of each entry of a block of rows


def way_for(nodes: int, k: int, threads: int, entries: int) -> Way:
    """The tables have a slot for every cluster, unless they would then outgrow the matrix."""
    if k > table.DIRECT_SLOTS and k * threads > entries:
        return Way.HASHED
    return Way.GATHERED if nodes > _CACHED_NODES else Way.DIRECT


def new_tables(way: Way, threads: int, k: int, longest: int) -> Tables:
    is_hashed = way is Way.HASHED
    slots = 1 << table.table_bits.py_func(min(longest, k)) if is_hashed else k + _LINE
    return Tables(
        sums=np.zeros((threads, slots), np.int64),
        keys=np.empty((threads, slots if is_hashed else 0), np.uint32),
        floor=np.zeros((threads, _LINE), np.int64),
        clusters=np.empty((threads, longest + table.BLOCK_ENTRIES), np.uint32),
    )


@partial(helper, allocates=True)
def table_of(tables: Tables, member: int) -> Tables:
    return Tables(
        tables.sums[member], tables.keys[member], tables.floor[member], tables.clusters[member]
    )


@helper
def row_of(job: Any, node: Any) -> Any:
    return range(np.uint64(job.offsets[node]), np.uint64(job.offsets[node + np.uint32(1)]))


@helper
def weight_of(job: Any, entry: Any) -> Any:
    return np.int64(job.weights[entry * np.uint64(len(job.weights) > 1)])


@inner_step
def choose(job: Any, own: Tables, first: int, last: int) -> int:
    """Close `job.nodes[first:last]` up on the nodes that move, and note their targets."""
    at = movers = np.uint64(first)
    stop = np.uint64(last)
    if job.way == Way.DIRECT.value:
        movers = _choose_among(job, own, at, stop, movers, False, False)
        at = stop
    while at < stop:
        end = _gather(job, own, at, stop)
        if job.way == Way.HASHED.value:
            movers = _choose_among(job, own, at, end, movers, True, True)
        else:
            movers = _choose_among(job, own, at, end, movers, True, False)
        at = end
    return int(np.int64(movers)) - first


@helper
def _fetch_row(job: Any, at: Any, last: Any) -> None:
    ahead = np.uint32(job.nodes[min(at + np.uint64(_ROWS_AHEAD), last - np.uint64(1))])
    prefetch(job.indices, job.offsets[ahead])
    prefetch(job.weights, job.offsets[ahead] * (len(job.weights) > 1))
    prefetch(job.own, 3 * ahead + VOLUME)


@helper
def _gather(job: Any, own: Tables, first: Any, last: Any) -> Any:
    """Look up the clusters along a block of rows all at once, so that the loads overlap.

    Returns where the block ends.
    """
    clusters = own.clusters
    count = np.uint64(0)
    at = first
    while at < last and count < table.BLOCK_ENTRIES:
        _fetch_row(job, at, last)
        for entry in row_of(job, np.uint32(job.nodes[at])):
            clusters[count] = job.indices[entry]
            prefetch(job.labels, job.indices[entry])
            count += np.uint64(1)
        at += np.uint64(1)
    if len(job.within):
        for each in range(count):
            prefetch(job.within, clusters[each])
    step = np.uint32(len(own.keys) == 0)
    for each in range(count):
        cluster = np.uint32(job.labels[clusters[each]])
        clusters[each] = cluster
        prefetch(job.volumes, cluster)
        prefetch(own.sums, cluster * step)
    return at


@helper
def _hashed_slot(own: Tables, cluster: Any, floor: int, bits: int) -> Any:
    slot = table.first_slot(cluster, bits)
    while (own.sums[slot] > floor) & (own.keys[slot] != cluster):
        slot = (slot + np.uint64(1)) & np.uint64((1 << bits) - 1)
    own.keys[slot] = cluster
    return slot


@helper
def _choose_among(
    job: Any, own: Tables, first: Any, last: Any, movers: Any, gathered: bool, hashed: bool
) -> Any:
    """A gain rises with the weight, so the best can be tracked as the weights are summed."""
    labels = job.labels
    volumes = job.volumes
    within = job.within
    sums = own.sums
    floor = own.floor[0]
    each = np.uint64(0)
    for at in range(first, last):
        if not gathered:
            _fetch_row(job, at, last)
        node = np.uint32(job.nodes[at])
        home = np.uint32(labels[node])
        volume = job.own[node, VOLUME]
        pull = job.rate * volume
        degree = job.offsets[node + np.uint32(1)] - job.offsets[node]
        bits = table.table_bits(min(degree, len(volumes))) if hashed else 0
        best = -np.inf
        target = home
        spent = 0
        for entry in row_of(job, node):
            neighbour = np.uint32(job.indices[entry])
            cluster = own.clusters[each] if gathered else np.uint32(labels[neighbour])
            each += np.uint64(1)
            slot = _hashed_slot(own, cluster, floor, bits) if hashed else np.uint64(cluster)
            weight = weight_of(job, entry)
            spent += weight
            sums[slot] = link = max(sums[slot], floor) + weight
            is_barred = cluster == home
            if len(within):
                is_barred |= within[neighbour] != within[node]
            gain = pick(is_barred, -np.inf, np.float64(link - floor) - pull * volumes[cluster])
            target = pick(gain > best, cluster, pick(gain == best, min(target, cluster), target))
            best = gain if gain > best else best
        slot = _hashed_slot(own, home, floor, bits) if hashed else np.uint64(home)
        stay = np.float64(max(sums[slot], floor) - floor) - pull * (volumes[home] - volume)
        floor += spent
        job.leads[node] = np.int64(max(stay - max(best, 0.0), 0.0) / 2)
        job.nodes[movers] = node
        job.targets[movers] = target
        movers += np.uint64(best > stay)
    own.floor[0] = floor
    return movers
