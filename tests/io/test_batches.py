"""A table reads the same however it falls into batches, and whichever code numbers its ids."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from gpumod import InputError, InsufficientMemory, as_graph, read_graph
from gpumod.backend import CPU
from gpumod.io.arguments import to_be_clustered
from tests.io.helpers import described, edges_of

ROWS = 60
ENDS = np.random.default_rng(0).integers(1, 12, (2, ROWS)).tolist()


@pytest.fixture(params=[1, 25, 10**9], ids=["long", "long from the middle", "short"], autouse=True)
def small_batches(request, monkeypatch, small_blocks):
    monkeypatch.setattr("gpumod.backend.building.LONG_ROWS", request.param)
    monkeypatch.setattr("gpumod.io.table.batches.BATCH_ROWS", 7)


def summed(source, target, weight=(1,) * ROWS):
    sums = Counter()
    for *pair, value in zip(source, target, weight, strict=True):
        if pair[0] != pair[1]:
            sums[tuple(sorted(pair))] += value
    return sums


def text_with(changes, weight="1"):
    """`changes` has cells by line and column."""
    rows = [
        ["source", "target", "weight"],
        *([*map(str, x), weight] for x in zip(*ENDS, strict=True)),
    ]
    for (line, column), cell in changes.items():
        rows[line - 1][column] = cell
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.fixture
def stored(tmp_path):
    def store(**columns):
        table = pa.table(columns)
        parquet.write_table(table, tmp_path / "edges.parquet", row_group_size=len(table) // 3)
        return tmp_path / "edges.parquet"

    return store


@pytest.mark.parametrize(
    ("spell", "kind"),
    [
        (int, pa.int8()),
        (lambda x: (x - 6) << 59, pa.int64()),
        (lambda x: x << 60, pa.uint64()),
        (lambda x: x / 4, pa.float64()),
        (lambda x: "é" * x, pa.string()),
        ("n{}".format, pa.dictionary(pa.int32(), pa.string())),
    ],
)
def test_each_kind_of_id(stored, spell, kind):
    source, target = ([*map(spell, end)] for end in ENDS)
    columns = {"source": pa.array(source, kind), "target": pa.array(target, kind)}
    for graph in (read_graph(stored(**columns)), as_graph(pa.table(columns))):
        assert graph.nodes.tolist() == sorted({*source, *target})
        assert edges_of(graph) == summed(source, target)


def test_a_late_name_makes_every_id_text(read):
    source, target = ([*map(str, end)] for end in ENDS)
    target[48] = "007"
    assert edges_of(read(text_with({(50, 1): "007"}))) == summed(source, target)


@pytest.mark.parametrize("line", [2, 50])
def test_names_that_share_a_hash_stay_apart(read, monkeypatch, line):
    from gpumod.backend.compiled.numbering import NameTable

    monkeypatch.setattr(NameTable, "_hashed", lambda _, offsets, text: np.diff(offsets))
    source, target = ([*map(str, end)] for end in ENDS)
    source[line - 2] = "ann"
    assert edges_of(read(text_with({(line, 0): "ann"}))) == summed(source, target)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({(55, 1): "", (41, 1): ""}, "line 41 of .* has no target"),
        ({(55, 0): "", (41, 1): "", (9, 2): "x"}, "line 55 of .* has no source"),
        ({(55, 0): "NA", (41, 1): "NULL"}, "line 41 of .* has 'NULL' among integer ids"),
        ({(50, 0): "source", (50, 1): "target"}, "line 50 of .* repeats the header"),
        ({(9, 2): "-1", (50, 2): "x"}, "line 50 of .* has 'x' for its weight"),
        ({(9, 2): "2.0", (50, 2): "1,5"}, "line 50 of .* has '1,5' for its weight"),
        ({(9, 2): "0.5", (50, 2): "-2"}, "line 50 of .* negative weight -2"),
    ],
)
def test_a_late_fault_names_its_line(read, changes, message):
    with pytest.raises(InputError, match=message):
        read(text_with(changes))


@pytest.mark.parametrize("half", ["1.5", "1,5"])
def test_a_late_fraction_among_whole_weights(read, half):
    weights = [1.5 if row == 48 else 2 for row in range(ROWS)]
    assert edges_of(read(text_with({(50, 2): half}, "2"))) == summed(*ENDS, weights)


def test_dropped_rows_leave_no_node_and_move_no_line(read):
    changes = {(9, 0): "NULL", (9, 1): "99", (30, 1): ""}
    graph = read(text_with(changes), ids="integer")
    assert 99 not in graph.nodes and "missing id: 2" in described(graph)
    with pytest.raises(InputError, match="line 50 of"):
        read(text_with(changes | {(50, 2): "x"}), ids="integer")


def test_a_late_null_names_its_row(stored):
    target = [None if row in (44, 52) else x for row, x in enumerate(ENDS[1])]
    with pytest.raises(InputError, match=r"row 45 of .* has no target"):
        read_graph(stored(source=ENDS[0], target=target))


def test_lists_are_no_ids(stored):
    with pytest.raises(InputError, match="each source must be a number or text, not list"):
        read_graph(stored(source=[[x] for x in ENDS[0]], target=ENDS[1]))


def test_an_index_that_pandas_stored_as_a_range_is_a_column(tmp_path):
    frame = pd.DataFrame({"target": ENDS[1]}, pd.RangeIndex(5, 5 + 2 * ROWS, 2, name="source"))
    frame.to_parquet(tmp_path / "edges.parquet")
    assert edges_of(read_graph(tmp_path / "edges.parquet")) == summed(frame.index, ENDS[1])


@pytest.mark.parametrize("parts", [1, 4])
def test_parquet_that_cannot_fit_is_refused_unread(tmp_path, monkeypatch, parts):
    """Its last row has no source, which only reading it could find."""
    ends = pa.array([*range(2**18 // parts - 1), None])
    for part in range(parts):
        parquet.write_table(pa.table({"u": ends, "v": ends}), tmp_path / f"part-{part}.parquet")
    monkeypatch.setattr(CPU, "free_memory", lambda: 2**21)
    figures = r"needs about \d+\.\d MiB and 2\.0 MiB is free"
    with pytest.raises(InsufficientMemory, match=f'{figures}.*--scheduler ADDRESS.*device="dask"'):
        read_graph(tmp_path if parts > 1 else tmp_path / "part-0.parquet")


def test_text_that_cannot_fit_is_refused_unread_though_its_first_lines_are_short(
    tmp_path, monkeypatch
):
    rows = 2**18
    path = tmp_path / "edges.txt"
    text = "".join(f"{node} {node + 1}\n" for node in range(rows))
    path.write_text(text + "7\n")  # a fault that only reading could find
    monkeypatch.setattr(CPU, "free_memory", lambda: 25 * rows)
    with pytest.raises(InsufficientMemory, match="--scheduler ADDRESS"):
        read_graph(path)
    path.write_text(text)
    monkeypatch.setattr(CPU, "free_memory", lambda: 33 * rows)
    assert read_graph(path).n_edges == rows


def test_a_job_is_refused_though_its_table_could_be_read(stored, monkeypatch):
    monkeypatch.setattr("gpumod.io.table.batches.BATCH_ROWS", 2**16)
    rows = 2**17
    path = stored(source=np.arange(rows), target=np.arange(rows) + 1)
    monkeypatch.setattr(CPU, "free_memory", lambda: 35 * rows)
    with pytest.raises(InsufficientMemory, match=r"about 5\.0 MiB"), to_be_clustered("cpu"):
        read_graph(path)
    assert read_graph(path).n_edges == rows
    monkeypatch.setattr(CPU, "free_memory", lambda: 47 * rows)
    with to_be_clustered("cpu"):
        assert read_graph(path).n_edges == rows
