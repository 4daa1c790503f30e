import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gpumod import InputError
from gpumod.backend import backend_of, select_backend
from gpumod.mca import modularity_eigenpairs
from tests.mca.dense import assert_same_rows, blobs, modularity_matrix

GRAPHS = {
    "karate": nx.karate_club_graph(),
    "barbell": nx.barbell_graph(5, 0),
    "complete": nx.complete_graph(7),
    "star": nx.star_graph(6),
    "edge": nx.path_graph(2),
    "path": nx.path_graph(3),
    "grid": nx.grid_2d_graph(9, 9),
    "cliques": nx.disjoint_union_all(map(nx.complete_graph, (4, 4, 4, 6))),
    "ring of cliques": nx.ring_of_cliques(8, 5),
}


def assert_all_pairs(similarity, values, vectors):
    matrix, atol = modularity_matrix(similarity), 1e-12 * np.linalg.norm(similarity, 2)
    assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1], rtol=0, atol=atol)
    assert_allclose(matrix @ vectors, vectors * values, rtol=0, atol=atol)
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_every_pair_matches_a_dense_solve(name, unit):
    similarity = unit * nx.to_numpy_array(GRAPHS[name])
    assert_all_pairs(similarity, *modularity_eigenpairs(*np.linalg.eigh(similarity)))


def test_the_barbell_keeps_the_eigenvector_that_is_orthogonal_to_d():
    alphas, basis = np.linalg.eigh(nx.to_numpy_array(GRAPHS["barbell"]))
    values, vectors = modularity_eigenpairs(alphas, basis, 1)
    assert_allclose(values, [alphas[-2]])
    assert_same_rows(vectors.T, basis.T[[-2]], 1e-12)


def test_theorem_two_needs_only_the_nonzero_pairs(device):
    data, backend = blobs()[0], select_backend(device)
    basis, singular, _ = np.linalg.svd(data, full_matrices=False)
    values, vectors = modularity_eigenpairs(singular**2, backend.asarray(basis), 11)
    assert backend_of(vectors) is backend
    assert_allclose(values, np.linalg.eigvalsh(modularity_matrix(data @ data.T))[::-1][:11])
    gammas = (basis.T @ data @ data.sum(axis=0)) / (singular**2 - values[:, None])
    expected = gammas @ basis.T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_same_rows(backend.to_host(vectors).T, expected, 1e-8)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(0, 17), st.sampled_from(list(GRAPHS)))
def test_nearly_repeated_and_nearly_orthogonal_pairs(seed, digits, name):
    similarity = nx.to_numpy_array(GRAPHS[name])
    noise = np.random.default_rng(seed).random(similarity.shape)
    similarity += 0.1**digits * (noise + noise.T)
    assert_all_pairs(similarity, *modularity_eigenpairs(*np.linalg.eigh(similarity)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], np.eye(3)), "one eigenvalue for each column"),
        (([1, 2], np.eye(2), 3), "more than the 2"),
        (([1, np.nan], np.eye(2)), "NaN"),
        (([1j, 2], np.eye(2)), "real"),
        (([1, 2], np.ones((2, 2))), "orthonormal"),
        (np.linalg.eigh([[1, -1], [-1, 1]]), "no null model"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        modularity_eigenpairs(*arguments)
