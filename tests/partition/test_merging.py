from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import contract
from gpumod.partition.merging import merge_down
from tests.oracles import cliques, same_partition
from tests.partition.cases import (
    dense_modularity,
    description_of,
    level_of,
    nats_saved,
    partition_of,
    weighted_at_random,
)


def contracted(level, groups):
    return contract(partition_of(level, groups))[0]


@pytest.mark.parametrize("judge", ["modularity", "description"])
def test_the_last_merges_are_those_of_brute_force(backend, judge):
    network = weighted_at_random(nx.planted_partition_graph(3, 24, 0.5, 0.15, seed=0))
    level, matrix = level_of(network, backend), nx.to_numpy_array(network)
    labels = groups = np.arange(72) // 8
    criterion, worth = {
        "modularity": (objectives.modularity(level.total), dense_modularity),
        "description": (Description(72, level.total, matrix.sum() / level.total), nats_saved),
    }[judge]
    for k in range(8, 1, -1):
        merged = [np.where(labels == a, b, labels) for a, b in combinations(set(labels), 2)]
        labels = max(merged, key=lambda labels: worth(matrix, labels))
        assert same_partition(merge_down(contracted(level, groups), k, criterion)[groups], labels)


def test_merges_in_rounds_find_the_cliques_and_stop_at_k(backend):
    level = level_of(nx.ring_of_cliques(12, 6), backend)
    coarse, objective = contracted(level, np.arange(72) // 2), objectives.modularity(level.total)
    assert same_partition(merge_down(coarse, 12, objective), np.arange(36) // 3)
    for k in (1, 2, 11, 13, 35, 36):
        assert set(merge_down(coarse, k, objective)) == set(range(k))


def test_the_smallest_components_merge_though_no_edge_joins_them(backend):
    sizes = [12, 3, 9, 4]
    level = level_of(cliques(*sizes), backend)
    coarse = contracted(level, np.repeat(range(4), sizes))
    for judge in (objectives.modularity(level.total), description_of(level)):
        assert same_partition(merge_down(coarse, 3, judge), [0, 1, 2, 1])


def test_clusters_under_the_least_size_merge_first(backend):
    level = level_of(nx.disjoint_union(nx.barbell_graph(10, 0), nx.complete_graph(3)), backend)
    coarse, objective = contracted(level, np.arange(23) // 10), objectives.normalized_modularity()
    assert same_partition(merge_down(coarse, 2, objective), [0, 0, 1])
    one, other, _ = merge_down(coarse, 2, objective, least=4)
    assert one != other
