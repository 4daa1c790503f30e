"""Leading members: in `describe`, in print and in a notebook."""

import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.results import result as result_module


@pytest.fixture
def network():
    network = nx.Graph()
    network.add_node("alone")
    network.add_edges_from(nx.les_miserables_graph().edges(data=True))
    return network


@pytest.mark.parametrize("top", [1, 3, 100])
def test_describe_agrees_with_networkx(network, device, top):
    result = gpumod.cluster(network, 4, device=device)
    table, degree = result.describe(top), network.degree(weight="weight")
    assert list(table) == ["cluster", "size", "volume", "conductance", "members"]
    assert table["cluster"].tolist() == [0, 1, 2, 3]
    for row, nodes in zip(table.itertuples(), result.communities()[:4], strict=True):
        inside = network.subgraph(nodes).degree(weight="weight")
        ranked = sorted((x for x in network if x in nodes), key=lambda x: (-inside[x], -degree[x]))
        assert (row.size, row.members) == (len(nodes), ranked[:top])
        assert row.volume == pytest.approx(nx.volume(network, nodes, "weight"))
        assert row.conductance == pytest.approx(nx.conductance(network, nodes, weight="weight"))


def test_a_cluster_with_no_edge_inside_goes_by_degree():
    network = nx.davis_southern_women_graph()
    table = gpumod.from_labels(network, dict(network.nodes(data="bipartite"))).describe(2)
    assert table["members"].tolist() == [["Evelyn Jefferson", "Theresa Anderson"], ["E8", "E9"]]


@pytest.mark.parametrize("top", [0, 2.5, "3"])
def test_top_must_be_a_count(network, top):
    with pytest.raises(gpumod.InputError, match="top must be"):
        gpumod.cluster(network).describe(top)


def test_print_and_the_notebook_show_the_same_members_under_lasting_ids(network):
    cold = gpumod.cluster(network)
    result = gpumod.from_labels(network, np.where(cold.labels < 0, -1, 90 - cold.labels))
    cells = [
        ["".join(x.itertext()) for x in row] for row in notebook(result).iterfind(".//tbody/tr")
    ]
    for row, shown in zip(result.describe().itertuples(), cells, strict=True):
        assert f"  cluster {row.cluster}  {', '.join(row.members)}" in str(result)
        assert shown == [
            str(row.cluster),
            str(row.size),
            f"{row.conductance:.3f}",
            ", ".join(row.members),
        ]


def notebook(result):
    return ElementTree.fromstring(result._repr_html_())


def test_names_stay_text_in_print_and_in_a_notebook():
    names = ["<script>1</script>", "&amp;", "\x1b[2J\n"]
    result = gpumod.from_labels(nx.complete_graph(names), ["<b>"] * 3)
    assert [x.text for x in notebook(result).iter("bdi")] == [*names[:2], r"\x1b[2J\n"]
    assert notebook(result).findtext(".//tbody/tr/th") == "<b>"
    assert "\x1b" not in repr(result)


def test_showing_a_result_is_short_and_solves_nothing(monkeypatch):
    result = gpumod.cluster(nx.ring_of_cliques(40, 12))
    monkeypatch.setattr(result_module.Run, "diagnose", None)
    for name in ("solution_for", "nest", "confidence", "reruns"):
        monkeypatch.setattr(result_module, name, None)
    assert len(re.findall("^  cluster ", repr(result), re.M)) == 8
    assert len(notebook(result).findall(".//tbody/tr")) == 10
    assert "lists all 40" in result._repr_html_()


@pytest.mark.parametrize(
    ("structure", "side", "end"), [("community", "upper", -1), ("anticommunity", "lower", 0)]
)
def test_print_gives_the_normalized_score_with_its_bound(structure, side, end):
    matrix = nx.to_numpy_array(nx.karate_club_graph(), weight=None)
    degrees = matrix.sum(axis=1)
    normalized = (matrix - np.outer(degrees, degrees) / degrees.sum()) / np.outer(
        degrees, degrees
    ) ** 0.5
    result = gpumod.cluster(matrix, 2, method="normalized", structure=structure)
    score = (
        sum(
            matrix[x][:, x].sum() / degrees[x].sum()
            for x in (result.labels == 0, result.labels == 1)
        )
        - 1
    )
    bound = np.linalg.eigvalsh(normalized)[end]
    assert f"Q_N         {score:.4g}; the spectrum's {side} bound is {bound:.4g}" in str(result)
    assert "Q_" not in str(gpumod.cluster(matrix, 2))
