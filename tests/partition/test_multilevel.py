from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.backend.randomness import Rng
from gpumod.partition import objectives
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import bottom_up, coarsen, move_nodes, v_cycle
from tests.oracles import dense_scores, host, nests, same_partition
from tests.partition.cases import (
    assert_true_totals,
    description_of,
    level_of,
    partition_of,
)

CLIQUE = np.arange(72) // 6


@pytest.fixture
def ring(backend):
    return level_of(nx.ring_of_cliques(12, 6), backend)


@pytest.fixture
def rng(backend):
    return Rng(backend, 0)


@pytest.mark.parametrize("which", range(3), ids=["Q", "Q_B", "Q_N"])
def test_moves_and_cycles_raise_the_true_objective_and_keep_their_totals(backend, rng, which):
    network = nx.les_miserables_graph()
    level, graph = level_of(network, backend), gpumod.as_graph(network)
    objective = (
        objectives.modularity(level.total),
        objectives.balanced_modularity(level.total),
        objectives.normalized_modularity(),
    )[which]
    start = partition_of(level, np.arange(77) % 5)
    moved = move_nodes(start, objective, rng)
    cycled = v_cycle(moved, objective, rng)
    values = [dense_scores(graph, host(found.labels))[which] for found in (start, moved, cycled)]
    assert values[0] < values[1] <= values[2] + 1e-12
    assert cycled.value(objective) == approx(values[2], abs=1e-12)
    assert_true_totals(moved)
    assert_true_totals(cycled)


def test_moves_empty_a_cluster_only_if_they_may(backend, rng):
    level = level_of(nx.complete_graph(12), backend)
    start, objective = partition_of(level, np.arange(12) % 4), objectives.modularity(level.total)
    labels = host(move_nodes(start, objective, rng).labels)
    assert set(labels) == {0, 1, 2, 3}
    assert np.bincount(labels).max() > 3
    assert len(set(host(move_nodes(start, objective, rng, may_empty=True).labels))) == 1


def test_a_node_stays_if_its_minimum_gain_is_more_than_it_would_gain(backend, ring, rng):
    labels = CLIQUE.copy()
    labels[[3, 33]] = 1, 6  # each is cut off from its five neighbours
    min_gain = backend.asarray((np.arange(72) == 3) * 1.0)
    moved = move_nodes(
        partition_of(ring, labels), objectives.modularity(ring.total), rng, min_gain=min_gain
    )
    assert np.flatnonzero(host(moved.labels) != CLIQUE).tolist() == [3]


def test_groups_stay_inside_their_clusters(backend, rng):
    level = level_of(nx.grid_2d_graph(30, 30), backend)
    labels = np.arange(900, dtype=np.int32) // 250
    coarsening = coarsen(level, objectives.modularity(level.total), rng, backend.asarray(labels))
    sizes = [level.size for level in coarsening.levels]
    assert sizes[-1] < 40 and all(finer > coarser for finer, coarser in pairwise(sizes))
    places = np.arange(900)
    for groups, constraints in zip(coarsening.groups, coarsening.constraints[1:], strict=True):
        places = host(groups)[places]
        assert np.array_equal(host(constraints)[places], labels)

    assert np.array_equal(host(coarsening.groups_at(len(sizes) - 1)), places)
    lower, upper = coarsening.split(sizes[1])
    assert (len(lower.levels), len(lower.groups), len(lower.constraints)) == (2, 1, 2)
    assert [level.size for level in upper.levels] == sizes[1:]


def test_single_nodes_gather_into_the_cliques(ring, rng):
    found = bottom_up(ring, objectives.modularity(ring.total), rng)
    assert found.k == 12 and same_partition(found.labels, CLIQUE)
    assert_true_totals(found)


def test_the_description_sees_cliques_that_q_merges(backend, rng):
    level = level_of(nx.ring_of_cliques(100, 6), backend)
    assert bottom_up(level, objectives.modularity(level.total), rng).k < 70
    assert same_partition(bottom_up(level, description_of(level), rng).labels, np.arange(600) // 6)


def test_bottom_up_keeps_within_clusters_that_cut_through_the_cliques(backend, ring, rng):
    within = (np.arange(72, dtype=np.int32) + 3) // 18
    found = bottom_up(ring, objectives.modularity(ring.total), rng, backend.asarray(within))
    assert nests(found.labels, within) and 5 < found.k <= 16


def test_a_cycle_moves_a_whole_clique_that_no_node_would_leave(ring, rng):
    objective = objectives.modularity(ring.total)
    start = partition_of(ring, (CLIQUE >= 4) * 1)
    assert same_partition(move_nodes(start, objective, rng).labels, start.labels)
    found = v_cycle(start, objective, rng)
    assert found.table[:, 2].tolist() == [36, 36] and nests(CLIQUE, found.labels)


@pytest.mark.parametrize("start", [CLIQUE // 4, np.arange(72) // 3], ids=["split", "merge"])
def test_a_cycle_changes_k_only_if_it_is_free(ring, rng, start):
    start, objective = partition_of(ring, start), objectives.modularity(ring.total)
    assert len(set(host(v_cycle(start, objective, rng).labels))) == start.k
    found = v_cycle(start, objective, rng, free=True)
    assert found.k == 12 and same_partition(found.labels, CLIQUE)
    assert_true_totals(found)


def test_a_whole_component_moves_to_a_cluster_that_it_has_no_edge_to(backend, rng):
    level = level_of(nx.caveman_graph(4, 6), backend)
    start = Partition.of(level, np.repeat([0, 0, 0, 1], 6), 2)
    found = v_cycle(start, objectives.modularity(level.total), rng)
    assert found.table.tolist() == [[60, 60, 12]] * 2
