import json

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import gpumod
from benchmarks import families
from gpumod.datasets import planted_partition
from tests.data import data_file, public_graph
from tests.oracles import cliques, graph_of, same_partition


def verdict_on(graph, **options):
    verdict = gpumod.diagnose(graph, **options)
    return verdict.structure, verdict.k


@pytest.mark.parametrize("seed", range(15))
def test_random_graphs_are_random(seed):
    assert gpumod.cluster(families.random_graph(seed)).structure == "random"


def test_a_random_graph_gets_one_cluster_and_is_told_how_to_force_more(device):
    result = gpumod.cluster(planted_partition(1000, 1, exponent=None)[0], device=device)
    assert (result.k, result.labels.max(), result.embedding.shape) == (1, 0, (1000, 0))
    assert "give k" in str(result)


@pytest.mark.parametrize(
    ("k", "structure"),
    [(2, "community"), (9, "community"), (2, "anticommunity"), (4, "anticommunity")],
)
def test_planted_graphs_get_their_structure_and_k(k, structure, device):
    graph, _ = planted_partition(150 * k, k, 50, 0.1, structure=structure)
    assert verdict_on(graph, device=device) == (structure, k)


def test_the_count_goes_past_the_usual_limit_when_it_would_end():
    graph, _ = planted_partition(5000, 100, 20, 0.1, exponent=None)
    assert gpumod.cluster(graph, refine=False).k == 100
    capped = gpumod.cluster(graph, max_k=20)
    assert (capped.k, capped.basis) == (20, "max_k")
    assert capped.verdict.saturated


@pytest.mark.parametrize("sizes", [(3, 5, 8), (3, 3, 3, 3), (2, 2, 2), (2, 5, 120), (2, 2, 100)])
def test_the_papers_pure_examples(sizes, device):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    pure = {"community": cliques(*sizes), "anticommunity": nx.complete_multipartite_graph(*sizes)}
    for structure, network in pure.items():
        result = gpumod.cluster(graph_of(network), device=device)
        assert (result.structure, result.k) == (structure, len(sizes))
        assert same_partition(result.labels, truth)


def test_a_clear_gap_overrules_a_count_that_cuts_through_a_band():
    assert verdict_on(graph_of(nx.ring_of_cliques(50, 4))) == ("community", 50)


def test_components_of_comparable_size_are_evidence():
    network = nx.disjoint_union_all([nx.cycle_graph(6), nx.cycle_graph(7), nx.path_graph(8)])
    assert verdict_on(graph_of(network)) == ("community", 3)


@pytest.mark.parametrize("name", ["adjnoun", "davis"])
def test_published_anticommunities(name):
    assert verdict_on(public_graph(name)) == ("anticommunity", 2)


def test_a_grid_is_mixed():
    assert verdict_on(graph_of(nx.grid_2d_graph(25, 25)))[0] == "mixed"


@pytest.mark.parametrize("k", [2, 7])
def test_a_bipartite_graph_returns_its_co_clusters(k):
    graph, truth = families.co_clusters(k, 2800, seed=0, degree=20, mixing=0.05)
    assert same_partition(gpumod.cluster(graph).labels, truth)
    assert gpumod.cluster(graph, structure="anticommunity").k > k


def test_structure_that_lies_in_the_weights_alone():
    edges = sparse.triu(planted_partition(900, 1, 40, exponent=None)[0].to_scipy()).tocoo()
    weights = np.where(edges.row % 3 == edges.col % 3, 5.0, 1.0)
    assert verdict_on(gpumod.Graph.from_edges(edges.row, edges.col, weights)) == ("community", 3)


def test_the_evidence_agrees_with_the_verdict():
    verdict = gpumod.diagnose(planted_partition(1500, 5, exponent=None)[0])
    assert (verdict.positive > verdict.upper_threshold).sum() == 4 < len(verdict.positive)
    assert verdict.lower_threshold < verdict.negative.min() < 0.85 * verdict.lower_threshold
    assert (verdict.largest_gap.structure, verdict.largest_gap.k) == ("community", 5)
    assert "4 above and 0 below" in verdict.reason
    assert json.loads(json.dumps(verdict.summary()))["largest_gap"]["k"] == 5


def test_a_random_verdict_above_clusters_does_not_ask_for_k():
    result = gpumod.cluster(data_file("small/quakers.edges.tsv.gz"))
    assert (result.verdict.structure, result.k > 1) == ("random", True)
    assert "give k" not in str(result) and "passes agree" in str(result)
    assert "give k" in str(result.verdict)
