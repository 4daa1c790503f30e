import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.io import Outputs
from gpumod.io.write import markup
from tests.optional import optional

NAMES = ["<a>", 'R&D "x"', "&amp;", "two\nlines\r", " \ttab ", "東京🙂", "{name}", "007", "]]>"]
READERS = {".graphml": nx.read_graphml, ".gexf": nx.read_gexf}

each_format = pytest.mark.parametrize("suffix", READERS)


@pytest.fixture
def network(monkeypatch):
    monkeypatch.setattr(markup, "_BATCH", 4)
    network = nx.relabel_nodes(nx.barbell_graph(4, 0), dict(enumerate(NAMES)))
    weights = np.random.default_rng(0).lognormal(0, 8, network.size())
    nx.set_edge_attributes(network, dict(zip(network.edges, weights, strict=True)), "weight")
    network.add_node(NAMES[-1])
    return network


def weights_of(network):
    return {frozenset(ends): weight for *ends, weight in network.edges(data="weight")}


@each_format
def test_networkx_and_gpumod_read_back_the_same_graph(network, suffix, device, tmp_path):
    result = gpumod.from_labels(network, [7] * 4 + [3] * 4 + [-1], device=device)
    result.write_graph(path := tmp_path / f"g{suffix.upper()}")
    back = READERS[suffix](path)
    assert type(back) is nx.Graph
    assert list(back.nodes(data="cluster")) == list(
        zip(NAMES, [7] * 4 + [3] * 4 + [-1], strict=True)
    )
    assert weights_of(back) == weights_of(network)
    again = gpumod.from_labels(path, dict(back.nodes(data="cluster")))
    assert again.modularity == pytest.approx(result.modularity)


def test_igraph_reads_back_the_same_graph(network, tmp_path):
    result = gpumod.cluster(network, 2)
    result.write_graph(path := tmp_path / "g.graphml")
    back = optional("igraph").Graph.Read_GraphML(str(path))
    assert (back.vs["name"], back.vs["cluster"]) == (NAMES, result.labels.tolist())
    assert {frozenset(NAMES[x] for x in e.tuple): e["weight"] for e in back.es} == weights_of(
        network
    )
    assert not back.is_directed()


def test_an_empty_name_is_read_back(tmp_path):
    names = ["", "_", "a"]
    result = gpumod.cluster(nx.path_graph(names))
    for suffix, read in READERS.items():
        result.write_graph(path := tmp_path / f"g{suffix}")
        assert nx.is_isomorphic(read(path), nx.path_graph(3))
        assert gpumod.read_graph(path).nodes.tolist() == names
    back = optional("igraph").Graph.Read_GraphML(str(tmp_path / "g.graphml"))
    assert (back.vs["name"], back.get_edgelist()) == (names, [(0, 1), (1, 2)])


def test_another_programs_node_with_an_empty_name_keeps_its_id(tmp_path):
    network = nx.path_graph("abc")
    nx.set_node_attributes(network, {"a": "a", "b": "", "c": "c"}, "name")
    nx.write_graphml(network, path := tmp_path / "g.graphml")
    assert gpumod.read_graph(path).nodes.tolist() == ["a", "b", "c"]


@each_format
def test_two_sides_stay_apart_and_equal_weights_keep_their_size(suffix, tmp_path):
    graph = gpumod.Graph.from_edges([1, 1, 2], [1, 2, 2], [2.5] * 3, bipartite=True)
    gpumod.cluster(graph, 2).write_graph(path := tmp_path / f"g{suffix}")
    back = READERS[suffix](path)
    assert dict(back.nodes(data="side")) == {
        f"{x}:{id}": x for x in ("left", "right") for id in (1, 2)
    }
    assert list(weights_of(back).values()) == [2.5] * 3


@pytest.mark.parametrize(
    ("names", "path", "message"),
    [
        (["a", "b\0"], "g.gexf", "XML forbids"),
        (["a", "\uffff"], "g.gexf", "XML forbids"),
        (["a", "\udc80"], "g.graphml", "UTF-8"),
        ([1, "1"], "g.graphml", "both written '1'"),
        (["a", "b"], "g.csv", "must end in"),
    ],
)
def test_what_cannot_be_written_costs_no_file(names, path, message, tmp_path):
    (path := tmp_path / path).write_text("earlier")
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.cluster(nx.path_graph(names)).write_graph(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_file_appears_only_with_the_other_outputs(tmp_path):
    with Outputs() as outputs:
        gpumod.cluster(nx.path_graph(3)).write_graph(path := tmp_path / "g.gexf", outputs=outputs)
        assert not path.exists()
    assert list(nx.read_gexf(path).edges) == [("0", "1"), ("1", "2")]
