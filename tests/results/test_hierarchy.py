"""`result.hierarchy`: what holds for every kind of answer, and then trees that are known."""

import pickle
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.cluster import hierarchy as scipy_tree
from scipy.sparse.csgraph import connected_components

import gpumod
from gpumod.backend.cuda import gpu
from gpumod.datasets import planted_partition
from tests.oracles import METHODS, cliques, graph_of, host, nests, same_partition
from tests.test_properties import matrices

BLOCK = np.arange(360) // 30


@cache
def nested():
    """Three groups of four blocks."""
    chances = 0.001 + 0.04 * np.kron(np.eye(3), np.ones((4, 4))) + 0.75 * np.eye(12)
    return graph_of(nx.stochastic_block_model([30] * 12, chances, seed=0))


def scattered():
    """A large component among many small ones, and nodes with no edge at both ends and between."""
    parts = [nx.empty_graph(2), nx.ring_of_cliques(6, 8), nx.empty_graph(1), nx.path_graph(9)]
    return graph_of(nx.disjoint_union_all([*parts, cliques(*[2, 3, 4] * 8), nx.empty_graph(3)]))


def warm():
    return gpumod.cluster(nested(), init=dict(enumerate(900 - 7 * BLOCK)))


def anticommunities():
    return gpumod.cluster(planted_partition(400, 4, 40, 0.1, structure="anticommunity")[0])


RESULTS = {
    "no k": lambda: gpumod.cluster(nested()),
    "k = 1": lambda: gpumod.cluster(nested(), 1),
    "k = 3": lambda: gpumod.cluster(nested(), 3),
    "k = 7": lambda: gpumod.cluster(nested(), 7),
    "k = 20": lambda: gpumod.cluster(nested(), 20),
    "k = n": lambda: gpumod.cluster(nx.cycle_graph(9), 9),
    "max_k": lambda: gpumod.cluster(scattered(), max_k=4),
    "resolution": lambda: gpumod.cluster(nested(), resolution=0.2),
    "init": warm,
    "weighted": lambda: gpumod.cluster(nx.les_miserables_graph()),
    "the paper's": lambda: gpumod.cluster(nx.karate_club_graph(), 4, method="balanced"),
    "mesh": lambda: gpumod.cluster(graph_of(nx.triangular_lattice_graph(16, 30))),
    "random": lambda: gpumod.cluster(planted_partition(300, 1, exponent=None)[0]),
    "one edge": lambda: gpumod.cluster(nx.path_graph(2)),
    "components": lambda: gpumod.cluster(scattered()),
    "components, k = 3": lambda: gpumod.cluster(scattered(), 3),
    "anticommunities": anticommunities,
    "general blocks": lambda: gpumod.cluster(nested(), 5, structure="blocks"),
}


@cache
def result_of(name):
    return RESULTS[name]()


@pytest.fixture(params=RESULTS)
def result(request):
    return result_of(request.param)


def every_cut(tree):
    return {k: host(tree.cut(k)) for k in range(1, len(tree.linkage) + 2)}


def assert_cuts_nest(result):
    cuts, isolated = every_cut(result.hierarchy), host(result.labels) < 0
    for k, labels in cuts.items():
        assert np.array_equal(labels < 0, isolated) and len(set(labels[~isolated])) == k
    assert all(nests(fine, coarse) for coarse, fine in combinations(cuts.values(), 2))
    assert np.array_equal(cuts[result.k], host(result.labels))


def assert_scipy_cuts_alike(tree, ks):
    linkage, finest = tree.linkage, host(tree.finest)
    assert linkage.shape == (finest.max(), 4)
    if len(linkage):  # SciPy takes no tree of one leaf
        assert scipy_tree.is_valid_linkage(linkage, throw=True) and scipy_tree.is_monotonic(linkage)
        assert scipy_tree.to_tree(linkage).count == finest.max() + 1  # which checks every count
        for k in ks:
            theirs = scipy_tree.fcluster(linkage, k, "maxclust")[finest[finest >= 0]]
            assert same_partition(theirs, host(tree.cut(k))[finest >= 0])


def test_any_two_cuts_nest_and_one_is_the_result(result):
    assert_cuts_nest(result)


def test_other_cuts_are_numbered_from_the_largest(result):
    for k, labels in every_cut(result.hierarchy).items():
        if k != result.k:
            sizes = np.bincount(labels[labels >= 0]).tolist()
            assert len(sizes) == k and sizes == sorted(sizes, reverse=True)


