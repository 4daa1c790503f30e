"""Labels, `init`, node weights and features are matched to the nodes by one rule."""

from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.metrics import adjusted_mutual_info_score as ami

import gpumod
from gpumod import InputError
from tests.optional import optional

RING = nx.ring_of_cliques(6, 8)
CLIQUES = np.arange(48) // 8
Q = nx.community.modularity(RING, [set(range(at, at + 8)) for at in range(0, 48, 8)])


def shuffled(network):
    """The same graph, with its nodes in another order."""
    other = nx.empty_graph(np.random.default_rng(0).permutation(len(network)).tolist())
    other.add_edges_from(network.edges)
    return other


MIXED = shuffled(RING)
TABLE = pd.DataFrame({"cluster": CLIQUES, "size": 8, "node": np.arange(48)})

FORMS = {
    "text ids, sorted": pd.Series(CLIQUES, np.arange(48).astype(str)).sort_index(),
    "a named index": pd.Series(CLIQUES).rename_axis("node"),
    "a shuffled index": pd.Series(CLIQUES).sample(frac=1, random_state=0),
    "categories": pd.Series(CLIQUES).astype(str).astype("category").rename_axis("id"),
    "a mapping": dict(enumerate(CLIQUES)),
    "pairs": [*enumerate(CLIQUES)],
    "more ids than nodes": dict(enumerate([*CLIQUES, 7])),
    "a table": TABLE,
    "an indexed table": TABLE.set_index("node"),
    "an Arrow table": pa.table(TABLE),
    "sets": [set(range(at, at + 8)) for at in range(0, 48, 8)],
    "an array": CLIQUES[list(MIXED)],
    "a list": CLIQUES[list(MIXED)].tolist(),
}

