import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from gpumod import Graph, InputError, as_graph, read_graph
from gpumod.backend import select_backend
from gpumod.io import read_labels, write_labels
from tests.io.helpers import described, edges_of
from tests.optional import polars_frame

ROWS = "1,1,4\n1,2,3\n2,1,5\n2,3,2\n"
RATINGS = {(1, 1): 4, (1, 2): 3, (2, 1): 5, (2, 3): 2}
MATRIX = np.array([[4, 3, 0], [5, 0, 2]])


def by_ids(graph):
    """{(left id, right id): weight}, once the sides and the nodes' names are seen to agree."""
    ids = dict(zip(graph.nodes, graph.ids.tolist(), strict=True))
    assert list(ids) == [f"{side}:{x}" for side, x in zip(graph.sides, graph.ids, strict=True)]
    assert all(a.startswith("left:") and b.startswith("right:") for a, b in edges_of(graph))
    return {(ids[a], ids[b]): weight for (a, b), weight in edges_of(graph).items()}


@pytest.mark.parametrize(
    "header",
    [
        *("userId,movieId", "Customer ID,Product ID", "uid,iid", "author,paper"),
        *("gene_id,disease_id", "playlist_id,track_uri", "user_uuid,product_sku", "doctor,patient"),
    ],
)
def test_a_header_that_names_two_kinds_of_thing_keeps_them_apart(read, header):
    text = f"{header},rating\n{ROWS}"
    for graph in (read(text), as_graph(pd.read_csv(io.StringIO(text)))):
        assert by_ids(graph) == RATINGS
        assert "bipartite, with 2 nodes on the left and 3 on the right" in described(graph)
    assert read(text, bipartite=False).nodes.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "header", ["follower,followee", "user_id,friend_id", "user1,user2", "item,product", "a,b"]
)
def test_any_other_header_shares_one_set_of_ids(read, header):
    graph = read(f"{header},rating\n{ROWS}")
    assert (graph.bipartite, graph.sides, graph.ids.tolist()) == (False, None, [1, 2, 3])
    assert by_ids(read(f"{header},rating\n{ROWS}", bipartite=True)) == RATINGS


def test_the_summary_says_when_a_kind_of_thing_shares_its_ids_with_an_unknown_one(read):
    assert "share one set of ids (see --bipartite)" in described(read(f"user,gizmo,rating\n{ROWS}"))
    assert "share" not in described(read(f"user,gizmo,rating\n{ROWS}", bipartite=False))
    assert "share" not in described(read(f"follower,followee,rating\n{ROWS}"))


def test_movielens_with_double_colons(read):
    text = ROWS.replace(",", "::").replace("\n", "::978300760\n")
    assert by_ids(read(text)) == RATINGS
    assert read(text, bipartite=False).nodes.tolist() == [1, 2, 3]


def test_lists_of_each_users_items(read):
    graph = read("1 1 2\n2 1 3\n7\n", "train.adjlist", bipartite=True)
    assert by_ids(graph) == dict.fromkeys(RATINGS, 1)
    assert graph.ids.tolist() == [1, 2, 7, 1, 2, 3]


def test_each_side_has_ids_of_its_own_type(read):
    graph = read("user,user_name,movie\n10,a,1917\n9,b,Up\n")
    assert graph.ids.tolist() == [9, 10, "1917", "Up"]
    with pytest.raises(InputError, match=r"line 3 .* 'NULL'"):
        read("user,movie\n1,Up\nNULL,Up\n")


@pytest.mark.parametrize("kind", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix])
def test_a_rectangular_matrix(kind):
    expected = {(row - 1, column - 1): weight for (row, column), weight in RATINGS.items()}
    assert by_ids(as_graph(kind(MATRIX), bipartite=True)) == expected
    assert by_ids(as_graph(kind(np.eye(2)), bipartite=True)) == {(0, 0): 1, (1, 1): 1}
    with pytest.raises(InputError, match="--bipartite"):
        as_graph(kind(MATRIX))


