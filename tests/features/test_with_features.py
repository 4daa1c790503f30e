"""`with_features`, on graphs whose edges alone show too little."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import eigh
from sklearn.metrics import adjusted_mutual_info_score as ami

import gpumod
from gpumod.backend import CPU
from gpumod.backend.randomness import Rng
from gpumod.features import embedding
from gpumod.report import render_report
from gpumod.samples.rectangular import Rectangular

NODES = 600


@pytest.fixture(scope="module")
def faint():
    graph, truth = gpumod.datasets.planted_partition(NODES, 4, 8, 0.6, exponent=None, seed=1)
    X = np.eye(4, 6)[truth] + np.random.default_rng(0).normal(0, 0.3, (NODES, 6))
    return graph, X, truth


def words(truth, vocabulary=400):
    """Twelve words a node, half of them from its own block's."""
    rng = np.random.default_rng(0)
    own = truth[:, None] * 25 + rng.integers(25, size=(len(truth), 6))
    columns = np.c_[own, rng.integers(vocabulary, size=own.shape)].ravel()
    return sparse.csr_array((np.ones(len(columns)), (np.arange(len(truth)).repeat(12), columns)))


def found(graph, X, truth, **options):
    labels = gpumod.cluster(gpumod.with_features(graph, X, **options), 4, device="cpu").labels
    return ami(truth, CPU.asarray(labels))


def same_edges(one, other):
    return abs(one.to_scipy() - other.to_scipy()).max() < 1e-9


@pytest.mark.parametrize("kind", ["dense", "words"])
def test_features_find_what_the_edges_alone_do_not(faint, device, kind):
    graph, X, truth = faint
    assert ami(truth, gpumod.cluster(graph, 4).labels) < 0.5
    assert found(graph, X if kind == "dense" else words(truth), truth, device=device) > 0.85


def test_the_graph_stays_on_its_device_and_the_input_is_not_changed(faint, device):
    graph, X, _ = faint
    before = X.copy()
    combined = gpumod.with_features(graph.to(device), X, device=device)
    assert combined.device == graph.to(device).device
    np.testing.assert_array_equal(X, before)


def test_the_directions_solve_the_generalized_eigenproblem(faint):
    graph, X, _ = faint
    A, U = graph.to_scipy().toarray(), X - X.mean(axis=0)
    d = A.sum(axis=1)
    M = (A - np.outer(d, d) / d.sum()) / np.sqrt(np.outer(*[d + d.mean() / 4] * 2))
    values, _ = embedding.borne_out(graph.adjacency, U.astype(np.float32), Rng(CPU, 0))
    np.testing.assert_allclose(values, eigh(U.T @ M @ U, U.T @ U)[0][-3:], atol=1e-5)


def test_smoothing_is_the_walk_with_loops(faint):
    graph, X, _ = faint
    A, expected = graph.to_scipy().toarray() + np.eye(NODES), X
    for _ in range(6):
        expected = 0.75 * A @ expected / A.sum(axis=1)[:, None] + 0.25 * X
    smooth = embedding.smoothed(graph.adjacency, X.astype(np.float32))
    np.testing.assert_allclose(smooth, expected, atol=1e-5)


def test_units_and_offsets_do_not_matter(faint):
    graph, X, truth = faint
    assert found(graph, (X + 1000) * 10.0 ** np.arange(-6, 6, 2), truth) > 0.85


def test_sparse_features_are_never_made_dense(faint):
    graph, _, truth = faint
    wide = words(truth, 10**7)  # which would take 48 GB
    assert found(graph, wide, truth) > 0.85


