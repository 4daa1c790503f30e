"""Values worked out by dense float64 algebra, with ΣW = 1, and the examples of Bolla's paper."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from tests.data import public_graph
from tests.oracles import cliques, graph_of, three_scores

pytestmark = pytest.mark.parametrize("solver", ["auto", "chebyshev", "lobpcg", "lanczos"])

MR_HI = {1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 17, 18, 20, 22}


def load(name):
    return graph_of(nx.karate_club_graph()) if name == "karate" else public_graph(name)


@pytest.mark.parametrize(
    ("name", "method", "largest", "smallest"),
    [
        ("karate", "balanced", [0.0319043604, 0.0195050065, 0.0148731091], -0.0358493355),
        ("karate", "normalized", [0.8677276708, 0.7129510146, 0.6126867674], -0.7146113475),
        ("dolphins", "balanced", [0.0196799375, 0.0151907336, 0.0132463195], -0.0122294536),
        ("dolphins", "normalized", [0.9604754462, 0.7656474237, 0.7533787258], -0.7137692072),
    ],
)
def test_eigenvalues(name, method, largest, smallest, solver, device):
    found = gpumod.spectrum(load(name), 3, method=method, solver=solver, device=device)
    assert found.positive == approx(largest, abs=1e-10)
    assert found.negative[0] == approx(smallest, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "method", "sizes", "scores"),
    [
        ("karate", "balanced", [18, 16], (0.3714661407, 0.0219268208, 0.7434210526)),
        ("karate", "normalized", [19, 15], (0.3599605523, 0.0214713312, 0.7373737374)),
        ("dolphins", "balanced", [42, 20], (0.3698231874, 0.0136482367, 0.8936200717)),
        ("dolphins", "balanced", [32, 20, 10], (0.4515841937, 0.0245626038, 1.4518895590)),
    ],
)
def test_partitions(name, method, sizes, scores, solver, device):
    result = gpumod.cluster(load(name), len(sizes), method=method, solver=solver, device=device)
    assert result.sizes.tolist() == sizes
    assert three_scores(result) == approx(scores, abs=1e-10)


def test_balanced_finds_zacharys_factions(solver):
    result = gpumod.cluster(load("karate"), 2, method="balanced", solver=solver)
    assert {node + 1 for node in result.communities()[1]} == MR_HI


def test_three_dolphin_clusters_split_one_of_the_two(solver):
    two, three = gpumod.sweep(load("dolphins"), [2, 3], method="balanced", solver=solver)
    assert len(set(zip(two.labels, three.labels, strict=True))) == 3


def test_karate_has_eleven_positive_eigenvalues_under_both_matrices(solver):
    for method in ("balanced", "normalized"):
        assert len(gpumod.spectrum(load("karate"), 20, method=method, solver=solver).positive) == 11


def test_cliques_attain_the_bound(solver):
    graph = graph_of(cliques(3, 5, 8))
    result = gpumod.cluster(graph, 3, method="balanced", solver=solver)
    assert (result.balanced_modularity, result.bound) == approx([0.0865556217] * 2, abs=1e-9)
    assert result.k_variance == approx(0, abs=1e-12)
    negative = gpumod.spectrum(graph, 16, solver=solver).negative
    assert np.unique(negative.round(8)) == approx([-1 / 2, -1 / 4, -1 / 7])


def test_a_complete_multipartite_graph_attains_the_bound(solver):
    graph = graph_of(nx.complete_multipartite_graph(3, 5, 8))
    for method, value in (("balanced", -0.0650536773), ("normalized", -1)):
        result = gpumod.cluster(graph, 3, method=method, structure="anticommunity", solver=solver)
        assert (getattr(result, f"{method}_modularity"), result.bound) == approx(
            [value] * 2, abs=1e-9
        )
