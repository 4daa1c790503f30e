import networkx as nx
import numpy as np
import pytest
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

import gpumod
from gpumod.report import branches as module
from gpumod.report.branches import branches


def cliques(sizes):
    """In a chain, so that each is a leaf and a cluster, and the clusters differ in size."""
    network, starts = nx.disjoint_union_all(map(nx.complete_graph, sizes)), np.cumsum([0, *sizes])
    network.add_edges_from(zip(starts[:-2].tolist(), (starts[1:-1] + 1).tolist(), strict=True))
    return network


@pytest.mark.parametrize("most", [100, 8])
def test_neighbouring_tips_join_where_scipy_says(most, monkeypatch):
    monkeypatch.setattr(module, "MOST_TIPS", most)
    sizes = [6, 30, 7, 5, 9, 28, 8, 10, 12, 11]
    result = gpumod.cluster(cliques(sizes), len(sizes))
    assert result.sizes.tolist() == sorted(sizes, reverse=True)
    drawn, tree = branches(result), result.hierarchy
    leaves = np.array([tree.finest[result.labels == rank][0] for rank in drawn.ranks])
    expected = squareform(cophenet(tree.linkage))[leaves[:-1], leaves[1:]]
    np.testing.assert_array_equal(tree.linkage[drawn.merges, 2], expected)
    assert drawn.pruned == (most < len(sizes))
    assert len(set(drawn.ranks)) == len(drawn.ranks) <= most
    assert set(drawn.ranks) >= set(np.flatnonzero(result.sizes * most >= sum(sizes)))


def test_small_components_do_not_crowd_out_the_rest():
    network = nx.disjoint_union_all([cliques([30, 25, 20]), *[nx.path_graph(2)] * 300])
    result = gpumod.cluster(network)
    assert (result.k, sorted(branches(result).ranks)) == (303, [0, 1, 2])
