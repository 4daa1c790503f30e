import csv
import gzip
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from gpumod import Graph, InputError, as_graph, read_graph
from gpumod.backend import select_backend
from gpumod.io import EDGE_SUFFIXES, read_labels, write_edges, write_labels, write_table
from gpumod.io.by_node import ByNode
from gpumod.io.labels import match_labels
from gpumod.io.networks import node_array
from tests.data import data_file, public_graph, public_labels
from tests.io.helpers import edges_of

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\tx", " =x", '=HYPERLINK("a","b")', "'=1+1"]
HARMLESS = ["-5", "+1.5e3", "'tis", "a=b", "007", "7", "a;=b", "#tag", "node", "é", " a", "a"]
AWKWARD = [*FORMULAS, *HARMLESS, "", '"', '"q"', "a\nb", "a\r\nb", "a\0", "{'a'}", (1, 2)]


def path_on(names):
    return as_graph(nx.path_graph(names))


def test_csv_escapes_formulas_and_counts_them(tmp_path):
    names = FORMULAS + HARMLESS
    assert write_labels(tmp_path / "a.csv", names, [0] * len(names)) == len(FORMULAS)
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["node", "cluster"]
    assert [name for name, _ in rows] == ["'" + name for name in FORMULAS] + HARMLESS


def test_tsv_and_parquet_keep_names_verbatim(tmp_path):
    names = [name for name in FORMULAS + HARMLESS if "\t" not in name]
    for suffix in ("tsv", "parquet"):
        assert write_labels(tmp_path / f"a.{suffix}", names, [0] * len(names)) == 0
    lines = (tmp_path / "a.tsv").read_text(encoding="utf-8").splitlines()
    assert lines == ["node\tcluster", *[f"{name}\t0" for name in names]]
    assert parquet.read_table(tmp_path / "a.parquet")["node"].to_pylist() == names


def test_a_table_goes_to_standard_output_in_batches(capsys, monkeypatch):
    monkeypatch.setattr("gpumod.io.write.tables.BATCH_CELLS", 4)
    assert write_table("-", {"=id": np.arange(3), "x": np.array([0.1, -2.5, 1 / 3])}) == 1
    assert capsys.readouterr().out == "'=id,x\n0,0.1\n1,-2.5\n2,0.3333333333333333\n"


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.PARQUET", "a.csv.gz"])
@pytest.mark.parametrize("names", [AWKWARD, [5, -3, 2**40], ["1", "2", "3"], [0.5, 1.0, 2**70]])
def test_written_labels_are_read_back_in_the_graphs_order(tmp_path, name, names):
    graph, labels = path_on(names), np.arange(len(names)) - 1
    write_labels(tmp_path / name, graph.nodes[::-1], labels[::-1])
    assert read_labels(tmp_path / name, graph).tolist() == labels.tolist()


@settings(max_examples=80)
@given(
    st.lists(st.text("'\"=-#% \t\r\n,;1a\ufeff", max_size=4), min_size=2, max_size=5, unique=True),
    st.sampled_from(["a.csv", "a.tsv"]),
)
def test_any_name_is_read_back(tmp_path, names, name):
    write_labels(tmp_path / name, names, np.arange(len(names)))
    assert read_labels(tmp_path / name, path_on(names)).tolist() == list(range(len(names)))


@pytest.mark.parametrize(
    "text",
    [
        "a 0\nb 0\n=c 1\n",
        "# truth\n=c\tright\na\tleft\nb\tleft\n",
        "person;faction\na;left\nb;left\n=c;right\n",
        "Id,Label,modularity_class\na,A,0\nb,B,0\n=c,C,1\n",
        "Our clusters\n\nCluster,Node\n0,a\n0,b\n1,=c\n",
    ],
)
def test_other_peoples_label_files(saved, text):
    network = nx.path_graph(["a", "b", "=c"])
    network.add_node("alone")
    assert read_labels(saved(text), as_graph(network)).tolist() == [0, 0, 1, -1]


@pytest.mark.parametrize("name", ["karate", "davis", "polbooks"])
def test_published_text_labels(name):
    labels = read_labels(data_file(f"graphs/{name}.labels.tsv.gz"), public_graph(name))
    assert (labels == np.unique(public_labels(name), return_inverse=True)[1]).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0\n2,0\n", "no label for 1 of .* '3'"),
        ("9,0\n1,0\n2,0\n3,0\n", "line 1 .* '9', which is not a node"),
        ("1,0\n2,0\n03,0\n", "line 3 .* '03', which is not a node"),
        ("1,0\n2,0\n3,0\n2,1\n", "line 4 .* '2' again, after line 2"),
        ("1,0\n2,\n3,0\n", "line 2 .* no label"),
        ("1,0\n2,NaN\n3,0\n", "line 2 .* 'NaN' for its label"),
        ("0\n0\n1\n", "two columns"),
    ],
)
def test_labels_that_do_not_fit_the_graph_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(saved(text), path_on([1, 2, 3]))


