"""The search of all pairs: its origins, its bands and its progress."""

import re

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import gpumod
from benchmarks.points import mixture
from gpumod.backend import CPU, select_backend
from gpumod.backend.host import compiled_backend
from gpumod.backend.screen import prepare_search, sketch_queries
from gpumod.points import exact, search
from gpumod.points import sparse as products
from gpumod.points.origins import choose_origins
from gpumod.runtime import threads
from gpumod.runtime.progress import Phases
from tests.conftest import ON_A_GPU

SIZE, COUNT, WAVE = 2048, 16, 256
ROWS = mixture(SIZE, 12)[0]
TURNS = np.arange(SIZE)[:, None]

FAR_APART = {
    "two values": np.c_[ROWS, TURNS % 2 * 1e3],
    "three values": np.c_[ROWS, TURNS % 3 * 1e7],
    "an offset in one column": ROWS + (TURNS < 700) * 1e3 * np.eye(12)[0],
    "an offset in every column": ROWS + TURNS % 2 * 1e3,
}


@pytest.fixture(params=["reference", "compiled", "stand_in", ON_A_GPU])
def backend(request, monkeypatch):
    """Each with the same small wave, so that a few points take several bands and origins."""
    if request.param in ("reference", "compiled"):
        chosen = CPU if request.param == "reference" else compiled_backend()
    else:
        request.getfixturevalue(request.param)
        chosen = select_backend("cuda")
    monkeypatch.setattr(type(chosen), "query_wave", lambda _: WAVE)
    monkeypatch.setattr(exact, "_BAND_WORK", 0)
    return chosen


def nearest(backend, rows, queries, phases=None):
    rows, queries = backend.asarray(rows), backend.asarray(queries)
    frame = search.frame_of(backend, rows)
    return CPU.asarray(exact.by_all_pairs(backend, rows, queries, COUNT, frame, phases or Phases()))


def by_scipy(rows, queries):
    return cdist(queries, rows, "sqeuclidean").argsort(kind="stable")[:, :COUNT]


def passes_a_query(rows, monkeypatch):
    """The pairs that pass the screens of a search, once each query's list is final."""
    backend, passed = compiled_backend(), []
    real = type(backend).nearest

    def counting(cpu, screen, queries, count):
        found = real(cpu, screen, queries, count)
        if screen.rows is rows:
            sketch, halves = sketch_queries(CPU, screen, queries)
            gaps = (queries.astype(float) - rows[found[:, -1]]) * screen.frame.scale
            least = (halves - (gaps**2).sum(axis=1) / 2).astype(np.float32)
            passed.append((sketch @ screen.sketch.T >= least[:, None]).sum())
        return found

    with monkeypatch.context() as patch:
        patch.setattr(type(backend), "query_wave", lambda _: WAVE)
        patch.setattr(type(backend), "nearest", counting)
        nearest(backend, rows, rows)
    return sum(passed) / len(rows)


@pytest.mark.parametrize("kind", FAR_APART)
def test_hardly_more_than_the_neighbours_pass_where_groups_lie_far_apart(kind, monkeypatch):
    assert COUNT <= passes_a_query(FAR_APART[kind], monkeypatch) < COUNT + 1
    monkeypatch.setattr(exact, "choose_origins", lambda *given: given[-1].origin[None])
    assert passes_a_query(FAR_APART[kind], monkeypatch) > SIZE / 10


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", FAR_APART)
def test_several_origins_find_the_same_neighbours(backend, kind, dtype):
    rows = FAR_APART[kind].astype(dtype)
    rows[5], rows[6], rows[7] = rows[4], rows[:2].mean(axis=0), 1e30  # a tie and two strays
    assert len(origins_of(backend, rows)) > 1
    np.testing.assert_array_equal(nearest(backend, rows, rows), by_scipy(rows, rows))
    np.testing.assert_array_equal(nearest(backend, rows[::9], rows), by_scipy(rows[::9], rows))


def origins_of(backend, rows):
    rows = backend.asarray(rows)
    return choose_origins(backend, rows, rows, search.frame_of(backend, rows))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        ROWS + 1e4,
        ROWS[:, :2],
        ROWS[TURNS[:, 0] % 5],
        np.where(TURNS % 40, ROWS, TURNS * 1e300),
    ],
    ids=["plain", "all far out", "narrow", "copies", "outliers"],
)
def test_points_that_one_origin_serves_get_no_other(rows):
    assert len(origins_of(CPU, rows)) == 1


def test_a_gpu_holds_one_sketch_at_a_time_and_compiles_no_reduction(stand_in, monkeypatch):
    gpu, held = select_backend("cuda"), []

    def watching(gpu, rows, frame):
        held.append(stand_in.live_bytes)
        return prepare_search(gpu, rows, frame)

    monkeypatch.setattr(type(gpu), "prepare_search", watching)
    nearest(gpu, FAR_APART["three values"], FAR_APART["three values"])
    assert len(held) == 4 and held[-1] - held[1] < ROWS.nbytes / 10  # the first is of the origins
    assert not stand_in.slow_reductions


def percentages(news):
    return [int(re.fullmatch(r"(\d+)%, about [\d.]+ \w+ left", text)[1]) for text in news if text]


def test_progress_runs_on_from_one_origin_to_the_next(backend):
    news, rows = [], FAR_APART["two values"]
    nearest(backend, rows, rows, Phases(lambda _, detail: news.append(detail)))
    assert percentages(news) == [12, 25, 37, 50, 62, 75, 87]


@pytest.mark.parametrize(("size", "band"), [(10**7, 1), (10**6, 5), (10**3, 1024)])
def test_a_band_is_whole_waves_and_shrinks_as_the_points_grow(size, band, monkeypatch):
    monkeypatch.setattr(type(CPU), "query_wave", lambda _: WAVE)
    assert exact._bands(CPU, np.broadcast_to(0, (size, 50)), 10**6)[0] == slice(0, band * WAVE)


def test_neighbors_tells_its_listener(device, monkeypatch):
    monkeypatch.setattr(type(select_backend(device, work=ROWS.size)), "query_wave", lambda _: 512)
    monkeypatch.setattr(exact, "_BAND_WORK", 0)
    news = []
    gpumod.neighbors(ROWS, device=device, progress=lambda _, detail: news.append(detail))
    assert percentages(text for text in news if "%" in text) == [25, 50, 75]


@pytest.mark.parametrize(
    "rows", [ROWS[:, :3], sparse.csr_array(ROWS) @ sparse.eye(12, 500)], ids=["tree", "sparse"]
)
def test_the_other_exact_searches_tell_it_too(rows, monkeypatch):
    monkeypatch.setattr(type(CPU), "quick_search", 0)
    monkeypatch.setattr(search, "_TREE_BAND", 16)
    monkeypatch.setattr(products, "_PAIRS", 15 * SIZE)
    monkeypatch.setattr(threads, "_pool", lambda _: (None, 1))
    news = []
    gpumod.neighbors(rows, device="cpu", progress=lambda _, detail: news.append(detail))
    assert percentages(text for text in news if "%" in text) == [25, 50, 75]
