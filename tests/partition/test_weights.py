import networkx as nx
import numpy as np
import pytest
from pytest import approx

from gpumod import Graph
from gpumod.partition import weights
from gpumod.partition.weights import are_uneven, as_edge_counts, capped_near_mean
from tests.oracles import host
from tests.partition.cases import matrix_of


def ring(values, backend):
    network = nx.Graph()
    network.add_weighted_edges_from((i, (i + 1) % len(values), w) for i, w in enumerate(values))
    return matrix_of(network, backend)


def fixed_point(values, times_mean):
    cap = times_mean * values.mean()
    for _ in range(500):
        cap = times_mean * np.minimum(values, cap).mean()
    return cap


@pytest.mark.parametrize("weight", [1.0, 1e-9, 7.0])
def test_equal_weights_count_as_one_edge_each(backend, weight):
    matrix = ring([weight] * 50, backend)
    found = capped_near_mean(matrix, 4, 0.9)
    assert found.edges == approx(100)
    assert found.matrix.weights is None


@pytest.mark.parametrize("times_mean", [2, 4])
def test_the_cap_is_a_multiple_of_the_capped_mean(backend, times_mean):
    values = np.random.default_rng(0).lognormal(0, 1.5, 780)
    network = nx.complete_graph(40)
    nx.set_edge_attributes(network, dict(zip(network.edges, values, strict=True)), "weight")
    matrix, cap = matrix_of(network, backend), fixed_point(values, times_mean)
    capped = capped_near_mean(matrix, times_mean, 0.5).matrix
    assert np.median(values) < cap < values.max()
    assert host(capped.weights) == approx(np.minimum(host(matrix.weights), cap))
    assert host(matrix.weights).max() == values.max()


def test_scattered_heavy_edges_count_as_the_heaviest_of_the_rest(backend):
    found = capped_near_mean(ring([1e9] + [1.0] * 999, backend), 4, 0.9)
    assert found.matrix.weights is None and found.edges == 2000
    found = capped_near_mean(ring(([1e9] + [1.0, 1.5] * 50) * 5, backend), 4, 0.9)
    assert host(found.matrix.weights).max() == 1.5


def test_heavy_edges_that_make_a_group_still_stand_out(backend):
    network = nx.complete_graph(60)
    network.add_edges_from(nx.complete_graph(5).edges, weight=1e6)
    capped = capped_near_mean(matrix_of(network, backend), 4, 0.9).matrix
    assert host(capped.weights).max() == approx(4 * 1760 / 1730)


def test_a_heavy_minority_is_not_capped_away(backend):
    matrix = ring([100.0] * 15 + [1.0] * 85, backend)
    assert capped_near_mean(matrix, 4, 0.0).matrix.weights is None
    found = capped_near_mean(matrix, 4, 0.9)
    assert host(found.matrix.weights).max() == 100
    assert found.edges == approx(2 * (15 + 85 / 100), rel=1e-4)


def test_the_scale_of_the_weights_does_not_matter(backend):
    values = np.random.default_rng(0).zipf(2, 300) * 1.0
    small, large = (capped_near_mean(ring(values * by, backend), 4, 0.9) for by in (1e-20, 1e20))
    assert small.edges == approx(large.edges) and small.edges < 600
    assert host(small.matrix.weights) * 1e40 == approx(host(large.matrix.weights))


def test_a_sample_gives_nearly_the_cap_of_all(backend, monkeypatch):
    monkeypatch.setattr(weights, "_SAMPLE", 1000)
    values = np.random.default_rng(0).lognormal(0, 1.2, 4000)
    capped = capped_near_mean(ring(values, backend), 4, 0.5).matrix
    assert host(capped.weights).max() == approx(fixed_point(values, 4), rel=0.1)


def test_an_edge_counts_by_the_root_of_its_weight_and_never_as_more_than_one(backend):
    found = as_edge_counts(ring([1.0] * 10 + [4.0] * 20 + [16.0] * 60 + [1e9] * 10, backend), 0.75)
    counts = host(found.matrix.weights) * found.edges / found.matrix.total
    assert np.unique(counts.round(9)).tolist() == [0.25, 0.5, 1]
    assert found.edges == approx(2 * (10 / 4 + 20 / 2 + 70))


def test_weights_that_are_mostly_alike_count_as_the_pattern_does(backend):
    found = as_edge_counts(ring([3.0] * 80 + [50.0] * 20, backend), 0.75)
    assert found.matrix.weights is None and found.edges == 200


@pytest.mark.parametrize(("repeats", "is_uneven"), [(0, False), (2, False), (50, True)])
def test_a_few_repeated_rows_leave_the_weights_even(repeats, is_uneven):
    sources = np.r_[np.arange(5000), np.arange(repeats)]
    assert are_uneven(Graph.from_edges(sources, sources + 1).adjacency) == is_uneven
