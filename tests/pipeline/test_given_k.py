"""With k given, a spare cluster is spent on a split, and not on a single node."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

import gpumod
from tests.data import public_graph
from tests.oracles import same_partition


@pytest.mark.parametrize("k", [5, 8, 13, 20])
def test_les_miserables_has_no_cluster_of_one(k, device):
    result = gpumod.cluster(nx.les_miserables_graph(), k, device=device)
    assert result.k == k and result.sizes.min() > 1


@pytest.mark.parametrize(("name", "k"), [("school", 16), ("email-eu-core", 42), ("polblogs", 40)])
def test_nor_has_a_graph_with_fewer_clusters_than_were_asked_for(name, k):
    cold = gpumod.cluster(graph := public_graph(name), k)
    assert min(cold.sizes.min(), gpumod.cluster(graph, k, init=cold, seed=1).sizes.min()) > 1


SHAPES = [nx.complete_graph, nx.star_graph, nx.path_graph, nx.wheel_graph, nx.ladder_graph]


@settings(max_examples=25)
@given(st.sampled_from(SHAPES), st.integers(4, 24), st.floats(0.1, 1))
def test_a_single_node_is_a_cluster_only_when_nothing_else_can_be_split(shape, size, share):
    network = shape(size)
    result = gpumod.cluster(network, k := max(2, round(share * len(network))))
    assert result.k == k and (result.sizes.min() > 1 or result.sizes.max() < 4)


@pytest.mark.parametrize(("size", "count", "width"), [(10, 10, 2), (10, 10, 50), (6, 30, 20)])
def test_far_groups_that_are_smaller_than_a_list_of_neighbours(size, count, width, device):
    centres = 100 * np.c_[np.arange(count) ** 1.1, np.zeros((count, width - 1))]
    points, truth = make_blobs([size] * count, centers=centres, random_state=0)
    graph = gpumod.neighbors(points, 15, device=device)
    assert same_partition(gpumod.cluster(graph, count, device=device).labels, truth)
    assert "links dropped past a gap" in graph.changes.notes[1]
