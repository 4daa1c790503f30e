"""Weighted k-means: a short loop around one fused step, which takes several runs at once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import Array, Backend, adopt, backend_of, select_backend
from gpumod.errors import InputError, check_integer
from gpumod.limits import MAX_CLUSTERS
from gpumod.partition.seeding import add_seeds, sample, squared_lengths
from gpumod.randomness import Rng

# Seeds and restarts are tried on a sample of this size, when there are over twice as many points.
_SAMPLE = 8192
_SAMPLE_A_CLUSTER = 96

# Restarts share this many multiplications a pass. Tiny inputs need dozens of them to reach their
# optimum; from k of about 30 on, `_reseed` does more good than another restart would.
_RESTART_WORK = 8_000_000
_MOST_RESTARTS = 64
_RESTART_POINTS = 32_768

# `_reseed` goes on while a round lowers the inertia by this share.
_RESEED_GAIN = 1e-3
_RESEED_TRIALS = 32


@dataclass(frozen=True, eq=False)
class KMeans:
    labels: Array  # int32; every cluster has a member
    centers: Array  # k × d
    inertia: float  # Σ w·‖x − its centre‖²: the k-variance
    iterations: int  # passes over all the points


@dataclass(frozen=True, eq=False)
class _Run:
    labels: Array
    centres: np.ndarray
    masses: np.ndarray
    inertia: float
    iterations: int


@dataclass(frozen=True, eq=False)
class _Points:
    backend: Backend
    rows: Array
    weights: Array
    settled: float  # centres that move less than this in all, squared, have converged
    max_iter: int

    def distances(self, centres: np.ndarray, labels: Array) -> Array:
        """Each point's squared distance to its centre."""
        gaps = self.rows - self.backend.asarray(centres, self.rows.dtype)[labels]
        return squared_lengths(self.backend, gaps)


def weighted_kmeans(
    points: Any,
    k: int,
    weights: Any = None,
    *,
    init: Any = None,
    restarts: int | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    device: str = "auto",
    seed: int = 0,
) -> KMeans:
    """Split the rows of `points` into k non-empty clusters of least Σ weight·distance².

    `init` gives k starting centres; otherwise the best of several greedy k-means++ starts is kept.
    Iteration stops when the centres' squared movement is under `tol` times the mean variance of a
    column. CuPy points give CuPy results.
    """
    home, points = backend_of(points), adopt(points)
    if points.ndim != 2 or points.dtype.kind not in "biuf" or not points.size:
        raise InputError(f"points must be a 2-D array of real numbers; got shape {points.shape}")
    most = min(len(points), MAX_CLUSTERS)
    if check_integer("k", k, 1) > most:
        raise InputError(f"k={k} is too large: use at most {most} for {len(points):,} points")
    check_integer("max_iter", max_iter, 1)
    check_integer("restarts", 1 if restarts is None else restarts, 1)
    backend = select_backend(device, home, points.size)
    with backend.active():
        xp = backend.xp
        points = backend.asarray(points, np.float32 if points.dtype == np.float32 else np.float64)
        if not bool(xp.isfinite(points).all()):
            raise InputError("points hold NaN or infinity: drop or fill those rows")
        weights = xp.ones(len(points)) if weights is None else adopt(weights)
        weights = backend.asarray(weights, np.float64)
        usable = weights.shape == (len(points),) and 0 < float(weights.sum()) < np.inf
        if not usable or float(weights.min()) < 0:
            raise InputError("weights must be one finite number ≥ 0 for each point, not all zero")
        if init is not None:
            init = backend.to_host(backend.asarray(adopt(init), np.float64))
            if init.shape != (k, points.shape[1]) or not np.isfinite(init).all():
                raise InputError(f"init must hold {k} finite centres of {points.shape[1]} numbers")
        rng = Rng(backend, check_integer("seed", seed, 0))
        fit = kmeans(backend, points, weights, k, rng, init, restarts, max_iter, tol)
        return KMeans(
            home.asarray(fit.labels), home.asarray(fit.centers), fit.inertia, fit.iterations
        )


def kmeans(
    backend: Backend,
    rows: Array,
    weights: Array,
    k: int,
    rng: Rng,
    init: np.ndarray | None = None,
    restarts: int | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
) -> KMeans:
    """`weighted_kmeans` on checked arrays of one backend."""
    # Centred and of unit range, points and weights of any scale are safe to square in float32.
    mass = float(weights.sum())
    weights = weights / mass
    mean = weights.astype(rows.dtype) @ rows
    rows = backend.asarray(rows - mean)
    unit = max(float(rows.max()), -float(rows.min())) or 1.0
    rows /= unit
    origin = backend.to_host(mean)
    variance = float((weights * squared_lengths(backend, rows)).sum()) / rows.shape[1]
    points = _Points(backend, rows, weights, tol * variance, max_iter)

    if init is not None:
        run = _lloyd(points, (init[None] - origin) / unit)
    elif len(rows) > 2 * (count := max(_SAMPLE, _SAMPLE_A_CLUSTER * k)):
        few = _Points(
            backend, *sample(backend, rows, weights, count, rng), tol * variance, max_iter
        )
        run = _lloyd(points, _search(few, k, restarts, rng).centres[None])
    else:
        run = _search(points, k, restarts, rng)
    run = _fill_empty(points, run)
    centres = backend.asarray(run.centres * unit + origin, rows.dtype)
    return KMeans(run.labels, centres, float(run.inertia) * mass * unit * unit, run.iterations)