@pytest.mark.parametrize("suffix", EDGE_SUFFIXES)
@pytest.mark.parametrize("weight", [None, [3, 3], [0.1, 1e-30]])
def test_written_edges_are_read_back(tmp_path, suffix, weight):
    graph = Graph.from_edges([7, 2**40], [5, 7], weight)
    write_edges(graph, tmp_path / f"edges{suffix}")
    assert edges_of(read_graph(tmp_path / f"edges{suffix}")) == edges_of(graph)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.tsv.gz", "a.parquet"])
def test_added_columns_are_written_and_passed_over(tmp_path, name):
    columns = {"node": ["=c", "a b", "#x"], "cluster": [5, 0, 7]}
    columns |= {"confidence": np.float32([0.25, 1, np.nan]), "level_8": np.arange(3)}
    write_table(tmp_path / name, columns)
    assert read_labels(tmp_path / name, path_on(["#x", "a b", "=c"])).tolist() == [7, 0, 5]


@pytest.mark.parametrize("name", ["labels.csv", "labels.tsv.gz", "labels.parquet"])
def test_released_labels_are_read(name):
    graph = read_graph(data_file("graphs/karate.edges.tsv.gz"))
    stored = parquet.read_table(data_file("released/labels.parquet"))["cluster"].to_pylist()
    assert read_labels(data_file(f"released/{name}"), graph).tolist() == stored


@pytest.mark.parametrize("name", [None, "a.csv", "a.parquet"])
@pytest.mark.parametrize(
    ("earlier", "nodes", "labels", "departed"),
    [
        ([3, 1, 2], [3, 1, 2], [10, 11, 12], []),
        ([3, 9, 1], [1, 2, 3], [12, None, 10], [11]),
        ([7, 8, 9], ["007", "7", "x"], [None, 10, None], [11, 12]),
        (["007", "7", "x"], [7, 8], [11, None], [10, 12]),
        (["007", "008", "x"], [7, 8], [10, 11], [12]),
        (["007", "=b", "'=b"], ["7", "'=b", "=b"], [None, 12, 11], [10]),
        ([(0, 1), (1, 0), "a"], [(1, 0), "a"], [11, 12], [10]),
    ],
)
def test_earlier_labels_are_matched_by_id(tmp_path, name, earlier, nodes, labels, departed):
    source = earlier, np.array([10, 11, 12])
    if name:
        write_labels(tmp_path / name, *source)
    matched = match_labels(
        tmp_path / name if name else ByNode(source[1], node_array(earlier)), path_on(nodes)
    )
    assert matched.labels.tolist() == [-1 if label is None else label for label in labels]
    assert matched.known.tolist() == [label is not None for label in labels]
    assert matched.departed.tolist() == departed


def test_whole_numbers_held_as_objects_keep_their_values():
    source = ByNode(np.array([10, 9], object), np.array([2, 1], object))
    assert match_labels(source, path_on([1, 2])).labels.tolist() == [9, 10]


def test_a_node_may_be_listed_twice_only_with_one_label():
    graph = path_on([1, 2])
    matched = match_labels(ByNode(np.array([4, -1, 4, 6, 6]), np.array([1, 2, 1, 9, 9])), graph)
    assert (matched.labels.tolist(), matched.departed.tolist()) == ([4, -1], [6])
    assert matched.known.all()
    for ids in ([1, 2, 1], [9, 2, 9]):
        with pytest.raises(InputError, match=r"position 2 names .* again, after .* position 0"):
            match_labels(ByNode(np.array([0, 0, 1]), np.array(ids)), graph)


def test_the_graphs_own_ids_are_matched_on_any_device(device):
    backend = select_backend(device)
    graph = Graph.from_edges(backend.asarray([7, 9]), backend.asarray([5, 7]))
    labels = backend.asarray([2, 0, 1], np.int32)
    assert match_labels(labels, graph).labels.tolist() == [2, 0, 1]
    result = SimpleNamespace(nodes=backend.asarray([9, 7, 5]), labels=labels)
    assert match_labels(result, graph).labels.tolist() == [1, 0, 2]


def test_a_graph_on_the_gpu_is_written_and_labelled(cuda, tmp_path):
    graph = Graph.from_edges(cuda.asarray([7, 9]), cuda.asarray([5, 7]), cuda.asarray([1.5, 2]))
    write_edges(graph, tmp_path / "edges.csv")
    assert edges_of(read_graph(tmp_path / "edges.csv")) == {(5, 7): 1.5, (7, 9): 2}
    write_labels(tmp_path / "labels.csv", graph.nodes, cuda.asarray([0, 1, 1]))
    assert read_labels(tmp_path / "labels.csv", graph).tolist() == [0, 1, 1]


def test_edges_are_written_once_each(tmp_path):
    write_edges(path_on([1, 2, 3]), tmp_path / "a.tsv.gz")
    assert gzip.decompress((tmp_path / "a.tsv.gz").read_bytes()) == b"source\ttarget\n1\t2\n2\t3\n"


@pytest.mark.parametrize(
    "text", ['a,0\n"b,1\n', "a,0\nb,1\nc,1,2,3\n", "a b 0,5\nc d 1,5\n", "#\0\n1"]
)
def test_a_message_about_labels_names_no_setting_of_the_graph(saved, text):
    with pytest.raises(InputError, match="save the labels as plain CSV") as refusal:
        read_labels(saved(text), path_on("abc"))
    assert "--" not in str(refusal.value)
