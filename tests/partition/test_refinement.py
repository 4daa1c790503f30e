import networkx as nx
import numpy as np
import pytest
from gpumod.partition.moves import move_nodes
from pytest import approx
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families
from gpumod.backend import CPU
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import contract, evaluate, exact_level, tally
from gpumod.partition.multilevel import coarsen, v_cycle
from gpumod.randomness import Rng
from tests.oracles import METHODS, dense_scores, graph_of, same_partition

OBJECTIVES = (
    objectives.modularity,
    objectives.balanced_modularity,
    objectives.normalized_modularity,
)


@pytest.fixture(scope="module")
def weighted():
    return gpumod.as_graph(nx.les_miserables_graph())


def test_contraction_keeps_every_objective(weighted):
    level, groups = exact_level(weighted.linked), np.arange(77, dtype=np.int32) % 12
    coarse, labels = contract(level, groups, 12), np.arange(12, dtype=np.int32) % 3
    found = [evaluate(of(coarse), tally(coarse, labels, 3), coarse.total) for of in OBJECTIVES]
    assert found == approx(dense_scores(weighted, labels[groups]), abs=1e-12)


@pytest.mark.parametrize("which", range(3))
def test_moves_and_cycles_raise_the_true_objective_and_keep_their_totals(weighted, which):
    level, start = exact_level(weighted.linked), np.arange(77, dtype=np.int32) % 5
    objective, rng = OBJECTIVES[which](level), Rng(CPU, 0)
    moved, _ = move_nodes(level, start, tally(level, start, 5), objective, rng)
    cycled, totals = v_cycle(level, moved, 5, objective, rng)
    values = [dense_scores(weighted, labels)[which] for labels in (start, moved, cycled)]
    assert values[0] < values[1] <= values[2] + 1e-12
    assert evaluate(objective, totals, level.total) == approx(values[2], abs=1e-12)


def test_moves_never_empty_a_cluster():
    level, start = (
        exact_level(graph_of(nx.complete_graph(12)).linked),
        np.arange(12, dtype=np.int32) % 4,
    )
    objective = objectives.modularity(level)
    labels, _ = move_nodes(level, start, tally(level, start, 4), objective, Rng(CPU, 0))
    assert set(labels) == {0, 1, 2, 3}
    assert np.bincount(labels).max() > 3


def test_groups_stay_inside_their_clusters():
    level = exact_level(graph_of(nx.grid_2d_graph(30, 30)).linked)
    labels = np.arange(900, dtype=np.int32) // 250
    hierarchy = coarsen(level, labels, Rng(CPU, 0))
    assert hierarchy.levels[-1].links.size < 40
    assert np.array_equal(hierarchy.spread(hierarchy.labels), labels)


def test_the_true_blocks_have_the_shortest_description():
    graph, truth = gpumod.datasets.planted_partition(1200, 4, exponent=None)
    level = exact_level(graph.linked)
    description = Description(level)

    def saving(labels):
        k = labels.max() + 1
        return description.saving(tally(level, labels.astype(np.int32), k))

    overfit = gpumod.cluster(graph, 8, method="normalized", refine=True).labels
    assert saving(truth) > max(saving(truth // 2), saving(overfit))
    assert saving(truth // 2) > saving(0 * truth) == approx(0, abs=1e-6)


@pytest.mark.parametrize("structure", ["community", "anticommunity"])
@pytest.mark.parametrize("method", METHODS)
def test_refinement_names_its_objective_and_improves_it(weighted, method, structure, device):
    result = gpumod.cluster(
        weighted, 6, method=method, structure=structure, refine=True, device=device
    )
    assert method == "regularized" or result.objective == f"{method}_modularity"
    before, after = (getattr(s, result.objective) for s in (result.unrefined, result.scores))
    assert after >= before if structure == "community" else after < before
    assert result.k == 6


@pytest.mark.parametrize("kind", families.HARD_KINDS)
def test_unequal_and_geometric_clusters(kind):
    graph, truth = families.HARD_KINDS[kind](1)
    labels = gpumod.cluster(graph, truth.max() + 1).labels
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
    result = gpumod.cluster(graph, 100)
    assert result.gap > 0.1
    assert result.sizes[0] < 1.2 * max(sizes)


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


def test_a_small_component_is_not_split_when_k_is_free():
    blocks = nx.planted_partition_graph(4, 300, 0.06, 0.003, seed=0)
    result = gpumod.cluster(graph_of(nx.disjoint_union(blocks, nx.barbell_graph(10, 2))))
    assert result.sizes.tolist() == [300, 300, 300, 300, 22]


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