def test_storage_does_not_change_the_directions(faint):
    _, X, _ = faint
    X = np.c_[X, X[:, 0] > 1]
    dense, thin = (
        embedding.main_directions(Rectangular.of(CPU, x), 0) for x in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(dense, thin, atol=1e-5)


@pytest.mark.parametrize("kind", ["noise", "shuffled", "one column", "constant", "zeros", "weak"])
def test_features_of_no_use_leave_the_edges_as_they_were(kind):
    graph, truth = gpumod.datasets.planted_partition(2000, 8, 12, 0.3, seed=0)
    rng = np.random.default_rng(0)
    X = {
        "noise": rng.normal(size=(2000, 40)),
        "shuffled": words(rng.permutation(truth)),
        "one column": rng.normal(size=(2000, 1)),
        "constant": np.full((2000, 200), 0.1),
        "zeros": sparse.csr_array((2000, 300)),
        "weak": (truth % 2 + rng.normal(size=2000))[:, None],
    }[kind]
    combined = gpumod.with_features(graph, X)
    assert same_edges(combined, graph)
    assert "features left out" in repr(gpumod.cluster(combined))


def test_a_node_may_lack_edges_or_features(faint):
    graph, X, truth = faint
    keep = sparse.diags_array((np.arange(NODES) >= 30).astype(float))
    X = X * (np.arange(NODES) < NODES - 40)[:, None]
    labels = gpumod.cluster(gpumod.with_features(keep @ graph.to_scipy() @ keep, X), 4).labels
    block_of = {label: np.bincount(truth[labels == label]).argmax() for label in range(4)}
    right = np.array([block_of[label] for label in labels]) == truth
    assert right[:30].mean() > 0.8 and right[-40:].mean() > 0.6


@pytest.fixture(scope="module")
def named(faint):
    graph, X, _ = faint
    network = nx.relabel_nodes(nx.from_scipy_sparse_array(graph.to_scipy()), "n{}".format)
    return network, pd.DataFrame(X, list(network))


def test_rows_are_matched_by_id_in_any_order(faint, named, tmp_path):
    network, table = named
    expected, table = gpumod.with_features(*faint[:2]), table.sample(frac=1, random_state=0)
    table.rename_axis("name").to_csv(tmp_path / "features.csv")
    for X, options in (table, {}), (tmp_path / "features.csv", {"id_column": "name"}):
        combined = gpumod.with_features(network, X, **options)
        assert combined.nodes.tolist() == list(network)
        assert (combined.to_scipy() != expected.to_scipy()).nnz < 0.01 * expected.n_edges


def test_either_side_may_have_more_ids(faint, named):
    network, table = named
    assert gpumod.with_features(network, table[20:]).nodes.tolist() == list(network)
    combined = gpumod.with_features(network.subgraph(list(network)[:-20]), table)
    assert sorted(combined.nodes) == sorted(network)
    assert ami(faint[2][-20:], gpumod.cluster(combined, 4).labels[-20:]) > 0.6


def test_errors_name_the_first_row_at_fault(named):
    network, table = named
    with pytest.raises(gpumod.InputError, match=r"row 7 .* 'N7', which is not a node.*'n7' has no"):
        gpumod.with_features(network, table.rename(index={"n7": "N7", "n9": "N9"}))
    with pytest.raises(
        gpumod.InputError, match=r"598 rows .* 600 nodes, so the node 'n598' has no"
    ):
        gpumod.with_features(network, table.to_numpy()[:-2])
    with pytest.raises(gpumod.InputError, match="row 600 has no node"):
        gpumod.with_features(network, np.ones((601, 2)))
    X = table.to_numpy().copy()
    X[[11, 40], 2] = np.nan
    for form in X, sparse.csr_array(X):
        with pytest.raises(gpumod.InputError, match="NaN in row 11, column 2"):
            gpumod.with_features(network, form)


def test_the_result_and_the_report_say_whose_scores_they_are(faint):
    result = gpumod.cluster(gpumod.with_features(*faint[:2]), 4)
    for text in repr(result), render_report(result), str(result.summary()), result._repr_html_():
        assert "combined graph" in text


@pytest.mark.parametrize("nodes", [2, 3, 5, 12])
def test_a_tiny_graph_is_no_fault(nodes):
    X = np.random.default_rng(0).random((nodes, 7))
    assert gpumod.with_features(nx.path_graph(nodes), X).n_edges >= nodes - 1


@pytest.mark.parametrize("columns", [1, 2, 3, 10])
def test_a_few_columns_of_noise_do_not_pass_on_a_small_graph(columns):
    graph = gpumod.as_graph(nx.karate_club_graph())
    draws = np.random.default_rng(columns).normal(size=(40, 34, columns))
    assert sum(gpumod.with_features(graph, X).n_edges > 78 for X in draws) <= 1


def test_zero_is_a_value_in_a_lone_column_and_a_gap_in_a_measurement(faint):
    graph, X, truth = faint
    labels = gpumod.cluster(gpumod.with_features(graph, (truth % 2)[:, None]), 2).labels
    assert ami(truth % 2, labels) > 0.9
    assert found(graph, (X + 20) * (np.random.default_rng(0).random(X.shape) > 0.02), truth) > 0.8


def test_large_whole_numbers_are_a_measurement_unless_they_are_the_nodes(faint):
    graph, X, truth = faint
    income = 10**6 + 1000 * np.random.default_rng(0).permutation(NODES)
    assert found(graph, pd.DataFrame(X, columns=[*"abcdef"]).assign(income=income), truth) > 0.8
    with pytest.raises(gpumod.InputError, match="'paper' looks like the ids"):
        gpumod.with_features(graph, pd.DataFrame({"x": X[:, 0], "paper": np.arange(NODES)[::-1]}))


def test_a_few_rare_words_do_not_drown_the_edges():
    graph, truth = gpumod.datasets.planted_partition(2000, 40, 8, 0.2, seed=0)
    rare = (truth[:, None] == np.arange(4)).astype(float)
    combined = gpumod.with_features(graph, rare)
    assert same_edges(combined, graph)
    assert "of nodes" in combined.changes.notes[0]


@pytest.mark.parametrize("categories", [2, 5])
def test_one_true_attribute_does_not_drown_finer_blocks(categories):
    graph, truth = gpumod.datasets.planted_partition(3000, 50, 12, 0.3)
    both = gpumod.with_features(graph, np.eye(categories)[truth % categories])
    for k in (None, 50):
        alone = ami(truth, gpumod.cluster(graph, k).labels)
        assert ami(truth, gpumod.cluster(both, k).labels) > alone - 0.03


@pytest.mark.parametrize("size", [10, 20])
def test_small_clusters_stay_apart(size):
    graph, truth = gpumod.datasets.planted_partition(200 * size, 200, 8, 0.2)
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 32))[truth] + random.normal(0, 0.1, (len(truth), 32))
    assert 190 <= gpumod.cluster(gpumod.with_features(graph, X)).k <= 210