def test_the_levels_run_from_the_finest_and_hold_the_results_own(result):
    tree = result.hierarchy
    assert tree.levels == sorted(set(tree.levels), reverse=True) and result.k in tree.levels
    assert set(tree.finest) - {-1} == set(range(tree.levels[0]))
    assert same_partition(tree.finest, tree.cut(tree.levels[0]))
    assert all(type(k) is int and f"{k}" in repr(tree) for k in tree.levels)


def test_scipy_takes_the_linkage_and_cuts_it_alike(result):
    assert_scipy_cuts_alike(result.hierarchy, range(1, result.hierarchy.levels[0] + 1))


def test_a_cut_at_a_resolution_is_scipys_at_its_reciprocal(result):
    tree, linked = result.hierarchy, result.labels >= 0
    cuts = [tree.cut(resolution=resolution) for resolution in (1e-9, 0.013, 0.31, 1.07, 4.3, 1e9)]
    assert all(nests(fine, coarse) for coarse, fine in combinations(cuts, 2))
    assert same_partition(cuts[-1], tree.finest)
    if len(tree.linkage):
        theirs = scipy_tree.fcluster(tree.linkage, 1 / 1.07, "distance")[tree.finest[linked]]
        assert same_partition(theirs, cuts[3][linked])


@settings(max_examples=40)
@given(matrices(), st.sampled_from(METHODS), st.sampled_from(["auto", "anticommunity"]), st.data())
def test_any_graph(matrix, method, structure, data):
    graph = gpumod.as_graph(matrix)
    k = data.draw(st.none() | st.integers(1, graph.linked.size))
    result = gpumod.cluster(graph, k, method=method, structure=structure)
    assert_cuts_nest(result)
    assert_scipy_cuts_alike(result.hierarchy, range(1, result.hierarchy.levels[0] + 1))


