"""Sending entries to the workers that own their rows, which add up the repeated ones."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.pairs import Listing, mirror_images
from gpumod.backend.reference.sparse import run_starts
from gpumod.backend.sharded.entries import Entries, Layout
from gpumod.backend.sharded.shard import Shard, contracted
from gpumod.backend.sharded.workers import Future, Workers

_BLOCK_ENTRIES = 1 << 18  # that are sorted at once. Each takes about 60 bytes in passing.


class Parcel(NamedTuple):
    """Entries for some rows, which may repeat a column."""

    rows: np.ndarray  # ascending, and distinct
    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    def between(self, low: int, high: int) -> "Parcel":
        first, last = self.rows.searchsorted(np.array([low, high], self.rows.dtype))
        offsets = self.offsets[first : last + 1]
        own = slice(offsets[0], offsets[-1])
        rows = self.rows[first:last]
        return Parcel(rows, offsets - offsets[0], self.columns[own], self.weights[own])

    def dealt(self, bounds: np.ndarray) -> list["Parcel"]:
        """One for each shard. They share no memory, so that each is freed once it has arrived."""
        shares = (self.between(*ends) for ends in pairwise(bounds))
        return [Parcel(x.rows.copy(), *map(_narrowed, x[1:])) for x in shares]


def _narrowed(values: np.ndarray) -> np.ndarray:
    """A copy, in a narrow type if all are whole numbers. None is negative."""
    if (most := values.max(initial=0)) < 2**32:
        narrow = values.astype(np.min_scalar_type(int(most)))
        if values.dtype.kind != "f" or np.array_equal(narrow, values):
            return narrow
    return values.copy()


def even_bounds(offsets: np.ndarray, count: int) -> np.ndarray:
    """Those of so many runs of rows, with about equally many entries."""
    inner = offsets.searchsorted(np.arange(1, count) * (offsets[-1] / count))
    return np.r_[0, inner, len(offsets) - 1]


def both_ways(edges: tuple[Any, Any, Any], bounds: np.ndarray) -> list[Parcel]:
    """Each column is doubled, and its lowest bit is the direction of its edge.

    Each row keeps the order of the edges, so the two sums of a pair agree to the bit.
    """
    source, target, weight = edges
    ends = np.c_[source, target].ravel()
    order = ends.astype(np.int64) << 32  # a stable sort, in a fraction of argsort's time
    order |= np.arange(len(ends))
    order.sort()
    order &= 2**32 - 1
    starts = run_starts(rows := ends[order])
    weights = np.ones(len(ends), np.uint8) if weight is None else weight[order >> 1]
    columns = np.c_[target, source].astype(np.uint32)
    columns <<= 1
    columns |= (source > target)[:, None]
    columns = columns.ravel()[order]
    return Parcel(rows[starts], np.r_[starts, len(ends)], columns, weights).dealt(bounds)


def between_groups(shard: Shard, groups: np.ndarray, bounds: np.ndarray) -> list[Parcel]:
    links = contracted(shard, groups)
    rows = np.flatnonzero(links.counts).astype(np.int32)
    offsets = np.r_[links.offsets[rows], links.entries]
    return Parcel(rows, offsets, links.indices, links.values()).dealt(bounds)


class Merged(NamedTuple):
    """One shard's rows."""

    counts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    is_two_way: np.ndarray  # of each entry; nothing, in a contracted level
    listing: Listing


def merged(
    workers: Workers, sent: list[Future], bounds: np.ndarray, is_contracted: bool
) -> list[Future]:
    """The `Merged` that these lists of parcels make for each shard. It empties `sent`."""
    shards = [
        workers.submit(at, _merged, [workers.item(x, at) for x in sent], bounds, at, is_contracted)
        for at in range(len(bounds) - 1)
    ]
    sent.clear()
    return shards


def arrays(
    workers: Workers, shards: list[Future], bounds: np.ndarray, is_contracted: bool
) -> tuple[np.ndarray, Entries, Entries]:
    """The offsets, indices and weights of these `Merged`."""
    counts = np.concatenate(workers.gather([workers.item(each, 0) for each in shards]))
    offsets = np.r_[0, counts.cumsum(dtype=np.int64)]
    layout = Layout.of(workers, offsets, bounds, is_contracted)
    return offsets, layout.picked(shards, 1, np.int32), layout.picked(shards, 2, np.float64)


def listing_of(shard: Merged) -> Listing:
    return shard.listing


def counted_once(shard: Merged) -> Merged:
    """With the mean of a pair's two directions in place of their sum."""
    return shard._replace(weights=np.where(shard.is_two_way, shard.weights / 2, shard.weights))


def _merged(parcels: list[Parcel], bounds: np.ndarray, shard: int, is_contracted: bool) -> Merged:
    """Memory that is never written costs nothing."""
    first, last = bounds[shard : shard + 2]
    arrived = np.zeros(last - first + 1, np.int64)
    for parcel in parcels:
        arrived[parcel.rows - (first - 1)] += np.diff(parcel.offsets).astype(np.int64)
    most = arrived.cumsum(out=arrived)[-1]
    counts = np.zeros(last - first, np.int32)
    columns = np.empty(most, np.int32)
    weights = np.empty(most)
    is_two_way = np.zeros(0 if is_contracted else most, bool)
    listing = Listing()
    filled = 0
    for low, high in pairwise(np.unique(even_bounds(arrived, 1 + most // _BLOCK_ENTRIES))):
        block = [parcel.between(first + low, first + high) for parcel in parcels]
        pairs, sums = _summed(block, is_contracted)
        ends = pairs & 2**32 - 1
        if not is_contracted:
            ends >>= 1
            images, found = mirror_images(np, pairs, sums)
            listing += found
            sums[images - 1] += sums[images]
            is_two_way[filled + images - 1 - np.arange(len(images))] = True
            pairs, ends, sums = (np.delete(each, images) for each in (pairs, ends, sums))
        own = slice(filled, filled + len(pairs))
        columns[own] = ends
        weights[own] = sums
        counts[low:high] = np.bincount((pairs >> 32) - (first + low), minlength=high - low)
        filled = own.stop
    for array in (columns, weights):
        array.resize(filled, refcheck=False)
    return Merged(counts, columns, weights, is_two_way[:filled], listing)


def _summed(parcels: list[Parcel], is_contracted: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row·2³² + column, and its weight.

    The columns are in the order that one machine has, since a tree breaks ties by it: sorted in a
    graph, and as they were first met in a contracted level.
    """
    rows = np.concatenate([x.rows.repeat(np.diff(x.offsets)) for x in parcels], dtype=np.int64)
    pairs = rows << 32 | np.concatenate([x.columns for x in parcels], dtype=np.int64)
    weights = np.concatenate([x.weights for x in parcels], dtype=np.float64)
    is_exact = is_contracted or all(x.weights.dtype.kind != "f" for x in parcels)
    order = pairs.argsort(kind=None if is_exact else "stable")
    starts = run_starts(pairs := pairs[order])
    pairs, sums = pairs[starts], np.add.reduceat(weights[order], starts)
    if is_contracted:
        order = (pairs >> 32 << 32 | np.minimum.reduceat(order, starts)).argsort()
        return pairs[order], sums[order]
    return pairs, sums
