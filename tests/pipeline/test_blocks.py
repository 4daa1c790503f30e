"""The spectrum first, on large planted graphs."""

from dataclasses import replace
from functools import cache

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score as nmi

import gpumod
from benchmarks import families
from gpumod import context
from gpumod.backend import CPU
from gpumod.backend.randomness import Rng
from gpumod.datasets import planted_partition
from gpumod.partition.shrinking import share_kept_by_pairing
from tests.oracles import graph_of, same_partition


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(context, "LEAST", replace(context.LEAST, spectral_nodes=0))


@cache
def sixteen_blocks():
    return planted_partition(60_000, 16, 20, 0.4)


def made_a_pass(result):
    return "bottom-up" in result.timings


@pytest.mark.parametrize(
    ("k", "mixing", "spread"),
    [(16, 0.5, 1), (16, 0.55, 1), (5, 0.55, 1), (50, 0.45, 1), (16, 0.5, 50)],
)
def test_no_two_blocks_are_merged(k, mixing, spread):
    shares = np.geomspace(1, spread, k)
    sizes = (200_000 * shares / shares.sum()).astype(int)
    graph, truth = planted_partition(int(sizes.sum()), k, 20, mixing, 1, sizes=sizes.tolist())
    free = gpumod.cluster(graph)
    given = gpumod.cluster(graph, k)
    assert (free.k - free.small_components, free.basis) == (k, "description")
    assert nmi(truth, free.labels) > nmi(truth, given.labels) - 0.003 > 0.78
    assert not made_a_pass(free) and not made_a_pass(given)


@pytest.mark.parametrize(
    ("sizes", "inside", "least"),
    [
        ([7500] * 4 + [30_000], [24] * 4 + [4], 0.96),
        ([15_000] * 4 + [100] * 3, [12] * 4 + [6] * 3, 0.98),
    ],
    ids=["sparse", "small"],
)
def test_blocks_that_the_spectrum_does_not_show_are_found(sizes, inside, least):
    degrees = np.diag(inside) + 7 * np.array(sizes) / sum(sizes)
    graph, truth = families.block_model(sizes, degrees, seed=0)
    free = gpumod.cluster(graph)
    assert free.verdict.k == 4 and not made_a_pass(free)
    for result in (free, gpumod.cluster(graph, len(sizes))):
        assert result.k - result.small_components == len(sizes)
        assert nmi(truth, result.labels) > least


def test_small_components_take_the_spare_clusters_first():
    graph, truth = sixteen_blocks()
    both = gpumod.as_graph(sparse.block_diag([graph.to_scipy()] + [1 - np.eye(4)] * 3, "csr"))
    result = gpumod.cluster(both, 19)
    assert result.sizes[-3:].tolist() == [4, 4, 4]
    assert same_partition(result.labels[len(truth) :], np.repeat([0, 1, 2], 4))


def with_parts(parts, links):
    """The sixteen blocks and these graphs, each of which hangs on them by so many edges."""
    matrices = [graph_of(part).to_scipy() for part in parts]
    whole = sparse.block_diag([sixteen_blocks()[0].to_scipy(), *matrices], "coo")
    sizes = [len(part) for part in parts]
    firsts = 60_000 + np.cumsum(sizes) - sizes
    ends = (firsts[:, None] + np.arange(links)).ravel()
    source = np.r_[whole.row, 5000 + 17 * np.arange(len(ends))]
    target = np.r_[whole.col, ends]
    graph = gpumod.Graph.from_edges(source, target, n_nodes=whole.shape[0], ignore_weights=True)
    return graph, np.repeat(np.arange(len(parts)), sizes)


@pytest.mark.parametrize(
    ("parts", "links"),
    [
        ([nx.grid_2d_graph(70, 70)], 0),
        ([nx.connected_watts_strogatz_graph(5000, 4, 0.02, seed=0)], 3),
        ([nx.path_graph(40)] * 5, 0),
        ([nx.complete_graph(5)] * 3, 1),
    ],
    ids=["mesh", "ring", "paths", "cliques"],
)
def test_a_part_behind_a_thin_cut_is_not_shared_among_the_blocks(parts, links):
    graph, truth = with_parts(parts, links)
    given = gpumod.cluster(graph, 16 + len(parts))
    assert same_partition(given.labels[60_000:], truth)
    for labels in (given.labels, gpumod.cluster(graph).labels):
        assert np.isin(labels[:60_000], labels[60_000:]).sum() <= links * len(parts)


def test_the_count_of_many_blocks_is_exact():
    graph, _ = planted_partition(20_000, 100, mean_degree=30, mixing=0.3)
    verdict = gpumod.diagnose(graph)
    assert (verdict.k, verdict.saturated) == (100, False)


def test_a_count_that_ends_at_no_gap_stops_at_a_narrow_block():
    verdict = gpumod.diagnose(graph_of(nx.powerlaw_cluster_graph(12_000, 5, 0.7, seed=1)))
    assert (verdict.k, verdict.saturated, verdict.largest_gap) == (64, True, None)


