"""Which columns count, what their ids are, and what is never left out in silence."""

import io
import re
import sys
import uuid
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import gpumod
from gpumod import InputError
from tests.data import data_file
from tests.io.helpers import edges_of
from tests.optional import optional

PAIRS = {"unique_id_l": [1, 2, 5], "unique_id_r": [2, 3, 6]}
CHANCES = {"match_probability": [0.75, 0.25, 0.5]}
EXPECTED = {(1, 2): 0.75, (2, 3): 0.25, (5, 6): 0.5}


@pytest.fixture(params=["pandas", "csv", "parquet"])
def held(request, tmp_path):
    """A table of these columns, in memory or in a file."""

    def made(columns):
        table = pd.DataFrame(columns)
        if request.param == "pandas":
            return table
        path = tmp_path / f"table.{request.param}"
        getattr(table, f"to_{request.param}")(path, index=False)
        return path

    return made


@pytest.mark.parametrize(
    "columns",
    [
        CHANCES | PAIRS,
        {"match_weight": [1.6, -1.6, 0]} | CHANCES | PAIRS,
        CHANCES | {"gamma_address_1": [0, 1, 1], "gamma_address_2": [1, 0, 2]} | PAIRS,
        CHANCES | {"cluster_id_l": [7, 8, 9], "cluster_id_r": [8, 9, 7]} | PAIRS,
        CHANCES | {"left_id": [1, 2, 5], "right_id": [2, 3, 6]},
        CHANCES | {"rec_l": [1, 2, 5], "rec_r": [2, 3, 6], "gamma_1": 0, "gamma_2": 1},
    ],
    ids=lambda columns: " ".join(columns),
)
def test_the_output_of_record_linkage(held, columns):
    assert edges_of(gpumod.as_graph(held(columns))) == EXPECTED


def test_splinks_own_predictions_need_no_option():
    path = data_file("faults/splink-predictions.csv")
    table = pd.read_csv(path)
    result = gpumod.cluster(path, density=0.8)
    assert result.graph.to_scipy().sum() / 2 == pytest.approx(table.match_probability.sum())
    labels = pd.Series(result.labels, result.nodes)
    is_joined = labels[table.unique_id_l].to_numpy() == labels[table.unique_id_r].to_numpy()
    assert (table.group_l == table.group_r)[is_joined].mean() > 0.95


@pytest.mark.parametrize(
    "options", [{}, {"ids": "integer"}, {"source": "unique_id_r", "target": "unique_id_l"}]
)
def test_records_of_two_data_sets_are_two_nodes(held, options):
    columns = {"source_dataset_l": ["crm", "crm"], "unique_id_l": [1, 1]}
    columns |= {"source_dataset_r": ["web", "crm"], "unique_id_r": [1, 2]}
    graph = gpumod.as_graph(held({"match_probability": [0.75, 0.5]} | columns), **options)
    assert edges_of(graph) == {("crm:1", "web:1"): 0.75, ("crm:1", "crm:2"): 0.5}


@pytest.mark.parametrize(
    "more", [{"dataset": "run"}, {"dataset_id_l": 1, "dataset_id_r": 1}], ids=["one", "a pair"]
)
def test_more_columns_of_data_sets_change_nothing(held, more):
    columns = more | {"source_dataset_l": "a", "source_dataset_r": "b", "mrn_l": [1], "mrn_r": [7]}
    for ends in (("mrn_l", "mrn_r"), ("mrn_r", "mrn_l")):
        graph = gpumod.as_graph(held(columns), source=ends[0], target=ends[1])
        assert graph.nodes.tolist() == ["a:1", "b:7"]


@pytest.mark.parametrize(
    "header",
    [
        "source target dataset_id dataset_name",
        "TF_id gene tissue lab",
        "tf_1 tf_2 tissue lab",
        "gene1 gene2 left_index right_index",
    ],
)
def test_columns_that_only_look_like_record_linkage(held, header):
    columns = dict(zip(header.split(), ([1, 2], [7, 8], "p", "q"), strict=True))
    assert edges_of(gpumod.as_graph(held(columns))) == {(1, 7): 1, (2, 8): 1}


