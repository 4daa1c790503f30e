"""The k-means steps: kernels against twins, and both against brute force."""

import numpy as np
import pytest

from gpumod.backend import CPU, select_backend
from gpumod.backend.cuda import kmeans
from tests.backend.cases import assert_matches_twin, run

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def lattice(n, d, dtype):
    """Small whole numbers: every distance and sum is exact, and many distances tie."""
    random = np.random.default_rng(0)
    return random.integers(-3, 4, (n, d)).astype(dtype), random.integers(4, size=n).astype(float)


def distances(points, centres):
    return ((centres[..., None, :].astype(float) - points) ** 2).sum(axis=-1)


def assert_totals(result, points, weights, centres, tolerance):
    labels = distances(points, centres).argmin(axis=1)
    np.testing.assert_array_equal(result.labels, labels)
    members = (labels[:, None, :] == np.arange(centres.shape[1])[:, None]) * weights
    np.testing.assert_allclose(result.sums, members @ points, atol=tolerance)
    np.testing.assert_allclose(result.masses, members.sum(axis=2), tolerance)
    inertia = distances(points, centres).min(axis=1) @ weights
    np.testing.assert_allclose(result.inertia, inertia, tolerance)


@DTYPES
@pytest.mark.parametrize(
    ("n", "d", "k", "runs"),
    [
        (1, 1, 1, 1),
        (2300, 3, 5, 1),
        (257, 32, 32, 2),
        (140, 33, 33, 1),
        (90, 34, 130, 1),
        (300, 2, 1024, 1),
        (9, 2, 3, 64),
    ],
)
def test_assign(cuda, n, d, k, runs, dtype):
    points, weights = lattice(n, d, dtype)
    centres = np.random.default_rng(1).integers(-3, 4, (runs, k, d)).astype(dtype)
    result = assert_matches_twin(cuda, "assign", points, weights, centres)
    assert_totals(result, points, weights, centres, 0)


@DTYPES
def test_inertia_of_tight_clusters_does_not_cancel(cuda, dtype):
    random = np.random.default_rng(0)
    centres = random.normal(size=(1, 6, 5)).astype(dtype)
    points = (centres[0, random.integers(6, size=700)] + random.normal(0, 1e-5, (700, 5))).astype(
        dtype
    )
    weights = random.random(700)
    assert_totals(run(cuda, "assign", points, weights, centres), points, weights, centres, 1e-11)


def test_private_totals_keep_to_their_budget(stand_in, monkeypatch):
    cuda, (points, weights) = select_backend("cuda"), lattice(2000, 4, np.float32)
    row = 8 * (1000 * 4 + 1000 + 1)
    monkeypatch.setattr(kmeans, "_TOTALS_BYTES", 2 * row)
    arguments = [cuda.asarray(array) for array in (points, weights, points[None, :1000])]
    before = stand_in.peak_bytes = stand_in.live_bytes
    cuda.assign(*arguments)
    assert stand_in.peak_bytes - before < 4 * row  # two blocks' totals, their sum, and the labels


@DTYPES
@pytest.mark.parametrize(
    ("n", "d", "trials", "runs"), [(1, 1, 1, 1), (2300, 3, 4, 1), (257, 33, 9, 2), (9, 2, 3, 64)]
)
def test_try_seeds(cuda, n, d, trials, runs, dtype):
    points, weights = lattice(n, d, dtype)
    nearest, random = np.full((runs, n), np.inf, dtype), np.random.default_rng(1)
    for _ in range(2):
        candidates = random.integers(n, size=(runs, trials))
        outcomes = np.minimum(distances(points, points[candidates]), nearest[:, None])
        best = np.arange(runs), (outcomes @ weights).argmin(axis=1)
        chosen, nearest = assert_matches_twin(
            cuda, "try_seeds", points, weights, nearest, candidates
        )
        np.testing.assert_array_equal(chosen, candidates[best])
        np.testing.assert_array_equal(nearest, outcomes[best])


def test_a_seed_is_at_distance_zero_from_its_copies(cuda):
    points = np.random.default_rng(0).normal(1000, 1, (3, 40)).astype(np.float32)[[0, 1, 0, 2]]
    unseeded = np.full((1, 4), np.inf, np.float32)
    _, nearest = run(cuda, "try_seeds", points, np.ones(4), unseeded, np.array([[2]]))
    np.testing.assert_allclose(nearest, distances(points, points[[2]]), 1e-6)


def test_the_host_never_waits_for_a_round(stand_in):
    cuda = select_backend("cuda")
    points, weights = map(cuda.asarray, lattice(600, 3, np.float32))
    stand_in.syncs = 0
    unseeded = cuda.xp.full((1, 600), np.inf, np.float32)
    seeds, _ = cuda.try_seeds(points, weights, unseeded, cuda.xp.arange(3)[None])
    result = cuda.assign(points, weights, points[seeds][None])
    assert stand_in.syncs == 0
    assert not CPU.asarray(result.labels).any()
