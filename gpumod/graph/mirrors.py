"""Dropping the rows that only list an edge again from its other end."""

from typing import Any

import numpy as np

from gpumod.backend import Array, backend_of
from gpumod.backend.building import Edges, count_true
from gpumod.backend.pairs import Listing, are_mirrored, mirror_images
from gpumod.backend.reference.random import word
from gpumod.runtime.threads import parallel_map

# A long table is examined in so many classes of pairs, which bounds the memory. The first class
# shows most tables to be directed, and the others are then left alone.
_CLASSES = 16
_LONG = 1 << 16

_BLOCK = 1 << 16  # rows whose hashes fit in the cache


def drop_mirror_images(edges: Edges, thorough: bool = False) -> Listing:
    """Leave one direction of each pair, unless they add. The rows have no self-loop or zero.

    Once it is clear that they add, only a `thorough` search goes on to find a two-way pair.
    """
    backend = backend_of(edges.source)
    weighted = edges.weight is not None
    rows = len(edges.source)
    ascending = count_true(edges.source < edges.target)
    if ascending in (0, rows):
        return Listing(has_one_way=True)
    if backend.on_host and 2 * ascending == rows and _is_its_own_mirror(edges):
        edges.keep(edges.source < edges.target)
        return Listing(both_ways=ascending)
    count = _CLASSES if rows >= _LONG else 1
    classes = (edges.source.astype(np.uint8) + edges.target.astype(np.uint8)) & (count - 1)
    keep = backend.xp.ones(rows, bool)

    def examine(number: int) -> Listing:
        return _examined(edges, backend.xp.flatnonzero(classes == number), keep)

    listing = examine(0)
    if listing.adds(weighted) and (listing.both_ways or not thorough):
        return listing
    listing = sum(parallel_map(examine, range(1, count), rows if backend.on_host else 0), listing)
    if listing.both_ways and not listing.adds(weighted):
        edges.keep(keep if weighted else edges.source < edges.target)
    return listing


def _is_its_own_mirror(edges: Edges) -> bool:
    """Whether the rows from each end are the same to the bit, as in most symmetric input.

    The hashes of the two halves then have one sum, which others have by a chance of 2⁻⁶⁴.
    """

    def difference(start: int) -> int:
        rows = slice(start, start + _BLOCK)
        source = edges.source[rows]
        target = edges.target[rows]
        weight = np.uint64(0) if edges.weight is None else edges.weight[rows].view(np.uint64)
        hashes = word(weight, _pairs(np, source, target).view(np.uint64))
        return int(hashes.sum()) - 2 * int((hashes * (source > target)).sum())

    count = len(edges.source)
    return sum(parallel_map(difference, range(0, count, _BLOCK), count)) % 2**64 == 0


def _pairs(xp: Any, source: Array, target: Array) -> Array:
    """A number for each row's pair, whatever its direction."""
    keys = xp.minimum(source, target).astype(np.int64) << 31
    keys |= xp.maximum(source, target)
    return keys


def _examined(edges: Edges, rows: Array, keep: Array) -> Listing:
    """These must be all the rows of their pairs. Weighted mirror images are cleared in `keep`."""
    backend = backend_of(rows)
    xp = backend.xp
    source = edges.source[rows]
    target = edges.target[rows]
    keys = _pairs(xp, source, target)
    keys <<= 1
    keys |= source > target
    ordered = xp.sort(keys)
    if not count_true(are_mirrored(ordered)):
        return Listing(has_one_way=len(rows) > 0)

    is_edge_of_run = xp.ones(len(rows) + 1, bool)
    is_edge_of_run[1:-1] = ordered[1:] != ordered[:-1]
    offsets = xp.flatnonzero(is_edge_of_run)
    distinct = ordered[offsets[:-1]]
    if edges.weight is None:
        return mirror_images(xp, distinct, offsets[1:] - offsets[:-1])[1]

    rows = rows[xp.argsort(keys)]
    images, listing = mirror_images(xp, distinct, backend.segment_sums(offsets, edges.weight[rows]))
    is_kept = xp.ones(len(distinct) + 1, bool)
    is_kept[images + 1] = False
    keep[rows] = is_kept[xp.cumsum(is_edge_of_run[:-1].astype(np.int32), dtype=np.int32)]
    return listing
