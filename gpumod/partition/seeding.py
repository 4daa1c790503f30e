"""Where k-means starts: greedy k-means++ seeds, and a small sample that stands for all points."""

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.randomness import Rng

# Odds are rounded to this many levels, so that their running sum is exact on every device.
_LEVELS = 2**30


def draw_by_odds(backend: Backend, odds: Array, count: int, rng: Rng) -> tuple[Array, Array]:
    """`count` positions from each row of `odds`, and the chance that each had in one draw.

    The draws are stratified: one from each equal share of a row's total.
    """
    xp, (runs, size) = backend.xp, odds.shape
    largest = odds.max(axis=1, keepdims=True)
    levels = (odds / (largest + (largest == 0)) * _LEVELS).astype(np.int64) + 1
    ends = xp.cumsum(levels.ravel())
    totals = levels.sum(axis=1, keepdims=True)
    shares = (xp.arange(count) + rng.uniform(runs * count).reshape(runs, count)) / count
    marks = xp.minimum((shares * totals).astype(np.int64), totals - 1)
    marks += ends.reshape(runs, size)[:, -1:] - totals
    drawn = xp.searchsorted(ends, marks.ravel(), side="right").reshape(runs, count)
    return drawn % size, levels.ravel()[drawn] / totals


def add_seeds(
    backend: Backend,
    points: Array,
    weights: Array,
    nearest: Array,
    count: int,
    trials: int,
    rng: Rng,
) -> Array:
    """`count` more seeds (r, count, d) for r runs, given squared distances to the seeds so far.

    Each is the best of `trials` points drawn by weight times squared distance.
    """
    xp = backend.xp
    seeds = []
    for _ in range(count):
        candidates, _ = draw_by_odds(backend, weights * nearest, trials, rng)
        seed, nearest = backend.try_seeds(points, weights, nearest, candidates)
        seeds.append(seed)
    return points[xp.stack(seeds, axis=1)]


def sample(
    backend: Backend, points: Array, weights: Array, count: int, rng: Rng
) -> tuple[Array, Array]:
    """A weighted sample of centred points, whose inertia estimates theirs for any centres.

    Half the odds go by weight and half by spread, so a small cluster far out is not missed.
    """
    spread = weights * squared_lengths(backend, points)
    odds = weights / weights.sum() + spread / (float(spread.sum()) or 1.0)
    drawn, chances = draw_by_odds(backend, odds[None, :], count, rng)
    return points[drawn[0]], weights[drawn[0]] / (count * chances[0])


def squared_lengths(backend: Backend, rows: Array) -> Array:
    return (rows * rows) @ backend.xp.ones(rows.shape[1], rows.dtype)