def test_a_wide_embedding_gives_the_same_on_its_principal_axes(faint):
    graph, _, truth = faint
    rows = words(truth).toarray()
    axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:140].T
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(140, 140)))[0]
    plain, turned = (found(graph, rows @ x, truth) for x in (axes, axes @ turn))
    assert plain == pytest.approx(turned, abs=0.01) and plain > 0.9
    random = np.random.default_rng(0)
    shuffled = random.permutation(rows @ axes, axis=1)
    years = random.integers(1900, 2020, len(rows))
    for other in (shuffled, np.c_[shuffled, years]):
        assert plain == pytest.approx(found(graph, other, truth), abs=0.01)


def test_the_faint_clusters_of_a_graph_do_not_spoil_two_clear_classes():
    graph, truth = gpumod.datasets.planted_partition(1200, 2, 6, 0.6)
    X = np.eye(2)[truth] + np.random.default_rng(0).normal(0, 0.25, (1200, 2))
    assert ami(truth, gpumod.cluster(gpumod.with_features(graph, X), 2).labels) > 0.85


def test_a_wide_table_in_two_units_is_no_embedding():
    graph, truth = gpumod.datasets.planted_partition(1500, 5, 6, 0.6)
    random = np.random.default_rng(0)
    telling = random.normal(size=(5, 40))[truth] + random.normal(size=(1500, 40))
    X = np.c_[telling, 5 * random.normal(size=(1500, 160))]
    assert ami(truth, gpumod.cluster(gpumod.with_features(graph, X), 5).labels) > 0.85


def test_a_wide_table_of_nearly_independent_measurements_loses_its_units():
    graph, truth = gpumod.datasets.planted_partition(4000, 4, 8, 0.6, exponent=None, seed=1)
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 150))
    X[:, :8] += 2 * np.tile(np.eye(4), 2)[truth]
    plain, scaled = (
        ami(truth, gpumod.cluster(gpumod.with_features(graph, X * units), 4).labels)
        for units in (1, 10 ** random.uniform(-0.5, 0.5, 150))
    )
    assert scaled == pytest.approx(plain, abs=0.01) and plain > 0.7
