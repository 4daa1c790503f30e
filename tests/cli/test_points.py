"""cluster --points."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet
from scipy import sparse

import gpumod
from gpumod.backend import select_backend
from gpumod.io import read_data_matrix
from gpumod.points import exact
from gpumod.runtime import progress
from tests.optional import optional
from tests.points.cases import POINTS

ROWS = POINTS.astype(np.float16)
NAMES = [f"doc {row}" for row in range(len(ROWS))]
LISTS = {
    "list": pa.array(ROWS.tolist()),
    "large": pa.array(ROWS.tolist(), pa.large_list(pa.float32())),
    "half": pa.FixedSizeListArray.from_arrays(pa.array(ROWS.ravel()), 6),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.astype(np.float32)),
}


def expected(*arguments):
    return gpumod.cluster(gpumod.neighbors(ROWS, *arguments)).labels.tolist()


def written():
    return csv.read_csv("labels.csv").to_pydict()


@pytest.mark.parametrize("kind", LISTS)
def test_a_parquet_column_of_lists(command, kind):
    table = pa.table({"key": NAMES, "text": NAMES, "embedding": LISTS[kind]})
    parquet.write_table(table, "docs.parquet", row_group_size=40)
    line = "cluster docs.parquet --points --neighbors 5 --metric cosine --id-column key"
    log = command(f"{line} -o labels.csv --summary summary.json").err
    assert written() == {"node": NAMES, "cluster": expected(5, "cosine")}
    summary = json.loads(Path("summary.json").read_text())
    assert summary["geometric"] and {"read", "neighbors"} <= summary["timings"].keys()
    assert "5 nearest by cosine distance, found exactly" in log


def test_the_columns_beside_a_list_of_numbers_are_left_out():
    columns = {"year": [1999, 1999], "a": [[1, 2], [3, 4]], "tags": [["x"], []]}
    parquet.write_table(pa.table(columns), "t.parquet")
    data = read_data_matrix("t.parquet")
    assert data.values.tolist() == [[1, 2], [3, 4]] and data.columns == ["a[0]", "a[1]"]
    assert data.notes == ("columns left out: 'year', 'tags'",)


@pytest.mark.parametrize("file", ["points.csv", "points.npy", "points.npz"])
def test_whatever_mca_reads(command, file):
    np.savetxt("points.csv", ROWS, delimiter=";")
    np.save("points.npy", ROWS)
    sparse.save_npz("points.npz", sparse.csr_array(ROWS.astype(float)))
    command(f"cluster {file} --points -o labels.csv")
    assert written() == {"node": [*range(len(ROWS))], "cluster": expected()}


def test_the_device_reaches_the_search(command, stand_in, monkeypatch):
    np.save("points.npy", ROWS)
    monkeypatch.setattr(type(gpumod.backend.CPU), "nearest", None)
    assert "on cuda:1" in command("cluster points.npy --points --device cuda:1 -o labels.csv").err


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1.0], [1.0, 2], [3.0, 4]], "row 1 of t.parquet has 1 numbers in column 'v', and not 2"),
        ([[1.0, 2], None, None], "row 2 of t.parquet has 0 numbers"),
        ([[1, 2], [3, 4], [None, 5]], "row 3 of t.parquet has nan in column 'v[0]'"),
        ([["a"], ["b"]], "column 'v' is of type list<"),
        (pa.array([[np.float16(1)], [np.float16("inf")]]), "row 2 of t.parquet has inf"),
    ],
)
def test_a_bad_list_is_named_by_its_row(command, cells, message):
    parquet.write_table(pa.table({"v": cells}), "t.parquet")
    assert message in command("cluster t.parquet --points", status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric cosine", "--metric is for a table of points"),
        ("--drop label", "--drop is for a table of points"),
        ("--points --no-bipartite", "--bipartite is for a graph"),
        ("--points --neighbors 0", "n_neighbors must be"),
        ("--points --metric l1", "euclidean, cosine"),
    ],
)
def test_options_that_do_not_fit_are_refused_before_the_file_is_read(command, options, message):
    assert message in command(f"cluster absent.csv {options}", status=2).err


def test_the_log_of_a_long_search_says_how_much_is_left(command, device, monkeypatch):
    monkeypatch.setattr(type(select_backend(device)), "query_wave", lambda _: 50)
    monkeypatch.setattr(exact, "_BAND_WORK", 0)
    monkeypatch.setattr(progress._PlainLines, "_QUIET_SECONDS", -1)
    np.save("points.npy", ROWS)
    log = command(f"cluster points.npy --points --device {device} -o labels.csv").err
    assert re.findall(r"neighbors (\d+)%, about .+ left", log) == ["33", "66"]


@pytest.mark.parametrize("line", ["cluster t.csv --points", "mca t.csv"])
def test_a_column_of_ids_is_refused_until_it_is_named(command, line):
    ids = np.random.default_rng(0).choice(10**6, len(ROWS), replace=False)
    csv.write_csv(pa.table({"x": POINTS[:, 0], "pmid": ids, "y": POINTS[:, 1]}), "t.csv")
    assert "--id-column" in command(line, status=2).err
    command(f"{line} --id-column pmid -o labels.csv")
    assert next(iter(written().values())) == ids.tolist()


# The cap is set just before the search, which is made to take FAISS for these few points.
CAPPED = """
import resource, sys, psutil
from gpumod import cli
from gpumod.backend import CPU
from gpumod.points import search
type(CPU).quick_search, spare, frame_of = 0, int(sys.argv.pop(1)) * 2**20, search.frame_of
def capping(*arguments):
    cap = psutil.Process().memory_info().vms + spare
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    return frame_of(*arguments)
search.frame_of = capping
cli.main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap that is enforced")
@pytest.mark.parametrize("spare", [150, 380])
def test_a_cap_that_leaves_no_room_for_faiss_is_named(spare):
    optional("faiss")
    np.save("points.npy", np.random.default_rng(0).random((500, 8)))
    line = [sys.executable, "-c", CAPPED, str(spare), "cluster", "points.npy", "--points", "-q"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(line, capture_output=True, text=True, env=environment, timeout=120)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert done.stderr.startswith("gpumod: error: not enough memory on cpu: the search")
