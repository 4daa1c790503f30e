import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.report import evidence


@pytest.fixture
def network():
    """Weighted, with named nodes, and with a node that has no edge ahead of all the others."""
    network = nx.Graph()
    network.add_node("alone")
    network.add_edges_from(nx.les_miserables_graph().edges(data=True))
    return network


def test_density_is_observed_over_expected_weight(network, device):
    result = gpumod.cluster(network, 3, device=device)
    clusters, total = result.communities()[:3], 2 * network.size("weight")
    volumes = [nx.volume(network, nodes, "weight") for nodes in clusters]
    between = [
        [
            2 * network.subgraph(a).size("weight")
            if a is b
            else nx.cut_size(network, a, b, "weight")
            for b in clusters
        ]
        for a in clusters
    ]
    expected = np.multiply(between, total) / np.outer(volumes, volumes)
    np.testing.assert_allclose(evidence.density(result, np.arange(3)), expected)
    np.testing.assert_allclose(evidence.density(result, np.array([0, 2])), expected[::2, ::2])


def test_only_small_components_are_not_main_clusters():
    network = nx.disjoint_union_all(map(nx.complete_graph, (40, 30, 7, 6, 2)))
    network.add_edge(0, 80)  # the clique of 6 is small, but no component
    assert evidence.main_clusters(gpumod.cluster(network, resolution=1)).tolist() == [0, 1, 3]


def test_a_node_between_two_cliques_is_the_only_doubtful_one():
    network = nx.barbell_graph(8, 1)
    network.add_node("alone")
    assert evidence.doubtful_counts(gpumod.cluster(network, 2)).tolist() == [1, 0]


def test_a_given_k_is_diagnosed_at_both_ends():
    result = gpumod.cluster(nx.davis_southern_women_graph(), 3)
    assert evidence.verdict_of(result).structure == "anticommunity"
    assert result.verdict is None


@pytest.mark.parametrize(("structure", "end"), [("community", -1), ("anticommunity", 0)])
def test_one_column_is_the_eigenvector_and_not_its_signs(structure, end):
    matrix = nx.to_numpy_array(nx.karate_club_graph(), weight=None)
    degrees = matrix.sum(axis=1)
    root = np.sqrt(degrees + 0.25 * degrees.mean())
    operator = (matrix - np.outer(degrees, degrees) / degrees.sum()) / np.outer(root, root)
    expected = np.sort(np.abs(np.linalg.eigh(operator)[1][:, end] / root))

    view = evidence.view_embedding(gpumod.cluster(matrix, 2, structure=structure), 16)
    found = np.sort(np.abs(view.points[:, 0]))
    np.testing.assert_allclose(found / found[-1], expected / expected[-1], atol=1e-8)


def test_the_projection_keeps_clear_clusters_apart():
    view = evidence.view_embedding(gpumod.cluster(nx.ring_of_cliques(12, 8), 12), 16)
    centres = np.array([view.points[view.ranks == at].mean(axis=0) for at in range(12)])
    nearest = np.linalg.norm(view.points[:, None] - centres, axis=2).argmin(axis=1)
    assert view.projected
    np.testing.assert_array_equal(nearest, view.ranks)


def test_the_sample_keeps_a_small_cluster(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_POINTS", 50)
    network = nx.disjoint_union(nx.gnm_random_graph(400, 4000, seed=0), nx.complete_graph(10))
    result = gpumod.cluster(network, 2, method="normalized")
    large, small = np.bincount(evidence.view_embedding(result, 16).ranks)
    assert result.labels[-10:].tolist() == [1] * 10
    assert small == 10
    assert 25 < large < 100
