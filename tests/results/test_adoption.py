import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gpumod
from gpumod.io import write_labels
from tests.optional import optional

NETWORK = nx.relabel_nodes(nx.ring_of_cliques(3, 6), lambda node: f"n{17 - node}")
NODES = list(NETWORK)
IDS = [40] * 5 + [7] * 7 + [0] * 6  # one node is in the wrong clique's cluster
BY_NODE = dict(zip(NODES[::-1], IDS[::-1], strict=True))
SETS = [set(NODES[:5]), set(NODES[5:12]), set(NODES[12:])]


@pytest.mark.parametrize(
    "labels",
    [
        IDS,
        np.array(IDS, float),
        list(map(str, IDS)),
        BY_NODE,
        pd.Series(BY_NODE),
        pd.Series(IDS, dtype="category"),
        pd.DataFrame(BY_NODE.items(), columns=["node", "cluster"]),
    ],
)
def test_ids_are_kept_and_no_node_moves(labels):
    result = gpumod.from_labels(NETWORK, labels)
    assert (result.labels.tolist(), result.clusters.tolist()) == (IDS, [7, 0, 40])
    assert result.communities() == [SETS[1], SETS[2], SETS[0]]
    assert result.modularity == pytest.approx(nx.community.modularity(NETWORK, SETS))
    assert (result.basis, result.unused_id, result.names) == ("labels", 41, {})


@pytest.mark.parametrize("form", [list, iter, lambda sets: [list(x) for x in sets]])
def test_sets_are_numbered_in_their_order(form):
    assert gpumod.from_labels(NETWORK, form(SETS)).labels.tolist() == [0] * 5 + [1] * 7 + [2] * 6


def test_a_mask_is_two_clusters():
    assert gpumod.from_labels(NETWORK, np.arange(18) < 6).labels.tolist() == [1] * 6 + [0] * 12


def test_igraphs_clustering():
    network = optional("igraph").Graph.Famous("Zachary")
    theirs = network.community_fastgreedy().as_clustering()
    result = gpumod.from_labels(network, theirs)
    assert result.labels.tolist() == theirs.membership
    assert result.modularity == pytest.approx(theirs.modularity)


def test_names_get_ids_and_title_the_table():
    result = gpumod.from_labels(NETWORK, [{40: "b", 7: "c", 0: "a"}[id] for id in IDS])
    assert result.names == gpumod.from_labels(NETWORK, result).names == {"a": 0, "b": 1, "c": 2}
    assert result.describe()["size"].to_dict() == {"c": 7, "a": 6, "b": 5}


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet"])
def test_a_stored_result_is_reopened_whole(name, tmp_path, device):
    network = nx.les_miserables_graph()
    network.add_node("alone")
    first = gpumod.cluster(network, device=device)
    write_labels(tmp_path / name, first.nodes, first.labels, unused_id=99)
    again = gpumod.from_labels(network, tmp_path / name, device=device)
    pd.testing.assert_frame_equal(again.describe(), first.describe())
    np.testing.assert_array_equal(again.labels, first.labels)
    np.testing.assert_allclose(again.confidence, first.confidence)
    assert (again.unused_id, again.graph.changes.notes) == (99, first.graph.changes.notes)


def test_everything_works_under_the_given_ids():
    result = gpumod.from_labels(NETWORK, IDS)
    assert set(result.subgraph(40).nodes) == SETS[0]
    assert result.hierarchy.cut(3).tolist() == IDS
    assert result.confidence.argmin() == 5
    assert set(result.cluster_graph()["source"]) == {0, 7, 40}
    assert json.loads(json.dumps(result.summary()))["clusters"] == [7, 0, 40]
    assert gpumod.cluster(NETWORK, init=result).labels.tolist() == [40] * 6 + [7] * 6 + [0] * 6


def test_stability_says_what_it_assumes():
    stability = gpumod.from_labels(NETWORK, IDS).stability(2)
    np.testing.assert_allclose(stability.clusters, [6 / 7, 1, 5 / 6])
    assert "assume gpumod's default method with k=3" in repr(stability)
    assert stability.summary()["assumption"] == stability.assumption
    assert not gpumod.cluster(NETWORK).stability(1).assumption


def test_two_sides_are_taken_for_anticommunities():
    result = gpumod.from_labels(nx.complete_bipartite_graph(5, 7), [0] * 5 + [1] * 7)
    stability = result.stability(1)
    assert (result.structure, stability.mean) == ("anticommunity", 1)
    assert "anticommunities" in stability.assumption


@pytest.mark.parametrize("labels", [[5] * 18, list(range(18)), [0, 1] * 9])
def test_extreme_partitions_have_all_their_evidence(labels):
    result = gpumod.from_labels(NETWORK, labels)
    assert result.hierarchy.cut(result.k).tolist() == labels
    assert result.summary(result.stability(1))["k"] == len(set(labels))
    assert "k chosen by the labels given" in str(result)


def test_partial_labels_leave_single_nodes_with_new_ids():
    labels = dict(zip(NODES[1:], [-1, *IDS[2:]], strict=True)) | {"gone": 50}
    result = gpumod.from_labels(NETWORK, labels, partial=True)
    assert (result.labels.tolist(), result.unused_id) == ([51, 52, *IDS[2:]], 53)
    assert "labels ignored for 1 node not in the graph" in repr(result)


def test_a_node_with_no_edge_is_in_no_cluster_and_that_is_said():
    network = nx.path_graph(3)
    network.add_node(3)
    result = gpumod.from_labels(network, [{0, 1, 2}, {3}])
    assert (result.labels.tolist(), result.k) == ([0, 0, 0, -1], 1)
    assert "labels ignored for 1 node with no edge" in repr(result)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (IDS[1:], "one label for each of 18"),
        ([], "one label for each of 18"),
        (3, "one label for each of 18"),
        (None, "one label for each of 18"),
        (np.zeros((18, 2)), "one label for each of 18"),
        ([-1, *IDS[1:]], "'n17' has the negative label -1"),
        ([np.nan, *IDS[1:]], "no label"),
        (np.ma.masked_equal(IDS, 0), "no label"),
        ([None, *"ababababababababa"], "no label"),
        (pd.Series([pd.NA, *IDS[1:]], dtype="Int64"), "no label"),
        ([2**40, *IDS[1:]], "number them below"),
        (SETS[1:], r"'n17' has no label \(5 in"),
        ([*SETS, {"n3"}], "one label"),
        (dict(enumerate(IDS)), "name no node"),
        ({}, "name no node"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.from_labels(NETWORK, labels)


def test_labels_that_spell_one_number_differently_stay_apart():
    import pyarrow as pa

    graph = gpumod.Graph.from_edges([0, 2, 4], [1, 3, 5])
    result = gpumod.from_labels(graph, ["01", "01", "1", "1", "001", "001"])
    assert result.k == 3
    assert gpumod.from_labels(graph, pa.table(result.to_frame())).k == 3
