import networkx as nx
import numpy as np
import pytest
from pytest import approx

from gpumod.partition import objectives
from gpumod.partition.levels import Partition, contract, finest_level, renumber
from tests.oracles import host
from tests.partition.cases import (
    adjacency,
    assert_true_totals,
    level_of,
    matrix_of,
    partition_of,
    weighted_at_random,
)


def test_an_unweighted_level_is_the_graph_itself(backend):
    network = nx.ring_of_cliques(5, 6)
    level = level_of(network, backend)
    assert level.links.weights is None and level.total == 2 * network.number_of_edges()
    assert host(level.totals).tolist() == [[0, degree, 1] for _, degree in network.degree]
    assert_true_totals(Partition.singletons(level))


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_weights_become_whole_numbers_with_exact_sums(backend, scale):
    network = weighted_at_random(nx.gnm_random_graph(40, 150, seed=0))
    network.add_edge(0, 40, weight=1e-40)  # which must not round to nothing
    matrix, expected = matrix_of(network, backend), nx.to_numpy_array(network)
    level = finest_level(matrix.reweighted(matrix.weights * scale))
    whole = adjacency(level)
    assert np.array_equal(whole, whole.round()) and np.array_equal(whole > 0, expected > 0)
    assert level.total == sum(map(int, whole.ravel())) < 2**53
    assert whole / level.total == approx(expected / expected.sum(), abs=1e-14)


def test_contraction_keeps_every_objective(backend):
    network = nx.les_miserables_graph()
    level, groups = level_of(network, backend), np.arange(77) % 12
    coarse, places = contract(partition_of(level, groups))
    found = partition_of(coarse, np.arange(12) % 3)

    w = nx.to_numpy_array(network) / (2 * network.size("weight"))
    members, d = np.eye(3)[groups % 3], w.sum(axis=1)
    terms = (members.T @ (w - np.outer(d, d)) @ members).diagonal()
    sizes, volumes = members.sum(axis=0), d @ members
    for objective, penalties in [
        (objectives.modularity(level.total), 1),
        (objectives.balanced_modularity(level.total), sizes),
        (objectives.normalized_modularity(), volumes),
        (objectives.penalized_modularity(level.total / 77), volumes + sizes / 77),
    ]:
        assert found.value(objective) == approx((terms / penalties).sum(), abs=1e-12)

    prolonged = found.prolonged(level, places)
    assert np.array_equal(host(prolonged.labels), groups % 3)
    assert_true_totals(prolonged)


def test_unused_labels_are_closed_up_in_their_order(backend):
    level, labels = level_of(nx.ring_of_cliques(5, 6), backend), np.repeat([7, 2, 2, 9, 4], 6)
    expected = np.repeat([2, 0, 0, 3, 1], 6)
    gapped = Partition.of(level, labels, 12)
    closed = gapped.closed_up()
    assert closed.k == 4 and np.array_equal(host(closed.labels), expected)
    assert_true_totals(closed)

    renumbered, count = renumber(backend, gapped.labels, 12)
    assert count == 4 and np.array_equal(host(renumbered), expected)
    assert np.array_equal(host(contract(gapped)[1]), expected)
