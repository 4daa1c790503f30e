import networkx as nx
import numpy as np
import pytest

from gpumod.partition.splitting import halve, split, split_up
from gpumod.runtime.randomness import Rng
from tests.oracles import cliques, host, nests, same_partition
from tests.partition.cases import assert_true_totals, level_of, partition_of, weighted_at_random

BLOCK = np.arange(180) // 30


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def blocks(request, backend):
    network = nx.planted_partition_graph(6, 30, 0.5, 0.02, seed=0)
    return level_of(weighted_at_random(network) if request.param else network, backend)


def test_each_pair_of_blocks_is_halved_between_them(backend, blocks):
    halves = halve(partition_of(blocks, BLOCK // 2), Rng(backend, 0))
    assert same_partition(halves.labels, BLOCK)
    assert np.array_equal(host(halves.labels) // 2, BLOCK // 2)
    assert_true_totals(halves)


def test_only_a_single_node_leaves_a_half_empty(backend):
    level = level_of(nx.disjoint_union_all([cliques(12, 2), nx.star_graph(8)]), backend)
    labels = np.repeat([0, 1, 2, 3], [12, 2, 1, 8])  # the star's leaves have no edge between them
    sizes = halve(partition_of(level, labels), Rng(backend, 0)).table[:, 2].reshape(4, 2)
    assert (sizes.min(axis=1) > 0).tolist() == [True, True, False, True]


def test_only_the_chosen_clusters_are_split_and_new_labels_come_last(blocks):
    found = split(partition_of(blocks, BLOCK), np.array([2, 0]))
    assert np.array_equal(host(found.labels), np.array([0, 4, 1, 1, 2, 3])[BLOCK])
    assert_true_totals(found)


def test_the_clusters_that_hold_two_blocks_are_split_first(backend, blocks):
    start = partition_of(blocks, np.array([0, 1, 1, 2, 3, 3])[BLOCK])
    assert same_partition(split_up(start, 6, Rng(backend, 0)).labels, BLOCK)


@pytest.mark.parametrize("k", [2, 7, 24])
def test_any_k_is_reached_up_to_single_nodes(backend, k):
    start = partition_of(level_of(nx.ring_of_cliques(4, 6), backend), np.arange(24) // 12)
    found = split_up(start, k, Rng(backend, 0))
    assert set(host(found.labels)) == set(range(k)) and nests(found.labels, start.labels)
