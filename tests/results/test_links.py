"""Looking inside a cluster, and at the links between clusters."""

import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.report import render_report

NOVEL = nx.les_miserables_graph()
NOVEL.add_node("Nobody")


@pytest.fixture
def result(device):
    """With names, weights, a node with no edge, and ids that are not in the order of size."""
    found = gpumod.cluster(NOVEL).communities()[:-1]
    init = {node: 50 - 3 * rank for rank, members in enumerate(found) for node in members}
    return gpumod.cluster(NOVEL, init=init, device=device)


def test_a_subgraph_has_the_nodes_and_weights_of_its_cluster(result):
    for cluster in result.clusters[:3]:
        part = result.subgraph(cluster)
        assert part.nodes.tolist() == result.nodes[result.labels == cluster].tolist()
        assert part.to_scipy().toarray() == approx(nx.to_numpy_array(NOVEL, part.nodes.tolist()))
    assert gpumod.cluster(part, 2).to_frame().node.tolist() == part.nodes.tolist()


def test_the_cluster_graph_sums_the_edges(result):
    cluster_of = dict(zip(result.nodes, result.labels, strict=True))
    weights, volumes = Counter(), Counter()
    for *ends, weight in NOVEL.edges(data="weight"):
        weights[pair := tuple(sorted(map(cluster_of.get, ends)))] += weight
        for cluster in pair:
            volumes[cluster] += weight
    table = result.cluster_graph()
    assert list(table) == ["source", "target", "weight", "ratio"]
    assert list(zip(table.source, table.target, strict=True)) == sorted(weights)
    for source, target, weight, ratio in table.itertuples(index=False):
        expected = volumes[source] * volumes[target] / volumes.total() / (1 + (source == target))
        assert (weight, ratio) == approx((weights[source, target], weight / expected))


def test_a_subgraph_stays_bipartite_or_geometric():
    table = np.kron(np.eye(2), np.ones((4, 3)))
    table[0, -1] = 1
    result = gpumod.cluster(gpumod.as_graph(table, bipartite=True), 2)
    part, inside = result.subgraph(1), result.labels == 1
    assert part.sides.tolist() == result.sides[inside].tolist()
    assert part.ids.tolist() == result.ids[inside].tolist()
    assert not part.geometric
    assert gpumod.cluster(gpumod.as_graph(NOVEL, geometric=True)).subgraph(0).geometric


def test_a_cluster_may_have_no_edge_but_must_exist():
    result = gpumod.cluster(nx.star_graph(5), max_size=3)
    with pytest.raises(gpumod.InputError, match="no cluster has the id 9"):
        result.subgraph(9)
    tips = result.subgraph(1)
    assert tips.n_edges == tips.to_scipy().nnz == 0
    for call in (gpumod.cluster, gpumod.diagnose, gpumod.spectrum, gpumod.ModularityOperator):
        with pytest.raises(gpumod.InputError, match="has no edges"):
            call(tips)


def lopsided():
    graph = nx.disjoint_union_all(map(nx.complete_graph, (40, 6, 6)))
    graph.add_edges_from([(0, 40), (1, 46)])
    return graph


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, r"give resolution=1 \(--resolution 1\).*\(--max-size\)\.$"),
        ({"k": 2}, r"give resolution=1 .*leave k out"),
        ({"resolution": 0.1}, "give resolution=1 "),
        ({"structure": "anticommunity"}, "give resolution=1 .*leave structure out"),
        ({"k": 2, "method": "normalized"}, "give resolution=1 .*leave k and method out"),
        ({"resolution": 1}, "raise resolution"),
    ],
)
def test_a_giant_cluster_is_named_with_the_option_that_divides_it(options, advice):
    result = gpumod.cluster(lopsided(), **options)
    giant = result.summary()["giant_cluster"]
    assert (giant["cluster"], giant["option"]) == (0, "resolution")
    assert re.search(f"To divide it, {advice}", giant["note"])
    assert giant["share"] == approx(result.sizes[0] / 52)
    assert "because" in giant["note"]
    assert giant["note"] in str(result)


@pytest.mark.parametrize("remedy", [{"resolution": 2}, {"max_size": 20}])
def test_the_remedies_divide_it(remedy):
    assert gpumod.cluster(lopsided(), **remedy).summary()["giant_cluster"] is None


def test_the_report_names_a_giant_cluster():
    result = gpumod.cluster(lopsided())
    assert result.summary()["giant_cluster"]["note"] in render_report(result)
