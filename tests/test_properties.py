"""What must hold on any graph."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import gpumod
from tests.oracles import METHODS, graph_of, three_scores


@st.composite
def matrices(draw):
    size = draw(st.integers(2, 24))
    node, weight = st.integers(0, size - 1), st.sampled_from([1.0, 1.0, 2.0, 0.3, 1e-6, 1e5])
    rows = [(0, 1, 1.0), *draw(st.lists(st.tuples(node, node, weight), max_size=60))]
    source, target, weights = zip(*rows, strict=True)
    return sparse.coo_array((weights, (source, target)), shape=(size, size))


@settings(max_examples=40)
@given(matrices(), st.integers(-40, 40), st.integers(0, 99))
def test_scores_ignore_node_order_and_scale(device, matrix, exponent, seed):
    random, size = np.random.default_rng(seed), matrix.shape[0]
    labels, order = random.integers(0, 4, size), random.permutation(size)
    changed = matrix.tocsr()[order][:, order] * 10.0**exponent
    scores = gpumod.score(changed, labels[order], device=device)
    assert three_scores(scores) == approx(three_scores(gpumod.score(matrix, labels)), abs=1e-12)


@settings(max_examples=50)
@given(
    matrices(),
    st.sampled_from(METHODS),
    st.sampled_from(["community", "anticommunity"]),
    st.sampled_from(["auto", "chebyshev", "lobpcg", "lanczos"]),
    st.sampled_from([1e-40, 1.0, 1e40]),
    st.booleans(),
    st.data(),
)
def test_any_run(device, matrix, method, structure, solver, scale, refine, data):
    matrix = matrix * scale
    original = matrix.copy()
    linked = gpumod.as_graph(matrix).to_scipy().sum(axis=1) > 0
    k = data.draw(st.none() | st.integers(1, int(linked.sum())))
    options = {"method": method, "structure": structure, "solver": solver, "refine": refine}
    result = gpumod.cluster(matrix, k, device=device, **options)

    assert result.k == (k or result.k)
    assert set(result.labels[linked]) == set(range(result.k))
    assert set(result.labels[~linked]) <= {-1}
    sign = 1 if structure == "community" else -1
    if result.bound is not None:
        assert sign * getattr(result, f"{method}_modularity") <= sign * result.bound + 1e-12
    if result.objective:
        before, after = (getattr(s, result.objective) for s in (result.unrefined, result.scores))
        assert sign * after >= sign * before
    assert np.array_equal(gpumod.cluster(matrix, k, device=device, **options).labels, result.labels)
    assert np.array_equal(matrix.data, original.data)
    assert np.array_equal(matrix.coords, original.coords)


def count_pieces(graph, labels):
    """The connected components of the edges inside clusters, among the nodes that have an edge."""
    inside = graph.to_scipy().tocoo()
    inside.data = 1.0 * (labels[inside.row] == labels[inside.col])
    inside.eliminate_zeros()
    return connected_components(inside)[0] - np.count_nonzero(labels < 0)


@settings(max_examples=60)
@given(matrices(), st.sampled_from([None, None, 0.1, 1.0, 8.0]), st.integers(0, 99))
def test_with_no_k_every_community_is_connected(device, matrix, resolution, seed):
    result = gpumod.cluster(matrix, resolution=resolution, seed=seed, device=device)
    if result.structure != "anticommunity":
        assert count_pieces(result.graph, result.labels) == result.k and not result.disconnected


def hub():
    network = nx.gnm_random_graph(3000, 3000, seed=0)
    network.add_edges_from((0, node) for node in range(1, 3000))
    return graph_of(network)


AWKWARD = {
    "complete": (lambda: graph_of(nx.complete_graph(320)), 4),
    "all but complete": (lambda: gpumod.as_graph(1 - np.kron(np.eye(120), np.ones((3, 3)))), 4),
    "star": (lambda: graph_of(nx.star_graph(1200)), 3),
    "path": (lambda: graph_of(nx.path_graph(400)), 5),
    "one edge": (lambda: gpumod.Graph.from_edges([0], [1]), 2),
    "thousands of components": (
        lambda: gpumod.Graph.from_edges(*np.arange(4000).reshape(2, -1)),
        6,
    ),
    "mostly isolated": (lambda: gpumod.Graph.from_edges([5, 9, 70], [9, 70, 3], n_nodes=9000), 2),
    "one giant hub": (hub, 4),
    "k equal to n": (lambda: graph_of(nx.cycle_graph(17)), 17),
    "two distinct representatives": (lambda: graph_of(nx.complete_bipartite_graph(9, 6)), 7),
    "weights 60 orders apart": (
        lambda: gpumod.Graph.from_edges(range(60), range(1, 61), np.logspace(-30, 30, 60)),
        3,
    ),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs(name, method, device):
    make, k = AWKWARD[name]
    graph = make()
    structures = ["community", "anticommunity", "blocks"] if device == "cpu" else ["community"]
    for structure in structures:
        result = gpumod.cluster(graph, k, method=method, structure=structure, device=device)
        assert result.converged
        assert set(result.labels) - {-1} == set(range(k))
        assert np.isfinite(three_scores(result)).all()
        assert np.isfinite(result.embedding).all()


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_with_no_k(name):
    result = gpumod.cluster(AWKWARD[name][0](), max_k=32)
    assert set(result.labels) - {-1} == set(range(result.k))
    components = count_pieces(result.graph, np.minimum(result.labels, 0))
    if result.basis == "components":
        assert result.k == min(components, 32)
    else:
        assert max(2, min(components, 32)) <= result.k <= 32