@pytest.mark.parametrize("name", ["no k", "k = 1", "k = 3", "k = 7", "resolution", "init"])
def test_both_planted_levels_are_in_the_tree(name):
    tree = result_of(name).hierarchy
    assert tree.levels[0] == 12 and 3 in tree.levels
    assert same_partition(tree.finest, BLOCK) and same_partition(tree.cut(3), BLOCK // 4)


@pytest.mark.parametrize("resolution", [0.001, 0.1, 0.5, 1, 3])
def test_a_cut_at_a_resolution_is_the_one_of_highest_modularity_there(resolution):
    tree, network = result_of("no k").hierarchy, nx.from_scipy_sparse_array(nested().to_scipy())

    def modularity(labels):
        parts = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
        return nx.community.modularity(network, parts, resolution=resolution)

    best = max(every_cut(tree).values(), key=modularity)
    assert np.array_equal(tree.cut(resolution=resolution), best)


def test_a_merges_height_is_the_expected_weight_between_its_sides_over_the_true():
    tree, matrix = result_of("no k").hierarchy, nested().to_scipy().toarray()
    members, degrees = [tree.finest == leaf for leaf in range(12)], matrix.sum(axis=1)
    for (one, other, height, _), resolution in zip(tree.linkage, tree.resolutions, strict=True):
        one, other = members[int(one)], members[int(other)]
        expected = degrees[one].sum() * degrees[other].sum() / degrees.sum()
        assert height == approx(expected / matrix[one][:, other].sum()) == 1 / resolution
        members.append(one | other)


@pytest.mark.parametrize("name", ["components", "components, k = 3", "max_k"])
def test_leaves_are_connected(name):
    network, finest = (
        nx.from_scipy_sparse_array(scattered().to_scipy()),
        result_of(name).hierarchy.finest,
    )
    for leaf in range(finest.max() + 1):
        assert nx.is_connected(network.subgraph(np.flatnonzero(finest == leaf)))


@pytest.mark.parametrize("name", ["components", "components, k = 3", "max_k"])
def test_components_are_apart_at_resolution_one_though_the_result_joins_them(name):
    component = connected_components(scattered().to_scipy())[1]
    labels = result_of(name).hierarchy.cut(resolution=1)
    assert nests(labels[labels >= 0], component[labels >= 0])


def test_components_come_apart_before_any_is_cut_and_the_largest_first():
    tree, component = (
        result_of("components").hierarchy,
        connected_components(scattered().to_scipy())[1],
    )
    linked = tree.finest >= 0
    assert same_partition(tree.cut(26)[linked], component[linked])
    assert np.array_equal(tree.cut(resolution=1e-9), tree.cut(26))
    assert np.bincount(tree.cut(2)[linked]).tolist() == [48 + 72, 9]


@pytest.mark.parametrize("name", ["anticommunities", "general blocks"])
def test_only_communities_have_parts(name):
    result = result_of(name)
    assert result.k > 3 and same_partition(result.hierarchy.finest, result.labels)


def test_noise_has_no_parts_beside_its_components():
    result = gpumod.cluster(
        graph_of(nx.disjoint_union(nx.gnm_random_graph(400, 1200, 0), cliques(2)))
    )
    assert result.structure == "random" and result.hierarchy.levels == [2]


def test_a_graph_too_small_to_compress_has_the_parts_of_highest_modularity():
    network = nx.karate_club_graph()
    finest = gpumod.cluster(graph_of(network), 2).hierarchy.finest
    parts = [np.flatnonzero(finest == leaf).tolist() for leaf in set(finest)]
    assert nx.community.modularity(network, parts, weight=None) > 0.415  # the most is 0.4198


def test_the_results_own_level_keeps_the_ids_of_init():
    assert np.array_equal(result_of("init").hierarchy.cut(12), 900 - 7 * BLOCK)


@pytest.mark.parametrize("k", [None, 10])
def test_thousands_of_clusters(k):
    tree = gpumod.cluster(graph_of(nx.ring_of_cliques(2500, 5)), k).hierarchy
    assert same_partition(tree.finest, np.arange(12_500) // 5)
    assert_scipy_cuts_alike(tree, [2, 10, 11, 999, 2499])
    for arcs in (40, 1500):
        labels = tree.cut(arcs)
        assert np.count_nonzero(labels != np.roll(labels, 1)) == arcs


def test_the_tree_costs_no_solve_and_does_not_change_the_result(monkeypatch):
    result = gpumod.cluster(nested(), 3)
    labels = result.labels.copy()
    monkeypatch.setattr("gpumod.pipeline.eigen.solve", None)
    tree = result.hierarchy
    for array in (tree.cut(3), tree.cut(12), tree.linkage, tree.resolutions):
        array[:] = 0
    tree.levels.clear()
    assert result.hierarchy is tree and np.array_equal(result.labels, labels)
    assert np.array_equal(tree.linkage, result_of("k = 3").hierarchy.linkage)
    assert tree.levels == result_of("k = 3").hierarchy.levels


@pytest.mark.parametrize("built", [False, True])
def test_a_pickled_result_has_the_same_tree(device, built):
    result = gpumod.cluster(scattered(), 3, device=device)
    if built:
        assert result.hierarchy.levels
    copy = pickle.loads(pickle.dumps(result))
    assert np.array_equal(copy.hierarchy.linkage, result.hierarchy.linkage)
    assert np.array_equal(copy.hierarchy.cut(5), result.hierarchy.cut(5))
    assert np.array_equal(copy.confidence, result.confidence)


@pytest.mark.parametrize("least_entries", [1, gpu.LEVEL_ENTRIES], ids=["on the GPU", "on the host"])
@pytest.mark.parametrize("k", [None, 3])
def test_cuts_go_where_the_users_arrays_were(cuda, monkeypatch, least_entries, k):
    monkeypatch.setattr(gpu, "LEVEL_ENTRIES", least_entries)
    source, target = (cuda.asarray(end) for end in nested().to_scipy().nonzero())
    result = gpumod.cluster(gpumod.Graph.from_edges(source, target, n_nodes=362), k)
    tree = result.hierarchy
    for array in (tree.finest, tree.cut(3), tree.cut(5), tree.cut(resolution=1), result.confidence):
        assert isinstance(array, cuda.xp.ndarray) and array.shape == (362,)
    assert same_partition(tree.finest, np.r_[BLOCK, -1, -1])
    assert same_partition(tree.cut(3), np.r_[BLOCK // 4, -1, -1])
    assert_cuts_nest(result)
    assert_scipy_cuts_alike(tree, range(1, 13))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either k or resolution"),
        ({"k": 3, "resolution": 1}, "either k or resolution"),
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"k": 13}, "has 12 clusters.*k=13"),
        ({"resolution": 0}, "above 0"),
        ({"resolution": float("nan")}, "finite"),
        ({"resolution": "1"}, "finite number"),
    ],
)
def test_bad_cuts(options, message):
    with pytest.raises(gpumod.InputError, match=message):
        result_of("no k").hierarchy.cut(**options)


def test_every_cut_stays_on_the_gpu_that_holds_the_graph(stand_in):
    graph, _ = gpumod.datasets.planted_partition(200, 4, device="cuda:1")
    tree = gpumod.cluster(graph, 4).hierarchy
    assert [tree.cut(k).device.id for k in (2, 4)] == [1, 1]
