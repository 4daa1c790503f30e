"""What Windows, a read-only install and a developer's settings do, each by simulation."""

import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gpumod
from gpumod.backend.host import WAIT
from gpumod.io import write_edges, write_labels


def run(line, prelude="", stdin=None, **variables):
    """The command in a process of its own, after some Python that sets the scene."""
    code = f"{prelude}\nfrom gpumod.cli import main\nmain()"
    command = [sys.executable, "-c", code, *line.split()]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def large():
    """The labels of a graph that is large enough for the compiled steps."""
    graph, _ = gpumod.datasets.planted_partition(2000, 4, mean_degree=12, mixing=0.1)
    write_edges(graph, "large.csv")
    return gpumod.cluster("large.csv", resolution=1).labels.tolist()


def labels_in(text):
    return [int(line.split(",")[1]) for line in text.split()[1:]]


NO_INODES = """
import os
fstat = os.fstat
os.fstat = lambda number: os.stat_result((fstat(number).st_mode, *[0] * 9))
"""


def test_two_pipes_with_no_inodes_are_not_one_file(command):
    done = run("cluster - -o - -k 2", NO_INODES, stdin=Path("cliques.csv").read_text())
    assert done.stdout == command("cluster cliques.csv -k 2").out


def hold_open(name, monkeypatch):
    def replace(draft, file, usual=Path.replace):
        if file.name == name:
            raise PermissionError(errno.EACCES, "Access is denied")
        return usual(draft, file)

    monkeypatch.setattr(Path, "replace", replace)


@pytest.mark.parametrize("held", ["labels.csv", "summary.json"])
def test_the_result_is_kept_if_an_output_is_held_open(command, monkeypatch, held):
    earlier = ["labels.csv", "summary.json"]
    for name in earlier:
        Path(name).write_text("earlier")
    hold_open(held, monkeypatch)
    said = command("cluster cliques.csv -k 2 -o labels.csv --summary summary.json", status=1).err
    labels, summary = re.findall(r"kept-\w+-[\w.]+", said)
    assert "another program" in said
    assert [Path(name).read_text() for name in earlier] == ["earlier"] * 2
    assert {file.name for file in Path().iterdir()} == {"cliques.csv", *earlier, labels, summary}
    assert Path(labels).read_text() == command("cluster cliques.csv -k 2").out
    assert json.loads(Path(summary).read_text())["k"] == 2


def test_kept_labels_have_their_counter_of_ids_beside_them(monkeypatch):
    result = gpumod.cluster("cliques.csv", 2)
    hold_open("labels.csv", monkeypatch)
    with pytest.raises(PermissionError, match="kept"):
        write_labels("labels.csv", result.nodes, result.labels, unused_id=9)
    (kept,) = Path().glob("kept-*-labels.csv")
    assert gpumod.cluster("cliques.csv", init=kept).unused_id == 9


def test_numpy_runs_if_numba_is_turned_off(large):
    as_long = "from gpumod.backend import building; building.LONG_ROWS = 100"
    done = run("cluster large.csv --resolution 1", as_long, NUMBA_DISABLE_JIT="1")
    assert labels_in(done.stdout) == large


NO_FOLDER = """
from numba.core.caching import CacheImpl
CacheImpl._locator_classes = []
"""


def test_the_log_says_once_that_no_cache_is_writable(large):
    done = run("cluster large.csv --resolution 1 --stability -q", NO_FOLDER, **{WAIT: ""})
    assert done.stderr.count("NUMBA_CACHE_DIR") == 1
    assert labels_in(done.stdout) == large
    assert "NUMBA_CACHE_DIR" not in run("cluster large.csv --resolution 1").stderr
