"""Local moving: each backend against the reference, and that against brute force."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumod.backend import CPU, Level, select_backend
from gpumod.backend.contract.moves import BATCHES, Likelihood, Modularity, Moves
from gpumod.backend.cuda import moves
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.host import compiled_backend
from gpumod.backend.reference.random import words
from gpumod.datasets import planted_partition
from tests.backend.cases import (
    assert_identical,
    assert_matches_twin,
    dense,
    level_of,
    matrix,
    partition,
    to,
)

OBJECTIVES = {
    "Q": Modularity("Q", constant=1.0),
    "fine Q": Modularity("Q", constant=1.0, resolution=2.5),
    "Q_B": Modularity("Q_B", per_node=1.0),
    "Q_N": Modularity("Q_N", per_volume=1.0),
    "Q_tau": Modularity("Q_tau", per_volume=1.0, per_node=3.7),
    "anti": Modularity("Q_tau", per_volume=1.0, per_node=3.7, sign=-1.0),
    "likelihood": Likelihood(edges=1.0, background=0.6, cost=2.0),
}


def start(level, k):
    """Labels and totals: k clusters at random, or with no k, one for each node."""
    labels = partition(level.links, k) if k else np.arange(level.size, dtype=np.int32)
    return labels, CPU.tally(level, labels, k or level.size)


def finest(links):
    return Level(
        links, np.c_[np.zeros(links.size), links.degrees, np.ones(links.size)], links.total
    )


@st.composite
def small_cases(draw):
    """Few nodes, so that ties, emptied clusters and sweeps that are undone are all common."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, k = random.integers(2, 30), random.integers(12)
    source = random.integers(n - 1, size=random.integers(1, 4 * n), dtype=np.int32)
    weight = random.integers(1, 4, len(source)) * 1.0 if draw(st.booleans()) else None
    links = CPU.symmetric_csr(source, random.integers(source + 1, n, dtype=np.int32), weight, n)
    level = draw(st.sampled_from([finest, level_of]))(links)
    labels, totals = start(level, int(k))
    anywhere, within = draw(st.sampled_from([(False, None), (True, None), (False, labels % 2)]))
    rules = Moves(
        seed=draw(st.integers(0, 2**64 - 1)),
        sweeps=draw(st.sampled_from([12, 5, 4, 1, 0])),
        settled=draw(st.sampled_from([0.0, 0.1])),
        anywhere=anywhere,
        may_empty=draw(st.booleans()),
        within=within,
        min_gain=random.random(n) / 50 if draw(st.booleans()) else None,
        cap=draw(st.sampled_from([np.inf, np.inf, 3, 8])),
    )
    return level, labels, totals, OBJECTIVES[draw(st.sampled_from(list(OBJECTIVES)))], rules


def dense_totals(level, labels, k):
    members = np.eye(k)[labels]
    totals = members.T @ level.totals
    totals[:, 0] += (members.T @ dense(level.links) @ members).diagonal()
    return totals


def value(level, labels, k, objective):
    return objective.terms(dense_totals(level, labels, k), level.total).sum()


@settings(max_examples=150)
@given(small_cases())
def test_the_reference_keeps_its_promises(case):
    level, labels, totals, objective, rules = case
    k, (new_labels, new_totals) = len(totals), CPU.move_nodes(*case)
    assert np.array_equal(new_totals, dense_totals(level, new_labels, k))
    assert value(level, new_labels, k, objective) >= value(level, labels, k, objective)
    if not rules.may_empty:
        assert set(new_labels) >= set(labels)
    assert (new_totals[:, 2] <= np.maximum(totals[:, 2], rules.cap)).all()
    if rules.within is not None:
        assert np.array_equal(new_labels % 2, rules.within)


