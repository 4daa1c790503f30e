from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.backend import CPU
from gpumod.backend.compiled import COMPILED
from gpumod.backend.randomness import Rng
from gpumod.choices import Method
from gpumod.runtime.blas import one_blas_thread
from gpumod.spectral import chebyshev
from gpumod.spectral.bounds import lanczos_quadrature
from gpumod.spectral.embedding import embed
from gpumod.spectral.operator import modularity_operator, node_weights
from gpumod.spectral.solve import solve
from tests.data import public_graph
from tests.oracles import dense_modularity, graph_of, host

SOLVERS = ("chebyshev", "lobpcg", "lanczos")
GRAPHS = {
    "cora": lambda: public_graph("cora"),
    "grid": lambda: graph_of(nx.grid_2d_graph(45, 45)),
    "ring of cliques": lambda: graph_of(nx.ring_of_cliques(30, 8)),
    "star": lambda: graph_of(nx.star_graph(500)),
    "complete bipartite": lambda: graph_of(nx.complete_bipartite_graph(40, 70)),
}


@pytest.fixture(autouse=True)
def as_in_a_run():
    with one_blas_thread():
        yield


@cache
def exact(name, method):
    graph = GRAPHS[name]()
    matrix = dense_modularity(graph, method)
    return graph, matrix, np.linalg.eigvalsh(matrix)


def solved(graph, method, dtype, *arguments, **options):
    matrix = graph.linked
    operator = modularity_operator(matrix, node_weights(matrix, Method(method), 0.25), dtype)
    return solve(operator, *arguments, rng=Rng(matrix.backend, 0), **options)


def check(pairs, matrix, expected, tol):
    norm, vectors = np.abs(matrix).sum(axis=1).max(), host(pairs.vectors).astype(float)
    rounding = 100 * float(np.finfo(pairs.vectors.dtype).eps)
    assert pairs.converged
    assert pairs.values == approx(expected, abs=tol * pairs.norm)
    assert vectors.T @ vectors == approx(np.eye(len(expected)), abs=10 * rounding)
    residuals = np.linalg.norm(matrix @ vectors - vectors * pairs.values, axis=0)
    assert pairs.residuals == approx(residuals, abs=rounding * norm)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("method", "dtype", "tol"), [("normalized", "float32", 1e-4), ("balanced", "float64", 1e-8)]
)
@pytest.mark.parametrize("name", GRAPHS)
def test_both_ends_agree_with_dense_eigh(name, method, dtype, tol, solver):
    graph, matrix, values = exact(name, method)
    for end, expected in (("positive", values[::-1]), ("negative", values)):
        pairs = solved(graph, method, dtype, 10, end, solver=solver, tol=tol)
        check(pairs, matrix, expected[:10], tol)
        assert 0.5 * np.abs(values).max() < pairs.norm < 1.001 * np.abs(values).max()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_solvers_run_on_a_gpu(cuda, solver, dtype):
    graph, matrix, values = exact("ring of cliques", "regularized")
    pairs = solved(graph.to("cuda"), "regularized", dtype, 5, solver=solver, tol=1e-4)
    check(pairs, matrix, values[::-1][:5], 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [2, 3, 7, 13])
def test_the_whole_spectrum_of_a_tiny_graph(size, solver):
    graph = graph_of(nx.path_graph(size))
    matrix = dense_modularity(graph, "normalized")
    pairs = solved(graph, "normalized", "float64", size, solver=solver, tol=1e-8)
    check(pairs, matrix, np.linalg.eigvalsh(matrix)[::-1], 1e-8)


def test_both_ends_are_taken_by_magnitude():
    graph = graph_of(nx.karate_club_graph())
    values = np.linalg.eigvalsh(dense_modularity(graph, "balanced"))
    pairs = solved(graph, "balanced", "float64", 6, "both", solver="lobpcg", tol=1e-8)
    assert pairs.values == approx(sorted(values, key=abs, reverse=True)[:6])


