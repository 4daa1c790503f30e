"""The searches for many points on the CPU, here made to take a few thousand."""

import sys
from importlib import import_module

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import gpumod
from benchmarks.points import mixture
from gpumod.backend import CPU
from gpumod.backend.host import compiled_backend
from gpumod.points.search import search
from gpumod.runtime import threads
from gpumod.runtime.progress import Phases
from tests.optional import optional

ROWS = mixture(4000, 20)[0].astype(float)


@pytest.fixture(autouse=True)
def nothing_is_quick(monkeypatch):
    monkeypatch.setattr(type(CPU), "quick_search", 0)


@pytest.fixture
def inverted():
    """The search by FAISS."""
    optional("faiss")
    return import_module("gpumod.points.inverted")


def searched(rows, queries=None, count=11, news=None):
    """What the search claims, and its real recall."""
    queries = rows if queries is None else queries
    phases = Phases(news and (lambda _, detail: news(detail)))
    with phases.phase("neighbors"):
        found = search(compiled_backend(), rows, queries, count, 0, phases)
    truth = NearestNeighbors(algorithm="ball_tree").fit(rows).kneighbors(queries[::8], count)[1]
    return found.recall, (found.rows[::8, :, None] == truth[:, None]).any(axis=1).mean()


def with_outliers(rows):
    return rows * np.where(np.arange(len(rows)) % 400, 1, 1e30)[:, None]


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        mixture(4000, 20, decay=0.6)[0].astype(float),
        ROWS * np.logspace(-3, 6, 20),
        np.c_[ROWS, np.arange(4000) % 2 * 1e7],
        with_outliers(ROWS),
    ],
    ids=["easy", "harder", "unequal columns", "groups far apart", "outliers"],
)
def test_the_index_reaches_the_recall_and_reports_it(inverted, rows):
    claimed, real = searched(rows)
    assert real >= 0.95 and claimed == pytest.approx(real, abs=0.02)


def test_new_queries_use_the_index_unless_they_are_few(inverted):
    claimed, real = searched(ROWS[:3000], ROWS[3000:])
    assert claimed >= 0.95 and real >= 0.95
    assert searched(ROWS[:3000], ROWS[3000:3100]) == (None, 1)


def test_where_an_index_would_miss_many_the_search_is_exact_and_says_so(inverted):
    news = []
    assert searched(np.random.default_rng(0).normal(size=(2000, 40)), news=news.append) == (None, 1)
    assert any("would miss too many" in detail for detail in news)


def test_a_list_that_the_index_leaves_short_is_completed(inverted, monkeypatch):
    def short(index, queries, count, probes, whole=inverted._Index.search):
        found = whole(index, queries, count, probes)
        found[::200, 3:] = -1
        return found

    monkeypatch.setattr(inverted._Index, "search", short)
    found = search(compiled_backend(), ROWS, ROWS, 11, 0, Phases())
    assert found.recall and found.rows.min() == 0


def test_few_dimensions_are_searched_exactly_with_no_faiss(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert searched(ROWS[:, :3]) == searched(ROWS[:3000, :2], ROWS[3000:, :2]) == (None, 1)
    assert not caplog.text


def test_with_no_faiss_the_search_is_exact_and_names_the_extra(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert searched(ROWS[:1500]) == (None, 1)
    assert '".[neighbors]"' in caplog.text


def test_the_seed_decides_the_graph_and_the_cores_do_not(inverted, monkeypatch):
    monkeypatch.setattr(inverted, "_BAND", 500)
    first, other = (gpumod.neighbors(ROWS, seed=seed, device="cpu") for seed in (2**70, 1))
    monkeypatch.setattr(threads, "_pool", lambda _: (None, 1))
    again = gpumod.neighbors(ROWS, seed=2**70, device="cpu")
    assert (first.to_scipy() != again.to_scipy()).nnz == 0
    assert (first.to_scipy() != other.to_scipy()).nnz > 0
    assert "with a recall of 0.9" in first.changes.notes[0]
