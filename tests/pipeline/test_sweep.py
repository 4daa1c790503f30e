"""Sweeps of resolutions. test_options.py combines them with the other options."""

import networkx as nx
import numpy as np
import pytest

import gpumod
from tests.data import public_graph


def assert_as_cluster_gives(graph, resolutions, **options):
    results = gpumod.sweep(graph, resolutions=iter(resolutions), **options)
    for result, resolution in zip(results, resolutions, strict=True):
        alone = gpumod.cluster(graph, resolution=resolution, **options)
        assert result.communities() == alone.communities()
        assert result.settings == alone.settings
        assert result.modularity == alone.modularity
    return results


def test_the_results_follow_the_order_of_the_resolutions(device):
    ring = nx.ring_of_cliques(8, 5)
    results = assert_as_cluster_gives(ring, [1, 0.001, 100], device=device)
    assert [result.k for result in results] == [8, 1, 40]


def test_a_real_graph_in_many_components():
    results = assert_as_cluster_gives(public_graph("citeseer"), np.array([0.5, 4]), seed=3)
    assert results[0].k < results[1].k


def test_one_edge_and_an_isolated_node():
    results = assert_as_cluster_gives(nx.Graph({0: [2], 1: []}), [1, 3])
    assert [result.labels.tolist() for result in results] == [[0, -1, 0], [0, -1, 1]]


def test_the_graph_is_read_once():
    first, second = gpumod.sweep(nx.karate_club_graph(), resolutions=[1, 2])
    assert first.graph is second.graph
    assert first.timings["read"] == second.timings["read"]


def test_bounds_that_cannot_be_met_are_refused():
    with pytest.raises(gpumod.InputError, match="cannot both be met"):
        gpumod.sweep(nx.path_graph(10), resolutions=[1], min_size=4, max_size=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one or more k.*or else resolutions"),
        ({"resolutions": []}, "one or more resolutions"),
        ({"resolutions": 2}, "one or more resolutions"),
        ({"resolutions": [1, None]}, "one or more resolutions"),
        ({"resolutions": [1, 0]}, "above 0; got 0"),
        ({"resolutions": [1], "ks": [2]}, "only one of them"),
        ({"resolutions": [1], "resolution": 2}, "only one of them"),
    ],
)
def test_a_wrong_list_is_refused_before_the_graph_is_read(options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.sweep("absent.csv", **options)
