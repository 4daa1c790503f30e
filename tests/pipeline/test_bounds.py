"""`min_size` and `max_size`."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import completeness_score, homogeneity_score

import gpumod
from gpumod.backend.cuda import gpu
from gpumod.datasets import planted_partition
from gpumod.estimators import SpectralModularity
from tests.data import public_graph


def assert_within(result, least, most):
    """Judged from the labels alone. Returns how many clusters are in pieces."""
    matrix, labels, broken = result.graph.to_scipy(), result.labels, 0
    components = connected_components(matrix)[1]
    assert np.array_equal(labels < 0, matrix.sum(axis=1) == 0)
    for cluster in set(labels) - {-1}:
        inside = labels == cluster
        is_component = np.array_equal(inside, components == components[inside][0])
        assert inside.sum() <= (most or np.inf)
        assert inside.sum() >= (least or 1) or is_component
        broken += connected_components(matrix[inside][:, inside])[0] > 1
    assert result.disconnected == broken
    return broken


@st.composite
def graphs(draw):
    """With hubs, several components, nodes with no edge and weights far apart."""
    size, hubs = draw(st.integers(2, 40)), draw(st.integers(1, 40))
    node, weight = st.integers(0, size - 1), st.sampled_from([1.0, 1.0, 0.3, 1e-6, 1e5])
    edge = st.tuples(node.map(lambda source: source % hubs), node, weight)
    rows = [(0, 1, 1.0), *draw(st.lists(edge, min_size=size // 2, max_size=80))]
    return gpumod.Graph.from_edges(*map(np.array, zip(*rows, strict=True)), n_nodes=size)


@settings(max_examples=30)
@given(
    graphs(),
    st.none() | st.integers(2, 8),
    st.sampled_from([None, 0, 1, 3, 10]),
    st.sampled_from([None, None, 0.1, 8]),
    st.sampled_from([None, None, 1, 3, 40]),
)
def test_bounds_hold_on_any_graph_or_cannot(graph, least, spare, resolution, earlier):
    most = None if spare is None else (least or 1) + spare
    init = earlier and {node: node % earlier for node in range(graph.n_nodes - 1)}
    options = {"min_size": least, "max_size": most, "resolution": resolution, "init": init}
    sizes = np.bincount(connected_components(graph.to_scipy())[1])
    nodes = sizes[sizes >= (least or 1)].sum()
    if least and most and not any(k * least <= nodes <= k * most for k in range(nodes + 1)):
        with pytest.raises(gpumod.InputError, match="cannot both be met"):
            gpumod.cluster(graph, **options)
    else:
        broken = assert_within(gpumod.cluster(graph, **options), least, most)
        assert not broken or (least and most)


@pytest.mark.parametrize(
    ("graph", "least", "most", "broken"),
    [
        (nx.star_graph(59), None, 10, 0),
        (nx.star_graph(59), 10, 10, 5),  # only one cluster can have the hub
        (nx.complete_graph(30), 7, 8, 0),
        (nx.path_graph(60), 10, 10, 0),
        (nx.grid_2d_graph(10, 10), 8, 16, 0),
        (nx.complete_bipartite_graph(6, 30), 3, 6, 0),
        (nx.disjoint_union(nx.cycle_graph(7), nx.cycle_graph(5)), 4, 4, 1),
    ],
)
def test_clusters_are_in_pieces_only_where_they_must_be(graph, least, most, broken):
    result = gpumod.cluster(graph, min_size=least, max_size=most)
    assert assert_within(result, least, most) == broken
    assert result.basis == "bounds"


def test_close_bounds_cut_a_grid_about_as_little_as_squares_do(device, monkeypatch):
    monkeypatch.setattr(gpu, "LEVEL_ENTRIES", 500)
    graph = nx.disjoint_union(nx.grid_2d_graph(20, 20), nx.path_graph(3))
    result = gpumod.cluster(graph, min_size=97, max_size=103, resolution=1, device=device)
    assert_within(result, 97, 103)
    assert result.sizes[4:].tolist() == [3]
    assert result.edge_cut <= 1.3 * 40


def test_a_warm_start_within_close_bounds_moves_few_nodes():
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(24, 24))
    earlier = gpumod.cluster(graph, min_size=92, max_size=100)
    graph.add_edges_from((576 + node, node) for node in range(8))
    result = gpumod.cluster(graph, min_size=92, max_size=100, init=earlier, seed=1)
    assert_within(result, 92, 100)
    assert np.mean(result.labels[:576] == earlier.labels) > 0.9


def test_a_large_cluster_is_split_along_its_own_structure():
    ring = nx.ring_of_cliques(12, 6)
    assert gpumod.cluster(ring, resolution=0.01).k == 1
    result = gpumod.cluster(ring, resolution=0.01, max_size=13)
    assert completeness_score(np.arange(72) // 6, result.labels) == pytest.approx(1)
    assert 6 <= result.k <= 8


def test_a_small_cluster_joins_the_neighbour_with_most_edges_to_it():
    graph = nx.disjoint_union_all(map(nx.complete_graph, (10, 10, 6)))
    graph.add_edges_from([(0, 10), (1, 20), (11, 21), (12, 22)])
    assert gpumod.cluster(graph).k == 3
    assert gpumod.cluster(graph, min_size=7).labels.tolist() == [1] * 10 + [0] * 16


def test_bounds_that_are_met_change_nothing():
    graph = nx.ring_of_cliques(5, 6)
    free, bounded = gpumod.cluster(graph), gpumod.cluster(graph, min_size=6, max_size=6)
    assert np.array_equal(bounded.labels, free.labels)
    assert bounded.basis == free.basis


@pytest.mark.parametrize("resolution", [None, 1])
def test_planted_blocks_are_split_and_not_mixed(device, monkeypatch, resolution):
    monkeypatch.setattr(gpu, "LEVEL_ENTRIES", 500)  # so that a GPU keeps the finer levels
    graph, truth = planted_partition(150, 3, 12, 0.05, sizes=[90, 40, 20], exponent=None)
    options = {"min_size": 10, "max_size": 45, "resolution": resolution}
    result = gpumod.cluster(graph, device=device, **options)
    assert assert_within(result, 10, 45) == 0
    assert homogeneity_score(truth, result.labels) > 0.9
    assert np.array_equal(gpumod.cluster(graph, **result.settings).labels, result.labels)


def test_the_compiled_steps_meet_the_bounds_too():
    graph, truth = planted_partition(2000, 10, 20, 0.1)
    result = gpumod.cluster(graph, min_size=40, max_size=120)
    assert result.graph.backend is not gpumod.backend.CPU
    assert assert_within(result, 40, 120) == 0
    assert homogeneity_score(truth, result.labels) > 0.95


def test_a_warm_start_keeps_its_ids_while_a_full_cluster_grows():
    graph = nx.ring_of_cliques(6, 8)
    earlier = gpumod.cluster(graph, max_size=8)
    graph.add_edges_from((48, node) for node in range(3))
    result = gpumod.cluster(graph, max_size=8, init=earlier)
    assert_within(result, None, 8)
    assert np.array_equal(result.labels[:48], earlier.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_size": 5, "max_size": 4}, "min_size=5 is over max_size=4"),
        ({"min_size": 6, "max_size": 7}, "too many for 1 cluster and too few for 2.*to 5.*to 10"),
        ({"k": 2, "max_size": 5}, "max_size cannot go with k"),
        ({"max_k": 2, "min_size": 5}, "min_size cannot go with max_k"),
        ({"max_size": 5, "method": "balanced"}, "leave out method"),
        ({"max_size": 0}, "max_size must be"),
        ({"min_size": 2.5}, "min_size must be"),
    ],
)
def test_bounds_that_cannot_be_met_are_refused_with_the_reason(options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.cluster(nx.path_graph(10), **options)


def test_the_estimator_takes_bounds():
    points = np.random.default_rng(0).normal(size=(60, 2))
    model = SpectralModularity(None, min_size=6, max_size=12)
    assert set(np.bincount(model.fit_predict(points))) <= set(range(6, 13))
    with pytest.raises(ValueError, match="n_clusters=None"):
        model.set_params(n_clusters=3).fit(points)


def test_clusters_stay_connected_if_the_users_own_weights_bring_them_within_the_bound():
    result = gpumod.cluster(public_graph("astro-ph"), max_size=1000, seed=1, device="cpu")
    assert (result.basis, result.disconnected) == ("bounds", 0)


@pytest.mark.parametrize("seed", range(3))
def test_small_clusters_pair_up_and_form_no_chain(seed):
    ring = nx.ring_of_cliques(30, 10)
    names = np.random.default_rng(seed).permutation(300).tolist()
    edges = nx.to_pandas_edgelist(nx.relabel_nodes(ring, dict(enumerate(names))))
    for graph in (ring, edges):
        assert gpumod.cluster(graph, min_size=15, seed=seed).sizes.tolist() == [20] * 15


def test_a_lower_bound_alone_does_as_well_as_with_an_upper_one():
    result = gpumod.cluster(public_graph("sbp-5k"), min_size=300)
    assert_within(result, 300, None)
    assert result.modularity >= 0.69
