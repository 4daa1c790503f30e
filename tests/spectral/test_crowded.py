"""Eigenvalues that lie closer together than the tolerance."""

from functools import cache

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.datasets import make_swiss_roll
from sklearn.neighbors import kneighbors_graph

import gpumod
from gpumod.backend import CPU
from gpumod.backend.randomness import Rng
from gpumod.errors import ConvergenceWarning
from gpumod.partition.aggregation import aggregated
from gpumod.partition.components import two_sides
from gpumod.spectral.multigrid import Multigrid
from tests.data import public_graph
from tests.oracles import dense_modularity, graph_of, host


def lattice(*sides):
    places = np.arange(np.prod(sides)).reshape(sides)
    lines = [np.moveaxis(places, axis, 0) for axis in range(len(sides))]
    source = np.concatenate([each[:-1].ravel() for each in lines])
    target = np.concatenate([each[1:].ravel() for each in lines])
    return gpumod.Graph.from_edges(source, target)


def reweighted(graph, spread):
    edges = sparse.triu(graph.to_scipy()).tocoo()
    weights = np.random.default_rng(0).lognormal(0, spread, edges.nnz)
    return gpumod.Graph.from_edges(edges.row, edges.col, weights)


def side_by_side(*graphs):
    return gpumod.as_graph(sparse.block_diag([each.to_scipy() for each in graphs], "csr"))


def loosely_linked(count):
    """Random graphs in a chain, whose links weigh next to nothing."""
    parts = [graph_of(nx.random_regular_graph(8, 100, seed)) for seed in range(count)]
    matrix = side_by_side(*parts).to_scipy().tolil()
    for at in range(1, count):
        matrix[100 * at, 100 * at - 50] = matrix[100 * at - 50, 100 * at] = 1e-4 * (1 + at / count)
    return gpumod.as_graph(matrix.tocsr())


def stretched(long, wide, across):
    """A mesh whose links across it have this weight."""
    rows, columns = (lattice(side).to_scipy() for side in (long, wide))
    return gpumod.as_graph(sparse.kronsum(across * columns, rows, "csr"))


def gaussian_neighbours(seed, dimensions, width):
    """Far out, a few points are linked to each other and hardly to the rest."""
    points = np.random.default_rng(seed).normal(size=(20_000, dimensions))
    matrix = kneighbors_graph(points, 10, mode="distance")
    matrix.data = np.exp(-((matrix.data / np.median(matrix.data) / width) ** 2)) + 1e-30
    return gpumod.as_graph(matrix.maximum(matrix.T))


CROWDED = {
    "path": lambda: lattice(30_000),
    "strip": lambda: lattice(3000, 4),
    "grid with weights far apart": lambda: reweighted(lattice(90, 90), 5),
    "stretched mesh": lambda: stretched(400, 100, 0.01),
    "very stretched mesh": lambda: stretched(250, 200, 0.001),
    "neighbours with Gaussian weights": lambda: gaussian_neighbours(4, 3, 1),
    "outliers whose links are lost in rounding": lambda: gaussian_neighbours(2, 2, 3),
    "swiss roll": lambda: gpumod.as_graph(
        kneighbors_graph(make_swiss_roll(8000, random_state=0)[0], 8)
    ),
    "three strips": lambda: side_by_side(lattice(2000, 3), lattice(900, 5), lattice(20, 20)),
    "loose links": lambda: loosely_linked(40),
    "mesh-4elt": lambda: public_graph("mesh-4elt"),
}


@cache
def by_shift_invert(name):
    """The graph, and its 31 smallest 1 − β."""
    graph = CROWDED[name]()
    laplacian = sparse.csc_array(sparse.csgraph.laplacian(graph.to_scipy(), normed=True))
    start = np.random.default_rng(0).normal(size=graph.n_nodes)
    return graph, np.sort(eigsh(laplacian, 32, sigma=-1e-12, v0=start)[0])[1:]


@pytest.mark.parametrize("k", [8, 32])
@pytest.mark.parametrize("name", CROWDED)
def test_each_distance_from_one_is_within_a_hundredth_of_shift_inverts(name, k):
    graph, expected = by_shift_invert(name)
    result = gpumod.cluster(graph, k, method="normalized")
    assert result.converged and result.products < 500
    assert 1 - result.eigenvalues == approx(expected[: k - 1], rel=0.01, abs=1e-14)


@pytest.mark.parametrize("options", [{}, {"solver": "lobpcg"}, {"dtype": "float64", "tol": 1e-9}])
def test_both_ends_of_a_bipartite_mesh(options):
    graph, expected = by_shift_invert("strip")
    ends = gpumod.spectrum(graph, 6, **options)
    assert ends.converged
    assert 1 - ends.positive == approx(expected[:6], rel=0.01)
    assert 1 + ends.negative == approx([0, *expected[:5]], rel=0.01, abs=1e-12)

    operator = gpumod.ModularityOperator(graph)
    for end in ("positive", "negative"):
        vectors = getattr(ends, f"{end}_vectors").astype(float)
        residuals = np.linalg.norm(operator @ vectors - vectors * getattr(ends, end), axis=0)
        assert residuals == approx(getattr(ends, f"{end}_residuals"), abs=3e-7)
        assert vectors.T @ vectors == approx(np.eye(6), abs=1e-5)


def test_a_road_network_is_cut_where_it_is_thin():
    result = gpumod.cluster(public_graph("road-fla"), 8, method="normalized")
    assert result.converged
    assert 1 - result.eigenvalues[[0, -1]] == approx([7.733e-8, 1.2071e-6], rel=0.01)
    assert result.scores.edge_cut < 300


