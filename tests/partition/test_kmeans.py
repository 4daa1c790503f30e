import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from sklearn.cluster import KMeans

from gpumod import InputError, weighted_kmeans
from gpumod.backend import select_backend
from gpumod.backend.randomness import Rng
from gpumod.partition.kmeans import kmeans
from tests.oracles import same_partition


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-10)])
def test_agrees_with_scikit_learn_from_the_same_centres(dtype, error, device):
    random = np.random.default_rng(0)
    points, weights = random.normal(5, size=(700, 5)).astype(dtype), random.exponential(size=700)
    peer = KMeans(7, init=points[:7], n_init=1, tol=0).fit(points, sample_weight=weights)
    ours = weighted_kmeans(points, 7, weights, init=points[:7], tol=0, device=device)
    assert np.array_equal(ours.labels, peer.labels_)
    assert ours.centers == approx(peer.cluster_centers_, abs=error)
    assert ours.inertia == approx(peer.inertia_, rel=error)


def test_weights_equal_repeats_and_zero_weights_count_for_nothing():
    random = np.random.default_rng(1)
    points, counts = random.normal(size=(200, 3)), random.integers(0, 4, 200)
    start = points[counts > 0][:5]
    weighted = weighted_kmeans(points, 5, counts, init=start, tol=0)
    repeated = weighted_kmeans(np.repeat(points, counts, axis=0), 5, init=start, tol=0)
    assert weighted.centers == approx(repeated.centers)


def test_an_empty_cluster_starts_again(device):
    points = np.array([[0.0], [0.1], [5.0], [5.1], [9.0], [9.1]])
    fit = weighted_kmeans(points, 3, init=[[0.0], [6.0], [1e3]], device=device)
    assert same_partition(fit.labels, np.arange(6) // 2)


@pytest.mark.parametrize("distinct", [1, 3])
def test_fewer_distinct_points_than_k(distinct, device):
    fit = weighted_kmeans(np.repeat(np.eye(distinct), 9, axis=0), 7, device=device)
    assert set(fit.labels.tolist()) == set(range(7))
    assert fit.inertia == approx(0, abs=1e-12)


def test_one_repeated_point_from_given_centres(device):
    fit = weighted_kmeans(np.ones((5, 2), np.float32), 2, init=[[0, 0], [9, 9]], device=device)
    assert set(fit.labels.tolist()) == {0, 1}
    assert (fit.centers == 1).all()


def test_every_one_of_many_noisy_clusters_is_found():
    random, truth = np.random.default_rng(2), np.repeat(np.arange(100), 30)
    points = np.eye(100)[truth] + random.normal(0, 0.08, (3000, 100))
    assert same_partition(weighted_kmeans(points.astype(np.float32), 100).labels, truth)


def test_the_sample_does_not_miss_a_tiny_far_cluster(device):
    points = np.random.default_rng(3).normal(size=(40_000, 2))
    points[:2] += 1000
    labels = weighted_kmeans(points, 2, device=device).labels
    assert same_partition(labels, np.arange(40_000) < 2)


def test_the_largest_k():
    fit = weighted_kmeans(np.random.default_rng(4).normal(size=(1100, 2)), 1024, max_iter=3)
    assert len(np.unique(fit.labels)) == 1024


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e-30, np.float32), (1e30, np.float32), (1e-200, float), (1e200, float)]
)
def test_scale_does_not_matter(scale, dtype, device):
    truth = np.arange(60) % 3
    points = (np.eye(3)[truth] * scale).astype(dtype)
    fit = weighted_kmeans(points, 3, np.full(60, scale), device=device)
    assert same_partition(fit.labels, truth)


def test_a_distant_origin_does_not_matter(device):
    truth = np.arange(60) % 3
    points = (np.eye(3)[truth] + 1e6).astype(np.float32)
    fit = weighted_kmeans(points, 3, device=device)
    assert same_partition(fit.labels, truth)
    assert np.array_equal(fit.centers[fit.labels], points)


@pytest.mark.parametrize(("apart", "operations", "waits"), [(10, 40, 3), (0, 150, 8)])
def test_what_it_asks_of_a_gpu(apart, operations, waits, stand_in):
    """With clear clusters, and with none."""
    cuda, random, n = select_backend("cuda"), np.random.default_rng(5), 20_000 if apart else 16_000
    points = apart * np.eye(16, 15)[np.arange(n) % 16] + random.normal(size=(n, 15))
    points, weights = cuda.asarray(points, np.float32), cuda.asarray(random.exponential(size=n))
    stand_in.reset()
    kmeans(cuda, points, weights, 16, Rng(cuda, 0))
    assert stand_in.operations <= operations
    assert stand_in.syncs <= waits


def test_a_small_input_does_not_load_numba():
    code = (
        "import sys, gpumod; gpumod.weighted_kmeans([[0], [1]], 2); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_cupy_in_gives_cupy_out(cuda):
    fit = weighted_kmeans(cuda.asarray(np.eye(4)), 4)
    assert isinstance(fit.labels, cuda.xp.ndarray)
    assert isinstance(fit.centers, cuda.xp.ndarray)


@pytest.mark.parametrize(
    ("points", "k", "options", "message"),
    [
        (np.ones(4), 2, {}, "2-D"),
        (np.eye(3), 4, {}, "at most 3"),
        (np.eye(3), 0, {}, "at least 1"),
        (np.full((3, 2), np.nan), 2, {}, "NaN"),
        (np.eye(3), 2, {"weights": [1, -1, 1]}, "weights"),
        (np.eye(3), 2, {"weights": [1, 1]}, "weights"),
        (np.eye(3), 2, {"init": np.eye(3)}, "init"),
    ],
)
def test_bad_input(points, k, options, message):
    with pytest.raises(InputError, match=message):
        weighted_kmeans(points, k, **options)
