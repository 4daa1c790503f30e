import gzip

import pyarrow as pa
import pytest
from pyarrow import parquet

from gpumod import InputError, read_graph
from gpumod.io import check_outputs, read_labels
from tests.io.helpers import edges_of

EDGES = {(1, 2): 5, (2, 3): 6, (3, 4): 7}
TABLE = pa.table({"src": [1, 2, 3], "dst": [2, 3, 4], "weight": [5, 6, 7]})


@pytest.fixture
def spark(saved, tmp_path):
    """Save these parts as Spark names them, with its markers, and return the folder."""

    def save(parts, suffix=".csv"):
        saved("", "_SUCCESS")
        for at, part in enumerate(parts):
            name = f"part-{at:05}-3fa85f64-5717-4562-b3fc-2c963f66afa6-c000{suffix}"
            saved(part, name)
            saved(b"crc\0", f".{name}.crc")
        return tmp_path

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("header", ["", "src,dst,weight\n", "\ufeffp,q,count\r\n"])
def test_parts_of_csv_are_one_table(spark, header, pack):
    parts = [header, "", header + "1,2,5\n2,3,6", header + "3,4,7\n", header]
    assert edges_of(read_graph(spark([pack(part.encode()) for part in parts]))) == EDGES


def test_a_line_that_begins_every_part_is_the_header(spark):
    folder = spark(["who,whom\nann,bob\n", "who,whom\ncy,dee\n"])
    assert read_graph(folder).n_edges == 2
    assert edges_of(read_graph(folder, header=False))["who", "whom"] == 2


def test_numbers_that_begin_every_part_may_be_an_edge(spark):
    folder = spark(["1,2\n2,3\n", "1,2\n3,4\n"])
    with pytest.raises(InputError, match=r"begins every part.*--no-header"):
        read_graph(folder)
    assert edges_of(read_graph(folder, header=False)) == {(1, 2): 2, (2, 3): 1, (3, 4): 1}
    assert edges_of(read_graph(folder, header=True)) == {(2, 3): 1, (3, 4): 1}


def stored(*tables):
    return [table.to_pandas().to_parquet() for table in tables]


def test_parts_of_parquet_are_one_table(spark):
    folder = spark(stored(TABLE[:0], TABLE[:1], TABLE[1:]), ".snappy.parquet")
    assert edges_of(read_graph(folder)) == EDGES


def test_the_first_part_does_not_speak_for_the_others(spark):
    halves = pa.table({"weight": [0.5], "src": [4], "dst": [5]})
    assert edges_of(read_graph(spark(stored(TABLE, halves), ".pq"))) == EDGES | {(4, 5): 0.5}
    with pytest.raises(InputError, match=r"row 1 .* no weight"):
        read_graph(spark(stored(TABLE.drop_columns("weight"), halves), ".pq"))


def test_a_column_may_be_in_the_names_of_subfolders(tmp_path):
    parquet.write_to_dataset(TABLE, tmp_path, partition_cols=["src"])
    assert edges_of(read_graph(tmp_path)) == EDGES


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["a,b,w\n1,2,5\n", "a,b,w\n2,3,6\n3,4,-1\n"], "line 3 of .*part-00001.* negative"),
        (["1,2,5\n", "2,3,6\n3,4,-1\n"], "line 2 of .*part-00001.* negative"),
        (["src,dst\na,b\n", "dst,src\nb,c\n"], "header that other parts lack"),
        (["1,2\n", gzip.compress(b"2,3\n" * 99)[:-9]], "part-00001.* is truncated"),
        (["", ""], "is empty"),
    ],
)
def test_a_fault_is_named_by_its_part(spark, parts, message):
    with pytest.raises(InputError, match=message):
        read_graph(spark(parts))


def test_a_folder_of_unlike_files_is_refused(saved, tmp_path):
    saved("1,2\n", "edges.csv"), saved("1,7\n", "nodes.csv")
    with pytest.raises(InputError, match="not parts of one table"):
        read_graph(tmp_path)


def test_labels_may_be_in_parts_which_no_output_may_replace(spark, read):
    graph = read("1 2\n", "_edges")
    folder = spark(["node,cluster\n2,8\n", "node,cluster\n1,9\n"])
    assert read_labels(folder, graph).tolist() == [9, 8]
    with pytest.raises(InputError, match="same file as the input"):
        check_outputs([(next(folder.glob("part*")), ())], [folder])


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_temporary", "Spark did not finish"),
        ("_delta_log", "Delta.* only _delta_log says"),
        (".hoodie", "Hudi"),
        ("_spark_metadata", "streaming"),
    ],
)
@pytest.mark.parametrize("partition", ["", "src=1"])
def test_a_folder_whose_parts_are_not_the_table_is_refused(tmp_path, partition, marker, message):
    parquet.write_to_dataset(TABLE, tmp_path, partition_cols=["src"])
    (tmp_path / marker).mkdir()
    with pytest.raises(InputError, match=message):
        read_graph(tmp_path / partition)


def test_sparks_parts_need_its_mark_of_success(spark):
    folder = spark(["1,2,5\n2,3,6\n"])
    (folder / "_SUCCESS").unlink()
    with pytest.raises(InputError, match="lacks _SUCCESS, so Spark did not finish"):
        read_graph(folder)
    part = next(folder.glob("part*"))
    assert read_graph(part).n_edges == 2
    part.rename(part.with_name(part.name.replace("00000-", "00000-tid-42-")))  # as on Databricks
    with pytest.raises(InputError, match="lacks _SUCCESS"):
        read_graph(folder)
