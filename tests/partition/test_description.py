import math

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, finest_level
from tests.partition.cases import (
    dense_totals,
    description_of,
    level_of,
    nats_saved,
    partition_of,
    weighted_at_random,
)

BLOCK = np.arange(60) // 15


@pytest.fixture(scope="module")
def network():
    return nx.planted_partition_graph(4, 15, 0.6, 0.05, seed=0)


@pytest.mark.parametrize("edges", [1.0, 0.37])
@pytest.mark.parametrize(
    "labels",
    [BLOCK, BLOCK // 3, np.arange(60) % 7, np.minimum(np.arange(60), 3), np.arange(60)],
    ids=["blocks", "unequal", "noise", "some single nodes", "all single nodes"],
)
def test_the_saving_is_that_of_a_model_fitted_pair_by_pair(network, labels, edges):
    matrix = nx.to_numpy_array(weighted_at_random(network.copy()))
    saving = Description(60, matrix.sum(), edges).saving(dense_totals(matrix, labels))
    assert saving == approx(nats_saved(matrix, labels, edges))


def test_two_triangles_by_hand():
    # Each of 6 edges is twice as likely; 20·5/2 labellings and three rates must be told apart.
    expected = 6 * math.log(2) - math.log(50) - math.log(4) - math.log(7) / 2
    assert Description(6, 12, 1).saving(np.array([[6.0, 6, 3]] * 2)) == approx(expected)


def test_one_cluster_saves_nothing_and_an_unused_label_costs_nothing(network):
    level = level_of(network)
    saving = description_of(level).saving
    assert saving(partition_of(level, 0 * BLOCK).table) == approx(0, abs=1e-9)
    assert saving(Partition.of(level, 2 * BLOCK, 9).table) == saving(
        partition_of(level, BLOCK).table
    )


def test_the_true_blocks_have_the_shortest_description():
    graph, truth = gpumod.datasets.planted_partition(1200, 4, exponent=None)
    level = finest_level(graph.linked)

    def saving(labels):
        return description_of(level).saving(partition_of(level, labels).table)

    overfit = gpumod.cluster(graph, 8, method="normalized", refine=True).labels
    assert saving(truth) > max(saving(truth // 2), saving(overfit))
    assert saving(truth // 2) > saving(0 * truth) == approx(0, abs=1e-6)


def test_cutting_up_a_random_graph_saves_nothing():
    network = nx.gnm_random_graph(200, 1200, seed=0)
    labels = np.empty(200, int)
    for label, nodes in enumerate(nx.community.louvain_communities(network, seed=0)):
        labels[list(nodes)] = label
    level = level_of(network)
    assert description_of(level).saving(partition_of(level, labels).table) < 0


def test_the_frozen_objective_prices_a_move_as_the_description_does():
    network = nx.planted_partition_graph(4, 100, 0.15, 0.01, seed=0)
    level, matrix, truth = level_of(network), nx.to_numpy_array(network), np.arange(400) // 100
    start = partition_of(level, truth)
    objective, before = description_of(level).objective(start.table), nats_saved(matrix, truth)
    for node in range(0, 400, 57):
        labels = truth.copy()
        labels[node] = (truth[node] + 1) % 4
        change = partition_of(level, labels).value(objective) - start.value(objective)
        assert change == approx(nats_saved(matrix, labels) - before, rel=0.05)


@pytest.mark.parametrize("labels", [[0] * 12, [0] * 6 + [1] * 6, range(12)])
def test_the_objective_is_finite_where_a_rate_is_zero(labels):
    level = level_of(nx.caveman_graph(2, 6))
    found = partition_of(level, labels)
    objective = description_of(level).objective(found.table)
    assert 0 < objective.background <= 1 and math.isfinite(found.value(objective))
