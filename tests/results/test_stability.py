"""Stability, and the reruns that it rests on."""

import json

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.datasets import planted_partition
from gpumod.pipeline.answer import Labels
from gpumod.report import render_report
from gpumod.results.reruns import thinned

RING = nx.ring_of_cliques(4, 10)


def test_the_figures_are_those_worked_by_hand():
    graph = gpumod.Graph.from_edges(np.arange(5), np.arange(1, 6), n_nodes=7)
    own = Labels(np.array([0, 0, 0, 0, 1, 1]), 2)
    reruns = np.array([[1, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 1]])
    found = gpumod.Stability.of(graph, own, reruns)
    assert found.clusters == approx([(1 + 3 / 4) / 2, (1 + 2 / 3) / 2])
    assert found.nodes.tolist() == [1, 1, 1, 0.5, 1, 1, 0]
    assert found.mean == approx((4 * 7 / 8 + 2 * 5 / 6) / 6)


def test_thinning_drops_a_tenth_of_the_edges_and_no_node():
    graph = nx.gnm_random_graph(300, 4000, seed=0)
    graph.add_edges_from((leaf % 300, leaf) for leaf in range(300, 400))
    whole = gpumod.as_graph(graph).adjacency
    one, other = (thinned(whole, seed) for seed in (1, 2))
    edges = [set(zip(x.rows(), x.indices, strict=True)) for x in (whole, one, other)]
    assert edges[1] == {(b, a) for a, b in edges[1]} < edges[0]
    assert len(edges[1]) / len(edges[0]) == approx(0.9, abs=0.02)
    assert len(edges[1] & edges[2]) / len(edges[0]) == approx(0.81, abs=0.03)
    assert one.counts.min() > 0


def test_clear_clusters_hold(device):
    graph = RING.copy()
    graph.add_node("alone")
    found = gpumod.cluster(graph, device=device).stability(2)
    assert found.clusters.tolist() == [1] * 4
    assert found.nodes.tolist() == [1] * 40 + [0]
    assert not found.warning


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (RING, {"k": 4}),
        (RING, {"k": 4, "method": "normalized"}),
        (RING, {"resolution": 1}),
        (RING, {"min_size": 5, "max_size": 12}),
        (RING, {"init": {node: 7 + node // 10 for node in RING}}),
        (nx.disjoint_union(RING, nx.ring_of_cliques(3, 9)), {}),
        (nx.complete_multipartite_graph(12, 14, 16), {}),
    ],
)
def test_reruns_keep_the_kind_and_level_of_the_answer(graph, options):
    result = gpumod.cluster(graph, **options)
    assert result.k > 2
    assert result.stability(2).clusters == approx(np.ones(result.k))


def test_a_cut_of_noise_is_said_to_be_no_firmer_than_chance():
    result = gpumod.cluster(planted_partition(1200, 1, 20, 0)[0], resolution=1)
    found = result.stability(2)
    assert found.mean < 0.3
    assert found.at_chance.all()
    page = render_report(result, stability=found)
    assert "no firmer than chance" in page
    assert all(f"<mark>{figure:.2f}</mark>" in page for figure in found.clusters)
    summary = json.loads(json.dumps(result.summary(found)))["stability"]
    assert (summary["runs"], summary["clusters"]) == (2, found.clusters.tolist())


def test_it_is_repeatable_and_leaves_the_result_alone():
    result = gpumod.cluster(nx.karate_club_graph())
    labels, found = result.labels.copy(), result.stability(3)
    assert found.mean < 1
    assert np.array_equal(found.nodes, result.stability(3).nodes)
    assert np.array_equal(result.labels, labels)


def test_mistakes_are_refused():
    result = gpumod.cluster(RING)
    with pytest.raises(gpumod.InputError, match="runs must be"):
        result.stability(0)
    with pytest.raises(gpumod.InputError, match="of another result"):
        render_report(result, stability=gpumod.cluster(RING, 2).stability(1))


def test_closeness_is_not_presented_as_evidence():
    graph = gpumod.neighbors(np.random.default_rng(0).normal(size=(150, 2)), 8)
    assert "no evidence of clusters" in gpumod.diagnose(graph).reason
    assert "no evidence of clusters" not in gpumod.diagnose(graph.to_scipy()).reason
