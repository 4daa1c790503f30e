import networkx as nx
import numpy as np

from gpumod.backend.randomness import Rng
from gpumod.partition import objectives
from gpumod.partition.components import connected, gather_components, pieces
from tests.oracles import cliques, host, same_partition
from tests.partition.cases import (
    assert_true_totals,
    dense_modularity,
    level_of,
    matrix_of,
    partition_of,
)

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12))
SCATTERED = np.random.default_rng(0).integers(3, size=144)


def networkx_pieces(network, labels):
    found = np.empty(len(labels), int)
    for label in set(labels):
        for piece in nx.connected_components(network.subgraph(np.flatnonzero(labels == label))):
            found[list(piece)] = min(piece)
    return found


def gathered(backend, network, labels, free):
    sent = backend.asarray(np.array(labels), np.int32)
    found, k = gather_components(matrix_of(network, backend), sent, max(labels) + 1, free)
    assert set(host(found)) == set(range(k))
    return host(found).tolist()


def test_pieces_are_those_of_networkx(backend):
    found = pieces(partition_of(level_of(GRID, backend), SCATTERED))
    expected = networkx_pieces(GRID, SCATTERED)
    assert found.k == len(set(expected)) and same_partition(found.labels, expected)
    assert_true_totals(found)


def test_an_unused_label_does_not_hide_a_cluster_in_pieces(backend):
    level = level_of(nx.ring_of_cliques(4, 6), backend)
    found = pieces(partition_of(level, np.repeat([0, 2, 0, 3], 6)))
    assert same_partition(found.labels, np.arange(24) // 6)


def test_connected_clusters_score_more_than_their_pieces(backend):
    level, matrix = level_of(GRID, backend), nx.to_numpy_array(GRID)
    start = partition_of(level, SCATTERED)
    found = connected(start, objectives.modularity(level.total), Rng(backend, 0))
    labels, split = host(found.labels), networkx_pieces(GRID, SCATTERED)
    assert same_partition(labels, networkx_pieces(GRID, labels))
    assert dense_modularity(matrix, labels) > dense_modularity(matrix, split)
    assert found.k == len(set(labels))
    assert_true_totals(found)


def test_a_stranded_node_joins_its_neighbours_and_a_stranded_clique_stands_alone(backend):
    level, labels = level_of(nx.ring_of_cliques(6, 6), backend), np.repeat([0, 1, 2, 0, 3, 4], 6)
    labels[9] = 3
    start = partition_of(level, labels)
    found = connected(start, objectives.modularity(level.total), Rng(backend, 0))
    assert same_partition(found.labels, np.arange(36) // 6)


def test_a_small_component_is_gathered_and_a_large_one_is_left(backend):
    network = nx.disjoint_union(nx.barbell_graph(8, 0), nx.path_graph(4))
    labels = [0] * 8 + [1] * 8 + [1, 0, 0, 1]
    assert gathered(backend, network, labels, False) == labels[:16] + [1] * 4


def test_a_small_component_keeps_the_cluster_that_has_nothing_else(backend):
    assert gathered(backend, cliques(12, 3), [0] * 12 + [0, 1, 0], False) == [0] * 12 + [1] * 3


def test_a_component_that_holds_two_clusters_stays_split_unless_k_is_free(backend):
    network, labels = cliques(12, 3), [0] * 12 + [1, 2, 2]
    assert gathered(backend, network, labels, False) == labels
    assert gathered(backend, network, labels, True) == [0] * 12 + [1] * 3
