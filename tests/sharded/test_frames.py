"""The workers read a table by the rules of one machine."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gpumod
from gpumod import InputError, InsufficientMemory
from tests.io.helpers import random_rows
from tests.optional import optional
from tests.sharded.cases import gathered, listed, local_cluster, planted


def untidy():
    """Rows that repeat in both directions, self-loops, zero weights, and a node with no edge."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(-5, 25, (400, 2)) * 2**40, columns=["source", "target"])
    table["weight"] = random.integers(0, 9, 400) / 4
    table.loc[len(table)] = [77, 77, 100]
    return table.astype({"source": int, "target": int})


def named(table):
    return table.assign(**{end: "n" + table[end].astype(str) for end in ("source", "target")})


TABLES = {
    "weights": (untidy(), {}),
    "repeats count": (untidy(), {"weight": "none"}),
    "ignored weights": (untidy(), {"ignore_weights": True}),
    "strings": (named(untidy()).astype({"source": "category"}), {}),
    "two kinds": (untidy().set_axis(["user", "movie", "rating"], axis=1), {}),
    "an index as an end": (named(untidy()).set_index("source"), {"source": "source"}),
    "missing ids": (untidy().replace({"target": {0: np.nan}}), {"ids": "integer"}),
    "ids as text": (planted(60, 2, degree=6), {"ids": "text"}),
    "logarithms": (planted(60, 2, True, 6).astype({"source": float}), {"log_weights": True}),
}


def assert_same(graph, expected):
    assert graph.device == "dask"
    assert gathered(graph.adjacency) == listed(expected.adjacency)
    assert graph.nodes.tolist() == expected.nodes.tolist()
    assert (graph.weight_unit, graph.bipartite) == (expected.weight_unit, expected.bipartite)
    assert graph.changes == expected.changes


@pytest.mark.parametrize("name", TABLES)
def test_a_frame_is_the_graph_that_pandas_gives(spread, name):
    table, options = TABLES[name]
    graph = gpumod.as_graph(spread(table, 2), **options, device="dask")
    assert_same(graph, gpumod.as_graph(table, **options))


def test_a_folder_with_an_empty_part_and_several_row_groups(client, tmp_path, monkeypatch):
    monkeypatch.setattr("gpumod.io.table.spread._PIECE_ROWS", 150)
    table = named(untidy())
    for at, part in enumerate((table[:0], table[:50], table[50:])):
        part.to_parquet(tmp_path / f"part-{at}.parquet", index=False, row_group_size=100)
    assert_same(gpumod.as_graph(tmp_path, device="dask"), gpumod.read_graph(tmp_path))


def test_sums_of_repeated_rows_are_symmetric_whatever_the_partitions(spread):
    table = untidy().assign(weight=np.random.default_rng(1).lognormal(0, 9, 401))
    table[["source", "target"]] %= 5
    one, other = (gpumod.as_graph(spread(table, x), device="dask").adjacency for x in (1, 3))
    assert gathered(one) == gathered(other)
    sums = np.zeros((5, 5))
    sums[np.arange(5).repeat(one.counts), one.indices.gathered()] = one.weights.gathered()
    assert np.array_equal(sums, sums.T)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"weight": [1, 1, 1, -2]}, "position 1 of partition 1 has the negative weight -2"),
        ({"target": ["b", "c", None, "a"]}, "position 0 of partition 1 has no target"),
        ({"target": list("abcd")}, "the graph has no edges"),
        ({"source": list("1234"), "target": ["2", "3", "4", "NULL"]}, "'NULL' among integer ids"),
    ],
)
def test_bad_rows_are_named(spread, columns, message):
    table = pd.DataFrame({"source": list("abcd"), "target": list("bcda")} | columns)
    with pytest.raises(InputError, match=message):
        gpumod.as_graph(spread(table, 2), device="dask")


def test_auto_gathers_a_frame_only_if_it_fits(spread, monkeypatch):
    frame = spread(untidy(), 2)
    assert listed(gpumod.as_graph(frame).adjacency) == listed(gpumod.as_graph(untidy()).adjacency)
    monkeypatch.setattr("gpumod.io.table.frames.free_memory", lambda: 1000)
    assert gpumod.as_graph(frame).device == "dask"
    with pytest.raises(InsufficientMemory, match="device dask"):
        gpumod.as_graph(frame, device="cpu")


def test_with_no_client_a_frame_is_gathered_or_refused(monkeypatch):
    frame = optional("dask.dataframe").from_pandas(planted(), npartitions=2)
    assert gpumod.cluster(frame, device="cpu").k == 6
    with pytest.raises(InputError, match=r"create a distributed\.Client"):
        gpumod.cluster(frame, device="dask")
    monkeypatch.setattr("gpumod.io.table.frames.free_memory", lambda: 1000)
    with pytest.raises(
        InsufficientMemory, match=r"too large for this machine.*distributed\.Client"
    ):
        gpumod.cluster(frame)