CALLS = {
    "score": gpumod.score,
    "from_labels": gpumod.from_labels,
    "init": lambda graph, labels: gpumod.cluster(graph, init=labels),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", [*FORMS, "a file", "a result"])
def test_every_call_takes_every_form(form, call, tmp_path):
    TABLE.to_csv(tmp_path / "labels.csv", index=False)
    more = {"a file": tmp_path / "labels.csv", "a result": gpumod.from_labels(RING, CLIQUES)}
    found = CALLS[call](MIXED, (FORMS | more)[form])
    assert found.modularity == approx(Q)
    if call != "score":
        assert found.labels.tolist() == CLIQUES[list(MIXED)].tolist()


@pytest.mark.parametrize("call", CALLS)
def test_a_default_index_is_refused_only_where_ids_and_positions_disagree(call):
    labels = pd.Series(CLIQUES)
    with pytest.raises(InputError, match=r"rename_axis\('node'\).*to_numpy\(\)"):
        CALLS[call](MIXED, labels)
    ordered = nx.compose(nx.empty_graph(48), RING)
    assert CALLS[call](ordered, labels).modularity == approx(Q)
    named = nx.relabel_nodes(ordered, "n{}".format)
    assert CALLS[call](named, labels).modularity == approx(Q)


@pytest.mark.parametrize("call", CALLS)
def test_ids_that_are_not_the_graphs_never_fall_back_to_position(call):
    with pytest.raises(InputError, match=r"no label|no node|no clustered node"):
        CALLS[call](RING, pd.Series(CLIQUES, np.arange(100, 148)))


def test_igraphs_clustering_goes_by_the_names_of_its_vertices():
    network = optional("igraph").Graph.TupleList(list(MIXED.edges)[::-1])
    clustering = optional("igraph").VertexClustering(network, CLIQUES[network.vs["name"]].tolist())
    assert gpumod.score(RING, clustering).modularity == approx(Q)


def test_a_named_index_is_never_passed_over_for_a_column():
    table = pd.DataFrame({"leiden": CLIQUES, "louvain": CLIQUES}).rename_axis("cell")
    with pytest.raises(InputError, match="pass just one"):
        gpumod.cluster(RING, init=table)


def test_bytes_match_as_they_were_read():
    edges = pd.DataFrame({"source": [b"\xff", b"b"], "target": [b"b", b"c"]})
    assert gpumod.score(edges, {b"\xff": 0, b"b": 0, b"c": 1}).edge_cut == 1


def test_nodes_that_are_objects_or_words_of_the_api():
    nodes = [1, "1", (np.int64(0), 1), "nodes", "labels", "columns"]
    network = nx.path_graph(nodes)
    labels = dict(zip([1, "1", (0, 1), "nodes", "labels", "columns"], "aaabbb", strict=True))
    assert gpumod.score(network, labels).edge_cut == 1
    assert gpumod.score(network, pd.Series(labels)).edge_cut == 1


@pytest.fixture(scope="module")
def faint():
    graph, truth = gpumod.datasets.planted_partition(600, 4, mean_degree=8, mixing=0.55)
    X = np.eye(4)[truth] + np.random.default_rng(0).normal(0, 0.1, (600, 4))
    return shuffled(nx.from_scipy_sparse_array(graph.to_scipy())), pd.DataFrame(X), truth


def test_features_with_a_named_index_are_matched_by_id(faint, tmp_path):
    network, features, truth = faint
    named = features.rename_axis("paper")
    named.rename(columns="x{}".format).to_parquet(tmp_path / "features.parquet")
    files = tmp_path / "features.parquet", pa.table(named.rename(columns="x{}".format))
    for given in (named, *files, features.to_numpy()[list(network)]):
        result = gpumod.cluster(gpumod.with_features(network, given), 4)
        assert ami(truth[list(network)], result.labels) > 0.9
    features.rename(columns="x{}".format).to_parquet(files[0])
    for given in (features, files[0]):
        with pytest.raises(InputError, match="rename_axis"):
            gpumod.with_features(network, given)


def test_a_slice_keeps_its_ids_in_parquet(faint, tmp_path):
    points = faint[1].rename(columns="x{}".format)
    points.iloc[50:].to_parquet(tmp_path / "points.parquet")
    assert gpumod.neighbors(tmp_path / "points.parquet").nodes.tolist() == [*range(50, 600)]
    assert gpumod.neighbors(pa.table(points.iloc[50:])).nodes.tolist() == [*range(50, 600)]
    (some := points[points.x0 < 0.5]).to_parquet(tmp_path / "points.parquet")
    assert gpumod.neighbors(tmp_path / "points.parquet").nodes.tolist() == some.index.tolist()
    (folder := tmp_path / "parts").mkdir()
    points.iloc[:40].to_parquet(folder / "0.parquet")
    points.iloc[50:].to_parquet(folder / "1.parquet")
    assert gpumod.neighbors(folder).nodes.tolist() == [*range(40), *range(50, 600)]


METIS = "4 3 010\n9 2\n9 1 3\n1 2 4\n1 3\n"


def loads(graph, **options):
    return sorted(gpumod.cluster(graph, 2, imbalance=0.03, **options).balance.loads.tolist())


@pytest.mark.parametrize(
    "text", [METIS, "4 3 111\n5 9 2 7\n5 9 1 7 3 7\n5 1 2 7 4 7\n5 1 3 7\n"], ids=["010", "111"]
)
def test_the_node_weights_of_a_metis_file_count(saved, text):
    assert loads(saved(text, "a.graph")) == [10, 10]
    assert loads(saved(text, "a.graph"), node_weights=np.ones(4)) == [2, 2]
    assert loads(gpumod.cluster(saved(text, "a.graph"), 1).subgraph(0)) == [10, 10]


def test_several_weights_a_node_are_refused_only_where_they_would_count(saved):
    path = saved("4 3 010 2\n9 1 2\n9 1 1 3\n1 1 2 4\n1 1 3\n", "a.graph")
    assert gpumod.cluster(path, 2).k == 2
    with pytest.raises(InputError, match=r"2 weights \(ncon\).*--node-weights"):
        loads(path)
    assert loads(path, node_weights=[9, 9, 1, 1]) == [10, 10]


def test_node_weights_in_every_form(saved):
    network = nx.path_graph([3, 2, 1, 0])
    by_id = pd.Series([1.5, 9, 1.5, 0]).rename_axis("node")
    counts = Counter({0: 1.5, 1: 9, 2: 1.5})
    path = saved("id;load\n0;1,5\n1;9\n2;1,5\n3;0\n", "weights.csv")
    for weights in (by_id, by_id.rename("weight").reset_index(), counts, path, [0, 1.5, 9, 1.5]):
        result = gpumod.cluster(network, 2, imbalance=0.6, node_weights=weights)
        assert result.balance.loads[result.labels[2]] == 9
    with pytest.raises(InputError, match="rename_axis"):
        loads(network, node_weights=pd.Series([9, 9, 1, 1]))
