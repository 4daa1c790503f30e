import networkx as nx
import numpy as np
import pytest
from pytest import approx

from gpumod.partition.levels import contract
from gpumod.partition.tree import Tree, forest_labels, with_joins
from tests.oracles import cliques, nests, same_partition
from tests.partition.cases import (
    dense_modularity,
    dense_totals,
    greedy_linkage,
    level_of,
    partition_of,
    weighted_at_random,
)

NETWORKS = {
    "one edge": lambda: nx.path_graph(2),
    "path": lambda: nx.path_graph(30),
    "star": lambda: nx.wheel_graph(25),
    "complete": lambda: nx.complete_graph(20),
    "blocks": lambda: nx.planted_partition_graph(4, 10, 0.7, 0.1, seed=0),
    "components": lambda: nx.disjoint_union_all([nx.petersen_graph(), cliques(9, 2, 4, 3)]),
}


@pytest.fixture(scope="module")
def blocks():
    network = weighted_at_random(NETWORKS["blocks"]())
    level = level_of(network)
    matrix = nx.to_numpy_array(network)
    return Tree.of(level), matrix * level.total / matrix.sum()


@pytest.mark.parametrize("name", NETWORKS)
def test_average_linkage_makes_the_merges_of_brute_force(backend, name):
    network = weighted_at_random(NETWORKS[name]())
    level = level_of(network, backend)
    merges = level.backend.average_linkage(level)
    expected = list(greedy_linkage(nx.to_numpy_array(network)))
    assert merges[:, 2] == approx([resolution for _, resolution in expected], rel=1e-10)
    for count, (labels, _) in enumerate(expected, 1):
        assert same_partition(forest_labels(level.size, merges[:count, :2].astype(int)), labels)


# The leaves of one node tie whatever their weights, since a leaf's weight is all of its volume.
WITH_LEAVES = [
    nx.star_graph(25),
    nx.barabasi_albert_graph(60, 1, seed=0),
    nx.dual_barabasi_albert_graph(60, 1, 3, 0.7, seed=0),
]


@pytest.mark.parametrize(
    "network",
    [
        nx.cycle_graph(33),
        nx.complete_graph(14),
        nx.grid_2d_graph(6, 7),
        *map(weighted_at_random, WITH_LEAVES),
    ],
    ids=str,
)
def test_among_ties_each_merge_is_one_of_the_closest_pairs(backend, network):
    tree, matrix = Tree.of(level_of(network, backend)), nx.to_numpy_array(network)
    for merge, (one, other) in enumerate(tree.ends):
        labels = tree.cut(tree.leaves - merge)
        members = np.eye(labels.max() + 1)[labels]
        between = members.T @ matrix @ members
        closeness = between * matrix.sum() / np.outer(*[between.sum(axis=1)] * 2)
        np.fill_diagonal(closeness, 0)
        assert closeness[labels[one], labels[other]] == approx(closeness.max())
        assert tree.resolutions[merge] == approx(closeness.max())


def test_the_weight_inside_a_leaf_counts_towards_its_volume(backend):
    level = level_of(nx.barbell_graph(8, 0), backend)
    tree = Tree.of(contract(partition_of(level, np.arange(16) // 8))[0])
    assert tree.resolutions == approx([114 / 57**2])
    assert tree.totals[-1] == approx([114, 114, 16])


def test_every_branch_has_the_totals_of_its_leaves(blocks):
    tree, matrix = blocks
    members = list(np.eye(tree.leaves, dtype=int))
    for one, other in tree.children:
        members.append(members[one] | members[other])
    assert tree.totals == approx(np.array([dense_totals(matrix, inside)[1] for inside in members]))


def test_the_tree_has_the_modularity_of_every_cut(blocks):
    tree, matrix = blocks
    expected = [dense_modularity(matrix, tree.cut(k)) for k in range(tree.leaves, 0, -1)]
    assert tree.modularities == approx(expected, abs=1e-12)
    assert dense_modularity(matrix, tree.cut(1 + (tree.resolutions <= 1).sum())) == max(expected)


def test_a_cut_leaves_a_stray_with_the_heavier_side():
    network = cliques(8, 12, 2)
    network.add_edge(0, 8)
    tree = Tree.of(level_of(network))
    assert same_partition(tree.cut(2), np.repeat([0, 1], [20, 2]))
    assert same_partition(tree.cut(2, least=5), np.repeat([0, 1], [8, 14]))
    assert not tree.cut(2, least=11).any()


def test_the_largest_components_are_the_first_to_come_apart(backend):
    sizes = [3, 9, 2, 7, 5]
    tree, component = Tree.of(level_of(cliques(*sizes), backend)), np.repeat(range(5), sizes)
    assert np.count_nonzero(tree.resolutions == 0) == 4
    assert same_partition(tree.cut(5), component)
    assert same_partition(tree.cut(2), component == 3)
    assert same_partition(tree.cut(3), np.array([0, 0, 0, 1, 2])[component])
    assert nests(tree.cut(6), component)


def test_joins_keep_within_their_clusters():
    merges, volumes = np.array([[0, 1, 2.0]]), np.array([1.0, 1, 3, 1, 5, 1])
    joined = with_joins(merges, volumes, np.array([0, 0, 0, 0, 1, 1]))
    assert joined.tolist() == [[0, 1, 2], [2, 3, 0], [4, 5, 0], [2, 0, 0]]


@pytest.mark.parametrize("edges", [0, 30, 150, 600])
def test_forest_labels_are_the_components_in_order_of_their_first_nodes(edges):
    ends = np.random.default_rng(edges).integers(0, 200, (edges, 2))
    network = nx.empty_graph(200)
    network.add_edges_from(ends.tolist())
    labels = forest_labels(200, ends)
    found = [set(np.flatnonzero(labels == label).tolist()) for label in range(labels.max() + 1)]
    assert found == sorted(nx.connected_components(network), key=min)