def test_float32_converges_beside_a_giant_hub():
    leaves = np.arange(1, 200_001)
    star = gpumod.Graph.from_edges(0 * leaves, leaves)
    pairs = solved(star, "normalized", "float32", 1, "negative", tol=1e-4)
    assert pairs.converged
    assert pairs.values == approx([-1], abs=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_unreachable_tolerance_ends_early_and_unconverged(solver):
    graph = exact("ring of cliques", "normalized")[0]
    pairs = solved(graph, "normalized", "float32", 4, solver=solver, tol=1e-14)
    assert not pairs.converged
    assert pairs.products < 2000
    assert pairs.residuals.max() < 1e-4


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_gap_is_estimated_from_the_guards(solver):
    graph, _ = gpumod.datasets.planted_partition(1000, 4, 30, exponent=None)
    values = np.linalg.eigvalsh(dense_modularity(graph, "regularized"))[::-1]
    for count in (2, 3):
        pairs = solved(graph, "regularized", "float32", count, solver=solver, tol=1e-4)
        assert pairs.gap == approx(1 - values[count] / values[count - 1], abs=0.06)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_start_saves_products_and_may_be_dependent(solver):
    graph, matrix, values = exact("grid", "normalized")
    cold = solved(graph, "normalized", "float32", 5, solver=solver, tol=1e-4)
    start = np.hstack([cold.vectors, cold.vectors[:, :1], 0 * cold.vectors[:, :1]])
    kept = start.copy()
    warm = solved(graph, "normalized", "float32", 5, solver=solver, tol=1e-4, start=start)
    check(warm, matrix, values[::-1][:5], 1e-4)
    assert warm.products < cold.products / 2
    np.testing.assert_array_equal(start, kept)


@pytest.mark.parametrize(("blocks", "width"), [(4, 4), (7, 8)])
def test_a_lean_block_widens_only_without_a_gap(monkeypatch, blocks, width):
    monkeypatch.setattr("gpumod.spectral.chebyshev._UNCACHED", 0)
    graph, _ = gpumod.datasets.planted_partition(1000, blocks, 30, exponent=None)
    matrix = dense_modularity(graph, "regularized")
    with patch.object(chebyshev, "filtered_ritz", wraps=chebyshev.filtered_ritz) as filtering:
        pairs = solved(graph, "regularized", "float32", 3, tol=1e-4)
    check(pairs, matrix, np.linalg.eigvalsh(matrix)[::-1][:3], 1e-4)
    assert filtering.call_args.args[1].shape[1] == width


def test_the_quadrature_matches_moments_and_encloses_the_spectrum():
    graph, matrix, values = exact("grid", "normalized")
    operator = modularity_operator(graph.linked, graph.linked.degrees, np.float64)
    rule = lanczos_quadrature(operator, Rng(CPU, 0), 20)
    start = Rng(CPU, 0).block(len(matrix), 1, np.float64)[:, 0]
    image = start = start / np.linalg.norm(start)
    for power in range(40):
        assert rule.weights @ rule.values**power == approx(start @ image, abs=1e-10)
        image = matrix @ image
    assert (np.abs(rule.values[:, None] - values).min(axis=1) <= rule.residuals).all()
    assert rule.bounds.floor <= values[0] < values[-1] <= rule.bounds.ceiling


def test_the_quadrature_stops_when_it_has_every_distinct_eigenvalue(device):
    matrix = GRAPHS["complete bipartite"]().to(device).linked
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    rule = lanczos_quadrature(operator, Rng(matrix.backend, 0), 12)
    assert rule.values == approx([-1, 0], abs=1e-5)


def test_what_a_solve_and_its_embedding_ask_of_a_gpu(stand_in):
    matrix = gpumod.datasets.planted_partition(20_000, 16)[0].to("cuda").linked
    stand_in.reset()
    weights = node_weights(matrix, Method.REGULARIZED, 0.25)
    operator = modularity_operator(matrix, weights, np.float32)
    pairs = solve(operator, 15, tol=1e-4, rng=Rng(matrix.backend, 0, 1))
    embed(matrix.backend, weights / matrix.total, pairs, Method.REGULARIZED, 1)
    assert pairs.converged
    assert stand_in.operations <= 125
    assert stand_in.syncs <= 8


def test_the_same_bits_on_any_number_of_threads(monkeypatch):
    matrix = gpumod.datasets.planted_partition(70_000, 4, 10)[0].linked.to(COMPILED)
    results = []
    for cores in (1, 2, 5):
        with ThreadPoolExecutor(cores) as pool:
            monkeypatch.setattr("gpumod.runtime.threads._pool", lambda _, both=(pool, cores): both)
            operator = modularity_operator(matrix, matrix.degrees, np.float32)
            results.append(solve(operator, 12, tol=1e-4, rng=Rng(COMPILED, 0), max_products=24))
        np.testing.assert_array_equal(results[-1].vectors, results[0].vectors)
        np.testing.assert_array_equal(results[-1].residuals, results[0].residuals)
