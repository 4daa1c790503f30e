"""The table in which a row's weight to each cluster is summed, and a thread's other buffers.

A table has a slot for every cluster, unless they are very many: then it is hashed.
Unsigned indices spare Numba's test for negative ones. Where an outcome is as good as random, it is
counted or selected rather than branched on.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.compiled.jit import helper

VACANT = np.uint32(2**32 - 1)

# Labels are gathered for rows with about this many entries at once, so that their loads overlap.
BLOCK_ENTRIES = 256

# A short row hashes into only so many slots, which stay in the first cache. Under an eighth of the
# slots are ever filled, so few keys collide.
_LEAST_SLOTS, _SPARE_BITS = 1 << 10, 3

# A table with more slots than this would leave its core's cache, and hashing is then quicker.
DIRECT_SLOTS = 1 << 17

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Scratch(NamedTuple):
    clusters: Any  # at the far end of each entry of a block of rows that leads elsewhere
    weights: Any  # of those entries
    slots: Any  # that they took. In one array with `clusters`, loads would stall.
    ends: Any  # of each row's entries in the block
    keys: Any  # none, unless the table is hashed
    sums: Any


@helper
def table_bits(count: int) -> int:
    """Those of a hashed table with room for this many keys."""
    slots, bits = max(count << _SPARE_BITS, _LEAST_SLOTS), 10
    while 1 << bits < slots:
        bits += 1
    return bits


@partial(helper, allocates=True)
def new_scratch(longest: int, most_keys: int, k: int, hashed: bool) -> Scratch:
    size, room = 1 << table_bits(min(most_keys, k)) if hashed else k, longest + BLOCK_ENTRIES + 1
    keys, sums = np.empty(size * hashed, np.uint32), np.empty(size, np.float64)
    for slot in range(size):
        sums[slot] = 0.0
    for slot in range(len(keys)):
        keys[slot] = VACANT
    clusters, slots = (
        np.empty(room, np.uint32),
        np.empty(max(room, min(most_keys, k) + 1), np.uint32),
    )
    ends = np.empty(BLOCK_ENTRIES + 1, np.uint64)
    return Scratch(clusters, np.empty(room, np.float64), slots, ends, keys, sums)


@helper
def first_slot(cluster: Any, bits: int) -> Any:
    return (cluster * _GOLDEN) >> np.uint64(64 - bits)


@helper
def slot_of(keys: Any, cluster: Any, bits: int) -> Any:
    """A cluster's slot, which it takes if it has none. `bits` is 0 unless the table is hashed."""
    if not bits:
        return np.uint32(cluster)
    slot = first_slot(cluster, bits)
    mask = np.uint64((1 << bits) - 1)
    while min(keys[slot] ^ cluster, keys[slot] ^ VACANT):  # it holds another cluster
        slot = (slot + np.uint64(1)) & mask
    keys[slot] = cluster
    return np.uint32(slot)


@helper
def emptied(keys: Any, sums: Any, slot: Any, bits: int) -> tuple[Any, float]:
    """The cluster and the sum that a slot held."""
    cluster, total = slot, sums[slot]
    sums[slot] = 0.0
    if bits:
        cluster, keys[slot] = keys[slot], VACANT
    return cluster, total


@helper
def add_up(scratch: Scratch, first: Any, last: Any, seen: Any, bits: int) -> Any:
    """Add some positive weights to their clusters' sums, and list the new slots on from `seen`."""
    clusters, weights, slots, _, keys, sums = scratch
    for each in range(first, last):
        slots[seen] = slot = slot_of(keys, clusters[each], bits)
        seen += np.uint64(sums[slot] == 0)
        sums[slot] += weights[each]
    return seen