def test_an_attribute_that_was_compared_is_not_taken_for_the_ids(held):
    columns = {"mrn_l": [1, 2, 3], "mrn_r": [2, 3, 4], "home_id_l": 7, "home_id_r": [7, 8, 8]}
    with pytest.raises(InputError, match="which of"):
        gpumod.as_graph(held(CHANCES | columns))


def test_log_odds_alone_are_no_weight(held):
    with pytest.raises(InputError, match="log odds"):
        gpumod.as_graph(held(PAIRS | {"match_weight": [1.6, 2.5, 0.1]}))


def test_a_pair_of_measurements_is_no_pair_of_ends(held):
    teams = {"home": list("abc"), "visitor": list("bca")}
    goals = {"xg1": [0.9, 0.2, 0.7], "xg2": [0.2, 0.3, 0.5]}
    for columns in (teams | goals, goals | teams):
        assert gpumod.as_graph(held(columns)).nodes.tolist() == list("abc")


def test_objects_in_a_polars_frame_are_read_by_value():
    ends = [uuid.UUID(int=at) for at in (1, 2, 2, 3)]
    frame = optional("polars").DataFrame({"source": ends[::2], "target": ends[1::2]})
    assert gpumod.as_graph(frame).nodes.tolist() == sorted({*map(str, ends)})


@pytest.mark.parametrize("score", [{"time_overlap": [0.9, 0.1, 0.9]}, {"alike": ["90%"] * 3}])
def test_density_knows_a_score_by_its_cells(held, score):
    with pytest.raises(InputError, match=f"without '{next(iter(score))}'"):
        gpumod.cluster(held(PAIRS | score), density=0.8)


def test_fractions_are_ids_only_if_that_is_asked_for_or_plain(held, read):
    graph = gpumod.as_graph(held({"jaccard": [0.5, 0.25], "one": [1, 2], "other": [2, 3]}))
    assert graph.nodes.tolist() == [1, 2, 3]
    for text in ("0.5 1 2\n0.25 2 3\n", "0.5 1\n0.25 2\n"):
        with pytest.raises(InputError, match=r"column 1 .* has fractions"):
            read(text)
        assert "0.25" in read(text, source=1, target=2).nodes
    assert read("1.1 1.10\n1.10 1.2\n").nodes.tolist() == ["1.1", "1.10", "1.2"]


def test_density_does_not_pass_over_a_score(held):
    table = held(PAIRS | {"jaccard": [0.9, 0.1, 0.9]})
    assert gpumod.cluster(table).k == 2
    with pytest.raises(InputError, match=r"weight='jaccard'.*weight='none'"):
        gpumod.cluster(table, density=0.8)
    assert gpumod.cluster(gpumod.as_graph(table, weight="jaccard"), density=0.8).k == 3
    assert gpumod.cluster(gpumod.as_graph(table, weight="none"), density=0.5).k == 2
    assert gpumod.cluster(held(PAIRS | {"year": 2020, "batch_id": 3}), density=0.5).k == 2


def test_nor_over_an_attribute(tmp_path):
    network = nx.Graph([(0, 1), (1, 2, {"jaccard": 0.1})])
    nx.write_edgelist(network, tmp_path / "a.txt")
    nx.write_graphml(network, tmp_path / "a.graphml")
    for graph in (network, tmp_path / "a.graphml", tmp_path / "a.txt"):
        with pytest.raises(InputError, match="without 'jaccard'"):
            gpumod.cluster(graph, density=0.8)


@pytest.mark.parametrize("options", [{}, {"ids": "integer"}])
def test_float_ids_that_may_have_merged_are_refused(held, options):
    ids = 2.0**60 + 256 * np.arange(3)
    with pytest.raises(InputError, match=r"up to 2\^53, so distinct ids may have merged"):
        gpumod.as_graph(held({"source": ids, "target": ids[[1, 2, 0]]}), **options)


def test_single_precision_ids_merge_sooner():
    with pytest.raises(InputError, match=r"2\^24"):
        gpumod.Graph.from_edges(np.float32([1, 2**24]), np.float32([2, 3]))


KEYS = [uuid.UUID(int=at) for at in (1, 2, 3)]


