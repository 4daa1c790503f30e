"""Weighted k-means: search a sample for good centres, then iterate on all the points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import Array, Backend, adopt, backend_of, select_backend
from gpumod.backend.contract.lloyd import LloydFit, Points, Sample
from gpumod.backend.randomness import Rng
from gpumod.errors import InputError, check_integer
from gpumod.runtime.blas import one_blas_thread
from gpumod.runtime.limits import MAX_CLUSTERS

MAX_ITERATIONS = 100

# Seeds and restarts are tried on a sample of this size, when there are over twice as many points.
_SAMPLE = 8192
_SAMPLE_A_CLUSTER = 96

# Restarts share this many multiplications a pass. Tiny inputs need dozens of them to reach their
# optimum; from k of about 30 on, `_reseed` does more good than another restart would.
_RESTART_WORK = 8_000_000
_MOST_RESTARTS = 64
_RESTART_POINTS = 32_768

# Reseeding goes on while a round lowers the inertia by this share.
_RESEED_GAIN = 1e-3
_RESEED_TRIALS = 32

# The added centres have only to find their clusters. Those that split one would creep on for long.
_RESEED_ITERATIONS = 10


@dataclass(frozen=True, eq=False)
class KMeans:
    """What `weighted_kmeans` found: the `labels`, `centers`, `inertia` and `iterations`.

    Examples:
        >>> import gpumod
        >>> fit = gpumod.weighted_kmeans([[0.0], [1.0], [9.0]], 2, weights=[3, 1, 1])
        >>> round(fit.inertia, 2)
        0.75
    """

    labels: Array  # int32; every cluster has a member
    centers: Array  # k × d
    inertia: float  # Σ w·‖x − its centre‖²: the k-variance
    iterations: int  # passes over all the points


def weighted_kmeans(
    points: Any,
    k: int,
    weights: Any = None,
    *,
    init: Any = None,
    restarts: int | None = None,
    max_iter: int = MAX_ITERATIONS,
    tol: float = 1e-4,
    device: str = "auto",
    seed: int = 0,
) -> KMeans:
    """Split the rows of `points` into k non-empty clusters of least Σ weight·distance².

    `init` gives k starting centres; otherwise the best of several greedy k-means++ starts is kept.
    Iteration stops when the centres' squared movement is under `tol` times the mean variance of a
    column. CuPy points give CuPy results.

    Examples:
        >>> import gpumod
        >>> fit = gpumod.weighted_kmeans([[0.0], [1.0], [9.0]], 2, weights=[3, 1, 1])
        >>> sorted(fit.centers.ravel().round(2).tolist())
        [0.25, 9.0]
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
    with backend.active(), one_blas_thread():
        xp = backend.xp
        points = backend.asarray(points, np.float32 if points.dtype == np.float32 else np.float64)
        if not (math.isfinite(float(points.min())) and math.isfinite(float(points.max()))):
            raise InputError("points hold NaN or infinity: drop or fill those rows")
        weights = xp.ones(len(points)) if weights is None else adopt(weights)
        weights = backend.asarray(weights, np.float64)
        usable = weights.shape == (len(points),) and 0 < (mass := float(weights.sum())) < np.inf
        if not usable or float(weights.min()) < 0:
            raise InputError("weights must be one finite number ≥ 0 for each point, not all zero")
        if init is not None:
            init = backend.to_host(backend.asarray(adopt(init), np.float64))
            if init.shape != (k, points.shape[1]) or not np.isfinite(init).all():
                raise InputError(f"init must hold {k} finite centres of {points.shape[1]} numbers")
        rng = Rng(backend, check_integer("seed", seed, 0))
        fit = kmeans(backend, points, weights / mass, k, rng, init, restarts, max_iter, tol)
        labels, centres = home.asarray(fit.labels), home.asarray(fit.centers)
        return KMeans(labels, centres, fit.inertia * mass, fit.iterations)