@pytest.mark.parametrize("kind", [np.array, sparse.coo_array])
def test_a_rectangular_matrix_market_file(tmp_path, kind):
    mmwrite(tmp_path / "a.mtx", kind(MATRIX))
    assert by_ids(read_graph(tmp_path / "a.mtx", bipartite=True)) == RATINGS


def test_arrays_on_any_device(device):
    array = select_backend(device).asarray
    columns = map(array, np.loadtxt(io.StringIO(ROWS), int, delimiter=",").T)
    graph = Graph.from_edges(*columns, bipartite=True)
    assert by_ids(graph) == by_ids(graph.to("cpu")) == RATINGS
    assert by_ids(as_graph(graph, ignore_weights=True)) == dict.fromkeys(RATINGS, 1)
    assert as_graph(graph, bipartite=True) is graph
    assert as_graph(array(MATRIX), bipartite=True).device == graph.device


@pytest.mark.parametrize(
    "text",
    [
        ",x,y,z\na,4,3,0\nb,5,0,2\n",
        "name;x;y;z\na;4;3;\nb;5;;2\n",
        '"x" "y" "z"\n"a" 4 3 NA\n"b" 5 NA 2\n',
    ],
)
def test_an_incidence_table(read, text):
    expected = {("a", "x"): 4, ("a", "y"): 3, ("b", "x"): 5, ("b", "z"): 2}
    assert by_ids(read(text, bipartite=True)) == expected
    with pytest.raises(InputError, match="--bipartite"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "who,event1,event2\na,1,0\nb,1,1\nc,0,1\n",
        ",x,y\na,TRUE,FALSE\nb,TRUE,TRUE\nc,FALSE,TRUE\n",
        "Name,2019,2020,2021\na,1,0,1\nb,0,1,1\n",
        "1 0 0 1\n0 1 1 0\n",
        "a 1 0 1\nb 0 1 1\n",
        ",x,y,z\na,1,1,0\nb,0,1,0\nc,0,0,1\n",
    ],
)
def test_a_table_of_ones_and_zeros_is_never_taken_for_edges(read, text):
    assert read(text, bipartite=True).n_edges == 4
    with pytest.raises(InputError, match="--bipartite"):
        read(text)


def test_a_table_of_counts_with_no_gap_is_not_taken_for_edges(read):
    text = "plot,ant,bee,fly\nA,3,15,22\nB,1,17,19\n"
    assert by_ids(read(text, bipartite=True))["B", "fly"] == 19
    with pytest.raises(InputError, match="--bipartite"):
        read(text)


def test_a_pivot_table_in_memory_or_saved(read):
    frame = pd.read_csv(io.StringIO(f"user,movie,rating\n{ROWS}"))
    pivot = frame.pivot(index="user", columns="movie", values="rating")
    assert by_ids(as_graph(pivot, bipartite=True)) == RATINGS
    assert by_ids(read(pivot.to_csv(), bipartite=True)) == RATINGS
    assert by_ids(read(pivot.to_parquet(), bipartite=True)) == RATINGS
    table = polars_frame({"who": ["a", "b"], "x": [1, 0], "y": [1, 1], "z": [None, 1]})
    assert as_graph(table, bipartite=True).n_edges == 4
    for unset in (pivot, table):
        with pytest.raises(InputError, match="--bipartite"):
            as_graph(unset)


@pytest.mark.parametrize(
    "edges", ["*Matrix\n4 3 0\n5 0 2\n", "*Edges\n1 3 4\n4 1 3\n2 3 5\n2 5 2\n"]
)
def test_two_mode_pajek(read, edges):
    text = "*Vertices 5 2\n1 1\n2 2\n3 1\n4 2\n5 3\n" + edges
    assert by_ids(read(text)) == RATINGS
    assert edges_of(read(text, bipartite=False))[1, 3] == 4
    with pytest.raises(InputError, match="--no-bipartite"):
        read("*Vertices 3 2\n*Edges\n1 2\n")


def test_labels_are_read_back(read, tmp_path):
    graph = read(ROWS, bipartite=True)
    write_labels(tmp_path / "labels.csv", graph.nodes[::-1], np.arange(5))
    assert read_labels(tmp_path / "labels.csv", graph).tolist() == [4, 3, 2, 1, 0]
