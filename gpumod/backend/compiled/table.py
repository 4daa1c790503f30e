"""The hash table in which a row's weight to each cluster is summed, and a thread's other buffers.

Unsigned indices spare Numba's test for negative ones. Where an outcome is as good as random, it is
counted or selected rather than branched on.
"""

from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.compiled.jit import helper

VACANT = np.uint32(2**32 - 1)

# Labels are gathered for rows with about this many entries at once, so that their loads overlap.
BLOCK_ENTRIES = 256

# A short row uses only so many slots, which stay in the first cache. Under an eighth of the slots
# are ever filled, so few keys collide.
_LEAST_SLOTS, _SPARE_BITS = 1 << 10, 3

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Scratch(NamedTuple):
    gathered: Any  # the cluster at the far end of each entry of a block of rows
    clusters: Any  # of the entries that lead elsewhere
    weights: Any
    filled: Any  # the slots that those took. In one array with `clusters`, loads would stall.
    keys: Any
    sums: Any


@helper
def table_bits(count: int, k: int) -> int:
    """Enough for this many of k keys. A table with a slot for every key needs no more."""
    slots, bits = min(k, max(count << _SPARE_BITS, _LEAST_SLOTS)), 1
    while 1 << bits < slots:
        bits += 1
    return bits


@helper
def is_short(count: int) -> bool:
    """Whether this many keys take the same table as one does."""
    return count <= _LEAST_SLOTS >> _SPARE_BITS


@helper
def new_scratch(longest: int, most_keys: int, k: int) -> Scratch:
    slots, room = 1 << table_bits(most_keys, k), longest + BLOCK_ENTRIES
    keys, sums = np.empty(slots, np.uint32), np.empty(slots, np.float64)
    for slot in range(slots):
        keys[slot], sums[slot] = VACANT, 0.0
    gathered, clusters = np.empty(room, np.uint32), np.empty(room, np.uint32)
    filled = np.empty(min(most_keys, k) + 1, np.uint32)
    return Scratch(gathered, clusters, np.empty(room, np.float64), filled, keys, sums)


@helper
def add_up(
    clusters: Any, weights: Any, filled: Any, keys: Any, sums: Any, count: Any, seen: Any,
    bits: int, k: int,
) -> Any:  # fmt: skip
    """Add `count` weights to their clusters' sums, and count the filled slots on from `seen`."""
    shift, mask = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    scramble = _GOLDEN if k > 1 << bits else np.uint64(1) << shift
    for each in range(count):
        cluster = clusters[each]
        slot = (cluster * scramble) >> shift
        while min(keys[slot] ^ cluster, keys[slot] ^ VACANT):  # it holds another cluster
            slot = (slot + np.uint64(1)) & mask
        filled[seen] = slot
        seen += np.uint64(keys[slot] == VACANT)
        keys[slot] = cluster
        sums[slot] += weights[each]
    return seen