@settings(max_examples=40)
@given(small_cases())
def test_the_reference_stays_put_only_at_a_local_optimum(case):
    level, labels, totals, objective, rules = case
    k, linked = len(totals), dense(level.links) > 0
    # A node sleeps through changes of the totals, so it takes a fresh call to be sure.
    for seed in range(100):
        before, again = labels, replace(rules, seed=seed, sweeps=60, settled=0.0, within=None)
        labels, totals = CPU.move_nodes(level, labels, totals, objective, again)
        if np.array_equal(labels, before):
            break
    reached = value(level, labels, k, objective)
    for node in range(level.size):
        if rules.may_empty or np.count_nonzero(labels == labels[node]) > 1:
            for target in range(k) if rules.anywhere else set(labels[linked[node]]):
                if totals[target, 2] + level.totals[node, 2] > rules.cap:
                    continue
                moved = np.where(np.arange(level.size) == node, target, labels)
                min_gain = 0 if rules.min_gain is None else rules.min_gain[node]
                assert value(level, moved, k, objective) <= reached + min_gain + 1e-9


@pytest.mark.parametrize("tail_nodes", [moves.TAIL_NODES, 0], ids=["tail in a block", "on a grid"])
@settings(max_examples=40)
@given(case=small_cases())
def test_small_graphs(backend, monkeypatch, tail_nodes, case):
    monkeypatch.setattr(moves, "TAIL_NODES", tail_nodes)
    assert_identical(to(CPU, backend.move_nodes(*to(backend, case))), CPU.move_nodes(*case))


@pytest.mark.parametrize(
    ("shape", "k", "objective", "rules"),
    [
        (("one edge", None, np.int32), None, "Q", {"may_empty": True}),
        (("ragged", "whole", np.int64), 5, "Q_N", {"anywhere": True}),
        (("ragged", None, np.int32), 150, "likelihood", {"sweeps": 9}),
        (("ragged", None, np.int32), 300, "anti", {"anywhere": True, "sweeps": 2}),
        (("dense", None, np.int64), None, "Q", {"may_empty": True, "sweeps": 2}),
        (("dense", "whole", np.int32), 70, "Q_B", {"sweeps": 2}),
        (("hubs", "whole", np.int32), 9, "Q_tau", {"settled": 0.01}),
        (("hubs", None, np.int64), None, "fine Q", {"may_empty": True}),
        (("hubs", "whole", np.int32), None, "Q", {"may_empty": True, "sweeps": 2, "cap": 30}),
        (("ragged", None, np.int64), 40, "Q_N", {"anywhere": True, "sweeps": 3, "cap": 18}),
    ],
)
def test_awkward_matrices(backend, shape, k, objective, rules):
    level = (finest if shape[0] == "one edge" else level_of)(matrix(*shape))
    labels, totals = start(level, k)
    arguments = level, labels, totals, OBJECTIVES[objective], replace(Moves(2**63 + 5, 5), **rules)
    assert not np.array_equal(assert_matches_twin(backend, "move_nodes", *arguments)[0], labels)


@pytest.mark.parametrize("may_empty", [False, True])
def test_hubs_among_thousands_of_clusters(backend, may_empty):
    random, n = np.random.default_rng(0), 3000
    degrees = [42, 43, 170, 171, 1365, 1366, 2000, 2500, 2900]  # around each size of table
    hubs = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    leaves = np.concatenate([10 + random.permutation(n - 10)[:degree] for degree in degrees])
    weights = random.integers(1, 1000, len(hubs)) * 1.0
    level = finest(CPU.symmetric_csr(hubs, leaves.astype(np.int32), weights, n))
    first = start(level, None if may_empty else 2500)
    rules = Moves(3, 6, may_empty=may_empty)
    assert_matches_twin(backend, "move_nodes", level, *first, OBJECTIVES["Q"], rules)


