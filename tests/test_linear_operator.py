import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy.sparse.linalg import eigsh, lobpcg

import gpumod
from tests.oracles import METHODS, dense_modularity, host

GRAPH = gpumod.as_graph(nx.les_miserables_graph())


@pytest.mark.parametrize("method", METHODS)
def test_it_is_the_matrix_of_the_definition(method, device):
    operator, matrix = (
        gpumod.ModularityOperator(GRAPH, method, device=device),
        dense_modularity(GRAPH, method),
    )
    assert operator @ np.eye(77) == approx(matrix, abs=1e-14)
    assert operator.T.matvec(np.arange(77)) == approx(matrix @ np.arange(77))
    assert (2 * operator) @ np.eye(77)[:, ::2] == approx(2 * matrix[:, ::2], abs=1e-14)


def test_scipys_solvers_take_it():
    operator = gpumod.ModularityOperator(GRAPH)
    expected = np.linalg.eigvalsh(dense_modularity(GRAPH, "normalized"))[-3:]
    start = np.random.default_rng(0).normal(size=(77, 3))
    assert eigsh(operator, 3, which="LA")[0] == approx(expected)
    assert sorted(lobpcg(operator, start, tol=1e-6, maxiter=200)[0]) == approx(expected)


def test_cupy_in_gives_cupy_out(cuda):
    image = gpumod.ModularityOperator(GRAPH.to("cuda")) @ cuda.xp.eye(77)
    assert isinstance(image, cuda.xp.ndarray)
    assert host(image) == approx(dense_modularity(GRAPH, "normalized"), abs=1e-14)


@pytest.mark.gpu
def test_cupys_solver_takes_it(gpu):
    from cupyx.scipy.sparse.linalg import aslinearoperator, eigsh

    operator = aslinearoperator(gpumod.ModularityOperator(GRAPH, device="cuda"))
    expected = np.linalg.eigvalsh(dense_modularity(GRAPH, "normalized"))[-3:]
    assert host(eigsh(operator, 3, which="LA")[0]) == approx(expected)


def test_a_node_with_no_edge_has_a_zero_row():
    matrix = gpumod.ModularityOperator(gpumod.Graph.from_edges([0], [2], n_nodes=3)) @ np.eye(3)
    assert matrix == approx(np.array([[-1, 0, 1], [0, 0, 0], [1, 0, -1]]) / 2)


def test_a_wrong_shape_is_refused():
    with pytest.raises(gpumod.InputError, match="77 rows"):
        gpumod.ModularityOperator(GRAPH) @ np.ones(5)
