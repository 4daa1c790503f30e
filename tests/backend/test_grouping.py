"""Sweeps on Q: each backend against the reference, and that against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumod.backend import CPU, Level
from gpumod.backend.compiled.heaviest import Way
from gpumod.backend.contract.moves import VOLUME, Sweeps
from gpumod.backend.host import compiled_backend
from gpumod.datasets import planted_partition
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


def start(level, k):
    """Labels and volumes: k clusters at random, or with no k, one for each node."""
    labels = partition(level.links, k) if k else np.arange(level.size, dtype=np.int32)
    return labels, CPU.tally(level, labels, k or level.size)[:, VOLUME].copy()


@st.composite
def small_cases(draw):
    """Few nodes, so that ties, emptied clusters and rows with no entry are all common."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = random.integers(2, 30)
    source = random.integers(n - 1, size=random.integers(1, 4 * n), dtype=np.int32)
    weight = random.integers(1, 9, len(source)) * 1.0 if draw(st.booleans()) else None
    links = CPU.symmetric_csr(source, random.integers(source + 1, n, dtype=np.int32), weight, n)
    level = level_of(links)
    labels, volumes = start(level, int(random.integers(12)))
    rules = Sweeps(
        seed=draw(st.integers(0, 2**64 - 1)),
        resolution=draw(st.sampled_from([1.0, 0.0, 2.0])),
        sweeps=draw(st.sampled_from([12, 5, 2, 1, 0])),
        full_sweeps=draw(st.sampled_from([1, 2])),
        settled=draw(st.sampled_from([0.0, 0.3])),
        within=draw(st.sampled_from([None, labels % 2])),
        active=random.random(n) < 0.5 if draw(st.booleans()) else None,
    )
    return level, labels, volumes, rules


@settings(max_examples=100)
@given(small_cases())
def test_the_reference_keeps_its_promises(case):
    level, labels, volumes, rules = case
    new_labels, new_volumes = CPU.group_nodes(*case)
    assert np.array_equal(new_volumes, np.bincount(new_labels, level.totals[:, 1], len(volumes)))
    if rules.within is not None:
        assert np.array_equal(new_labels % 2, rules.within)
    if rules.active is not None and rules.sweeps == 1:
        assert np.array_equal(new_labels[~rules.active], labels[~rules.active])


@settings(max_examples=60)
@given(small_cases())
def test_a_node_that_chooses_alone_takes_the_best_cluster_by_q(case):
    level, labels, volumes, rules = case
    adjacency = dense(level.links)
    node = int(adjacency.sum(axis=1).argmax())

    def q(labels):
        members = np.eye(len(volumes))[labels]
        expected = ((level.totals[:, VOLUME] @ members) ** 2).sum() / level.total
        return np.trace(members.T @ adjacency @ members) - rules.resolution * expected

    is_node = np.arange(level.size) == node
    alone = replace(rules, sweeps=1, within=None, active=is_node)
    choices = {labels[node], *labels[adjacency[node] > 0]}
    best = max(q(np.where(is_node, choice, labels)) for choice in choices)
    assert q(CPU.group_nodes(level, labels, volumes, alone)[0]) == pytest.approx(best)


def test_a_node_wakes_when_its_neighbours_leave():
    """Only the first node is active. Its move must reach the end of the chain."""
    ends = np.arange(5, dtype=np.int32)
    links = CPU.symmetric_csr(ends, ends + 1, np.array([16.0, 8, 4, 2, 1]), 6)
    labels = np.array([0, 1, 1, 1, 1, 1], np.int32)
    rules = Sweeps(0, 0.0, sweeps=8, active=np.arange(6) == 1)
    volumes = np.bincount(labels, links.degrees)
    assert not CPU.group_nodes(finest(links), labels, volumes, rules)[0].any()


@settings(max_examples=40)
@given(case=small_cases())
def test_small_graphs(backend, case):
    assert_identical(to(CPU, backend.group_nodes(*to(backend, case))), CPU.group_nodes(*case))


@pytest.mark.parametrize(
    ("shape", "k"),
    [
        (("ragged", "whole", np.int64), 5),
        (("ragged", None, np.int32), None),
        (("dense", "whole", np.int32), 70),
        (("hubs", None, np.int64), None),
        (("hubs", "whole", np.int32), 900),
    ],
)
def test_awkward_matrices(backend, shape, k):
    level = level_of(matrix(*shape))
    labels, volumes = start(level, k)
    rules = Sweeps(2**63 + 5, 1.0, sweeps=5, settled=0.01)
    found = assert_matches_twin(backend, "group_nodes", level, labels, volumes, rules)
    assert not np.array_equal(found[0], labels)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("table", ["direct", "gathered", "hashed"])
@pytest.mark.parametrize("is_constrained", [False, True])
def test_threads_and_tables_change_no_label(monkeypatch, table, threads, is_constrained):
    graph, truth = planted_partition(6000, 8, 12, 0.3, 0)
    links = graph.adjacency
    level = Level(links, np.c_[0 * links.degrees, links.degrees, np.ones(links.size)], links.total)
    rules = Sweeps(1, 1.0, 6, 2, within=truth.astype(np.int32) if is_constrained else None)
    arguments = level, *start(level, None), rules
    compiled = compiled_backend()
    monkeypatch.setattr("gpumod.backend.compiled.team.team_size", lambda entries: threads)
    monkeypatch.setattr(
        "gpumod.backend.compiled.heaviest.way_for", lambda *sizes: Way[table.upper()]
    )
    assert_identical(compiled.group_nodes(*arguments), CPU.group_nodes(*arguments))
