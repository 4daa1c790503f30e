"""A coarser answer stands only if independent passes disagree on the cuts that it erases."""

import json

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families
from tests.data import data_file


def small(name, **options):
    return gpumod.read_graph(data_file(f"small/{name}.edges.tsv.gz"), **options)


def louvain(graph):
    network = nx.from_scipy_sparse_array(graph.to_scipy())
    return nx.community.modularity(network, nx.community.louvain_communities(network, seed=0))


def test_small_real_graphs_show_about_what_louvain_does():
    graphs = [gpumod.read_graph(file) for file in sorted(data_file("small").glob("*.tsv.gz"))]
    ours = np.array([gpumod.cluster(graph).modularity for graph in graphs])
    assert len(ours) == 25 and ours.mean() >= 0.52
    assert (ours > [louvain(graph) - 0.1 for graph in graphs]).all()


@pytest.mark.parametrize("name", ["two-yelp-200", "two-amazon-50"])
@pytest.mark.parametrize("declared", [False, True])
def test_a_sample_of_ratings_gets_co_clusters(name, declared):
    assert gpumod.cluster(small(name, bipartite=declared)).modularity > 0.65


@pytest.mark.parametrize("options", [{}, {"refine": False}, {"method": "normalized"}])
@pytest.mark.parametrize("density", [0.1, 1])
def test_a_declared_graph_returns_its_sides_only_if_asked(density, options):
    ends = np.nonzero(np.random.default_rng(0).random((300, 200)) < density)
    graph = gpumod.Graph.from_edges(*ends, bipartite=True)
    sides = gpumod.cluster(graph, structure="anticommunity", **options)
    assert sides.sizes.tolist() == [300, 200]
    assert gpumod.cluster(graph, **options).k == gpumod.cluster(graph, init=sides).k == 1
    assert gpumod.cluster(graph.to_scipy(), **options).sizes.tolist() == [300, 200]


@pytest.mark.parametrize("nodes", [200, 1000])
@pytest.mark.parametrize("degree", [4, 10])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_random_graph_is_not_cut_even_if_its_weights_pin_the_cuts(nodes, degree, spread):
    network = nx.gnm_random_graph(nodes, nodes * degree // 2, seed=degree)
    edges = sparse.triu(nx.to_scipy_sparse_array(network)).tocoo()
    weights = np.random.default_rng(0).lognormal(0, spread, edges.nnz)
    result = gpumod.cluster(gpumod.Graph.from_edges(*edges.coords, weights))
    assert result.scores.edge_cut == pytest.approx(0, abs=1e-9)


def test_the_weights_of_a_tiny_full_matrix_are_heeded(device):
    groups = np.arange(9) % 3
    matrix = np.where(groups[:, None] == groups, 4.0, 1.0)
    labels = gpumod.cluster(matrix, device=device).labels
    assert adjusted_mutual_info_score(groups, labels) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("points", ["digits", "intents"])
def test_one_far_group_does_not_hide_the_others(points, seed):
    if points == "digits":
        graph, truth = families.digits_and_blanks(seed)
    else:
        graph, truth = families.ten_intents(data_file("points/clinc.npz"), (4, 9, 10)[seed])
    result, plain = (gpumod.cluster(graph, resolution=each, seed=seed) for each in (None, 1))
    ours, theirs = (adjusted_mutual_info_score(truth, x.labels) for x in (result, plain))
    assert ours > max(0.85, theirs - 0.03)


def outcomes(result):
    return [(each.name, each.outcome) for each in result.trail]


def test_the_trail_says_why_each_candidate_lost():
    result = gpumod.cluster(nx.florentine_families_graph())
    assert outcomes(result) == [
        ("description", "saves_nothing"),
        ("components", "hides_clusters"),
        ("modularity", "chosen"),
    ]
    _, hiding, chosen = json.loads(json.dumps(result.summary()))["trail"]
    assert hiding["k"] == 1 and 0.5 <= hiding["figure"] <= 1
    assert (chosen["k"], chosen["nodes"], chosen["criterion"]) == (result.k, 15, "modularity")
    assert chosen["score"] == pytest.approx(result.modularity)

    noise = gpumod.cluster(nx.gnm_random_graph(400, 3000, seed=0))
    assert {("modularity", "cuts_noise"), ("components", "chosen")} < {*outcomes(noise)}


def test_shapes_that_hide_clusters_stay_in_the_trail():
    assert ("shapes", "hides_clusters") in outcomes(
        gpumod.cluster(families.digits_and_blanks(0)[0])
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"k": 5}, {"max_k": 2}, {"max_size": 4}, {"resolution": 2}, {"init": {0: 0, 7: 1, 13: 1}}],
)
def test_every_trail_has_one_winner_with_the_results_clusters(options):
    result = gpumod.cluster(nx.ring_of_cliques(8, 6), **options)
    assert [each.k for each in result.trail if each.outcome == "chosen"] == [result.k]


@pytest.mark.parametrize("seed", range(4))
def test_one_poor_pass_does_not_let_an_answer_hide_clusters(seed):
    """With its nodes sorted, the first pass on this graph can end well short of the others."""
    edges = nx.to_pandas_edgelist(nx.les_miserables_graph())
    result = gpumod.cluster(edges, seed=seed)
    together = next(nodes for nodes in result.communities() if "Myriel" in nodes)
    assert "Valjean" not in together


def test_a_giant_shape_of_real_points_does_not_hide_its_objects():
    stored = np.load(data_file("faults/objects-12.npz"))
    graph = gpumod.neighbors(stored["X"])
    results = (gpumod.cluster(graph, seed=seed) for seed in range(6))
    scores = [adjusted_mutual_info_score(stored["y"], result.labels) for result in results]
    assert min(scores) >= 0.74 and np.mean(scores) >= 0.76
