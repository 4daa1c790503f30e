"""The command `nest`."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

import gpumod
from benchmarks.model import ROOT


def test_it_writes_the_table_of_the_call(command):
    done = command("nest cliques.csv -o c.parquet --max-size 2 --max-children 2 --seed 4")
    tree = gpumod.nest("cliques.csv", 2, 2, seed=4)
    assert parquet.read_table("c.parquet").to_pydict() == tree.to_frame().to_dict("list")
    assert repr(tree) in done.err
    assert done.out == ""


def test_an_update_may_replace_its_init(command):
    command("nest cliques.csv -o c.parquet")
    with Path("cliques.csv").open("a") as file:
        file.write("=new,z\n")
    done = command("nest cliques.csv --init c.parquet -o c.parquet --summary s.json -q")
    table = parquet.read_table("c.parquet").to_pydict()
    assert (table["community"], table["changed"]) == ([0, 1], [False, True])
    assert set(table["members"][1]) == {*"wxyz", "=new"}
    summary = json.loads(Path("s.json").read_text())
    assert (summary["changed"], summary["drift"], summary["should_rebuild"]) == (1, 0, False)
    assert done.err == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o c.csv", "must end in .parquet"),
        ("-o none/c.parquet", "does not exist"),
        ("-o c.parquet --max-children 1", "max_children must be"),
        ("-o c.parquet --device dask", "not offered on Dask"),
        ("-o c.parquet --init none.parquet", "cannot read none.parquet"),
        ("-o c.parquet --init cliques.csv", "not a table of gpumod nest"),
        ("", "--output"),
    ],
)
def test_bad_usage_is_refused_before_the_graph_is_read(command, folder, options, message):
    assert message in command(f"nest absent.csv {options}", status=2).err
    assert [file.name for file in folder.iterdir()] == ["cliques.csv"]


def test_it_does_not_write_over_its_graph(command):
    gpumod.io.write_edges(gpumod.read_graph("cliques.csv"), "edges.parquet")
    assert "same file" in command("nest edges.parquet -o edges.parquet", status=2).err


def test_parquet_is_not_sent_to_a_terminal(command, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "terminal" in command("nest cliques.csv -o -", status=2).err


def test_a_full_disk_leaves_the_earlier_table(command, folder, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    command("nest cliques.csv -o c.parquet")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    monkeypatch.setattr(os, "fsync", fail)
    done = command("nest cliques.csv --init c.parquet -o c.parquet --max-size 2", status=1)
    assert "c.parquet: No space left" in done.err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_the_real_process_reads_and_writes_the_table_through_pipes(command):
    command("nest cliques.csv -o c.parquet")
    line = [sys.executable, "-m", "gpumod", "nest", "cliques.csv", "--init", "-", "-o", "-"]
    table = Path("c.parquet").read_bytes()
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(line, input=table, capture_output=True, env=environment, check=True)
    Path("piped.parquet").write_bytes(done.stdout)
    assert parquet.read_table("piped.parquet")["changed"].to_pylist() == [False, False]
