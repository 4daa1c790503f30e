"""The passes of k-means over the points, compiled and shared among threads.

A thread takes a chunk of the points, and works through it in tiles that stay in its cache.
"""

import numpy as np

from gpumod.backend.compiled.jit import jit
from gpumod.backend.contract.lloyd import Points, Sample
from gpumod.backend.reference.lloyd import Assignment, ReferenceKMeans
from gpumod.runtime.threads import parallel_map, slices

# A chunk is worth waking a thread for from this many multiplications. Each has its own totals, so
# there are only so many.
_CHUNK_WORK = 1 << 21
_MOST_CHUNKS = 64

# A tile and its distances hold this many numbers, unless that leaves too few points for BLAS.
_TILE_NUMBERS = 1 << 16
_LEAST_TILE = 256

# Points whose distances to a candidate are summed at once.
_STRIP = 512

# From this many centres, it pays to find first which points cannot have changed their cluster.
_SCREEN = 48

# Sums may be split across a vector's lanes. The order is fixed when the code is compiled.
_LANES = {"reassoc", "contract"}


def _chunks(n: int, work_a_point: int) -> list[slice]:
    count = min(max(n * work_a_point // _CHUNK_WORK, 1), _MOST_CHUNKS)
    return slices(n, max(-(-n // count), _LEAST_TILE))


def _reach(centres: np.ndarray) -> np.ndarray:
    """For each centre, a squared distance within which no other is as near.

    That is half the way to the next centre, less a little for rounding.
    """
    wide = centres.astype(float)
    norms = (wide * wide).sum(axis=1)
    apart = 0.99 * (norms[:, None] + norms - 2 * wide @ wide.T) - 1e-12 * norms
    np.fill_diagonal(apart, np.inf)
    return apart.min(axis=0) / 4


class CompiledKMeans(ReferenceKMeans):
    def _moments(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        def of_chunk(chunk: slice) -> tuple[np.ndarray, float]:
            sums, extents = np.zeros((2, rows.shape[1]))
            _add_moments(rows[chunk], weights[chunk], rows[0].astype(float), sums, extents)
            return sums, float(extents.max())

        sums, extents = zip(*parallel_map(of_chunk, _chunks(*rows.shape)), strict=True)
        return np.sum(sums, axis=0), max(extents)

    def _spreads(self, points: Points) -> np.ndarray:
        rows, spreads = points.rows, np.empty(len(points.rows))
        frame = points.frame[:-1].astype(rows.dtype)
        parallel_map(
            lambda some: _measure(rows[some], points.weights[some], frame, spreads[some]),
            _chunks(*rows.shape),
        )
        return spreads

    def _try_seeds(
        self, sample: Sample, nearest: np.ndarray, candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        columns, (d, n) = sample.columns, sample.columns.shape
        seeds = np.ascontiguousarray(columns.T[candidates])
        outcomes = np.empty((*candidates.shape, n), columns.dtype)

        def of_chunk(chunk: slice) -> np.ndarray:
            costs = np.zeros(candidates.shape)
            _try(columns, sample.weights, nearest, seeds, chunk.start, chunk.stop, outcomes, costs)
            return costs

        return outcomes, np.sum(parallel_map(of_chunk, _chunks(n, candidates.size * d)), axis=0)

    def _assign(
        self, points: Points, centres: np.ndarray, earlier: np.ndarray | None
    ) -> Assignment:
        (runs, k, d), n, dtype = centres.shape, len(points.rows), centres.dtype
        doubled, norms = -2 * centres.reshape(runs * k, d), (centres * centres).sum(axis=2)
        size = min(n, max(_LEAST_TILE, _TILE_NUMBERS // (runs * k + d)))
        origins, scale = np.tile(points.frame[:d].astype(dtype), size), dtype.type(points.frame[d])
        labels = np.empty((runs, n), np.int32)
        reach = _reach(centres[0]) if earlier is not None and runs == 1 and k >= _SCREEN else None

        def of_chunk(chunk: slice) -> tuple[np.ndarray, np.ndarray]:
            totals, inertia = np.zeros((runs, k, d + 1)), np.zeros(runs)
            room, least = np.empty((size, d), dtype), np.empty(size, dtype)
            products, found = np.empty(runs * k * size, dtype), np.empty((runs, size), np.int32)
            listed = np.empty(size, np.intp)
            for first in range(chunk.start, chunk.stop, size):
                some = slice(first, min(first + size, chunk.stop))
                tile = room[: some.stop - first]
                _standardise(points.rows[some].ravel(), origins, scale, tile.ravel())
                unsure: slice | np.ndarray = slice(None)
                if earlier is not None and reach is not None:
                    labels[:, some] = earlier[:, some]
                    filled = _find_unsure(tile, centres[0], reach, earlier[0, some], listed)
                    unsure = listed[:filled]
                if count := len(asked := tile[unsure]):
                    dots = products[: runs * k * count].reshape(runs * k, count)
                    np.matmul(doubled, asked.T, out=dots)
                    _label(dots, norms, least, found)
                    labels[:, some][:, unsure] = found[:, :count]
                _total(tile, points.weights[some], centres, first, labels, totals, inertia)
            return totals, inertia

        parts = parallel_map(of_chunk, _chunks(n, runs * (k + 8) * d))
        totals, inertia = parts[0]
        for more_totals, more_inertia in parts[1:]:
            totals += more_totals
            inertia += more_inertia
        return Assignment(labels, totals[:, :, :d], totals[:, :, d], inertia)


@jit
def _add_moments(
    rows: np.ndarray, weights: np.ndarray, first: np.ndarray, sums: np.ndarray, extents: np.ndarray
) -> None:
    for i in range(rows.shape[0]):
        weight = weights[i]
        for j in range(rows.shape[1]):
            gap = rows[i, j] - first[j]
            sums[j] += weight * gap
            extents[j] = abs(gap) if abs(gap) > extents[j] else extents[j]


@jit(fastmath=_LANES)
def _measure(rows: np.ndarray, weights: np.ndarray, frame: np.ndarray, spreads: np.ndarray) -> None:
    scale = frame[rows.shape[1]]
    for i in range(rows.shape[0]):
        length = 0.0
        for j in range(rows.shape[1]):
            x = (rows[i, j] - frame[j]) * scale
            length += x * x
        spreads[i] = weights[i] * length


@jit(fastmath=_LANES)
def _try(
    columns: np.ndarray,
    weights: np.ndarray,
    nearest: np.ndarray,
    seeds: np.ndarray,
    start: int,
    stop: int,
    outcomes: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Indices are unsigned: a check for negative ones would keep the loops from vectors."""
    runs, trials, d = seeds.shape
    for strip in range(start, stop, _STRIP):
        first, end = np.uint64(strip), np.uint64(min(strip + _STRIP, stop))
        for run in range(runs):
            for trial in range(trials):
                for i in range(first, end):
                    outcomes[run, trial, i] = 0
            for j in range(0, d - 3, 4):  # four columns for each load and store of a sum
                for trial in range(trials):
                    s0, s1 = seeds[run, trial, j], seeds[run, trial, j + 1]
                    s2, s3 = seeds[run, trial, j + 2], seeds[run, trial, j + 3]
                    for i in range(first, end):
                        g0, g1 = columns[j, i] - s0, columns[j + 1, i] - s1
                        g2, g3 = columns[j + 2, i] - s2, columns[j + 3, i] - s3
                        outcomes[run, trial, i] += g0 * g0 + g1 * g1 + g2 * g2 + g3 * g3
            for j in range(d - d % 4, d):
                for trial in range(trials):
                    seed = seeds[run, trial, j]
                    for i in range(first, end):
                        gap = columns[j, i] - seed
                        outcomes[run, trial, i] += gap * gap
            for trial in range(trials):
                cost = 0.0
                for i in range(first, end):
                    new, old = outcomes[run, trial, i], nearest[run, i]
                    outcomes[run, trial, i] = least = new if new < old else old
                    cost += weights[i] * least
                costs[run, trial] += cost


@jit
def _standardise(numbers: np.ndarray, origins: np.ndarray, scale: float, tile: np.ndarray) -> None:
    """All are flat, so that short rows fill a vector too."""
    for i in range(len(numbers)):
        tile[i] = (numbers[i] - origins[i]) * scale


@jit(fastmath=_LANES)
def _find_unsure(
    tile: np.ndarray, centres: np.ndarray, reach: np.ndarray, labels: np.ndarray, unsure: np.ndarray
) -> int:
    """Lists the points that are beyond the reach of their last centre, and returns how many."""
    count = 0
    for i in range(tile.shape[0]):
        label, distance = np.uint32(labels[i]), 0.0
        for j in range(tile.shape[1]):
            gap = tile[i, j] - centres[label, j]
            distance += gap * gap
        unsure[count] = i
        count += distance >= reach[label]
    return count


@jit
def _label(dots: np.ndarray, norms: np.ndarray, least: np.ndarray, labels: np.ndarray) -> None:
    """The centre with the least ‖c‖² − 2x·c, given −2x·c by centre and then by point."""
    (runs, k), size = norms.shape, dots.shape[1]
    for run in range(runs):
        found = labels[run]
        for i in range(size):
            least[i], found[i] = np.inf, 0
        for centre in range(k):
            norm = norms[run, centre]
            for i in range(size):
                distance, so_far, label = dots[run * k + centre, i] + norm, least[i], found[i]
                # With no branch, and no store that depends on one.
                found[i] = max(label, np.int32(centre) if distance < so_far else np.int32(0))
                least[i] = min(so_far, distance)


@jit(fastmath=_LANES)
def _total(
    tile: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    first: int,
    labels: np.ndarray,
    totals: np.ndarray,
    inertia: np.ndarray,
) -> None:
    """Inertia comes from the differences themselves, which do not cancel."""
    size, d = tile.shape
    for run in range(len(centres)):
        cost = 0.0
        for i in range(size):
            label, weight, distance = np.uint32(labels[run, first + i]), weights[i], 0.0
            for j in range(d):
                gap = tile[i, j] - centres[run, label, j]
                distance += gap * gap
                totals[run, label, j] += weight * tile[i, j]
            totals[run, label, d] += weight
            cost += weight * distance
        inertia[run] += cost