def test_a_social_graph_is_left_to_the_filter():
    result = gpumod.cluster(public_graph("pgp"), 4, method="normalized")
    assert result.converged and result.settings["solver"] == "chebyshev"


def test_hubs_do_not_keep_a_crowded_graph_from_the_multigrid():
    tail = nx.path_graph(range(199, 9000))
    graph = graph_of(nx.compose(nx.star_graph(199), tail))
    result = gpumod.cluster(graph, 4, method="normalized")
    assert result.converged and result.settings["solver"] == "lobpcg"
    assert 1 - result.eigenvalues[0] == approx((np.pi / 9000) ** 2 / 2, rel=0.05)


def test_a_ring_of_cliques_has_settled_at_both_ends():
    assert gpumod.spectrum(graph_of(nx.ring_of_cliques(3000, 10)), 8).converged


@cache
def exact(method):
    graph = lattice(500, 3)
    return graph, np.linalg.eigvalsh(dense_modularity(graph, method))[::-1]


@pytest.mark.parametrize("solver", ["auto", "chebyshev", "lobpcg", "lanczos"])
@pytest.mark.parametrize("method", ["normalized", "balanced", "regularized"])
def test_no_solver_stops_at_a_residual_that_is_wider_than_the_crowd(method, solver):
    graph, values = exact(method)
    tol = 3e-3
    assert values[0] - values[7] < tol * values[0]
    result = gpumod.cluster(graph, 8, method=method, solver=solver, refine=False, tol=tol)
    assert result.converged
    assert result.eigenvalues == approx(values[:7], abs=0.05 * (values[0] - values[7]))


@pytest.mark.parametrize("solver", ["chebyshev", "lobpcg", "lanczos"])
def test_values_that_are_still_moving_have_not_converged(solver):
    options = {"method": "balanced", "solver": solver, "tol": 1e-2, "max_products": 120}
    with pytest.warns(ConvergenceWarning, match="closer together than that"):
        result = gpumod.cluster(lattice(20_000), 4, **options)
    assert not result.converged


def test_the_default_does_not_fail_for_evidence_that_will_not_settle():
    result = gpumod.cluster(lattice(30_000), 4)
    assert result.converged and result.contracted


def test_spare_components_give_the_largest_a_cluster_each(device):
    sizes = [400, 300, 200, 20, 10, 5]
    graph = side_by_side(*map(lattice, sizes))
    result = gpumod.cluster(graph, 4, method="normalized", device=device)
    assert result.converged and result.eigenvalues.tolist() == [1, 1, 1] and result.gap == 0
    assert result.sizes.tolist() == [400, 300, 200, 35]


def test_just_k_long_components_are_the_clusters():
    result = gpumod.cluster(side_by_side(lattice(9000), lattice(4000, 3)), 2, method="normalized")
    assert result.converged and result.scores.edge_cut == 0
    assert result.eigenvalues == approx([1], abs=2e-7)


def test_the_limit_on_products_holds_for_the_multigrid():
    with pytest.warns(ConvergenceWarning):
        result = gpumod.cluster(lattice(3000, 4), 8, method="normalized", max_products=1)
    assert not result.converged and result.k == 8


@pytest.mark.parametrize("network", [nx.cycle_graph(9), nx.petersen_graph()])
def test_a_graph_with_an_odd_cycle_has_no_sides(network, device):
    graph = side_by_side(lattice(5), graph_of(network)).to(device)
    assert two_sides(graph.linked) is None


def test_each_edge_joins_the_two_sides(device):
    graph = side_by_side(lattice(5, 4), graph_of(nx.star_graph(6)))
    sides = host(two_sides(graph.to(device).linked))
    edges = graph.to_scipy().tocoo()
    assert (sides[edges.row] * sides[edges.col] == -1).all()


def test_the_cycle_is_symmetric_and_near_the_inverse():
    graph = reweighted(lattice(30, 20), 1)
    levels, groups = aggregated(graph.linked, 30, Rng(CPU, 0))
    assert len(levels) > 2
    cycle = Multigrid.build(CPU, levels, groups, 1, 2).precondition(np.eye(600))
    assert cycle == approx(cycle.T, abs=1e-5 * cycle.max())
    laplacian = sparse.csgraph.laplacian(graph.to_scipy(), normed=True).toarray()
    null, *values = np.sort(np.linalg.eigvals(cycle @ laplacian).real)
    assert null == approx(0, abs=1e-4) and values[0] > 0.2 and values[-1] < 4


def test_the_multigrid_runs_on_a_gpu(cuda, monkeypatch):
    monkeypatch.setattr("gpumod.backend.cuda.gpu.LEVEL_ENTRIES", 5000)
    graph, expected = by_shift_invert("three strips")
    result = gpumod.cluster(graph, 8, method="normalized", device="cuda")
    assert result.converged
    assert 1 - result.eigenvalues == approx(expected[:7], rel=0.01, abs=1e-14)


def test_what_the_multigrid_asks_of_a_gpu(stand_in):
    """Each budget is about a tenth above today's count."""
    graph = lattice(2500, 8).to("cuda")
    stand_in.reset()
    result = gpumod.cluster(graph, 8, method="normalized", device="cuda")
    assert result.converged and result.settings["solver"] == "lobpcg"
    assert stand_in.operations <= 760 and stand_in.syncs <= 63
    assert not stand_in.slow_reductions