def kmeans(
    backend: Backend,
    rows: Array,
    weights: Array,
    k: int,
    rng: Rng,
    init: np.ndarray | None = None,
    restarts: int | None = None,
    max_iter: int = MAX_ITERATIONS,
    tol: float = 1e-4,
) -> KMeans:
    """`weighted_kmeans` on checked arrays of one backend."""
    (n, d), count = rows.shape, max(_SAMPLE, _SAMPLE_A_CLUSTER * k)
    whole = n <= 2 * count
    rows, weights = backend.asarray(rows), backend.asarray(weights, np.float64)
    points, sample = backend.survey(rows, weights, n if whole else count, rng.seed())
    if init is not None:
        frame = backend.to_host(points.frame)
        start = backend.asarray((init - frame[:d]) * frame[d])
        run = backend.lloyd(sample if whole else points, start[None], tol, max_iter)
    else:
        run = _search(backend, sample, k, rng, restarts, tol, max_iter)
        if not whole:
            run = backend.lloyd(points, run.centres[None], tol, max_iter)

    frame, centres, masses, outcome = _fetch(
        backend, points.frame, run.centres, run.masses, run.outcome
    )
    labels, inertia, scale = run.labels, float(outcome[0]), float(frame[d])
    if masses.min() == 0:
        labels, centres, inertia = _fill_empty(backend, points, run)
    centres = backend.asarray((centres / scale + frame[:d]).astype(rows.dtype))
    return KMeans(labels, centres, inertia / scale / scale, int(outcome[1]))


def _search(
    backend: Backend,
    sample: Sample,
    k: int,
    rng: Rng,
    restarts: int | None,
    tol: float,
    max_iter: int,
) -> LloydFit:
    """The best of several greedy k-means++ starts, reseeded for as long as that pays."""
    n = len(sample.rows)
    affordable = min(_RESTART_WORK // (sample.rows.size * k), _RESTART_POINTS // n)
    runs = restarts or min(max(affordable, 1), _MOST_RESTARTS)
    seeds = backend.add_seeds(sample, None, runs, k, 2 + int(math.log(k)), rng.seed())
    run = backend.lloyd(sample, seeds, tol, max_iter)
    while 1 < k < n:
        candidate = _reseed(backend, sample, run, rng, tol, max_iter)
        (before, _), (after, _) = _fetch(backend, run.outcome, candidate.outcome)
        if not after < (1 - _RESEED_GAIN) * before:
            return candidate if after < before else run
        run = candidate
    return run


def _reseed(
    backend: Backend, sample: Sample, run: LloydFit, rng: Rng, tol: float, max_iter: int
) -> LloydFit:
    """Add centres where they help most, then merge the pairs that cost least, back down to k.

    With many clusters, seeding leaves two centres in one and none in another. No amount of
    iterating mends that, and a restart only makes other such mistakes.
    """
    k = len(run.centres)
    extra = min(1 + k // 8, len(sample.rows) - k, MAX_CLUSTERS // 8)
    seeds = backend.add_seeds(sample, run, 1, extra, _RESEED_TRIALS, rng.seed())
    wide = backend.lloyd(sample, seeds, tol, min(max_iter, _RESEED_ITERATIONS))
    merged = backend.merge_centres(wide.means, wide.masses, k)
    return backend.lloyd(sample, merged[None], tol, max_iter)


def _fill_empty(backend: Backend, points: Points, run: LloydFit) -> tuple[Array, np.ndarray, float]:
    """With fewer distinct points than k, some clusters end empty. Each takes a point to spare.

    Returns the labels, centres and inertia.
    """
    frame = points.frame.astype(points.rows.dtype)
    rows = (points.rows - frame[:-2]) * frame[-2]
    gaps = rows - run.centres.astype(rows.dtype)[run.labels]
    costs, centres = _fetch(backend, points.weights * (gaps * gaps).sum(axis=1), run.centres)
    labels = backend.to_host(run.labels).copy()
    sizes = np.bincount(labels, minlength=len(centres))
    empty = np.flatnonzero(sizes == 0)
    spare = (point for point in np.argsort(-costs, kind="stable") if sizes[labels[point]] > 1)
    taken = np.empty_like(empty)
    for at, point in zip(range(len(empty)), spare, strict=False):
        sizes[labels[point]] -= 1
        taken[at] = point
    labels[taken], costs[taken] = empty, 0
    centres[empty] = backend.to_host(rows[backend.asarray(taken)])
    return backend.asarray(labels), centres, float(costs.sum())


def _fetch(backend: Backend, *arrays: Array) -> list[np.ndarray]:
    """Host copies of float64 arrays, for one wait."""
    joined = backend.to_host(backend.xp.concatenate([array.ravel() for array in arrays]))
    parts = np.split(joined, np.cumsum([array.size for array in arrays[:-1]]))
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]
