"""The exact search: every backend finds the reference's neighbours, rank for rank."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpumod.backend import CPU, select_backend
from gpumod.backend.contract.nearest import Frame
from gpumod.backend.screen import prepare_search, sketch_queries
from tests.backend.cases import assert_matches_twin


def search(backend, rows, queries, count, scale=1.0):
    frame = Frame(backend.asarray(np.zeros(rows.shape[1])), scale)
    return backend.nearest(backend.prepare_search(rows, frame), queries, count)


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def awkward(kind):
    rows = normal(260, 11)
    if kind == "ties":
        return rows[:, :3].round()
    if kind == "far from the origin":  # the float32 product keeps no digit of a distance
        return rows + 1e6
    if kind == "unequal columns":
        return rows * np.logspace(-6, 6, 11)
    if kind == "underflow":
        return rows * 1e-25
    rows[::7] *= 1e30  # clipped in the sketch
    return rows


KINDS = ["ties", "far from the origin", "unequal columns", "underflow", "overflow"]


def test_the_reference_matches_scipy():
    rows, queries = normal(400, 5), normal(300, 5)
    np.testing.assert_array_equal(
        search(CPU, rows, queries, 7), cdist(queries, rows).argsort()[:, :7]
    )


def test_a_tie_goes_to_the_lower_row():
    rows = np.array([[1.0], [0], [-1], [0], [1]])
    assert search(CPU, rows, rows[1:2], 4).tolist() == [[1, 3, 0, 2]]


@pytest.mark.parametrize(
    ("points", "queries", "width", "count", "dtype"),
    [
        (1, 1, 1, 1, np.float32),
        (128, 129, 7, 3, np.float64),
        (129, 3, 8, 129, np.float32),
        (1030, 5, 17, 16, np.float64),
    ],
)
def test_odd_shapes_match_the_reference(backend, points, queries, width, count, dtype):
    rows, queries = normal(points, width).astype(dtype), normal(queries, 2 * width).astype(dtype)
    assert_matches_twin(backend, lambda on, x, y: search(on, x, y[:, ::2], count), rows, queries)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_rounding_never_loses_a_neighbour(backend, kind, dtype):
    rows = awkward(kind).astype(dtype)
    found = search(backend, backend.asarray(rows), backend.asarray(rows), 9)
    np.testing.assert_array_equal(CPU.asarray(found), search(CPU, rows, rows, 9))


def test_distances_too_large_for_float64_are_ties(backend):
    rows = np.array([[1e308], [-1e308], [0], [1e300]])
    found = search(backend, backend.asarray(rows), backend.asarray(rows[:2]), 4)
    assert CPU.asarray(found).tolist() == [[0, 1, 2, 3], [1, 0, 2, 3]]


@pytest.mark.parametrize("kind", ["ordinary", *KINDS])
def test_the_screen_bounds_every_distance_from_below(kind):
    rows = normal(260, 11) if kind == "ordinary" else awkward(kind)
    screen = prepare_search(CPU, rows, Frame(np.zeros(rows.shape[1]), 1.0))
    sketch, halves = sketch_queries(CPU, screen, rows)
    bounds = 2 * (halves[:, None] - sketch @ screen.sketch.T)
    distances = cdist(rows, rows[screen.order], "sqeuclidean")
    assert (bounds <= distances).all()
    if kind == "ordinary":  # or it would be right, but rule nothing out
        assert (bounds > distances - 1e-3).all()


def test_memory_does_not_grow_with_the_pairs(stand_in):
    gpu = select_backend("cuda")
    rows = gpu.asarray(normal(2000, 3))
    search(gpu, rows, rows, 4)
    assert stand_in.peak_bytes < 2000**2 / 4
