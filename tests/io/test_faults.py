"""Kinds of input that are easy to misread: each gives the right graph, or names its cause."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import gpumod
from gpumod import Graph, InputError, as_graph, mca, read_graph
from gpumod.io import read_data_matrix
from tests.data import data_file
from tests.io.helpers import described, edges_of
from tests.optional import polars_frame

CALLS = {"source": [1, 1, 1, 2, 3, 3], "target": [2, 2, 3, 3, 4, 4], "minutes": [5, 7, 9, 8, 6, 4]}
COUNTS = {(1, 2): 2, (1, 3): 1, (2, 3): 1, (3, 4): 2}
PAIRS = dict.fromkeys(COUNTS, 1)

STORES = {
    "pandas": lambda frame: frame,
    "arrow": lambda frame: pa.Table.from_pandas(pd.DataFrame(frame).rename(columns=str)),
}


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("ends", [["source", "target"], ["caller", "callee"]])
@pytest.mark.parametrize(
    ("group", "edges"),
    [
        (lambda groups: groups.size(), COUNTS),
        (lambda groups: groups.size().to_frame("weight"), COUNTS),
        (lambda groups: groups.size().rename_axis([None, None]), COUNTS),
        (lambda groups: groups.minutes.agg(["min", "max"]), PAIRS),
        (lambda groups: groups.minutes.agg(["min", "max", "count"]), COUNTS),
    ],
)
def test_the_ends_may_be_in_the_index_as_groupby_leaves_them(group, edges, ends, store):
    frame = pd.DataFrame(CALLS).set_axis([*ends, "minutes"], axis=1)
    assert edges_of(as_graph(STORES[store](group(frame.groupby(ends))))) == edges


def test_a_grouped_table_takes_settings_and_may_be_saved(read):
    frame = pd.DataFrame(CALLS)
    sums = frame.groupby(["source", "target"]).sum()
    named = {"source": "source", "target": "target", "weight": "minutes"}
    assert edges_of(as_graph(sums, **named))[1, 2] == 12
    assert edges_of(read(sums.to_parquet(), weight="minutes"))[1, 2] == 12
    assert as_graph(sums, bipartite=True).n_nodes == 6
    assert edges_of(read(frame.groupby(["source", "target"]).size().to_csv())) == COUNTS


@pytest.mark.parametrize("store", STORES)
def test_one_end_may_be_the_index_and_an_index_may_be_no_end(store):
    frame, store = pd.DataFrame(CALLS), STORES[store]
    assert edges_of(as_graph(store(frame.set_index("source")))) == COUNTS
    assert edges_of(as_graph(store(pd.concat({"may": frame})))) == COUNTS
    frame.columns = ["caller", "callee", "minutes"]
    assert edges_of(as_graph(store(frame.set_index("caller")[["callee"]]))) == COUNTS
    days = pd.date_range("2020", periods=6, name="date")
    assert edges_of(as_graph(store(frame.set_axis(days)))) == COUNTS
    assert edges_of(as_graph(store(frame.rename_axis("edge_id")))) == COUNTS
    for unclear in (frame.set_index("caller"), pd.concat({"may": frame.iloc[[1, 0, 2, 3, 4, 5]]})):
        with pytest.raises(InputError, match="--source"):
            as_graph(store(unclear))
        assert edges_of(as_graph(store(unclear), source="caller", target="callee")) == COUNTS
    tree = pd.DataFrame({"target": [0, 0], "age": [7, 9]}, pd.RangeIndex(1, 3, name="source"))
    assert edges_of(as_graph(store(tree))) == {(0, 1): 1, (0, 2): 1}


def crosstab(name, both_ways=True):
    ends = np.array([list("aabcdde"), list("bccdeff")])
    rows, columns = np.hstack([ends, ends[::-1]]) if both_ways else ends
    return pd.crosstab(rows, columns, margins=True, margins_name=name)


@pytest.mark.parametrize("bipartite", [None, True])
@pytest.mark.parametrize(
    "table",
    [
        crosstab("All"),
        crosstab("Gesamt"),
        crosstab("Grand Total", both_ways=False),
        crosstab("Total").iloc[:-1],
        crosstab("Total").iloc[:, :-1],
        crosstab("Total").iloc[::-1, ::-1],
        crosstab("Gesamt").sort_index().sort_index(axis=1),
        crosstab("col total").sort_index().sort_index(axis=1),
    ],
)
def test_a_matrix_with_totals_is_refused(read, table, bipartite):
    with pytest.raises(InputError, match="totals"):
        as_graph(table, bipartite=bipartite)
    for content in (table.to_csv(), table.to_parquet()):
        with pytest.raises(InputError, match="totals"):
            read(content, bipartite=bipartite)


def test_totals_need_no_names_and_a_true_hub_is_not_taken_for_them():
    with pytest.raises(InputError, match="row '7' looks like the totals"):
        as_graph(crosstab("All").to_numpy())
    windmill = np.kron(np.eye(4), [[0, 1], [1, 0]])
    assert as_graph(np.pad(windmill, (0, 1), constant_values=1)).n_edges == 12
    assert as_graph(np.r_[np.eye(4), np.ones((1, 4))], bipartite=True).n_edges == 8
    names = ["Total", "Shell", "BP"]
    assert as_graph(pd.DataFrame(1 - np.eye(3), names, names)).n_edges == 3


SAMPLES = pd.DataFrame([[1, 7, 2], [4, 1, 3], [2, 2, 9], [8, 3, 1]], list("pqrs"), list("abc"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([SAMPLES, SAMPLES.sum().to_frame("Summe").T]), "row 'Summe'"),
        (pd.concat([SAMPLES, SAMPLES.mean().to_frame("All").T]), "row 'All'"),
        (SAMPLES.assign(total=SAMPLES.sum(axis=1)), "column 'total'"),
        (SAMPLES.assign(total=SAMPLES.sum(axis=1), age=[30, 50, 20, 40]), "column 'total'"),
    ],
)
def test_a_data_table_with_totals_is_refused(saved, table, message):
    with pytest.raises(InputError, match=f"{message} looks like the totals"):
        read_data_matrix(saved(table.to_csv()))
    with pytest.raises(InputError, match=f"{message} looks like the totals"):
        mca.analyze(table)


def test_a_feature_may_be_called_total_and_a_column_of_totals_may_be_dropped(saved):
    assert read_data_matrix(saved(SAMPLES.assign(total=5).to_csv())).values.shape == (4, 4)
    text = SAMPLES.assign(total=SAMPLES.sum(axis=1)).to_csv()
    assert read_data_matrix(saved(text), drop="total").columns == list("abc")


@pytest.mark.parametrize("ids", [list("wxyz"), [11, 12, 13, 14]])
@pytest.mark.parametrize("place", [1, 3])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_the_id_column_may_stand_anywhere(saved, write, index, place, ids):
    table = SAMPLES.copy()
    table.insert(place, "ID", ids)
    data = read_data_matrix(saved(write(table, index=index)))
    assert (data.ids.tolist(), data.values.tolist()) == (ids, SAMPLES.to_numpy().tolist())
    assert any("left out" in note for note in data.notes) == index


@pytest.mark.parametrize("ids", [list("wxyz"), [11, 12, 13, 14]])
@pytest.mark.parametrize("convert", [pd.DataFrame, polars_frame, pa.table])
def test_an_id_column_in_memory_is_no_feature(convert, ids):
    table = convert(SAMPLES.assign(ID=ids).to_dict("list"))
    found, expected = mca.analyze(table), mca.analyze(SAMPLES).scores
    assert found.feature_names == list("abc") and "left out" in found.notes[0]
    for scores in (found.scores, found.transform(table), gpumod.MCA().fit(table).transform(table)):
        np.testing.assert_allclose(scores, expected)


def test_the_gaps_that_unstack_leaves_are_no_edges():
    counts = pd.DataFrame({"a": list("ppqr"), "b": list("qqrp")}).groupby(["a", "b"]).size()
    assert edges_of(as_graph(counts.unstack())) == edges_of(as_graph(counts.unstack(fill_value=0)))


def test_numbers_keep_their_ids_beside_names():
    labels = dict(enumerate(np.repeat(["10", "2", "3,0", "B cell"], 5).tolist()))
    result = gpumod.cluster(nx.ring_of_cliques(4, 5), init=labels)
    assert result.labels[::5].tolist() == [10, 2, 11, 12]
    assert result.changes.names == {"3,0": 11, "B cell": 12}


@pytest.mark.parametrize("ignore_weights", [False, True])
@pytest.mark.parametrize("hidden", [9, -1, np.nan])
def test_a_masked_weight_is_no_edge_as_in_a_masked_matrix(hidden, ignore_weights):
    source, target = np.array([[0, 1, 2], [1, 2, 3]])
    weight = np.ma.array([2, 3, hidden], mask=[0, 0, 1])
    matrix = np.ma.zeros((4, 4))
    matrix[source, target] = matrix[target, source] = weight
    graph = Graph.from_edges(source, target, weight, ignore_weights=ignore_weights)
    assert (graph.n_nodes, graph.n_edges) == (4, 2)
    assert edges_of(graph) == edges_of(as_graph(matrix, ignore_weights=ignore_weights))


def test_a_masked_id_is_refused():
    with pytest.raises(InputError, match="id is masked"):
        Graph.from_edges([0, 1], np.ma.array([1, 2], mask=[0, 1]))


def test_the_advice_for_negative_entries_works(read):
    matrix = np.kron([[1, -1], [-1, 1]], np.ones((4, 4)))
    text = io.StringIO()
    np.savetxt(text, matrix)
    for attempt in (lambda: as_graph(matrix), lambda: read(text.getvalue())):
        with pytest.raises(InputError, match=r"np\.where\(matrix > 0, matrix, 0\)") as refusal:
            attempt()
        assert "ignore" not in str(refusal.value) and ".maximum(0)" in str(refusal.value)
    for mended in (np.where(matrix > 0, matrix, 0), sparse.csr_array(matrix).maximum(0)):
        assert gpumod.cluster(mended).sizes.tolist() == [4, 4]


@pytest.mark.parametrize("header", ["userId,Id", "id,movie_id"])
def test_a_bare_id_beside_a_kind_of_thing_could_be_either(read, header):
    text = f"{header},rating\n1,1,4\n1,2,3\n2,1,5\n"
    with pytest.raises(InputError, match=r"--bipartite.*--no-bipartite"):
        read(text)
    assert [read(text, bipartite=sides).n_nodes for sides in (True, False)] == [4, 2]


@pytest.mark.parametrize("text", ["1 2\n2\t3 \n3 4 0.5\n", "# links\n3 4 .5\r\n1 2\r\n2 3\r\n"])
def test_a_missing_weight_is_1_in_a_link_list(read, text):
    assert edges_of(read(text, "links.net")) == {(1, 2): 1, (2, 3): 1, (3, 4): 0.5}
    assert "weight" in described(read("from to\n1 2\n", "links.net"))


@pytest.mark.parametrize(
    "text",
    [
        "{'a': ['b'], 'b': ['c']}",
        "{1: [2], 2: [3]}",
        "[{'source': 1, 'target': 2}]",
        "[(1, 2), (2, 3)]",
    ],
)
def test_a_python_value_is_not_taken_for_edges(read, text):
    with pytest.raises(InputError, match="not JSON"):
        read(text)


def test_ids_in_braces_are_not_taken_for_a_python_value(read):
    assert read("{3FA8-01},{3FA8-02}\n{3FA8-02},{3FA8-03}\n").n_edges == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("user-and-bare-id.csv", "--bipartite"),
        ("python-repr.cyjs", "not JSON"),
        ("crosstab-margins.csv", "totals"),
    ],
)
def test_a_sample_file_is_refused_for_its_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(data_file(f"faults/{name}"))


def test_the_sample_link_list():
    graph = read_graph(data_file("faults/some-weights.net"))
    assert (graph.n_nodes, graph.n_edges, sum(edges_of(graph).values())) == (6, 7, 6.5)


@pytest.mark.parametrize(
    ("name", "start", "count", "modularity"),
    [
        ("two-cliques", "singletons", 2, 0.452),
        ("two-cliques", "floats", 2, 0.452),
        ("six-cliques", "scattered", 6, 0.799),
    ],
)
def test_a_poor_or_oddly_spelled_start_gives_the_cliques(name, start, count, modularity):
    init = data_file(f"faults/{name}.init-{start}.csv")
    result = gpumod.cluster(data_file(f"faults/{name}.csv"), init=init)
    assert (len(result.sizes), round(result.modularity, 3)) == (count, modularity)
    assert start != "floats" or set(result.labels.tolist()) == {7, 12}


def test_a_signed_graph_is_refused_with_advice_that_keeps_its_camps_apart():
    with pytest.raises(InputError, match="signed graphs are not supported: drop the negative") as e:
        read_graph(path := data_file("faults/signed.csv"))
    assert "ignore" not in str(e.value) and "edges[edges['weight'] > 0]" in str(e.value)
    edges = pd.read_csv(path)
    assert gpumod.cluster(edges[edges["weight"] > 0]).k == 2


@pytest.mark.parametrize("other", ["12", "2,012", "noise"])
@pytest.mark.parametrize("label", ["1,007", "1.007", "1 007", "1'007", "1,00,007", "1,007.0"])
def test_a_thousands_separator_in_a_label_is_refused(label, other):
    with pytest.raises(InputError, match="thousands separator"):
        gpumod.cluster(nx.path_graph(4), init=dict(enumerate([label, label, other, other])))


def test_the_hundredth_subcluster_is_a_name():
    labels = dict(enumerate(np.repeat(["3,99", "3,100", "4"], 5).tolist()))
    result = gpumod.cluster(nx.ring_of_cliques(3, 5), init=labels)
    assert result.changes.names == {"3,100": 5, "3,99": 6}


def test_the_sample_start_with_thousands_separators():
    init = data_file("faults/two-cliques.init-thousands.csv")
    with pytest.raises(InputError, match=r"line 2 .* '1,007' .* thousands separator"):
        gpumod.cluster(data_file("faults/two-cliques.csv"), init=init)
