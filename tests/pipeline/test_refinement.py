"""What `cluster` makes of k-means' start, on graphs that mislead one objective or another."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families
from tests.oracles import METHODS, graph_of, same_partition


@pytest.mark.parametrize("structure", ["community", "anticommunity"])
@pytest.mark.parametrize("method", METHODS)
def test_refinement_names_its_objective_and_improves_it(method, structure, device):
    result = gpumod.cluster(
        nx.les_miserables_graph(), 6, method=method, structure=structure, refine=True, device=device
    )
    assert method == "regularized" or result.objective == f"{method}_modularity"
    before, after = (getattr(s, result.objective) for s in (result.unrefined, result.scores))
    assert after >= before if structure == "community" else after < before
    assert result.k == 6


@pytest.mark.parametrize("kind", families.HARD_KINDS)
def test_unequal_and_geometric_clusters(kind):
    graph, truth = families.HARD_KINDS[kind](1)
    options = {"method": "normalized", "refine": True} if "discs" in kind else {}
    labels = gpumod.cluster(graph, truth.max() + 1, **options).labels
    assert adjusted_mutual_info_score(truth, labels) >= 0.9


def test_small_communities_are_kept_when_k_is_not_given():
    graph, truth = families.unequal_blocks(8, seed=0)
    assert adjusted_mutual_info_score(truth, gpumod.cluster(graph).labels) >= 0.9


@pytest.mark.parametrize(("small", "k"), [(8, 3), (8, 10), (1, 4)])
def test_small_communities_are_not_traded_for_even_volumes_at_a_wrong_k(small, k):
    graph, truth = families.unequal_blocks(small, seed=0)
    labels = gpumod.cluster(graph, k).labels
    apart = {label for label in range(k) if (truth[labels == label] > 0).mean() > 0.9}
    assert len(apart) >= min(k - 1, small)


def test_weakly_linked_nodes_are_not_swept_into_one_cluster():
    sizes = np.random.default_rng(0).integers(150, 450, 100).tolist()
    graph, _ = gpumod.datasets.planted_partition(sum(sizes), 100, 14.5, 0.39, sizes=sizes)
    assert gpumod.cluster(graph, 100, refine=False).gap > 0.1
    assert gpumod.cluster(graph, 100).sizes[0] < 1.2 * max(sizes)


def test_a_few_heavy_edges_do_not_pass_for_communities():
    graph, truth = gpumod.datasets.planted_partition(1800, 6, 20, 0.2, exponent=None)
    edges = sparse.triu(graph.to_scipy()).tocoo()
    weights = np.random.default_rng(0).lognormal(0, 1.5, edges.nnz)
    result = gpumod.cluster(gpumod.Graph.from_edges(edges.row, edges.col, weights), 6)
    assert adjusted_mutual_info_score(truth, result.labels) > 0.8


def test_unequal_anticommunities_are_not_evened_out():
    sizes = [300, 100, 30]
    network = nx.stochastic_block_model(sizes, 0.8 - 0.78 * np.eye(3), seed=0)
    assert gpumod.cluster(graph_of(network)).sizes.tolist() == sizes


@pytest.mark.parametrize(
    ("small", "refine", "parts"),
    [
        (nx.barbell_graph(10, 0), False, [0] * 20),
        (nx.barbell_graph(10, 0), True, [0] * 10 + [1] * 10),
        (nx.gnm_random_graph(22, 92, seed=0), True, [0] * 22),
    ],
    ids=["k-means alone", "two cliques", "noise"],
)
def test_with_no_k_a_small_component_is_split_only_on_evidence(small, refine, parts):
    blocks = nx.planted_partition_graph(4, 300, 0.06, 0.003, seed=0)
    result = gpumod.cluster(graph_of(nx.disjoint_union(blocks, small)), refine=refine)
    assert result.sizes.tolist() == [300] * 4 + np.bincount(parts).tolist()
    assert same_partition(result.labels[1200:], parts)


def test_a_k_that_q_has_no_use_for_is_not_filled_with_single_nodes():
    graph, _ = gpumod.datasets.planted_partition(600, 2, 30, 0.1, exponent=None)
    assert gpumod.cluster(graph, 12).sizes.min() > 5


@pytest.mark.parametrize("method", METHODS)
def test_small_components_stay_whole(method, device):
    parts = [nx.ring_of_cliques(4, 25), *[nx.path_graph(3 + n % 4) for n in range(40)]]
    labels = gpumod.cluster(nx.disjoint_union_all(parts), 4, method=method, device=device).labels
    component = np.repeat(np.arange(41), [len(part) for part in parts])
    assert len(set(zip(component[100:], labels[100:], strict=True))) == 40


@pytest.mark.parametrize("k", [5, None])
def test_both_devices_refine_a_grid_to_the_same_quality(cuda, k):
    graph = graph_of(nx.convert_node_labels_to_integers(nx.triangular_lattice_graph(16, 30)))
    on_host, on_gpu = (gpumod.cluster(graph, k, device=name) for name in ("cpu", "cuda"))
    assert on_gpu.modularity == approx(on_host.modularity, abs=0.01)
    assert on_gpu.modularity > on_gpu.unrefined.modularity
    assert same_partition(on_gpu.labels, gpumod.cluster(graph, k, device="cuda").labels)
