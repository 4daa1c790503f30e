"""Symmetric CSR from edges, in two halves. The edges can be freed between them.

Edges with no weights become sorted keys, whose memory then holds the matrix's weights. Weighted
ones become the upper triangle, which is then mirrored in place.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend.compiled.jit import jit, prefetch
from gpumod.backend.contract.sparse import Csr, offset_dtype
from gpumod.backend.reference import CPU
from gpumod.runtime.threads import parallel_map

# Keys are dealt by their rows to at most 2¹⁰ piles, which are then sorted in the cores' caches.
_PILE_BITS = 10

_AHEAD = 16  # entries between asking for a place in memory and using it

Upper = tuple[np.ndarray, np.ndarray, np.ndarray]  # offsets, columns and weights


def sorted_keys(source: np.ndarray, target: np.ndarray, size: int) -> np.ndarray:
    """row·2³² + column for each edge, from both of its ends."""
    keys, ends = np.empty(2 * len(source), np.int64), np.zeros(2**_PILE_BITS, np.int64)
    _deal(source, target, max(size.bit_length() - _PILE_BITS, 0), ends, keys)
    parallel_map(np.ndarray.sort, [keys[start:stop] for start, stop in pairwise([0, *ends])])
    return keys


def of_keys(keys: np.ndarray, size: int, counted: bool) -> Csr:
    """The matrix takes the keys' memory, to which nothing else may refer."""
    indices, offsets = np.empty(len(keys), np.int32), np.zeros(size + 1, np.int64)
    entries = _merge_keys(keys, offsets, indices, keys.view(np.float64))
    has_weights = counted and entries < len(keys)
    for array in (indices, keys):
        array.resize(entries, refcheck=False)
    offsets = offsets.cumsum(dtype=offset_dtype(entries))
    return Csr(CPU, offsets, indices, keys.view(np.float64) if has_weights else None)


def upper_triangle(source: np.ndarray, target: np.ndarray, weight: np.ndarray, size: int) -> Upper:
    """Each edge in the row of its lower end, in order, and with no repeats summed yet."""
    offsets = np.zeros(size + 2, np.int64)
    indices, weights = np.empty(len(source), np.int32), np.empty(len(source))
    _deal_upper(source, target, weight, offsets, indices, weights)
    return offsets[:-1], indices, weights


def mirrored(starts: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> Csr:
    """U + Uᵀ, in the memory of U, to which nothing else may refer.

    SciPy sums the repeats, and so in the same order as for the reference.
    """
    arrays = weights, indices, starts.astype(offset_dtype(len(indices)))
    upper = sparse.csr_array(arrays, shape=(len(starts) - 1,) * 2)
    upper.sum_duplicates()
    edges, starts[:] = upper.nnz, upper.indptr
    indices[:edges], weights[:edges] = upper.indices, upper.data  # it mostly works in place
    del upper, arrays
    for array in (indices, weights):
        array.resize(2 * edges, refcheck=False)
    offsets = np.zeros(len(starts), np.int64)
    _mirror(starts, offsets, np.zeros(len(starts) - 1, np.int64), indices, weights)
    return Csr(CPU, offsets.astype(offset_dtype(2 * edges), copy=False), indices, weights)


@jit
def _deal(source: Any, target: Any, shift: int, places: Any, keys: Any) -> None:
    """Leaves in `places` where each pile ends."""
    for edge in range(len(source)):
        places[np.uint32(source[edge] >> shift)] += 1
        places[np.uint32(target[edge] >> shift)] += 1
    total = 0
    for pile in range(len(places)):
        places[pile], total = total, total + places[pile]
    for edge in range(len(source)):
        one, other = np.int64(source[edge]), np.int64(target[edge])
        for row, column in ((one, other), (other, one)):
            place = places[np.uint32(row >> shift)]
            prefetch(keys, place + 8)
            keys[np.uint64(place)], places[np.uint32(row >> shift)] = row << 32 | column, place + 1


@jit
def _merge_keys(keys: Any, counts: Any, indices: Any, lengths: Any) -> int:
    """An entry for each run of equal keys. `lengths` may be their own memory, which it trails."""
    filled, start = 0, 0
    while start < len(keys):
        key, stop = keys[np.uint64(start)], start + 1
        while stop < len(keys) and keys[np.uint64(stop)] == key:
            stop += 1
        counts[np.uint64((key >> 32) + 1)] += 1
        indices[np.uint64(filled)], lengths[np.uint64(filled)] = key & 0xFFFFFFFF, stop - start
        filled, start = filled + 1, stop
    return filled


@jit
def _deal_upper(
    source: Any, target: Any, weight: Any, offsets: Any, indices: Any, weights: Any
) -> None:
    """Each edge to the row of its lower end, in order. `offsets` has one place to spare."""
    last = len(source) - 1
    for edge in range(len(source)):
        offsets[np.uint32(min(source[edge], target[edge]) + 2)] += 1
    for row in range(2, len(offsets)):
        offsets[row] += offsets[row - 1]
    for edge in range(len(source)):
        far, near = min(edge + 2 * _AHEAD, last), min(edge + _AHEAD, last)
        prefetch(offsets, min(source[far], target[far]) + 1)
        coming = offsets[np.uint32(min(source[near], target[near]) + 1)]
        prefetch(indices, coming)
        prefetch(weights, coming)
        cursor = np.uint32(min(source[edge], target[edge]) + 1)
        place = np.uint64(offsets[cursor])
        indices[place], weights[place] = max(source[edge], target[edge]), weight[edge]
        offsets[cursor] += 1


@jit
def _mirror(starts: Any, offsets: Any, places: Any, indices: Any, weights: Any) -> None:
    """Rows are filled from their ends, the last first, so no entry is written over unread."""
    for column in indices[: starts[-1]]:
        places[np.uint32(column)] += 1
    for row in range(len(places)):
        places[row] += offsets[row]  # where its entries of Uᵀ end, and those of U begin
        offsets[row + 1] = places[row] + starts[row + 1] - starts[row]
    for row in range(len(places) - 1, -1, -1):
        shift = offsets[row + 1] - starts[row + 1]
        for entry in range(starts[row + 1] - 1, starts[row] - 1, -1):
            column, weight = np.uint32(indices[np.uint64(entry)]), weights[np.uint64(entry)]
            prefetch(places, indices[np.uint64(max(entry - 2 * _AHEAD, 0))])
            coming = places[np.uint32(indices[np.uint64(max(entry - _AHEAD, 0))])] - 1
            prefetch(indices, coming)
            prefetch(weights, coming)
            places[column] -= 1
            own, image = np.uint64(entry + shift), np.uint64(places[column])
            indices[own], weights[own], indices[image], weights[image] = column, weight, row, weight