@pytest.mark.parametrize("how", ["sum", ["count"]])
def test_the_keys_of_a_grouped_frame_are_the_ends(spread, how):
    grouped = spread(untidy()).groupby(["source", "target"])["weight"].agg(how)
    assert_same(gpumod.as_graph(grouped, device="dask"), gpumod.as_graph(grouped.compute()))


def test_the_parts_of_a_folder_may_differ_in_their_types(client, tmp_path):
    table = planted(60, 2, degree=6)
    table[::2].astype(np.int32).to_parquet(tmp_path / "part-0.parquet", index=False)
    table[1::2].astype(np.int64).to_parquet(tmp_path / "part-1.parquet", index=False)
    graph, whole = gpumod.as_graph(tmp_path, device="dask"), gpumod.as_graph(tmp_path)
    assert_same(graph, whole)
    reopened = gpumod.from_labels(graph, gpumod.cluster(whole))
    client.close()
    assert reopened.summary()["disconnected"] == 0


@pytest.mark.parametrize("seed", range(12))
def test_pairs_listed_both_ways_follow_the_rule_of_one_machine(spread, seed):
    table = random_rows(seed)
    if seed % 4 == 2:
        table["weight"] = 1
    assert_same(gpumod.as_graph(spread(table), device="dask"), gpumod.as_graph(table))


def test_the_output_of_record_linkage(spread, tmp_path):
    table = untidy().set_axis(["unique_id_l", "unique_id_r", "match_probability"], axis=1)
    table = table.assign(
        source_dataset_l="crm", source_dataset_r=np.where(table.index % 2, "crm", "web")
    )
    table.to_parquet(tmp_path / "a.parquet")
    for given in (spread(table), tmp_path / "a.parquet"):
        assert_same(gpumod.as_graph(given, device="dask"), gpumod.as_graph(table))


@pytest.mark.parametrize("names", [str, "n{}".format])
def test_a_matrix_is_refused_and_not_read_as_edges(spread, tmp_path, names):
    matrix = nx.to_pandas_adjacency(nx.relabel_nodes(nx.karate_club_graph(), names))
    for table in (matrix, matrix.iloc[:20, 20:].clip(upper=1)):
        table.to_parquet(tmp_path / "a.parquet")
        for given in (spread(table), tmp_path / "a.parquet"):
            with pytest.raises(InputError, match="is a matrix"):
                gpumod.as_graph(given, device="dask")


@pytest.mark.parametrize("folder", ["target=churn", "weight=3"])
def test_the_folder_above_a_file_is_no_column(client, tmp_path, folder):
    path = tmp_path / folder / "a.parquet"
    path.parent.mkdir()
    planted(60, 2, degree=6).to_parquet(path)
    for given in (path, path.parent):
        assert_same(gpumod.as_graph(given, device="dask"), gpumod.read_graph(path))


def test_an_end_in_a_range_or_in_the_names_of_folders(spread, tmp_path, monkeypatch):
    monkeypatch.setattr("gpumod.io.table.spread._PIECE_ROWS", 20)
    table = pd.DataFrame({"target": np.arange(50) % 7}, pd.RangeIndex(10, 60, name="source"))
    table.to_parquet(tmp_path / "a.parquet", row_group_size=10)
    table.reset_index().to_parquet(tmp_path / "parts", partition_cols=["target"])
    for given in (spread(table), tmp_path / "a.parquet", tmp_path / "parts"):
        assert_same(gpumod.as_graph(given, device="dask"), gpumod.as_graph(table))


def test_input_that_changed_before_a_worker_was_lost(tmp_path):
    table = planted()
    table.to_parquet(tmp_path / "a.parquet")
    with local_cluster(n_workers=1) as cluster, optional("distributed").Client(cluster) as client:
        graph = gpumod.as_graph(tmp_path / "a.parquet", device="dask")
        table[:100].to_parquet(tmp_path / "a.parquet", index=False)
        client.restart_workers([*client.scheduler_info()["workers"]])
        with pytest.raises(InputError, match="has changed since it was read"):
            gpumod.cluster(graph)


def test_the_only_worker_may_be_lost(tmp_path):
    planted().to_parquet(tmp_path / "a.parquet")
    with local_cluster(n_workers=1) as cluster, optional("distributed").Client(cluster) as client:
        graph = gpumod.as_graph(tmp_path / "a.parquet", device="dask")
        client.restart_workers([*client.scheduler_info()["workers"]])
        assert gpumod.cluster(graph).k == 6


def test_an_adaptive_cluster_with_no_worker_yet_starts_one(tmp_path):
    planted().to_parquet(tmp_path / "a.parquet")
    with local_cluster(n_workers=0) as cluster, optional("distributed").Client(cluster):
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        assert gpumod.cluster(tmp_path / "a.parquet", device="dask").k == 6
