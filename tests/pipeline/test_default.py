"""The default on graphs that are one small step from the usual ones."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families, spoilers
from gpumod.pipeline import eigen
from tests.data import data_file, public_graph, public_points
from tests.oracles import graph_of, host, same_partition


def agreement(truth, result):
    return adjusted_mutual_info_score(truth, host(result.labels)[: len(truth)])


def pieces(graph, labels):
    edges = graph.to_scipy().tocoo()
    inside = labels[edges.row] == labels[edges.col]
    kept = sparse.coo_array((edges.data[inside], [x[inside] for x in edges.coords]), edges.shape)
    return connected_components(kept)[0] - np.count_nonzero(labels < 0)


@pytest.mark.parametrize(("count", "size"), [(270, 10), (1500, 6)])
@pytest.mark.parametrize("given", [False, True])
def test_any_number_of_clusters(count, size, given):
    result = gpumod.cluster(graph_of(nx.ring_of_cliques(count, size)), count if given else None)
    assert same_partition(result.labels, np.arange(count * size) // size)


@pytest.mark.parametrize("name", spoilers.AWKWARD)
@pytest.mark.parametrize("given", [False, True])
def test_strays_hubs_and_heavy_weights_do_not_hide_the_blocks(name, given):
    graph, truth = spoilers.AWKWARD[name](5)
    result = gpumod.cluster(graph, truth.max() + 1 if given else None)
    assert agreement(truth, result) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_hubs_are_neither_an_anticommunity_nor_clusters_of_one(seed):
    result = gpumod.cluster(spoilers.spoilt(spoilers.four_blocks, spoilers.with_hubs, seed)[0])
    assert (result.structure, result.k) == ("community", 4)


@pytest.mark.parametrize("kind", ["neighbour_blobs", "rings", "dense_similarity"])
@pytest.mark.parametrize("change", spoilers.SMALL_CHANGES)
def test_separate_shapes_are_found_with_no_k(kind, change):
    graph, truth = spoilers.spoilt(getattr(families, kind), spoilers.SMALL_CHANGES[change], 4)
    result = gpumod.cluster(graph)
    assert result.basis == "gap"
    assert agreement(truth, result) >= 0.9


@pytest.mark.parametrize(("count", "reach"), [(75, 600), (20, 2000)])
def test_hubs_that_drown_the_count_are_left_out_of_it(count, reach, device):
    graph, truth = spoilers.four_blocks(1)
    graph = spoilers.with_hubs(graph, np.random.default_rng(0), count, reach)
    result = gpumod.cluster(graph, device=device)
    assert result.k == 4 and agreement(truth, result) >= 0.9
    assert f"{count} hubs" in result.verdict.reason


@pytest.mark.parametrize("sizes", [[40] * 3, [20] * 10, [80]])
@pytest.mark.parametrize("hung", [False, True])
def test_cliques_that_save_more_than_a_block_do_not_take_its_cluster(sizes, hung):
    graph, truth = spoilers.four_blocks(1)
    graph = spoilers.with_cliques(graph, np.random.default_rng(0), sizes, hung)
    assert agreement(truth, gpumod.cluster(graph, 4)) >= 0.95


@pytest.mark.parametrize(
    ("sizes", "k"), [([2000, 400], None), ([2000, 200, 50], 3), ([3000, 100], 2)]
)
@pytest.mark.parametrize("apart", [7, 15])
def test_shapes_of_very_unequal_size(sizes, k, apart):
    centres = [[0, 0], [apart, 0], [0, apart]][: len(sizes)]
    graph, truth = families.neighbours_of(*make_blobs(sizes, centers=centres, random_state=1))
    assert agreement(truth, gpumod.cluster(graph, k)) >= 0.9


def test_faint_unequal_blocks_are_as_well_found_with_k_as_without():
    sizes = np.array([2000, 600, 300])
    network = nx.stochastic_block_model(sizes, np.diag(6 / sizes) + 8 / sizes.sum(), seed=0)
    given, free = (gpumod.cluster(graph_of(network), k) for k in (3, None))
    assert given.scores.nats_saved >= 0.95 * free.scores.nats_saved


def test_a_sweep_past_the_graphs_own_k_still_solves_once(monkeypatch):
    counts, solve = [], eigen.solve

    def counted(operator, count, *more, **options):
        counts.append(count)
        return solve(operator, count, *more, **options)

    monkeypatch.setattr(eigen, "solve", counted)
    results = gpumod.sweep(spoilers.four_blocks(0)[0], [4, 6, 8])
    assert [result.k for result in results] == [4, 6, 8] and counts == [7]


@pytest.mark.parametrize("count", [30, 300])
def test_the_arcs_of_a_chain_are_not_called_a_gap(count):
    assert gpumod.cluster(nx.ring_of_cliques(count, 3)).basis != "gap"


@pytest.mark.parametrize("seed", [0, 6])
def test_a_chance_fall_that_saves_nothing_is_no_gap(seed):
    network = nx.read_edgelist(data_file("graphs/citeseer.edges.tsv.gz"), nodetype=int)
    assert gpumod.cluster(network, seed=seed).modularity > 0.88


def test_digits_are_found_in_their_neighbour_graph():
    graph, truth = public_points("mnist-157")
    assert agreement(truth, gpumod.cluster(graph)) >= 0.9


def small_cliques():
    network = nx.disjoint_union_all(map(nx.complete_graph, [20, 12, 8] + [3] * 20 + [2] * 40))
    network.remove_edge(0, 1)
    return network


def forest():
    return nx.disjoint_union_all([nx.random_labeled_tree(n, seed=n) for n in range(2, 40)])


@pytest.mark.parametrize("make", [small_cliques, forest])
def test_no_two_components_share_a_cluster(make, device):
    graph = graph_of(network := make())
    result = gpumod.cluster(graph, device=device)
    assert result.k == pieces(graph, host(result.labels))
    assert result.k >= nx.number_connected_components(network)
    assert result.summary()["small_components"] > 0


def test_every_cluster_of_a_real_graph_is_connected():
    graph = public_graph("email-enron")
    results = [gpumod.cluster(graph, seed=seed) for seed in range(8)]
    for result in results:
        assert result.k == pieces(graph, result.labels)
        assert (result.basis, result.disconnected) == ("modularity", 0)
    assert np.mean([result.modularity for result in results]) > 0.62


@pytest.mark.parametrize("other", [nx.karate_club_graph(), nx.florentine_families_graph()])
def test_a_given_k_does_not_cut_through_a_component_to_even_them_out(other, device):
    network = nx.disjoint_union(other, nx.les_miserables_graph())
    assert gpumod.cluster(network, 2, device=device).sizes.tolist() == [77, len(other)]


def test_a_given_k_counts_the_clusters_that_are_in_pieces():
    graph = graph_of(small_cliques())
    result = gpumod.cluster(graph, 4)
    broken = [
        connected_components(graph.to_scipy()[inside][:, inside])[0] > 1
        for inside in (np.flatnonzero(result.labels == label) for label in range(4))
    ]
    assert result.disconnected == sum(broken) > 0


@pytest.mark.parametrize("k", [2, 17, 33, 34])
def test_any_k_up_to_the_number_of_nodes(k, device):
    labels = host(gpumod.cluster(nx.karate_club_graph(), k, device=device).labels)
    assert len(set(labels)) == k


def test_max_k_merges_down_and_says_so():
    result = gpumod.cluster(graph_of(nx.ring_of_cliques(40, 8)), max_k=10)
    assert (result.k, result.basis) == (10, "max_k")
    assert (result.labels.reshape(40, 8) == result.labels[::8, None]).all()


@pytest.mark.parametrize("resolution", [0.3, 1, 3])
def test_a_resolution_is_louvains(resolution, device):
    network = nx.Graph(nx.les_miserables_graph().edges)
    result = gpumod.cluster(network, resolution=resolution, device=device)
    labels = host(result.labels)
    ours = [set(result.nodes[labels == label]) for label in range(result.k)]
    theirs = nx.community.louvain_communities(network, resolution=resolution, seed=0)
    found, peer = (nx.community.modularity(network, x, None, resolution) for x in (ours, theirs))
    assert found >= peer - 0.005


@pytest.mark.parametrize("name", ["football", "cora"])
def test_the_eigenpairs_describe_the_clusters_returned(name):
    result = gpumod.cluster(public_graph(name))
    assert result.k != result.verdict.k or name == "football"
    assert result.embedding.shape == (len(result.labels), len(result.eigenvalues))
    if result.contracted:  # its points are the clusters' own
        firsts = np.unique(result.labels, return_index=True)[1]
        assert result.embedding == approx(result.embedding[firsts][result.labels])
        assert result.gap is None
    else:
        assert len(result.eigenvalues) == result.k - 1
    assert result.contracted == (name == "cora")
