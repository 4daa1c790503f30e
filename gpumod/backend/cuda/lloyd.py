"""The launches of survey.cu, seeds.cu, lloyd.cu, assign.cu and ward.cu."""

from typing import Any

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.lloyd import LEAST_MASS, NEGLIGIBLE, LloydFit, Points, Sample
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu, on_gpu
from gpumod.backend.cuda.launcher import ceil_div

# One block makes a whole run if a round of seeding, or an iteration, has at most this many
# multiplications. By estimate it then takes no longer than the launches that it saves.
_BLOCK_ROUND = 1 << 21
_BLOCK_ITERATION = 1 << 23

# Passes queued before the host first looks, and at most between two looks. From a sample's centres,
# clear clusters take three.
_FIRST_PASSES = 4
_MOST_PASSES = 24

# The blocks' private totals may take this many bytes, or half of what the points do if more.
_TOTALS_BYTES = 1 << 27

# A slab of `point_moments` has at least this many numbers. A multiprocessor gets at most 8 slabs.
_SLAB = 4096
_SLABS = 8

_MOST_ITERATIONS = 2**31 - 2  # kernels count them in 32 bits


class CudaKMeans(Gpu):
    @on_gpu
    def survey(self, rows: Array, weights: Array, count: int, seed: int) -> tuple[Points, Sample]:
        xp, (n, d) = self.xp, rows.shape
        points = Points(self.dense(rows), self.dense(weights, np.float64), xp.empty(d + 2))
        given, rows, frame = _arguments(points), points.rows, points.frame
        slabs = min(ceil_div(n * d, _SLAB), n, _SLABS * self.processors)
        moments, tiny = xp.empty((slabs, d + 2)), float(np.finfo(rows.dtype).tiny)
        self.launch("point_moments", (slabs,), *given[:-1], moments)
        self.launch("set_frame", (1,), rows, d, moments, slabs, tiny, frame)

        spreads, tiles = xp.empty(n), xp.empty((ceil_div(n, constant("survey.cu", "THREADS")), 2))
        columns = xp.empty((d, min(count, n)), rows.dtype)
        self.launch.each("point_spreads", n, *given, spreads, tiles, None if count < n else columns)
        self.launch("accumulate_tiles", (1,), tiles, len(tiles), d, frame)
        if count >= n:
            return points, Sample(rows, points.weights, frame, columns)
        drawn = xp.empty((count, d), rows.dtype), xp.empty(count)
        self.launch.each("draw_sample", count, *given, spreads, tiles, count, seed, *drawn, columns)
        return points, Sample(*drawn, frame, columns)

    @on_gpu
    def add_seeds(
        self, sample: Sample, known: LloydFit | None, runs: int, count: int, trials: int, seed: int
    ) -> Array:
        xp, (d, n) = self.xp, sample.columns.shape
        if trials > (most := constant("seeds.cu", "MOST_TRIALS")):
            raise ValueError(f"a round can have at most {most} trials, not {trials}")
        warp, at_once = constant("seeds.cu", "WARP"), constant("seeds.cu", "TRIALS")
        warps = constant("seeds.cu", "RUN_THREADS") // warp
        stride = warp * constant("seeds.cu", "POINTS")
        small = n * d * max(trials, at_once) <= _BLOCK_ROUND
        blocks = 1 if small else max(1, self.processors // runs)
        span = stride * ceil_div(n, blocks * warps * stride)
        spans = ceil_div(n, span)
        blocks = ceil_div(spans, warps)

        had = 0 if known is None else len(known.centres)
        so_far = (None, None) if known is None else (known.centres, known.labels)
        given = (sample.columns, sample.weights, n, d, *so_far, had, count, trials, seed, span)
        rounds = (
            xp.empty((runs, 2, trials, n), sample.columns.dtype),
            xp.empty((runs, 2, trials, spans)),
            xp.empty((runs, 2, trials), np.int32),
        )
        centres = xp.empty((runs, had + count, d))
        step = count + 2 if blocks == 1 else 1
        for first in range(0, count + 2, step):
            self.launch(
                "seed_rounds", (blocks, runs), *given, first, first + step, *rounds, centres
            )
        return centres

    @on_gpu
    def lloyd(self, points: Points, starts: Array, tol: float, max_iter: int) -> LloydFit:
        xp, n, (runs, k, d) = self.xp, len(points.rows), starts.shape
        starts, max_iter = self.dense(starts, np.float64), min(max_iter, _MOST_ITERATIONS)
        if points.rows.shape != (n, d):
            raise ValueError(f"the points must have {d} columns, as the centres do")

        def room(*runs: int) -> tuple[Array, ...]:
            shapes = (k, d), (k, d), (k,), (2,)
            return xp.empty((*runs, n), np.int32), *(xp.empty(runs + shape) for shape in shapes)

        every, at_once = room(runs), constant("lloyd.cu", "CENTRES")
        numbers = ceil_div(k, at_once) * at_once * (d + 1)
        fits = numbers <= constant("lloyd.cu", "RUN_NUMBERS") and n * numbers <= _BLOCK_ITERATION
        if isinstance(points, Sample) and fits:
            given = (*_arguments(points), points.columns, starts, k, tol, max_iter, NEGLIGIBLE)
            self.launch("iterate_in_block", (runs,), *given, *every)
        else:
            self._queue_passes(points, starts, tol, max_iter, LloydFit(*every))
        if runs == 1:
            return LloydFit(*(array[0] for array in every))
        best = room()
        self.launch.each("keep_best_run", max(n, k * d, 2), runs, n, k, d, *every, *best)
        return LloydFit(*best)

    @on_gpu
    def merge_centres(self, centres: Array, masses: Array, k: int) -> Array:
        xp, (count, d) = self.xp, centres.shape
        given = (self.dense(centres, np.float64), self.dense(masses, np.float64), count, d)
        costs, kept = xp.empty((count, count)), xp.empty((k, d))
        self.launch.each("ward_costs", count * count, *given, LEAST_MASS, costs)
        copies = xp.empty((count, d)), xp.empty(count)
        self.launch("ward_merges", (1,), *given, k, LEAST_MASS, costs, *copies, kept)
        return kept

    def _queue_passes(
        self, points: Points, starts: Array, tol: float, max_iter: int, every: LloydFit
    ) -> None:
        """Iterate on the whole GPU. Each array of `every` has a row for each run."""
        xp, rows, (runs, k, d) = self.xp, points.rows, starts.shape
        width = k * d + k + 1
        tiles = ceil_div(len(rows) * rows.itemsize, constant("tiles.cuh", "TILE_COLUMN_BYTES"))
        resident = constant("tiles.cuh", "TILE_BLOCKS") * self.processors // runs
        affordable = max(_TOTALS_BYTES, rows.nbytes // 2) // (8 * runs * width)
        blocks = max(1, min(tiles, resident, affordable))
        totals, shifts = xp.empty((runs, blocks, width)), xp.empty((runs, k))
        over, stages = xp.empty(runs, np.int32), xp.empty(runs, np.int32)
        given = _arguments(points)
        assigned = (shifts, over, stages, every.centres, every.labels, totals)
        moved = (
            every.labels,
            every.centres,
            every.means,
            every.masses,
            shifts,
            every.outcome,
            over,
        )

        look = _FIRST_PASSES
        for at in range(max_iter + 1):
            if at == look:
                if self.to_host(over).all():
                    return
                look += min(3 * look, _MOST_PASSES)
            source = every.means if at else starts
            self.launch("assign", (blocks, runs), *given, source, k, at, tol, max_iter, *assigned)
            self.launch(
                "move_centres", (k, runs), *given, totals, blocks, at, NEGLIGIBLE, stages, *moved
            )


def _arguments(points: Points) -> tuple[Any, ...]:
    """The points as a kernel takes them."""
    n, d = points.rows.shape
    if points.weights.shape != (n,) or points.frame.shape != (d + 2,):
        raise ValueError(f"there must be {n} weights, and a frame for {d} columns")
    return points.rows, points.weights, n, d, points.frame
