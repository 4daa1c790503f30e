import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from gpumod import Graph, InputError, as_graph
from gpumod.backend import backend_of
from tests.io.helpers import described, edges_of
from tests.optional import optional, polars_frame, polars_lazy_frame

SYMMETRIC = np.array([[0, 0.3, 0, 7], [0.3, 0, 0, 1e-9], [0, 0, 0, 0], [7, 1e-9, 0, 0]])
SPARSE = ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
MATRICES = [np.array, np.ndarray.tolist, sparse.csr_matrix]
MATRICES += [getattr(sparse, f"{name}_array") for name in SPARSE]
TABLES = [pd.DataFrame, polars_frame, polars_lazy_frame, pa.table, pa.record_batch]


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("dense", [SYMMETRIC, 3 * (SYMMETRIC > 0), SYMMETRIC > 0])
def test_a_symmetric_matrix_keeps_its_weights(kind, dense):
    graph = as_graph(kind(dense))
    assert (graph.to_scipy().toarray() == dense).all()
    assert (graph.nodes.tolist(), graph.n_edges, described(graph)) == ([0, 1, 2, 3], 3, "")


@pytest.mark.parametrize("kind", MATRICES)
def test_an_asymmetric_matrix_is_averaged_with_its_transpose(kind):
    dense = SYMMETRIC + np.triu(SYMMETRIC)
    graph = as_graph(kind(dense + np.eye(4)))
    np.testing.assert_allclose(graph.to_scipy().toarray(), (dense + dense.T) / 2)
    assert graph.changes.directed
    assert described(graph) == "4 self-loops dropped; matrix symmetrised as (A + Aᵀ)/2"


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_an_untidy_matrix_is_read_and_left_as_it_was(index):
    arrays = ([0, 1, 2, 3.0], np.array([2, 1, 1, 0], index), np.array([0, 3, 4, 4], index))
    matrix = sparse.csr_array(arrays, shape=(3, 3))
    graph = as_graph(matrix)
    assert (edges_of(graph), graph.changes.zero_weights) == ({(0, 1): 3}, 1)
    assert edges_of(as_graph(matrix, ignore_weights=True)) == {(0, 1): 1}
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([0, 1, 2, 3], [2, 1, 1, 0])


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "dense"])
@pytest.mark.parametrize("dense", [SYMMETRIC, np.triu(SYMMETRIC) + np.eye(4)])
@pytest.mark.parametrize("options", [{}, {"ignore_weights": True}, {"log_weights": True}])
def test_a_matrix_on_the_gpu_stays_there(cuda, kind, dense, options):
    import cupyx.scipy.sparse

    matrix = cuda.asarray(dense)
    if kind != "dense":
        matrix = getattr(cupyx.scipy.sparse, f"{kind}_matrix")(sparse.coo_matrix(dense))
    graph, twin = as_graph(matrix, **options), as_graph(dense, **options)
    assert graph.backend is graph.home is backend_of(graph.nodes) is cuda
    assert edges_of(graph) == pytest.approx(edges_of(twin))
    assert graph.changes == twin.changes


def test_a_graph_shares_no_memory_with_its_matrix():
    matrix = sparse.csr_array(SYMMETRIC)
    graph = as_graph(matrix)
    matrix.data[:] = matrix.indices[:] = matrix.indptr[:] = 0
    assert (graph.to_scipy().toarray() == SYMMETRIC).all()


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("dense", "message"),
    [
        (np.ones((3, 2)), "square"),
        (np.eye(3), "no edges"),
        (np.zeros((0, 0)), "no edges"),
        (-SYMMETRIC, r"pair \(0, 1\) has the negative"),
        (np.where(SYMMETRIC == 7, np.nan, SYMMETRIC), r"pair \(0, 3\) has the non-finite"),
        (SYMMETRIC * 1j, "real numbers"),
    ],
)
def test_a_bad_matrix_is_refused(kind, dense, message):
    with pytest.raises(InputError, match=message):
        as_graph(kind(dense))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_nodes_of_any_type_keep_their_order(kind):
    network = kind()
    network.add_nodes_from([(1, 2), "z", 1, frozenset("a"), (0, 0)])
    network.add_edges_from([((1, 2), "z", {"weight": 2.5}), (1, "z"), (1, 1)])
    before = pickle.dumps(nx.to_dict_of_dicts(network))
    graph = as_graph(network)
    assert graph.nodes.tolist() == list(network)
    assert edges_of(graph) == {((1, 2), "z"): 2.5, ("z", 1): 1}
    assert pickle.dumps(nx.to_dict_of_dicts(network)) == before


def test_parallel_edges_and_arcs_add_up():
    network = nx.MultiDiGraph([(5, 3, {"cost": 2}), (5, 3, {"cost": 3}), (3, 5, {"cost": 4})])
    assert as_graph(network).nodes.dtype == np.int64
    assert edges_of(as_graph(network)) == {(5, 3): 3}
    assert edges_of(as_graph(network, weight="cost")) == {(5, 3): 9}
    assert edges_of(as_graph(network, ignore_weights=True)) == {(5, 3): 1}
    with pytest.raises(InputError, match="one of 'cost'"):
        as_graph(network, weight="price")
    with pytest.raises(InputError, match=r"pair \(1, 2\) has the weight 'heavy'"):
        as_graph(nx.Graph([(1, 2, {"weight": "heavy"})]))