@pytest.mark.parametrize("sweeps", [1, 4, 16])
@pytest.mark.parametrize("k", [2, 2100], ids=["few clusters", "many"])
def test_a_sweep_that_does_harm_is_undone(backend, k, sweeps):
    """Each node gains by leaving a crowded cluster, but a batch of them overshoots."""
    ends = np.arange(400, dtype=np.int32).reshape(2, 200)
    level, labels = finest(CPU.symmetric_csr(*ends, None, 400)), np.zeros(400, np.int32)
    labels[:198] = 1
    totals = CPU.tally(level, labels, k)
    objective = Modularity("Q", constant=1.0, resolution=10_000.0)
    case = level, labels, totals, objective
    # Where the last batch lands is down to the deal.
    seed = next(
        x for x in range(99) if np.array_equal(CPU.move_nodes(*case, Moves(x, 1))[0], labels)
    )
    moved, _ = assert_matches_twin(backend, "move_nodes", *case, Moves(seed, sweeps, 1.0))
    if sweeps == 16:  # fewer and fewer take part, until their moves are good together
        assert value(level, moved, 2, objective) > value(level, labels, 2, objective)


def test_an_oversubscribed_cluster_admits_the_highest_gains(backend):
    """Only the leaves of a star move, and each gains its own weight."""
    leaves = np.arange(1, 201, dtype=np.int32)
    weights = np.random.default_rng(0).permutation(200) + 1.0
    level = finest(CPU.symmetric_csr(0 * leaves, leaves, weights, 201))
    rules = Moves(5, 3, may_empty=True, min_gain=np.r_[np.inf, np.zeros(200)], cap=11)
    by_weight = Modularity("Q", constant=1.0, resolution=0.0)
    labels, _ = assert_matches_twin(
        backend, "move_nodes", level, *start(level, None), by_weight, rules
    )
    first_batch = weights[(words(5, leaves) >> 32) % BATCHES == 0]
    assert sorted(weights[labels[1:] == 0]) == sorted(first_batch)[-10:]


@cache
def planted():
    """A level, and labels about as good as those of k-means."""
    graph, blocks = planted_partition(20_000, 16)
    level, blocks = finest(graph.linked.to(CPU)), blocks.astype(np.int32)
    astray = np.random.default_rng(0).random(level.size) < 0.02
    return level, np.where(astray, partition(level.links, 16), blocks)


@pytest.mark.parametrize(
    ("k", "objective", "rules", "operations"),
    [(16, "Q_tau", Moves(0, 16, 1e-4), 30), (None, "Q", Moves(0, 8, may_empty=True), 75)],
    ids=["polishing", "from singletons"],
)
def test_what_a_level_asks_of_a_gpu(stand_in, k, objective, rules, operations):
    cuda, (level, labels) = select_backend("cuda"), planted()
    first = (labels, CPU.tally(level, labels, k)) if k else start(level, None)
    case = level, *first, OBJECTIVES[objective], rules
    sent = to(cuda, case)
    stand_in.reset()
    moved = cuda.move_nodes(*sent)
    assert stand_in.operations <= operations and stand_in.syncs <= 1
    assert_identical(to(CPU, moved), CPU.move_nodes(*case))


def test_the_kernel_deals_as_many_batches_as_the_contract():
    assert constant("moves.cu", "BATCHES") == BATCHES


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_hashed_table_makes_the_same_moves_and_levels(objective, monkeypatch):
    monkeypatch.setattr("gpumod.backend.compiled.table.DIRECT_SLOTS", 0)
    random, n = np.random.default_rng(0), 1500
    ends = random.integers(n, size=20_000) ** 3 // n**2, random.integers(n, size=20_000)
    ends = [end[ends[0] != ends[1]].astype(np.int32) for end in ends]
    level, backend = finest(CPU.symmetric_csr(*ends, None, n)), compiled_backend()
    arguments = level, *start(level, 700), OBJECTIVES[objective], Moves(3, 3)
    labels = assert_matches_twin(backend, "move_nodes", *arguments)[0]
    ours, theirs = (each.contract(level, labels, 700)[0] for each in (backend, CPU))
    assert np.array_equal(dense(ours.links), dense(theirs.links))
