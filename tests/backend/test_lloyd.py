"""The k-means steps: CUDA and compiled against the reference, and that against brute force."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from gpumod.backend import CPU, select_backend
from gpumod.backend.checks.lloyd import checks
from gpumod.backend.compiled import COMPILED
from gpumod.backend.contract.lloyd import Points, Sample
from gpumod.backend.cuda import lloyd as launches
from gpumod.backend.cuda.catalogue import kernels
from gpumod.backend.cuda.launcher import Launcher
from gpumod.backend.randomness import Rng
from gpumod.partition.kmeans import kmeans
from gpumod.runtime import threads
from tests.backend.cases import arrays, assert_identical, assert_matches_twin, run, to

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
KINDS = pytest.mark.parametrize("kind", [Sample, Points])  # in one block if it fits, and in many


def lattice(n, d, dtype, kind=Sample):
    """Small whole numbers: every distance and sum is exact, and many distances tie."""
    random = np.random.default_rng(0)
    rows, weights = random.integers(-3, 4, (n, d)).astype(dtype), random.integers(4, size=n)
    weights[0] = 1
    frame = np.append(random.integers(-1, 2, d), [2.0, 1.0])
    columns = ((rows - frame[:d]) * 2).T.astype(dtype, order="C")
    return as_kind(kind, Sample(rows, weights.astype(float), frame, columns))


def as_kind(kind, sample):
    return sample if kind is Sample else Points(sample.rows, sample.weights, sample.frame)


def blobs(n, d, k, dtype, noise=0.1):
    random = np.random.default_rng(0)
    rows = random.normal(5, 1, (k, d))[np.arange(n) % k] + random.normal(0, noise, (n, d))
    return rows.astype(dtype), random.exponential(size=n) * (np.arange(n) % 7 != 3)


def distances(sample, centres):
    return ((centres[:, None, :] - sample.columns.T) ** 2).sum(axis=-1)


def assert_all_agree(cuda, step, *arguments, tolerance=0.0):
    """Returns what the reference found."""
    assert_matches_twin(cuda, step, *arguments, tolerance=tolerance)
    expected, compiled = (getattr(backend, step)(*arguments) for backend in (CPU, COMPILED))
    for one, other in zip(arrays(compiled), arrays(expected), strict=True):
        slack = tolerance * abs(other).max() if other.dtype.kind == "f" else 0
        np.testing.assert_allclose(one, other, 0, slack, equal_nan=False, strict=True)
    return expected


@DTYPES
@pytest.mark.parametrize(
    ("n", "d", "count"), [(1, 1, 1), (257, 3, 300), (20, 300, 7), (2300, 5, 260), (34_000, 1, 9)]
)
def test_survey(cuda, n, d, count, dtype):
    rows, weights = blobs(n, d, 3, dtype)
    tolerance = 100 * np.finfo(dtype).eps + 1e-12
    points, sample = assert_all_agree(cuda, "survey", rows, weights, count, 5, tolerance=tolerance)
    mean = np.average(rows, 0, weights)
    variance = np.average((rows - mean) ** 2, 0, weights).mean()
    assert points.rows is rows and len(sample.rows) == min(n, count)
    assert points.frame[:d] == approx(mean, 1e-6)
    assert points.frame[-1] ** 0.5 / points.frame[d] == approx(variance**0.5, 1e-5)
    assert abs(sample.columns).max() <= 2


def test_a_sample_estimates_the_mass_and_the_inertia():
    rows, weights = blobs(20_000, 4, 6, np.float64)
    rows[:3] += 100
    (_, few), (_, every) = (CPU.survey(rows, weights, count, 0) for count in (2000, 20_000))
    centres = every.columns.T[10:13]
    assert few.weights.min() > 0
    assert few.weights.sum() == approx(weights.sum(), 0.03)
    inertia = distances(every, centres).min(axis=0) @ weights
    assert distances(few, centres).min(axis=0) @ few.weights == approx(inertia, 0.03)


def test_a_sample_of_one_repeated_point(cuda):
    _, sample = assert_all_agree(cuda, "survey", np.full((600, 2), 7.0), np.ones(600), 30, 0)
    assert not sample.columns.any() and sample.weights.sum() == 600


@DTYPES
@pytest.mark.parametrize("in_one_block", [True, False])
@pytest.mark.parametrize(
    ("n", "d", "count", "trials", "runs"),
    [(1, 1, 1, 1, 1), (4300, 3, 3, 4, 1), (257, 33, 3, 19, 2), (9, 1, 9, 3, 5)],
)
def test_seeds(cuda, monkeypatch, n, d, count, trials, runs, in_one_block, dtype):
    if not in_one_block:
        monkeypatch.setattr(launches, "_BLOCK_ROUND", 0)
    sample = lattice(n, d, dtype)
    seeds = assert_all_agree(cuda, "add_seeds", sample, None, runs, count, trials, 1)
    known = CPU.lloyd(sample, seeds[:1], 0, 0)
    more = assert_all_agree(cuda, "add_seeds", sample, known, runs, 2, trials, 2)
    assert more.shape == (runs, count + 2, d) and (more[:, :count] == seeds[0]).all()
    assert not distances(sample, more[-1]).min(axis=1).any()  # each is a point


def test_with_enough_trials_a_seed_is_the_best_point():
    _, sample = CPU.survey(blobs(8, 3, 8, np.float64)[0], np.arange(1.0, 9), 8, 0)
    (seeds,) = CPU.add_seeds(sample, None, 1, 4, 500, 0)
    for count in range(1, 4):
        nearest = distances(sample, seeds[:count]).min(axis=0)
        costs = np.minimum(distances(sample, sample.columns.T), nearest) @ sample.weights
        assert np.array_equal(seeds[count], sample.columns[:, costs.argmin()])


@DTYPES
@KINDS
@pytest.mark.parametrize(
    ("n", "d", "k", "runs"),
    [
        (1, 1, 1, 1),
        (2300, 3, 5, 1),
        (257, 32, 32, 2),
        (140, 33, 33, 1),
        (90, 34, 130, 1),
        (20, 600, 3, 1),
        (9, 2, 3, 20),
    ],
)
def test_one_pass(cuda, n, d, k, runs, kind, dtype):
    sample = lattice(n, d, dtype)
    starts = np.random.default_rng(1).integers(-6, 7, (runs, k, d)).astype(float)
    found = assert_all_agree(cuda, "lloyd", as_kind(kind, sample), starts, 0.0, 0)
    inertia = [distances(sample, centres).min(axis=0) @ sample.weights for centres in starts]
    np.testing.assert_array_equal(found.centres, starts[np.argmin(inertia)])
    np.testing.assert_array_equal(found.labels, distances(sample, found.centres).argmin(axis=0))
    members = (found.labels == np.arange(k)[:, None]) * sample.weights
    np.testing.assert_array_equal(found.masses, members.sum(axis=1))
    assert found.means * found.masses[:, None] == approx(members @ sample.columns.T)
    assert found.outcome.tolist() == [min(inertia), 0]


@KINDS
def test_the_most_clusters(cuda, kind):
    sample = CPU.survey(blobs(1030, 2, 1030, np.float64)[0], np.ones(1030), 1030, 0)[1]
    points, starts = as_kind(kind, sample), sample.columns.T[None, :1024].copy()
    found = to(CPU, cuda.lloyd(to(cuda, points), cuda.asarray(starts), 0.0, 1))
    np.testing.assert_array_equal(found.labels, CPU.lloyd(points, starts, 0.0, 1).labels)


@KINDS
@pytest.mark.parametrize(("tol", "max_iter"), [(0.0, 100), (0.05, 100), (0.0, 4), (1e9, 2**40)])
def test_each_run_stops_by_itself(cuda, tol, max_iter, kind):
    _, sample = CPU.survey(*blobs(300, 2, 1, np.float64), 300, 0)
    points, starts = as_kind(kind, sample), sample.columns.T[:12].reshape(3, 4, 2)
    best = assert_all_agree(cuda, "lloyd", points, starts, tol, max_iter, tolerance=1e-12)
    alone = [CPU.lloyd(points, start[None], tol, max_iter).outcome.tolist() for start in starts]
    assert best.outcome == approx(min(alone))
    assert 1 <= best.outcome[1] <= max_iter


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_skipping_points_near_their_centre_changes_nothing(noise):
    points, sample = CPU.survey(*blobs(3000, 6, 60, np.float64, noise), 3000, 0)
    starts = sample.columns.T[None, :120:2]
    found, expected = (backend.lloyd(points, starts, 0.0, 100) for backend in (COMPILED, CPU))
    assert expected.outcome[1] > 3
    np.testing.assert_array_equal(found.labels, expected.labels)
    assert found.outcome == approx(expected.outcome)


@KINDS
def test_empty_clusters_take_the_points_served_worst(cuda, kind):
    rows, weights = np.array([[0.0], [1], [5], [3], [4], [9]]), np.array([1.0, 1, 1, 1, 2, 0])
    sample = Sample(rows, weights, np.array([0.0, 1, 1]), rows.T.copy())
    starts = np.array([[[50.0], [0], [60]]])
    found = assert_all_agree(cuda, "lloyd", as_kind(kind, sample), starts, 0.0, 0)
    assert found.means.ravel() == approx([4, 17 / 6, 3])


@DTYPES
@KINDS
def test_inertia_of_tight_clusters_does_not_cancel(cuda, kind, dtype):
    _, sample = CPU.survey(*blobs(700, 5, 6, dtype, 1e-5), 700, 0)
    points, centres = as_kind(kind, sample), sample.columns.T[:6].astype(float)
    inertia = distances(sample, centres).min(axis=0) @ sample.weights
    arguments = (points, centres[None], 0.0, 0)
    for found in run(cuda, "lloyd", *arguments), CPU.lloyd(*arguments), COMPILED.lloyd(*arguments):
        assert found.outcome[0] == approx(inertia, 1e-6, 0)


@pytest.mark.parametrize(("count", "d", "k"), [(1, 1, 1), (2, 1, 1), (19, 300, 16), (270, 2, 262)])
def test_merging(cuda, count, d, k):
    assert_all_agree(cuda, "merge_centres", *blobs(count, d, 9, float), k, tolerance=1e-12)


def test_each_merge_adds_least_to_the_inertia():
    centres, masses = blobs(12, 3, 12, float)
    masses += 0.1
    groups = [[c] for c in range(12)]

    def mean(group):
        return np.average(centres[group], 0, masses[group])

    def inertia(group):
        return ((centres[group] - mean(group)) ** 2).sum(axis=1) @ masses[group]

    while len(groups) > 2:
        pairs = combinations(groups, 2)
        a, b = min(pairs, key=lambda p: inertia(p[0] + p[1]) - inertia(p[0]) - inertia(p[1]))
        groups.remove(b)
        a += b
        expected = np.array([mean(group) for group in groups])
        assert CPU.merge_centres(centres, masses, len(groups)) == approx(expected)


def test_private_totals_keep_to_their_budget(stand_in, monkeypatch):
    cuda, points = select_backend("cuda"), lattice(2000, 4, np.float32, Points)
    row = 8 * (1000 * 4 + 1000 + 1)
    monkeypatch.setattr(launches, "_TOTALS_BYTES", 2 * row)
    arguments = to(cuda, (points, points.rows[None, :1000].astype(float)))
    before = stand_in.peak_bytes = stand_in.live_bytes
    cuda.lloyd(*arguments, 0.0, 0)
    assert stand_in.peak_bytes - before < 5 * row  # two blocks' totals, and the result


def test_a_small_sample_is_seeded_and_iterated_with_no_wait(stand_in):
    cuda = select_backend("cuda")
    sample = to(cuda, lattice(600, 3, np.float32))
    stand_in.reset()
    cuda.lloyd(sample, cuda.add_seeds(sample, None, 4, 9, 3, 0), 0.0, 100)
    assert (stand_in.operations, stand_in.syncs) == (3, 0)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    rows, weights = blobs(30_000, 40, 20, np.float32, 1.0)
    fits = []
    for cores in (1, 2, 5):
        with ThreadPoolExecutor(cores) as pool:
            monkeypatch.setattr(threads, "_pool", lambda process, given=(pool, cores): given)
            fits.append(kmeans(COMPILED, rows, weights, 20, Rng(COMPILED, 0)))
        assert_identical(fits[-1], fits[0])
        assert fits[-1].inertia == fits[0].inertia


def test_the_compiled_steps_do_not_copy_the_points():
    rows, weights = blobs(200_000, 40, 3, np.float32)
    kmeans(COMPILED, rows[:100], weights[:100], 3, Rng(COMPILED, 0))  # compiles
    tracemalloc.start()
    try:
        kmeans(COMPILED, rows, weights, 3, Rng(COMPILED, 0))
        assert tracemalloc.get_traced_memory()[1] < rows.nbytes / 2
    finally:
        tracemalloc.stop()


def test_the_checks_pass_and_launch_every_kernel(cuda, monkeypatch):
    launched, launch = set(), Launcher.__call__

    def record(self, name, *arguments):
        launched.add(name)
        launch(self, name, *arguments)

    monkeypatch.setattr(Launcher, "__call__", record)
    for _, check in (*checks(cuda), *checks(COMPILED)):
        check()
    files = {"survey.cu", "seeds.cu", "lloyd.cu", "assign.cu", "ward.cu"}
    assert launched == {name for name, kernel in kernels().items() if kernel.file in files}


def test_a_check_fails_on_a_wrong_result(monkeypatch):
    def wrong(self, *arguments):
        found = CPU.lloyd(*arguments)
        return replace(found, labels=found.labels[::-1])

    monkeypatch.setattr(type(COMPILED), "lloyd", wrong)
    with pytest.raises(AssertionError, match="labels"):
        dict(checks(COMPILED))["k-means: iteration in one block"]()