def test_arcs_are_said_to_lose_their_direction():
    igraph = optional("igraph")
    for network in (nx.DiGraph([(0, 1)]), igraph.Graph([(0, 1)], directed=True)):
        assert described(as_graph(network)) == "direction discarded"


def test_reading_a_file_does_not_load_numba(saved):
    path = saved("".join(f"{n} {n + 1}\n" for n in range(30_000)))
    script = "import sys, gpumod; gpumod.read_graph(sys.argv[1]); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, path]).split() == [b"False"]


def test_a_grid_keeps_its_tuples():
    network = nx.grid_2d_graph(2, 3)
    assert as_graph(network).nodes.tolist() == list(network)


def test_igraph_names_and_weights():
    igraph = optional("igraph")
    network = igraph.Graph(4, [(0, 1), (1, 0), (1, 2)], edge_attrs={"weight": [2, 3, None]})
    assert edges_of(as_graph(network)) == {(0, 1): 5, (1, 2): 1}
    network.vs["name"] = list("dcba")
    assert as_graph(network).nodes.tolist() == list("dcba")
    network.vs["name"] = list("aabc")
    with pytest.raises(InputError, match="2 vertices are named 'a'"):
        as_graph(network)


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_follows_the_column_rules_of_files(kind):
    table = kind({"id": [8, 9], "Weight": [2, 3], "To": ["7", "NA"], "From": ["007", "7"]})
    assert edges_of(as_graph(table)) == {("007", "7"): 2, ("7", "NA"): 3}
    assert edges_of(as_graph(table, weight="id")) == {("007", "7"): 8, ("7", "NA"): 9}
    with pytest.raises(InputError, match="position 1 has no target"):
        as_graph(kind({"source": [1, 2], "target": [2, None]}))
    with pytest.raises(InputError, match=r"pair \('a', 'b'\) has the negative"):
        as_graph(kind({"source": ["a"], "target": ["b"], "weight": [-1]}))
    with pytest.raises(InputError, match="no edges"):
        as_graph(kind({"source": [], "target": []}))


def test_categories_and_floats_as_ids():
    pl = optional("polars")
    names = {"u": ["b", "a"], "v": ["c", "b"]}
    for table in (pd.DataFrame(names, dtype="category"), pl.DataFrame(names).cast(pl.Categorical)):
        assert edges_of(as_graph(table)) == {("a", "b"): 1, ("b", "c"): 1}
    unnamed = pd.DataFrame([[1, 2, 0.5], [2, 3, 4.0], [3, 1, 1.0]], dtype=float)
    assert as_graph(unnamed).nodes.dtype == np.int64
    assert edges_of(as_graph(unnamed, source=1, target=0)) == {(1, 2): 0.5, (2, 3): 4, (1, 3): 1}


def test_a_frame_labelled_alike_on_both_sides_is_a_matrix():
    frame = nx.to_pandas_adjacency(nx.Graph([("b", "a", {"weight": 2}), ("a", "c")]))
    assert edges_of(as_graph(frame)) == {("b", "a"): 2, ("a", "c"): 1}


def test_a_graph_passes_through_unless_its_weights_are_to_change(saved):
    graph = as_graph(saved("a b 3\nb c 1\n"))
    assert as_graph(graph) is graph
    assert edges_of(as_graph(graph, ignore_weights=True)) == {("a", "b"): 1, ("b", "c"): 1}
    assert edges_of(as_graph(graph, log_weights=True))["a", "b"] == pytest.approx(np.log(4))


@pytest.mark.parametrize("value", [None, 3, {"a": "b"}, [(0, 1), (1, 2)]])
def test_anything_else_is_refused(value):
    with pytest.raises(InputError):
        as_graph(value)


def test_a_polars_series_is_refused():
    with pytest.raises(InputError):
        as_graph(optional("polars").Series([1, 2]))


def test_a_matrix_loads_no_other_library():
    script = "import sys, gpumod; gpumod.as_graph([[0, 1], [1, 0]]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "gpumod.io" in loaded
    assert not {"pyarrow", "pandas", "polars", "networkx", "igraph", "cupy"} & set(loaded)


def test_a_table_that_is_an_adjacency_matrix_is_not_taken_for_edges():
    frame = nx.to_pandas_adjacency(nx.path_graph("abcd"))
    columns = frame.to_dict("list")
    named = polars_frame({"node": list("abcd")} | columns)
    for table in (frame.iloc[::-1], pd.DataFrame(columns), pa.table(columns), named):
        assert edges_of(as_graph(table)) == {("a", "b"): 1, ("b", "c"): 1, ("c", "d"): 1}


def test_a_masked_entry_is_no_edge():
    matrix = np.ma.masked_equal([[0, 1, 9], [1, 0, 1], [9, 1, 0]], 9)
    assert edges_of(as_graph(matrix)) == {(0, 1): 1, (1, 2): 1}


def test_large_ids_are_not_rounded_to_match_a_column_of_floats():
    with pytest.raises(InputError, match="rounded"):
        Graph.from_edges(np.array([2**53 + 1, 2**53]), np.array([1.0, 2.0]))
