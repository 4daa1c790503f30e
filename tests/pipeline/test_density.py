"""`density`: the constant Potts model."""

from itertools import product

import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.report import render_report


def potts(matrix, labels, density):
    together = np.equal.outer(labels, labels) & ~np.eye(len(labels), dtype=bool)
    return (matrix - density)[together].sum() / matrix.sum()


def scored_ring(cliques=60, unit=1.0):
    """Modularity would join neighbouring cliques of so long a ring."""
    graph = nx.ring_of_cliques(cliques, 4)
    for one, other in graph.edges:
        graph[one][other]["weight"] = unit * (0.9 if one // 4 == other // 4 else 0.6)
    return graph


def fours(graph):
    return {frozenset(range(first, first + 4)) for first in range(0, len(graph), 4)}


@pytest.mark.parametrize("unit", [1, 1e-6, 700])
def test_there_is_no_resolution_limit_and_the_density_is_in_the_users_units(device, unit):
    graph = scored_ring(unit=unit)
    result = gpumod.cluster(graph, density=0.5 * unit, device=device)
    assert set(map(frozenset, result.communities())) == fours(graph)
    assert (result.basis, result.verdict, result.objective) == ("density", None, "potts")
    assert gpumod.cluster(graph, resolution=1, device=device).k < 60


@pytest.mark.parametrize("seed", range(6))
def test_a_tiny_graph_has_no_move_or_merge_left_that_would_gain(seed):
    matrix = np.triu(np.random.default_rng(seed).random((12, 12)), 1)
    matrix += matrix.T
    result = gpumod.cluster(matrix, density=0.5)
    assert result.scores.potts == pytest.approx(potts(matrix, result.labels, 0.5))
    labels = result.labels
    for group, to in product([*np.eye(12, dtype=bool), *(labels == labels[:, None])], range(13)):
        assert potts(matrix, np.where(group, to, labels), 0.5) <= result.scores.potts + 1e-9


@pytest.mark.parametrize("density", [0.05, 0.3, 0.7])
def test_every_cluster_is_connected_and_at_least_that_dense(density):
    graph = nx.powerlaw_cluster_graph(800, 4, 0.6, seed=1)
    parts = [graph.subgraph(x) for x in gpumod.cluster(graph, density=density).communities()]
    assert all(map(nx.is_connected, parts))
    assert min(nx.density(part) for part in parts if len(part) > 1) >= density


def test_a_pair_at_exactly_the_density_is_joined_and_one_below_it_is_not():
    graph = gpumod.Graph.from_edges([0, 2], [1, 3], [0.7, 0.69])
    assert gpumod.cluster(graph, density=0.7).labels.tolist() == [0, 0, 1, 2]
    assert gpumod.cluster(graph, density=5).k == 4


def test_it_goes_where_resolution_goes():
    graph = scored_ring()
    result = gpumod.cluster(graph, density=0.5)
    assert gpumod.cluster(graph, **result.settings).labels.tolist() == result.labels.tolist()
    assert gpumod.cluster(graph, density=0.5, init=result).changes.nodes_moved == 0
    assert gpumod.cluster(graph, density=0.5, init=dict.fromkeys(graph, 0)).k == 60
    assert gpumod.cluster(graph, density=0.5, max_size=2).sizes.max() == 2
    assert gpumod.cluster(graph, density=0.5, min_size=5).sizes.min() >= 5
    assert gpumod.cluster(graph, density=0.5, max_k=7).k == 7
    assert result.stability(2).mean > 0.85
    assert result.k in result.hierarchy.levels
    assert "at density 0.5" in render_report(result)
    estimator = gpumod.SpectralModularity(None, density=0.5, affinity="precomputed")
    assert estimator.fit(graph).n_clusters_ == 60


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"density": 0}, "above 0"),
        ({"density": np.nan}, "above 0"),
        ({"density": "high"}, "above 0"),
        ({"density": 0.5, "resolution": 1}, "in place of resolution"),
        ({"density": 0.5, "k": 3}, "density stands in place of k"),
        ({"density": 0.5, "method": "normalized"}, "leave out method"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.cluster(nx.karate_club_graph(), **options)


@pytest.mark.parametrize("bounds", [{"max_size": 6}, {"min_size": 2}])
def test_a_warm_start_within_bounds_still_follows_the_density(bounds):
    graph = scored_ring()
    graph.update(nx.complete_graph(range(300, 309)))
    graph.add_edge(0, 400, weight=0.1)
    earlier = {node: node // 8 for node in graph}
    result = gpumod.cluster(graph, density=0.5, init=earlier, **bounds)
    assert len(fours(range(240)) & set(map(frozenset, result.communities()))) >= 59
    assert bounds.get("min_size", 1) <= result.sizes.min()
    assert result.sizes.max() <= bounds.get("max_size", 9)


def test_each_pair_follows_its_score_on_a_warm_night():
    firsts, scores = np.arange(0, 2000, 2), np.r_[0.5, np.full(999, 0.95)]
    earlier = gpumod.cluster(gpumod.Graph.from_edges(firsts, firsts + 1, scores), density=0.8)
    scores[:2] = 1, 0.45
    graph = gpumod.Graph.from_edges(firsts, firsts + 1, scores)
    labels = gpumod.cluster(graph, density=0.8, init=earlier).labels
    assert labels[0] == labels[1] and labels[2] != labels[3]
    assert np.array_equal(labels[4:], earlier.labels[4:])
