"""Totals and contraction: each backend against the reference, and that against dense algebra."""

import numpy as np
import pytest

from gpumod.backend import CPU, Level, select_backend
from gpumod.backend.cuda import coarsening
from tests.backend.cases import (
    assert_identical,
    assert_matches_twin,
    dense,
    level_of,
    matrix,
    partition,
    run,
    to,
)

# One group, huge groups, tiny ones, and far more labels than are in use.
CASES = [
    ("one edge", None, np.int32, 1),
    ("one edge", None, np.int64, 7),
    ("ragged", "whole", np.int64, 5000),
    ("dense", None, np.int64, 100),
    ("hubs", "whole", np.int32, 16),
    ("hubs", None, np.int32, 1400),
]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]} in {case[3]}")


def start(name, weights, offsets, k):
    links = matrix(name, weights, offsets)
    return level_of(links), partition(links, k), k


def assert_contracts(backend, level, labels, k):
    coarse, groups = run(backend, "contract", level, labels, k)
    expected, expected_groups = CPU.contract(level, labels, k)
    assert_identical((coarse.totals, groups), (expected.totals, expected_groups))
    assert np.array_equal(coarse.links.offsets, expected.links.offsets)
    assert (coarse.total, coarse.links.indices.dtype) == (level.total, np.int32)
    assert np.array_equal(dense(coarse.links), dense(expected.links))
    return coarse


@each_case
def test_the_reference_contracts_as_dense_algebra_does(case):
    level, labels, k = start(*case)
    used, places = np.unique(labels, return_inverse=True)
    members = np.eye(len(used))[places]
    between, totals = members.T @ dense(level.links) @ members, members.T @ level.totals
    totals[:, 0] += between.diagonal()
    np.fill_diagonal(between, 0)

    coarse, groups = CPU.contract(level, labels, k)
    assert np.array_equal(groups, places) and np.array_equal(coarse.totals, totals)
    assert np.array_equal(dense(coarse.links), between)
    assert coarse.links.entries == np.count_nonzero(between)
    assert np.array_equal(CPU.tally(level, labels, k)[used], totals)


@each_case
def test_tally(backend, case):
    assert_matches_twin(backend, "tally", *start(*case))


@each_case
def test_contract(backend, case):
    assert_contracts(backend, *start(*case))


def test_a_contracted_level_is_a_level_like_any_other(backend):
    coarse = assert_contracts(backend, *start("ragged", "whole", np.int32, 200))
    labels = partition(coarse.links, 3)
    assert_matches_twin(backend, "components", coarse.links, labels)
    point = assert_contracts(backend, coarse, 0 * labels, 1)
    assert assert_contracts(backend, point, np.zeros(1, np.int32), 1).links.entries == 0


@pytest.mark.parametrize("k", [1, 16, 1400])
def test_a_large_level_gets_only_the_slots_that_it_needs(cuda, monkeypatch, k):
    monkeypatch.setattr(coarsening, "SPARE_SLOTS", 0)
    assert_contracts(cuda, *start("hubs", "whole", np.int32, k))


@pytest.mark.parametrize(("spare_slots", "waits"), [(coarsening.SPARE_SLOTS, 1), (0, 2)])
def test_what_a_contraction_asks_of_a_gpu(stand_in, monkeypatch, spare_slots, waits):
    monkeypatch.setattr(coarsening, "SPARE_SLOTS", spare_slots)
    cuda = select_backend("cuda")
    arguments = to(cuda, start("hubs", None, np.int32, 400))
    stand_in.reset()
    cuda.tally(*arguments)
    assert (stand_in.operations, stand_in.syncs) == (2, 0)

    stand_in.reset()
    coarse, _ = cuda.contract(*arguments)
    assert stand_in.operations <= 12 and stand_in.syncs == waits
    assert not stand_in.slow_reductions

    stand_in.reset()
    fetched = coarse.to(CPU)
    assert stand_in.syncs == 1
    assert_identical(fetched, Level(coarse.links.to(CPU), coarse.totals.get(), coarse.total))
