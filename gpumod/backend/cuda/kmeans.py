"""The launches of kernels/seeds.cu and kernels/assign.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.kmeans import Assignment
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu, on_gpu
from gpumod.backend.cuda.launcher import ceil_div
from gpumod.backend.cuda.sums import add_partials

# The blocks' private totals may take this many bytes, or half of what the points do if more.
_TOTALS_BYTES = 1 << 27


def try_seeds(
    gpu: Gpu, points: Array, weights: Array, nearest: Array, candidates: Array
) -> tuple[Array, Array]:
    xp, (n, d), (runs, trials) = gpu.xp, points.shape, candidates.shape
    points, weights = gpu.dense(points), gpu.dense(weights, np.float64)
    nearest, candidates = gpu.dense(nearest, points.dtype), gpu.dense(candidates, np.int64)
    if weights.shape != (n,) or nearest.shape != (runs, n):
        raise ValueError(f"weights and distances must be given for all {n} points")

    blocks = _blocks(gpu, points, runs)
    outcomes, costs = xp.empty((runs, trials, n), points.dtype), xp.empty((blocks, runs * trials))
    grid = (blocks, runs, ceil_div(trials, constant("seeds.cu", "TRIALS")))
    gpu.launch(
        "try_seeds", grid, points, weights, n, d, nearest, candidates, trials, outcomes, costs
    )
    costs = add_partials(gpu, costs)
    chosen, closer = xp.empty(runs, np.int64), xp.empty((runs, n), points.dtype)
    tiles = ceil_div(n, constant("seeds.cu", "THREADS"))
    gpu.launch(
        "keep_best_seeds", (tiles, runs), costs, candidates, trials, outcomes, n, chosen, closer
    )
    return chosen, closer


def assign(gpu: Gpu, points: Array, weights: Array, centres: Array) -> Assignment:
    xp, n, (runs, k, d) = gpu.xp, len(points), centres.shape
    points, weights = gpu.dense(points), gpu.dense(weights, np.float64)
    centres = gpu.dense(centres, points.dtype)
    if weights.shape != (n,) or points.shape != (n, d):
        raise ValueError(f"there must be {n} weights, and {d} columns of points")

    width = runs * (k * d + k + 1)
    affordable = max(_TOTALS_BYTES, points.nbytes // 2) // (8 * width)
    blocks = max(1, min(_blocks(gpu, points, runs), affordable))
    labels, totals = xp.empty((runs, n), np.int32), xp.zeros((blocks, width))
    gpu.launch("assign", (blocks, runs), points, weights, n, d, centres, k, labels, totals)
    totals = add_partials(gpu, totals)
    sums, masses = totals[: runs * k * d], totals[runs * k * d : -runs]
    return Assignment(labels, sums.reshape(runs, k, d), masses.reshape(runs, k), totals[-runs:])


def _blocks(gpu: Gpu, points: Array, runs: int) -> int:
    """The blocks that share one run's tiles: as many as the GPU holds at once."""
    tiles = ceil_div(len(points) * points.itemsize, constant("tiles.cuh", "TILE_COLUMN_BYTES"))
    return max(1, min(tiles, constant("tiles.cuh", "TILE_BLOCKS") * gpu.processors // runs))


class CudaKMeans(Gpu):
    try_seeds = on_gpu(try_seeds)
    assign = on_gpu(assign)
