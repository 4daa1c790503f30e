"""`imbalance` and `node_weights`: k parts of equal size."""

import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import gpumod
from gpumod.backend.cuda import gpu
from gpumod.datasets import planted_partition
from gpumod.report import render_report
from tests.data import public_graph
from tests.optional import optional

SHAPES = {
    "star": lambda n, seed: nx.star_graph(n - 1),
    "path": lambda n, seed: nx.path_graph(n),
    "clique": lambda n, seed: nx.complete_graph(min(n, 20)),
    "tree": lambda n, seed: nx.barabasi_albert_graph(n, 1, seed),
    "scattered": lambda n, seed: nx.gnm_random_graph(n, n // 2, seed),  # some nodes have no edge
    "one edge": lambda n, seed: nx.gnm_random_graph(n, 1, seed),
    "components": lambda n, seed: nx.disjoint_union(nx.star_graph(n), nx.caveman_graph(3, 4)),
}
WEIGHTS = {
    "none": lambda random, n: None,
    "small": lambda random, n: random.integers(1, 4, n),
    "some zero": lambda random, n: np.r_[1, random.integers(3, size=n - 1)],
    "skewed": lambda random, n: np.ceil(random.pareto(1.5, n)),
    "huge": lambda random, n: random.integers(2**52, 2**53, n),
    "fractions": lambda random, n: random.dirichlet(np.ones(n)),
}


def assert_balanced(result, k, imbalance, weights=None):
    """Judged from the labels alone."""
    labels = result.labels
    weights = np.ones(len(labels)) if weights is None else weights.astype(float)
    loads, mean = np.bincount(labels, weights), weights.sum() / k
    assert result.k == k and set(labels) == set(range(k))
    assert loads.max() <= math.floor((1 + imbalance) * math.ceil(mean)) * (1 + 1e-12)
    fair = math.ceil(mean) if (weights % 1 == 0).all() else mean
    assert result.imbalance == pytest.approx(loads.max() / fair - 1, abs=1e-12)
    assert result.imbalance <= imbalance + 1e-12
    assert result.balance.loads == pytest.approx(loads)
    edges = result.graph.to_scipy().tocoo()
    cut = edges.data[labels[edges.row] != labels[edges.col]].sum() / 2
    assert result.edge_cut == pytest.approx(cut)


def suggested(error):
    return float(re.search(r"is imbalance=(\S+):", str(error))[1])


@settings(max_examples=120)
@given(
    st.sampled_from(list(SHAPES)),
    st.sampled_from(list(WEIGHTS)),
    st.sampled_from([0, 0.03, 0.5]),
    st.integers(0, 2**32 - 1),
)
def test_the_cap_holds_and_no_part_is_empty(shape, kind, imbalance, seed):
    random = np.random.default_rng(seed)
    graph = SHAPES[shape](int(random.choice([2, 7, 30, 90])), seed)
    k = min(int(random.choice([1, 2, 3, 8, 90])), len(graph))
    options = {"node_weights": (weights := WEIGHTS[kind](random, len(graph))), "seed": seed}
    try:
        result = gpumod.cluster(graph, k, imbalance=imbalance, **options)
    except gpumod.InputError as error:
        assert weights is not None and suggested(error) > imbalance
        result = gpumod.cluster(graph, k, imbalance=(imbalance := suggested(error)), **options)
    assert_balanced(result, k, imbalance, weights)


@pytest.mark.parametrize("shape", ["star", "path", "tree", "scattered", "one edge"])
@pytest.mark.parametrize(("k", "imbalance", "kind"), [(7, 0, "none"), (40, 0.03, "some zero")])
def test_the_cap_holds_through_coarse_levels(shape, k, imbalance, kind):
    weights = WEIGHTS[kind](np.random.default_rng(0), 12_000)
    result = gpumod.cluster(SHAPES[shape](12_000, 0), k, imbalance=imbalance, node_weights=weights)
    assert_balanced(result, k, imbalance, weights)
    if shape == "path":
        assert result.edge_cut <= 2 * (k - 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_path_with_no_slack_is_cut_into_stretches(seed):
    order = np.random.default_rng(seed).permutation(100_000)
    path = gpumod.Graph.from_edges(order[1:], order[:-1])
    assert gpumod.cluster(path, 64, imbalance=0, seed=seed).edge_cut <= 80


@pytest.mark.parametrize("seed", range(12))
def test_a_refusal_names_the_least_imbalance_of_any_packing(seed):
    weights = np.random.default_rng(seed).integers(10, 99, 7)
    least = min(np.bincount(each, weights).max() for each in product(range(3), repeat=7))
    imbalance = least / math.ceil(weights.sum() / 3) - 1
    result = gpumod.cluster(nx.path_graph(7), 3, imbalance=imbalance + 1e-9, node_weights=weights)
    assert result.balance.loads.max() == least
    if imbalance:
        with pytest.raises(gpumod.InputError) as refusal:
            gpumod.cluster(nx.path_graph(7), 3, imbalance=imbalance - 1e-9, node_weights=weights)
        assert suggested(refusal.value) == pytest.approx(imbalance, rel=0.011)


def test_a_node_heavier_than_a_part_is_named():
    weights = dict.fromkeys("abcdefgh", 1) | {"c": 9}
    with pytest.raises(
        gpumod.InputError, match=r"'c' alone weighs 9.*can be met is imbalance=1.25"
    ):
        gpumod.cluster(nx.path_graph("abcdefgh"), 4, imbalance=0.03, node_weights=weights)


def test_weights_are_matched_by_node_id():
    graph, weights = nx.path_graph("abcdef"), {"f": 5, "e": 1, "d": 1, "c": 1, "b": 1, "a": 1}
    for given_as in (weights, optional("pandas").Series(weights), [1, 1, 1, 1, 1, 5]):
        result = gpumod.cluster(graph, 2, imbalance=0, node_weights=given_as)
        assert result.communities() == [set("abcde"), {"f"}]


def test_the_cut_is_by_weight():
    graph = nx.cycle_graph(40)
    nx.set_edge_attributes(graph, 1e6, "weight")
    graph[12][13]["weight"] = graph[32][33]["weight"] = 0.25
    assert gpumod.cluster(graph, 2, imbalance=0).edge_cut == pytest.approx(0.5)


def test_planted_blocks_are_the_parts(device, monkeypatch):
    monkeypatch.setattr(gpu, "LEVEL_ENTRIES", 2000)  # so that a GPU keeps the finer levels
    graph, truth = planted_partition(1500, 6, 10, 0.1, exponent=None)
    result = gpumod.cluster(graph, 6, imbalance=0.03, device=device)
    assert_balanced(result, 6, 0.03)
    assert adjusted_rand_score(truth, result.labels) > 0.98
    assert np.array_equal(gpumod.cluster(graph, **result.settings).labels, result.labels)


def test_huge_levels_get_less_effort_and_about_the_same_cut(monkeypatch):
    graph = planted_partition(20_000, 16)[0]
    usual = gpumod.cluster(graph, 8, imbalance=0.03)
    monkeypatch.setattr("gpumod.partition.sized.equal._HUGE_LEVEL", 1000)
    quick = gpumod.cluster(graph, 8, imbalance=0.03)
    assert_balanced(quick, 8, 0.03)
    assert quick.edge_cut == pytest.approx(usual.edge_cut, rel=0.05)
    assert not np.array_equal(quick.labels, usual.labels)


def test_any_number_of_threads_gives_the_same_parts(monkeypatch):
    graph, found = planted_partition(20_000, 16)[0], []
    for count in (1, 3):
        with ThreadPoolExecutor(count) as pool:
            monkeypatch.setattr("gpumod.runtime.threads._pool", lambda _, x=(pool, count): x)
            found.append(gpumod.cluster(graph, 24, imbalance=0.03).labels)
    assert np.array_equal(*found)


@pytest.mark.parametrize(("name", "most"), [("mesh-4elt", 1.1), ("pgp", 1.05)])
def test_the_cut_is_near_that_of_metis(name, most):
    pymetis, graph = optional("pymetis"), public_graph(name)
    matrix = graph.to_scipy()
    theirs, _ = pymetis.part_graph(32, pymetis.CSRAdjacency(matrix.indptr, matrix.indices))
    assert gpumod.cluster(graph, 32, imbalance=0.03).edge_cut <= most * theirs


@pytest.mark.parametrize("alone", [4, 30], ids=["in every part", "in parts of their own"])
def test_nodes_with_no_edge_get_a_part_and_the_evidence_follows(alone):
    graph = nx.disjoint_union(nx.ring_of_cliques(4, 5), nx.empty_graph(alone))
    result = gpumod.cluster(graph, 4, imbalance=0)
    assert_balanced(result, 4, 0)
    assert [len(part) for part in result.communities()] == result.sizes.tolist()
    assert f"{alone} with no edge\n" in str(result) and "at an imbalance of 0.0000" in str(result)
    summary = json.loads(json.dumps(result.summary(result.stability(2)), allow_nan=False))
    assert summary["isolated_nodes"] == alone and summary["loads"] == summary["sizes"]
    assert (summary["edge_cut"], summary["imbalance"]) == (result.edge_cut, 0)
    assert result.subgraph(part := result.labels[0]).n_nodes == result.sizes[part]
    assert result.describe()["size"].tolist() == result.sizes.tolist()
    assert "imbalance=0.0" in (page := render_report(result)) and "labelled -1" not in page
    assert len(result.confidence) == len(result.embedding) == len(graph)
    assert result.cluster_graph()["weight"].sum() == graph.number_of_edges()
    linked = result.labels[:20]
    assert adjusted_rand_score(result.hierarchy.cut(len(set(linked)))[:20], linked) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": None}, "give k too"),
        ({"k": 5}, "more than the 4 nodes: lower k"),
        ({"imbalance": -0.1}, "imbalance must be"),
        ({"imbalance": math.nan}, "imbalance must be"),
        ({"imbalance": None, "node_weights": [1] * 4}, "give k and imbalance"),
        ({"method": "balanced"}, "leave out method"),
        ({"max_size": 3}, "max_size cannot go with k"),
        ({"init": {0: 0}}, "cannot start from init"),
        ({"node_weights": [1, 2]}, "each of 4 nodes"),
        ({"node_weights": [1, -1, 1, 1]}, "not negative"),
        ({"node_weights": [1, math.inf, 1, 1]}, "finite"),
        ({"node_weights": [1, math.nan, 1, 1]}, "node 1 has no weight"),
        ({"node_weights": [0] * 4}, "not all zero"),
        ({"node_weights": list("abcd")}, "must be numbers"),
        ({"node_weights": {0: 1}}, "node 1 has no weight"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_reason(options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.cluster(nx.path_graph(4), **{"k": 2, "imbalance": 0.03} | options)


def test_the_cap_is_not_lowered_by_rounding():
    cliques = nx.disjoint_union(nx.complete_graph(115), nx.complete_graph(85))
    assert gpumod.cluster(cliques, 2, imbalance=0.15).edge_cut == 0


def test_stored_parts_keep_their_nodes_with_no_edge():
    graph = nx.path_graph(10)
    graph.add_nodes_from(range(10, 30))
    parts = gpumod.cluster(graph, 3, imbalance=0.03)
    for labels in (parts.labels, 7 - 2 * parts.labels):
        reopened = gpumod.from_labels(graph, labels)
        assert reopened.labels.tolist() == labels.tolist()
        assert sorted(map(sorted, reopened.communities())) == sorted(
            map(sorted, parts.communities())
        )
        assert reopened.summary(reopened.stability(1))["sizes"] == [10, 10, 10]
        assert "20 with no edge\n" in str(reopened)
        assert "Largest residual" in render_report(reopened)
        assert repr(reopened.subgraph(labels[-1])) == "<Graph: 10 nodes, 0 edges, on cpu>"


def test_parts_of_lone_nodes_are_in_pieces_and_can_be_reported():
    graph = nx.path_graph(10)
    graph.add_nodes_from(range(10, 30))
    result = gpumod.cluster(graph, 3, imbalance=0.03)
    assert (result.edge_cut, result.disconnected) == (0, 2)
    assert "Largest residual" in render_report(result)