def _search(points: _Points, k: int, restarts: int | None, rng: Rng) -> _Run:
    backend, rows = points.backend, points.rows
    affordable = min(_RESTART_WORK // (rows.size * k), _RESTART_POINTS // len(rows))
    runs = restarts or min(max(affordable, 1), _MOST_RESTARTS)
    nearest = backend.xp.full((runs, len(rows)), np.inf, rows.dtype)
    trials = 2 + int(math.log(k))
    # A greedy first seed would be the same central point in every run.
    first = backend.xp.minimum(rng.uniform(runs) * len(rows), len(rows) - 1).astype(np.int64)
    first, nearest = backend.try_seeds(rows, points.weights, nearest, first[:, None])
    seeds = [rows[first][:, None]]
    if k > 1:
        seeds.append(add_seeds(backend, rows, points.weights, nearest, k - 1, trials, rng))
    run = _lloyd(points, backend.to_host(backend.xp.concatenate(seeds, axis=1)))
    while 1 < k < len(rows) and run.inertia > 0:
        rival = _reseed(points, run, rng)
        if rival.inertia > (1 - _RESEED_GAIN) * run.inertia:
            return min(run, rival, key=lambda run: run.inertia)
        run = rival
    return run


def _lloyd(points: _Points, centres: np.ndarray) -> _Run:
    """Iterate each run's centres (r, k, d) until they settle, and return the best run."""
    backend, iterations, moving = points.backend, 0, True
    while True:
        found = backend.assign(
            points.rows, points.weights, backend.asarray(centres, points.rows.dtype)
        )
        masses, inertia = backend.to_host(found.masses), backend.to_host(found.inertia)
        if not moving or iterations == points.max_iter:
            best = int(inertia.argmin())
            return _Run(found.labels[best], centres[best], masses[best], inertia[best], iterations)
        held = masses[:, :, None]
        means = np.divide(
            backend.to_host(found.sums), held, out=centres.astype(float), where=held > 0
        )
        # An empty cluster starts again at the point that is served worst.
        for run in np.flatnonzero((masses == 0).any(axis=1) & (inertia > 0)).tolist():
            empty = np.flatnonzero(masses[run] == 0)
            costs = points.weights * points.distances(centres[run], found.labels[run])
            worst = backend.xp.argsort(-costs)[: len(empty)]
            means[run, empty[: len(worst)]] = backend.to_host(points.rows[worst])
        moving = ((means - centres) ** 2).sum(axis=(1, 2)).max() > points.settled
        centres, iterations = means, iterations + 1


def _reseed(points: _Points, run: _Run, rng: Rng) -> _Run:
    """Add centres where they help most, then merge the pairs that cost least, back down to k.

    With many clusters, seeding leaves two centres in one and none in another. No amount of
    iterating mends that, and a restart only makes other such mistakes.
    """
    backend, k = points.backend, len(run.centres)
    nearest = points.distances(run.centres, run.labels)[None, :]
    extra = min(1 + k // 8, len(points.rows) - k, MAX_CLUSTERS // 8)
    seeds = add_seeds(backend, points.rows, points.weights, nearest, extra, _RESEED_TRIALS, rng)
    wide = _lloyd(points, np.concatenate([run.centres[None], backend.to_host(seeds)], axis=1))

    centres, masses = wide.centres.astype(float), wide.masses + 1e-100
    while len(centres) > k:
        lengths = (centres**2).sum(axis=1)
        apart = lengths[:, None] + lengths - 2 * centres @ centres.T
        costs = apart / (1 / masses[:, None] + 1 / masses)  # Ward's rise in inertia
        np.fill_diagonal(costs, np.inf)
        pair = list(divmod(int(costs.argmin()), len(costs)))
        centres[pair[0]] = np.average(centres[pair], axis=0, weights=masses[pair])
        masses[pair[0]] = masses[pair].sum()
        centres, masses = np.delete(centres, pair[1], axis=0), np.delete(masses, pair[1])
    return _lloyd(points, centres[None])


def _fill_empty(points: _Points, run: _Run) -> _Run:
    """With fewer distinct points than k, some clusters end empty. Each takes a point to spare."""
    if run.masses.min() > 0:
        return run
    backend, centres = points.backend, run.centres.copy()
    labels = backend.to_host(run.labels).copy()
    costs = backend.to_host(points.weights * points.distances(centres, run.labels)).copy()
    sizes = np.bincount(labels, minlength=len(centres))
    spare = (point for point in np.argsort(-costs, kind="stable") if sizes[labels[point]] > 1)
    for cluster, point in zip(np.flatnonzero(sizes == 0), spare, strict=False):
        sizes[labels[point]] -= 1
        labels[point], costs[point] = cluster, 0
        centres[cluster] = backend.to_host(points.rows[int(point)])
    return _Run(backend.asarray(labels), centres, run.masses, float(costs.sum()), run.iterations)