@pytest.mark.parametrize(
    ("ids", "nodes"),
    [
        (pa.array([*map(Decimal, "123")], pa.decimal128(38)), [1, 2, 3]),
        (
            pa.array([Decimal(10**30 + at) for at in range(3)]),
            [str(10**30 + at) for at in range(3)],
        ),
        (pa.array([*map(Decimal, ["1.50", "10.00", "2.25"])]), ["1.5", "10", "2.25"]),
        (pa.array([key.bytes for key in KEYS], pa.uuid()), [*map(str, KEYS)]),
        (pa.array([b"a\0", b"ab", b"\xff\0"], pa.binary(2)), ["0x6100", "0x6162", "0xff00"]),
        (pa.array([b"0xff", b"\xff", b"ann"]), ["0x30786666", "0xff", "ann"]),
    ],
)
def test_decimal_uuid_and_binary_ids(ids, nodes, tmp_path):
    table = pa.table({"source": ids[:2], "target": ids[1:]})
    parquet.write_table(table, tmp_path / "a.parquet")
    for graph in (table, tmp_path / "a.parquet", table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert edges_of(gpumod.as_graph(graph)) == {(*nodes[:2],): 1, (*nodes[1:],): 1}
    assert gpumod.score(table, pa.table({"node": ids, "cluster": [0, 0, 1]})).edge_cut == 1


PADDED = pd.DataFrame({"source": ["001", "002", "a/b=c"], "target": ["002", "001", "001"]})


@pytest.mark.parametrize("rows", [2, 3])
@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_a_folder_partitioned_by_an_end(writer, rows, tmp_path):
    table = PADDED[:rows]
    if writer == "pandas":
        table.to_parquet(tmp_path, partition_cols=["source"], index=False)
    else:
        optional("polars").from_pandas(table).write_parquet(tmp_path, partition_by="source")
    assert edges_of(gpumod.read_graph(tmp_path)) == edges_of(gpumod.as_graph(table))


def test_parts_in_hexadecimal_with_and_without_a_dictionary_under_a_null_key(tmp_path):
    folder = tmp_path / "day=__HIVE_DEFAULT_PARTITION__"
    folder.mkdir()
    for at in range(12):
        table = pd.DataFrame({"source": [f"n{at}"], "target": [f"n{at + 1}"]})
        table.astype("category" if at % 2 else object).to_parquet(folder / f"{at:08x}.parquet")
    graph = gpumod.read_graph(tmp_path)
    assert (graph.n_nodes, graph.n_edges) == (13, 12)


def test_a_pipe_that_claims_to_be_seekable_loses_nothing(monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            return 0

    rows = "".join(f"{at} {at + 1}\n" for at in range(5000))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(rows.encode())))
    assert gpumod.read_graph("-").n_edges == 5000


@pytest.mark.parametrize("network", [nx.karate_club_graph(), nx.cycle_graph(9), nx.path_graph(4)])
def test_metis_under_another_suffix(network, read):
    rows = (" ".join(str(other + 1) for other in network[node]) for node in sorted(network))
    text = "\n".join([f"{len(network)} {network.number_of_edges()}", *rows, ""])
    with pytest.raises(InputError, match="looks like METIS: set format='metis'"):
        read(text, "graph.txt")
    assert read(text, "graph.txt", format="metis").n_edges == network.number_of_edges()


X = np.random.default_rng(0).normal(size=(30, 3)).round(2)


@pytest.mark.parametrize(
    ("column", "advice"),
    [
        ([",".join(map(str, row)) for row in X], r"as (table\.join.*) does"),
        (["0.1,0.2,0.3", "1,0,0"] * 15, r"as (table\.join.*) does"),
        (["1,0,0,1", "0,1,1,0"] * 15, r"as (table\.join.*) does"),
        ([str(row) for row in X], r"as (table\.join.*) does"),
        ([str(row.tolist()) for row in X], r"as (table\.join.*) does"),
        (["red", "green", "blue"] * 10, r"with (pd\..*) for categories"),
    ],
)
def test_the_advice_on_features_that_are_no_numbers_works(held, column, advice):
    columns = {"id": [f"n{at}" for at in range(30)], "age": X[:, 0], "kind": column}
    with pytest.raises(InputError, match=advice) as refusal:
        gpumod.neighbors(held(columns))
    code = re.search(advice, str(refusal.value))[1]
    mended = eval(code, {"pd": pd, "table": pd.DataFrame(columns)})
    assert gpumod.neighbors(held(mended)).nodes.tolist() == columns["id"]
