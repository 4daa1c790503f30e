import bz2
import csv
import gzip
import io
import json
import lzma
import re
import subprocess
import sys
import zipfile

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse
from scipy.io import mmwrite

from gpumod import InputError, read_graph
from tests.data import data_file, public_graph
from tests.io.helpers import described, edges_of
from tests.optional import optional

MATRIX = np.array([[0, 2, 0, 0], [2, 0, 5, 0], [0, 5, 0, 0], [0, 0, 0, 0]])
NODE_LINK = {
    "nodes": [{"id": node} for node in range(4)],
    "edges": [{"source": 0, "target": 1, "weight": 2}, {"source": 1, "target": 2, "weight": 5}],
}
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def written(write, *arguments, **settings):
    stream = io.BytesIO()
    write(stream, *arguments, **settings)
    return stream.getvalue()


def zipped(data, names=("edges.txt",)):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return stream.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]
PACKERS.append(lambda data: pa.compress(data, "zstd", asbytes=True))
EDGE_TABLE = pa.table({"weight": [2, 5], "source": [0, 1], "target": [1, 2]})
WHOLE_FILES = {
    "edges": b"0 1 2\n1 2 5\n",
    "parquet": written(lambda stream: parquet.write_table(EDGE_TABLE, stream)),
    "npz": written(sparse.save_npz, sparse.csr_array(MATRIX)),
    "npy": written(np.save, MATRIX),
    "gml": written(lambda stream: nx.write_gml(nx.Graph(MATRIX), stream)),
    "graphml": written(lambda stream: nx.write_graphml(nx.Graph(MATRIX), stream)),
    "gexf": written(lambda stream: nx.write_gexf(nx.Graph(MATRIX), stream)),
    "json": json.dumps(NODE_LINK).encode(),
    "pajek": written(lambda stream: nx.write_pajek(nx.Graph(MATRIX), stream)),
}


