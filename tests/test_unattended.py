"""Memory, threads and streams."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import gpumod
from gpumod.backend import select_backend
from gpumod.datasets import planted_partition

SHORTAGE = r"needs (about|over) [\d.,]+ [MG]iB and [\d.,]+ [MG]iB is free\. Ask for fewer"


@pytest.fixture(scope="module")
def graph():
    return planted_partition(3000, 4, 12)[0]


def test_a_job_that_cannot_fit_is_refused_before_the_solve(graph, monkeypatch):
    backend = select_backend("cpu", work=graph.adjacency.entries)
    monkeypatch.setattr(backend, "free_memory", lambda: 2**20)
    monkeypatch.setattr(backend, "prepare_product", None)
    with pytest.raises(gpumod.InsufficientMemory, match=SHORTAGE):
        gpumod.cluster(graph, 64)


def test_running_out_midway_says_the_same_and_holds_nothing(graph, stand_in, monkeypatch):
    monkeypatch.setattr("gpumod.pipeline.eigen.require_memory", lambda *_: None)
    resident = graph.to("cuda")
    expected = gpumod.cluster(resident, 12).labels
    held = stand_in.live_bytes
    stand_in.limit = held + 600_000
    with pytest.raises(gpumod.InsufficientMemory, match=SHORTAGE) as caught:
        gpumod.cluster(resident, 12)
    assert "over" in str(caught.value)
    assert stand_in.live_bytes < held + 50_000
    stand_in.limit = 2**32
    assert np.array_equal(gpumod.cluster(resident, 12).labels, expected)


@pytest.mark.parametrize(
    "call",
    [gpumod.cluster, gpumod.diagnose, gpumod.spectrum, partial(gpumod.sweep, ks=[3, 9])],
    ids=["cluster", "diagnose", "spectrum", "sweep"],
)
def test_a_shortage_does_not_hold_the_graph_that_was_sent_to_the_gpu(graph, stand_in, call):
    gc.collect()
    held = stand_in.live_bytes
    stand_in.limit = held + graph.adjacency.nbytes + 200_000
    with pytest.raises(gpumod.InsufficientMemory) as caught:
        call(graph, device="cuda")
    assert stand_in.peak_bytes > held + graph.adjacency.nbytes
    assert stand_in.live_bytes == held and caught.match(SHORTAGE)


@pytest.mark.parametrize("solver", ["chebyshev", "lobpcg", "lanczos"])
def test_the_estimate_is_near_the_true_peak(graph, stand_in, solver, monkeypatch):
    estimates = []
    monkeypatch.setattr(
        "gpumod.pipeline.eigen.require_memory", lambda _, size: estimates.append(size)
    )
    gpumod.cluster(graph, 24, solver=solver, tol=0.03, device="cuda")
    assert 0.7 < stand_in.peak_bytes / estimates[0] < 1.3


def test_a_hundred_calls_leak_nothing(cuda):
    graph, pool = planted_partition(40, 2, 8)[0], cuda.xp.get_default_memory_pool()
    gc.collect()
    before = pool.used_bytes()
    for _ in range(100):
        gpumod.cluster(graph, 2, device="cuda")
    assert pool.used_bytes() == before


def test_two_threads_give_the_same_answers(graph, device):
    shared = graph.to(device)
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda k: gpumod.cluster(shared, k).labels, (3, 4)))
    assert np.array_equal(found, [gpumod.cluster(graph, k, device=device).labels for k in (3, 4)])


def test_the_callers_stream_gives_the_same_answer(graph, cuda):
    expected = gpumod.cluster(graph, 4, device="cuda").labels
    with cuda.xp.cuda.Stream(non_blocking=True):
        assert np.array_equal(gpumod.cluster(graph, 4, device="cuda").labels, expected)