def test_the_evidence_is_that_of_the_whole_graph():
    graph, _ = sixteen_blocks()
    free = gpumod.cluster(graph)
    assert free.verdict.summary() == replace(gpumod.diagnose(graph), largest_gap=None).summary()
    for result in (free, gpumod.cluster(graph, 16)):
        assert result.converged and not result.contracted and result.gap > 0.25
        assert result.residuals.max() < 1e-4


def test_a_sweep_merges_blocks_below_their_number_and_splits_groups_off_above_it():
    graph, truth = sixteen_blocks()
    one, fewer, same, more = gpumod.sweep(graph, [1, 8, 16, 32])
    assert [result.k for result in (one, fewer, same, more)] == [1, 8, 16, 32]
    assert not any(map(made_a_pass, (fewer, same, more)))
    assert nmi(truth, same.labels) > 0.95
    assert fewer.sizes == approx(np.full(8, 7500), rel=0.05)
    assert more.sizes.min() >= 5 and more.modularity > 0.99 * same.modularity


def test_a_k_that_small_groups_cannot_make_up(at_any_size):
    graph, _ = planted_partition(12_000, 4, 20, 0.3)
    result = gpumod.cluster(graph, 2000)
    assert result.k == 2000 and result.sizes.min() > 1


def test_blocks_within_blocks_are_left_to_the_pass(at_any_size):
    degrees = 0.2 + np.kron(np.eye(4), np.full((4, 4), 1.5)) + 14 * np.eye(16)
    graph, _ = families.block_model([1000] * 16, degrees, seed=0)
    result = gpumod.cluster(graph)
    assert made_a_pass(result) and result.trail[0].outcome == "nested"


def test_noise_is_left_whole(at_any_size):
    graph, _ = planted_partition(12_000, 1, 20, exponent=None)
    result = gpumod.cluster(graph)
    assert (result.k, result.structure) == (1, "random")


def test_two_large_components_with_weights_and_a_stray(at_any_size):
    graph, truth = planted_partition(12_000, 4, 20, 0.1, exponent=None)
    edges = sparse.triu(sparse.block_diag([graph.to_scipy()] * 2 + [1 - np.eye(3)])).tocoo()
    weights = np.random.default_rng(0).uniform(1, 3, edges.nnz)
    result = gpumod.cluster(gpumod.Graph.from_edges(edges.row, edges.col, weights))
    assert same_partition(result.labels, np.r_[truth, truth + 4, [8] * 3])
    assert [each.name for each in result.trail[:2]] == ["k-means"] * 2


def test_the_options_of_the_default_still_hold():
    graph, _ = sixteen_blocks()
    cold = gpumod.cluster(graph)
    np.testing.assert_array_equal(gpumod.cluster(graph, init=cold, seed=1).clusters, cold.clusters)
    assert gpumod.cluster(graph, max_k=5).k == 5
    assert gpumod.cluster(graph, max_size=3000).sizes.max() <= 3000


@pytest.mark.parametrize(
    ("network", "kept"),
    [
        (nx.cycle_graph(50), 1 / 2),
        (nx.complete_graph(30), 0),
        (nx.complete_bipartite_graph(10, 10), 9 / 10),
        (nx.complete_bipartite_graph(100, 100), 63 / 64),
    ],
)
def test_the_share_of_edges_that_a_pair_keeps(network, kept, device):
    matrix = graph_of(network).to(device).linked
    assert share_kept_by_pairing(matrix, Rng(CPU, 0)) == approx(kept)


@pytest.mark.parametrize(("k", "operations", "waits"), [(None, 625, 53), (8, 195, 16)])
def test_what_the_blocks_ask_of_a_gpu(stand_in, at_any_size, k, operations, waits):
    """Each budget is about a tenth above today's count."""
    graph, truth = planted_partition(11_000, 8, 20, 0.3)
    graph = graph.to("cuda")
    stand_in.reset()
    result = gpumod.cluster(graph, k, device="cuda")
    assert stand_in.operations <= operations and stand_in.syncs <= waits
    assert not stand_in.slow_reductions and not made_a_pass(result)
    assert nmi(truth, CPU.asarray(result.labels)) > 0.97


def test_a_sweep_of_blocks_on_a_gpu(cuda, at_any_size):
    graph, _ = planted_partition(11_000, 4, 20, 0.3)
    results = gpumod.sweep(graph, [2, 24], device="cuda")
    assert [result.k for result in results] == [2, 24] and not any(map(made_a_pass, results))


def test_blocks_just_above_the_noise_are_all_counted_whatever_the_seed():
    graph, _ = planted_partition(60_000, 40, 16, 0.4, exponent=None)
    assert {gpumod.diagnose(graph, seed=seed).k for seed in range(12)} == {40}