def test_every_published_file_gives_its_counts():
    with data_file("formats/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == 18
    for row in rows:
        path, negative = data_file(f"formats/{row['file']}"), "NEGATIVE" in row["notes"]
        if negative:
            with pytest.raises(InputError, match=r"line 15 .* negative"):
                read_graph(path)
        graph = read_graph(path, ignore_weights=negative)
        assert (graph.n_nodes, graph.n_edges) == (int(row["nodes"]), int(row["edges"])), path


@pytest.mark.parametrize("name", ["davis", "adjnoun", "karate-weighted", "cora"])
def test_public_graphs_match_a_plain_reading(name):
    graph = read_graph(data_file(f"graphs/{name}.edges.tsv.gz"))
    assert edges_of(graph) == edges_of(public_graph(name))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_a_format_is_known_by_its_content_on_standard_input(monkeypatch, kind, pack):
    stream = io.BytesIO(pack(WHOLE_FILES[kind]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert edges_of(read_graph("-")) == {(0, 1): 2, (1, 2): 5}
    assert not stream.closed


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files_are_read_whole_or_refused(read, pack):
    packed = pack("".join(f"{n} {n + 1}\n" for n in range(9000)).encode())
    assert read(packed).n_edges == 9000
    with pytest.raises(InputError, match="truncated or corrupt"):
        read(packed[: len(packed) * 9 // 10])


@pytest.mark.parametrize("kind", ["parquet", "npz", "npy", "gml", "graphml", "gexf", "json"])
def test_a_truncated_file_is_refused(read, kind):
    with pytest.raises(InputError, match="truncated or corrupt"):
        read(WHOLE_FILES[kind][:-20])


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("kind", [np.array, sparse.coo_array])
def test_matrix_market_as_scipy_writes_it(read, kind, symmetry):
    graph = read(written(mmwrite, kind(MATRIX), symmetry=symmetry))
    assert edges_of(graph) == {(1, 2): 2, (2, 3): 5}
    assert (graph.n_nodes, graph.changes.symmetrised) == (4, False)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "dia", "bsr"])
def test_each_format_that_scipy_saves(read, kind):
    graph = read(written(sparse.save_npz, sparse.csr_array(MATRIX).asformat(kind)))
    assert (graph.to_scipy().toarray() == MATRIX).all()


@pytest.mark.parametrize(
    "text",
    [
        "% note\n4 2 1\n2 2\n% note\n1 2  3 5\n2 5\n\n\n",
        "4 2 001\r\n2 2\r\n1 2 3 5\r\n2 5",
        "4 2 11 2\n9 9 2 2\n9 9 1 2 3 5\n9 9 2 5\n9 9\n",
        "4 2 111\n7 9 2 2\n7 9 1 2 3 5\n7 9 2 5\n7 9\n",
    ],
)
def test_metis_with_weights_on_edges_and_nodes(read, text):
    graph = read(gzip.compress(text.encode()), "mesh.GRAPH.gz")
    assert (graph.n_nodes, edges_of(graph)) == (4, {(1, 2): 2, (2, 3): 5})


def test_pajek_with_lists_and_shared_labels(read):
    graph = read('*Vertices 4\n1 "a b"\n2 "a b"\n*Arcs\n1 2 3 c Red\n*Edgeslist\n3 1 2\n')
    assert edges_of(graph) == {(1, 2): 3, (1, 3): 1, (2, 3): 1}
    assert "share a label" in described(graph)


def test_gml_with_repeated_edges_and_values(read):
    edge = "edge [ source 0 target 1 value 2 ]"
    graph = read(f'Creator "me"\ngraph [ node [ id 0 label "é" ] node [ id 1 ] {edge} {edge} ]')
    assert edges_of(graph) == {("é", "1"): 4}


def test_graphml_from_igraph_keeps_its_names(tmp_path):
    igraph = optional("igraph")
    igraph.Graph.TupleList([("b", "a", 2.0)], weights=True).write_graphml(str(tmp_path / "g"))
    assert edges_of(read_graph(tmp_path / "g")) == {("b", "a"): 2}


XML = '<?xml version="1.0"?>'
ABC = {("a", "b"): 2e-05, ("b", "c"): 1}
NAMED = {
    "igraph.gml": """graph [ node [ id 0 name "a" ] node [ id 1 name "b" note "x 1e5" ]
        node [ id 2 name "c" ] edge [ source 0 target 1 weight 2e-05 ]
        edge [ source 1 target 2 weight 1E+0 ] ]""",
    "nested.graphml": f"""{XML}<graphml><key id="w" for="edge" attr.name="weight">
        <default>1</default></key><graph><node id="a"/><node id="b"><graph><node id="c"/>
        <edge source="b" target="c" directed="true"/></graph></node>
        <edge source="a" target="b"><data key="w">2e-05</data></edge></graph></graphml>""",
    "gephi.gexf": f"""{XML}<gexf xmlns="http://gexf.net/1.3"><graph><nodes>
        <node id="a" label="A"/><node id="b" label="B"><nodes><node id="c" label="C"/></nodes>
        </node></nodes><edges><edge source="a" target="b" weight="2e-05" type="directed"/>
        <edge source="b" target="c"/></edges></graph></gexf>""",
    "d3.json": """{"nodes": [{"name": "a"}, {"name": "b"}, {"name": "c"}],
        "links": [{"source": 0, "target": 1, "value": 2e-05}, {"source": 1, "target": 2}]}""",
    "cytoscape.json": """{"elements": {"nodes": [{"data": {"id": "a"}}, {"data": {"id": "b"}},
        {"data": {"id": "c"}}], "edges": [{"data": {"source": "b", "target": "c"}},
        {"data": {"source": "a", "target": "b", "weight": 2e-05}}]}}""",
    "records.json": """[{"source": "a", "target": "b", "weight": 2e-05},
        {"source": "b", "target": "c"}]""",
    "hubs.lgl": "# b\na 2e-05\nc\n",
    "relations.net": '*Vertices 3\n1 a\n2 b\n3 c\n*Arcs :1 "x"\n1: 1 2 2e-05\n2: 2 3\n',
}


@pytest.mark.parametrize("name", NAMED)
def test_names_and_weights_as_other_programs_write_them(read, name):
    graph = read(NAMED[name], name)
    assert edges_of(graph) == ABC
    assert graph.changes.directed == name.endswith((".graphml", ".gexf", ".net"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.adjlist", "#prog\n# GMT\n# \n1 2 3\n2\n3 4 # why\n5\n"),
        ("a.adjlist", "1: 2, 3\n3: 4\n5:\n"),
        ("a.adjlist", "1,2,3\n3,4,\n5,,\n"),
        ("a.sif", "1 pp 2 3\n3 pd 4\n5\n"),
        ("a.sif", "1\tbinds to\t2\t3\n3\tpd\t4\n5\n"),
        ("a.lgl", "# 1\n2\n3\n# 3\n4\n# 5\n"),
        ("a.gr", "c x\np sp 5 5\nc y\na 1 2 7\na 2 1 7\na 1 3 9\na 3 4 1\na 3 4 2\n"),
        ("a.col", "p edge 5 3\nn 1 4\ne 1 2\ne 1 3\ne 3 4\n"),
        ("a.gr", "p tw 5 3\n1 2\n1 3\n3 4\n"),
    ],
)
def test_lists_keep_their_lone_nodes_and_lengths_are_not_weights(read, name, text):
    graph = read(text, name)
    assert (graph.n_nodes, edges_of(graph)) == (5, {(1, 2): 1, (1, 3): 1, (3, 4): 1})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", f"{XML}<svg/>", "one graph"),
        ("a.graphml", "<graphml><graph><hyperedge/></graph></graphml>", "hyperedge"),
        ("a.graphml", '<graphml><graph><node id="a&b"/></graph></graphml>', "line 1"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "undefined target"),
        ("a.json", '{"nodes": [1, 2]}', "lacks 'edges'"),
        ("a.json", '{"nodes": ["a"], "links": [{"source": "a", "target": "z"}]}', "'z'"),
        ("a.parquet", "1,2\n2,3\n", "as Parquet"),
        ("a.npz", "1,2\n2,3\n", "as NumPy"),
        ("a.mtx", BANNER + "3 3 1\n1 2 1\n1 3 1\n", "correct the count"),
        ("a.sif", "a pp b\nb c\n", "line 2 .* not sif"),
        ("a.adjlist", "a 1\nb {}\n", "line 2 .* not adjlist"),
    ],
)
def test_a_whole_file_is_not_called_corrupt(read, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content, name)
    assert not re.search("corrupt|truncated", str(refusal.value).replace("not_called_corrupt", ""))


def test_each_file_that_was_misread_is_read_right_or_refused_for_its_cause():
    with data_file("misread/expected.tsv").open() as table:
        rows = list(csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    for name, right, _ in rows:
        try:
            graph = read_graph(data_file(f"misread/{name}"))
        except InputError as error:
            cause = re.search(r"--[a-z-]+|line \d+|missing weights|unmatched names", right)
            assert "refusal" in right and (not cause or cause[0] in str(error)), error
        else:
            assert right.startswith(f"{graph.n_nodes} nodes, {graph.n_edges} edge"), name


def test_markup_without_networkx_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(ModuleNotFoundError, match=r"\.\[networkx\]"):
        read(WHOLE_FILES["gml"])


def csr_file(**changes):
    parts = {"format": "csr", "shape": [2, 2], "data": [1], "indices": [1], "indptr": [0, 1, 1]}
    return written(np.savez, **parts | changes)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mtx", BANNER + "3 3 2\n1 2 1\n", "line 2 .* 2 entries but 1 follow"),
        ("a.mtx", BANNER + "3 3 1\n% note\n1 4 1\n", "line 4 .* from 1 to 3"),
        ("a.mtx", BANNER + "3 3 1\n0 1 1\n", "line 3 .* from 1 to 3"),
        ("a.mtx", BANNER + "3 4 1\n1 2 1\n", "square"),
        ("a.mtx", BANNER.replace("real", "complex"), "banner"),
        ("a.mtx", "3 3 1\n1 2 1\n", "banner"),
        ("a.gr", "p sp 3 4\na 1 2 1\na 2 1 1\n", "line 1 .* 4 edges but 2"),
        ("a.graph", "3 2\n2\n1 3\n", "line 1 .* truncated"),
        ("a.graph", "2 1\n2\nx\n", "line 3 .* 'x'"),
        ("a.graph", "2 1 1\n2 4\n1\n", "line 3 .* lacks a weight"),
        ("a.net", "*Vertices 2\n*Edges\n1 2 -3\n", "line 3 .* negative"),
        ("a.net", "*Vertices 2\n*Matrix\n0 1\n1\n", "line 4"),
        ("a.net", "*Vertices 2\n*Matrix\n0 1\n", "2 matrix rows but 1"),
        ("a.net", "*Vertices 2\n*Edges\n1 2\n*Matrix\n", "line 4 .* mixes"),
        ("a.net", "*Vertices 2\n*Edges\n1 2 2,5\n", "line 3 .* with '.' as the decimal mark$"),
        ("a.npz", csr_file(indices=[7]), "corrupt"),
        ("a.npz", csr_file(indptr=[0, 9, 0]), "corrupt"),
        ("a.npz", csr_file(data=np.array([print])), "pickled"),
        ("a.xlsx", zipped(b"", ["a.xml", "b.xml"]), "save the table as CSV"),
    ],
    ids=lambda value: ascii(value[-12:]),
)
def test_a_damaged_file_is_refused_with_its_line(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_missing_file_or_a_setting_with_no_effect_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_graph(tmp_path / "absent")
    for options in ({"delimiter": ","}, {"weight": 3}):
        with pytest.raises(InputError, match=next(iter(options))):
            read(WHOLE_FILES["npz"], **options)


UNDER_A_CAP = """
import resource, sys, gpumod
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in sys.argv[1:]:
    try:
        gpumod.read_graph(path)
    except gpumod.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap that is enforced")
def test_huge_claims_in_tiny_files_are_refused_under_a_memory_cap(saved):
    files = {"bomb.gz": gzip.compress(b"1" * 2**24) * 500, "header.npy": b"\x93NUMPY\x01\xaa'des"}
    for n in (2 * 10**9, 10**12):
        empty = sparse.coo_array(([1], ([0], [1])), (n, n))
        header = {"descr": "<f8", "fortran_order": False, "shape": (n, n)}
        files |= {
            f"{n}.mtx": f"{BANNER}{n} {n} 1\n1 2 1\n",
            f"{n}-full.mtx": f"{BANNER}{n} {n} {n}\n1 2 1\n",
            f"{n}-dense.mtx": f"{BANNER.replace('coordinate', 'array')}{n} {n}\n1\n",
            f"{n}.graph": f"{n} 1\n2\n1\n",
            f"{n}-full.graph": f"{n} {n}\n2\n1\n",
            f"{n}.gr": f"p sp {n} 1\na 1 2 1\n",
            f"{n}.net": f"*Vertices {n}\n*Edges\n1 2\n",
            f"{n}.npz": written(sparse.save_npz, empty),
            f"{n}.npy": written(np.lib.format.write_array_header_1_0, header),
        }
    paths = [str(saved(content, name)) for name, content in files.items()]
    run = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    for path, message in zip(paths, run.stdout.splitlines(), strict=True):
        assert path in message


def test_parquet_from_pandas_may_have_its_row_names_in_the_index(read):
    network = nx.les_miserables_graph()
    expected = {frozenset(edge[:2]): edge[2] for edge in network.edges(data="weight")}
    edges = nx.to_pandas_edgelist(network).sample(frac=1, random_state=0)
    for frame in (nx.to_pandas_adjacency(network), edges):
        found = edges_of(read(frame.to_parquet()))
        assert {frozenset(pair): weight for pair, weight in found.items()} == expected


@pytest.mark.parametrize(
    "text",
    ["a b c\nb c\n", "a\tb c\nb\tc\n", "a\tb,c\nb\tc\n", "a: b, c\nb: c\n", "a\tb\tc\nb\tc\n"],
)
def test_a_list_of_neighbours_may_set_its_node_apart(read, text):
    assert edges_of(read(text, "a.adjlist")) == {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1}


def test_names_between_tabs_in_a_list_may_have_spaces(read):
    graph = read("New York\tOslo\tRome\nOslo\tNew York\n", "a.adjlist")
    assert edges_of(graph) == {("New York", "Oslo"): 2, ("New York", "Rome"): 1}
    assert graph.changes.directed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"nodes": [{"id": "{a"}]}', "it lacks 'edges'"),
        ('{"links": [{"source": 1, "target": null}]}', "not among its nodes"),
        ('graph [ node [ id 1 label "[" ] node [ id 1 ] ]', "duplicated"),
    ],
)
def test_faulty_markup_that_is_whole_is_refused_for_its_fault(read, text, cause):
    with pytest.raises(InputError, match=f"^cannot read .*{cause}"):
        read(text)
