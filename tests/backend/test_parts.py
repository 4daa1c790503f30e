"""Refining and bisecting parts: each backend against the reference, and that by brute force."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpumod
from gpumod.backend import CPU, select_backend
from gpumod.backend.contract import parts as contract
from gpumod.backend.contract.parts import STAYS, Refining
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.host import compiled_backend
from gpumod.backend.reference import parts
from gpumod.partition.levels import level_of as finest
from tests.backend.cases import (
    assert_identical,
    assert_matches_twin,
    dense,
    level_of,
    matrix,
    partition,
    to,
)


@st.composite
def small_cases(draw):
    """Ties, empty parts, nodes with no edge and bounds that cannot be met are all common."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = int(random.integers(2, 40))
    k = int(random.integers(1, min(n, 9) + 1))
    source = random.integers(n - 1, size=random.integers(1, 4 * n), dtype=np.int32)
    weight = random.integers(1, 4, len(source)) * 1.0 if draw(st.booleans()) else None
    links = CPU.symmetric_csr(source, random.integers(source + 1, n, dtype=np.int32), weight, n)
    level = draw(st.sampled_from([finest, level_of]))(links)
    mean = float(level.totals[:, 2].sum()) / k
    least = draw(st.sampled_from([1, mean // 1]))
    most = -(-mean // 1) + draw(st.sampled_from([0, 1, 5]))
    loss = draw(st.sampled_from([0.25, 0.75]))
    labels = random.integers(random.integers(1, k + 1), size=n, dtype=np.int32)
    return level, labels, k, Refining(draw(st.integers(0, 2**64 - 1)), least, most, loss, 2, 0.01)


def cut_of(level, labels):
    return dense(level.links)[labels[:, None] != labels].sum() / 2


def judged(level, labels, k, rules):
    sizes = np.bincount(labels, level.totals[:, 2], k)
    return abs(sizes - sizes.clip(rules.least, rules.most)).sum(), cut_of(level, labels)


@settings(max_examples=100)
@given(small_cases())
def test_the_reference_keeps_its_promises(case):
    (level, start, k, rules), (labels, sizes) = case, CPU.refine_parts(*case)
    assert np.array_equal(sizes, np.bincount(labels, level.totals[:, 2], k))
    assert judged(level, labels, k, rules) <= judged(level, start, k, rules)
    if level.totals[:, 2].max() == 1:
        assert judged(level, labels, k, rules)[0] == 0


@settings(max_examples=25)
@given(small_cases())
def test_a_proposal_is_confirmed_if_it_loses_nothing_after_the_better_ones(case):
    level, labels, k, rules = case
    targets, gains = parts.propose(level, labels, k, np.zeros(level.size, bool), rules.loss)
    expected, made = labels.copy(), labels.copy()
    for node in sorted(np.flatnonzero(targets != STAYS), key=lambda node: -gains[node]):
        alone = [np.where(np.arange(level.size) == node, part, labels) for part in range(k)]
        others = [cut_of(level, alone[x]) for x in range(k) if x != labels[node]]
        assert gains[node] == cut_of(level, labels) - min(others)
        before, made[node] = cut_of(level, made), targets[node]
        if cut_of(level, made) <= before:
            expected[node] = targets[node]
    assert np.array_equal(parts.confirm(level, labels, targets, gains), expected)


@settings(max_examples=30)
@given(case=small_cases())
def test_small_graphs(backend, case):
    assert_identical(to(CPU, backend.refine_parts(*to(backend, case))), CPU.refine_parts(*case))


@pytest.mark.parametrize(
    ("shape", "k", "least"),
    [
        (("ragged", "whole", np.int64), 5, 0.9),
        (("dense", None, np.int64), 70, 0.0),
        (("hubs", "whole", np.int32), 200, 0.7),
    ],
)
def test_awkward_matrices(backend, shape, k, least):
    level = level_of(matrix(*shape))
    labels, mean = partition(level.links, k), float(level.totals[:, 2].sum()) / k
    rules = Refining(2**63 + 5, max(1, least * mean // 1), 1.1 * mean // 1 + 1, 0.75, 1, 0.2)
    moved, _ = assert_matches_twin(backend, "refine_parts", level, labels, k, rules)
    assert judged(level, moved, k, rules) < judged(level, labels, k, rules)


def test_hubs_among_thousands_of_parts(backend):
    random, n, k = np.random.default_rng(0), 3000, 2500
    degrees = [42, 43, 170, 171, 1365, 1366, 2900]  # around each size of table
    hubs = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    leaves = np.concatenate([10 + random.permutation(n - 10)[:degree] for degree in degrees])
    weights = random.integers(1, 1000, len(hubs)) * 1.0
    level = finest(CPU.symmetric_csr(hubs, leaves.astype(np.int32), weights, n))
    case = level, np.arange(n, dtype=np.int32) % k, k, Refining(3, 0, 3, 0.75, 1, 0.5)
    got = to(CPU, backend.refine_parts(*to(backend, case)))
    assert_identical(got, CPU.refine_parts(*case))
    assert not np.array_equal(got[0], case[1])


def test_the_compiled_tasks_change_nothing(monkeypatch):
    level = finest(gpumod.datasets.planted_partition(8000, 16)[0].linked.to(CPU))
    case = level, partition(level.links, 12), 16, Refining(1, 480, 515, 0.75, 1, 0.05)
    expected = CPU.refine_parts(*case)
    for threads in (1, 3):
        monkeypatch.setattr("gpumod.backend.compiled.parts.pool_size", lambda count=threads: count)
        assert_identical(compiled_backend().refine_parts(*case), expected)


def test_what_a_level_asks_of_a_gpu(stand_in):
    graph, blocks = gpumod.datasets.planted_partition(4000, 16)
    cuda, level = select_backend("cuda"), finest(graph.linked.to(CPU))
    astray = np.random.default_rng(0).random(level.size) < 0.02
    labels = np.where(astray, partition(level.links, 16), blocks.astype(np.int32))
    sent = to(cuda, (level, labels, 16, Refining(0, 1, 252, 0.25, 2, 0.003)))
    stand_in.reset()
    cuda.refine_parts(*sent)
    assert stand_in.operations <= 235 and stand_in.syncs <= 15
    assert not stand_in.slow_reductions


def test_the_kernel_has_the_buckets_of_the_contract():
    for name in ("BUCKETS", "BUCKET_SHIFT", "LOWEST_BUCKET"):
        assert constant("parts.cu", name) == getattr(contract, name)


@pytest.mark.parametrize(
    ("shape", "k"), [(("ragged", "whole", np.int64), 7), (("hubs", None, np.int32), 3)]
)
def test_every_backend_makes_the_same_bisections(backend, shape, k):
    level = level_of(matrix(*shape))
    most = 1.05 * level.totals[:, 2].sum() / k // 1
    labels = backend.bisect_recursively(level.to(backend), k, 1, most, 2**63 + 5)
    assert np.array_equal(labels, CPU.bisect_recursively(level, k, 1, most, 2**63 + 5))
    assert np.bincount(labels, level.totals[:, 2]).max() <= most


@pytest.mark.parametrize("seed", range(4))
def test_a_bisection_of_a_dozen_nodes_is_within_an_edge_of_the_best(seed):
    level = finest(gpumod.as_graph(nx.gnm_random_graph(12, 26, seed)).adjacency)
    halves = (np.isin(np.arange(12), side) for side in combinations(range(12), 6))
    labels = CPU.bisect_recursively(level, 2, 6, 6, seed)
    assert labels.sum() == 6
    assert cut_of(level, labels) <= min(cut_of(level, each) for each in halves) + 1
