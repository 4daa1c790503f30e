"""Symmetric CSR from edges, in two halves. The edges can be freed between them.

Edges with no weights become sorted keys, whose memory then holds the matrix's weights. Weighted
ones become the upper triangle, which is then mirrored.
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


def upper_triangle(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray, size: int
) -> sparse.csr_array:
    """SciPy sums the repeats, and so in the same order as for the reference."""
    offsets = np.zeros(size + 2, np.int64)
    indices, weights = np.empty(len(source), np.int32), np.empty(len(source))
    _deal_upper(source, target, weight, offsets, indices, weights)
    starts = offsets[:-1].astype(offset_dtype(len(source)))
    upper = sparse.csr_array((weights, indices, starts), shape=(size, size))
    upper.sum_duplicates()
    return upper


def mirrored(upper: sparse.csr_array) -> Csr:
    """U + Uᵀ. Each row has its entries of Uᵀ and then those of U, so two threads can fill it."""
    starts, columns = upper.indptr.astype(np.int64), upper.indices.astype(np.int32, copy=False)
    offsets = np.zeros(len(starts), np.int64)
    _count_mirrored(starts, columns, offsets)
    indices, weights = np.empty(2 * upper.nnz, np.int32), np.empty(2 * upper.nnz)
    halves = [(_copy_lower, offsets[:-1].copy()), (_copy_upper, offsets[1:])]
    parallel_map(lambda x: x[0](starts, columns, upper.data, x[1], indices, weights), halves)
    return Csr(CPU, offsets.astype(offset_dtype(len(indices)), copy=False), indices, weights)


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
        row = np.uint32(min(source[edge], target[edge]) + 1)
        place = np.uint64(offsets[row])
        indices[place], weights[place] = max(source[edge], target[edge]), weight[edge]
        offsets[row] += 1


@jit
def _count_mirrored(starts: Any, columns: Any, offsets: Any) -> None:
    for column in columns:
        offsets[np.uint32(column + 1)] += 1
    for row in range(len(starts) - 1):
        offsets[row + 1] += offsets[row] + starts[row + 1] - starts[row]


@jit
def _copy_lower(
    starts: Any, columns: Any, values: Any, places: Any, indices: Any, weights: Any
) -> None:
    last = len(columns) - 1
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            prefetch(places, columns[np.uint64(min(entry + 2 * _AHEAD, last))])
            coming = places[np.uint32(columns[np.uint64(min(entry + _AHEAD, last))])]
            prefetch(indices, coming)
            prefetch(weights, coming)
            column = np.uint32(columns[np.uint64(entry)])
            place = np.uint64(places[column])
            indices[place], weights[place] = row, values[np.uint64(entry)]
            places[column] += 1


@jit
def _copy_upper(
    starts: Any, columns: Any, values: Any, ends: Any, indices: Any, weights: Any
) -> None:
    for row in range(len(starts) - 1):
        shift = ends[row] - starts[row + 1]
        for entry in range(starts[row], starts[row + 1]):
            place = np.uint64(entry + shift)
            indices[place], weights[place] = columns[np.uint64(entry)], values[np.uint64(entry)]
