"""The stored table."""

import json

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import gpumod
from tests.nested.rules import COLUMNS, members_of

NETWORK = nx.les_miserables_graph()


@pytest.fixture
def path(tmp_path):
    gpumod.nest(NETWORK).write(tmp_path / "communities.parquet")
    return tmp_path / "communities.parquet"


def header_of(table):
    return json.loads(table.schema.metadata[b"gpumod"])


def with_header(table, **changes):
    return table.replace_schema_metadata({"gpumod": json.dumps(header_of(table) | changes)})


def with_column(table, name, change):
    cells = change(table[name].to_pylist())
    return table.set_column(COLUMNS.index(name), name, pa.array(cells, table[name].type))


@pytest.mark.parametrize(
    "rename",
    [int, float, lambda x: f"=é{x}", lambda x: f"{x:03}", lambda x: (x, "a"), lambda x: 2**63 + x],
    ids=["int", "float", "formula", "padded", "tuple", "huge"],
)
def test_an_update_from_the_file_is_that_from_the_tree(rename, tmp_path):
    network = nx.relabel_nodes(nx.karate_club_graph(), rename)
    earlier = gpumod.nest(network, max_size=3)
    earlier.write(tmp_path / "t.parquet")
    network.remove_node(rename(16))
    network.add_edge(rename(40), rename(33))
    tree = gpumod.nest(network, max_size=3, init=tmp_path / "t.parquet")
    assert tree.to_frame().equals(gpumod.nest(network, max_size=3, init=earlier).to_frame())
    assert 0 < tree.summary()["changed"] < tree.summary()["communities"] / 2


def test_the_file_has_the_frame_s_rows_a_version_and_a_counter(path):
    table = parquet.read_table(path)
    assert table.to_pydict() == gpumod.nest(NETWORK).to_frame().to_dict("list")
    assert (header_of(table)["version"], header_of(table)["unused_id"]) == (1, len(table))


def test_the_counter_outlives_the_highest_id(tmp_path):
    network = nx.Graph([(0, 1), (1, 2), (3, 4)])
    first = gpumod.nest(network)
    gpumod.nest(network.subgraph(range(3)), init=first).write(tmp_path / "t.parquet")
    assert gpumod.nest(network, init=tmp_path / "t.parquet").labels.tolist() == [0, 0, 0, 2, 2]


def test_numbers_are_matched_to_ids_that_have_become_text(tmp_path):
    network = nx.karate_club_graph()
    gpumod.nest(network).write(tmp_path / "t.parquet")
    tree = gpumod.nest(nx.relabel_nodes(network, str), init=tmp_path / "t.parquet")
    assert tree.summary()["changed"] == 0


def test_rows_may_be_reordered_and_columns_added(path):
    table = parquet.read_table(path).sort_by("size")
    table = table.append_column("summary", pa.array(["text"] * len(table)))
    parquet.write_table(table, path, row_group_size=5, compression="gzip")
    assert members_of(gpumod.nest(NETWORK, init=path)) == members_of(gpumod.nest(NETWORK))


EDITS = {
    "a row dropped": (lambda t: t.slice(0, len(t) - 1), "damaged"),
    "no row": (lambda t: t.slice(0, 0), "damaged"),
    "a row repeated": (lambda t: pa.concat_tables([t, t.slice(0, 1)]), "damaged"),
    "a column dropped": (lambda t: t.drop_columns("parent"), "lacks the column parent"),
    "a cycle": (lambda t: with_column(t, "parent", lambda x: [0, *x[1:]]), "damaged"),
    "a null": (lambda t: with_column(t, "members", lambda x: [None, *x[1:]]), "damaged"),
    "members swapped": (lambda t: with_column(t, "members", lambda x: x[::-1]), "damaged"),
    "a lower counter": (lambda t: with_header(t, unused_id=3), "damaged"),
    "a broken header": (lambda t: t.replace_schema_metadata({"gpumod": "[1"}), "damaged"),
    "a later version": (lambda t: with_header(t, version=2), "version 2 .* upgrade gpumod"),
    "no metadata": (lambda t: t.replace_schema_metadata(), "not a table of gpumod nest"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_refused(edit, path):
    change, message = EDITS[edit]
    parquet.write_table(change(parquet.read_table(path)), path)
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.nest(NETWORK, init=path)


def test_damaged_bytes_are_refused_or_do_no_harm(path):
    whole = path.read_bytes()
    expected = members_of(gpumod.nest(NETWORK))
    refused = 0
    for at in np.linspace(0, len(whole) - 1, 40, dtype=int):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert members_of(gpumod.nest(NETWORK, init=path)) == expected
            except gpumod.InputError:
                refused += 1
    assert refused > 50


@pytest.mark.parametrize("name", ["labels.parquet", "labels.csv"])
def test_a_table_of_labels_is_refused(name, tmp_path):
    gpumod.io.write_labels(tmp_path / name, list(NETWORK), [0] * len(NETWORK), unused_id=1)
    with pytest.raises(gpumod.InputError, match="not a table of gpumod nest"):
        gpumod.nest(NETWORK, init=tmp_path / name)


def test_what_could_not_be_read_back_is_not_written(tmp_path):
    with pytest.raises(gpumod.InputError, match=r"must end in \.parquet"):
        gpumod.nest(NETWORK).write(tmp_path / "t.csv")
    with pytest.raises(gpumod.InputError, match="written alike"):
        gpumod.nest(nx.Graph([(1, "1")])).write(tmp_path / "t.parquet")
    assert list(tmp_path.iterdir()) == []
