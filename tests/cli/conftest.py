"""The command, run in an empty folder that holds two cliques joined by one edge."""

import sys
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pytest

from gpumod import cli


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUMOD_DEVICE", raising=False)
    pairs = [*combinations("abcde", 2), *combinations("wxyz", 2), ("e", "w")]
    Path("cliques.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    return tmp_path


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a line, and any further arguments, in this process."""

    def run(line, *more, status=0):
        monkeypatch.setattr(sys, "argv", ["gpumod", *line.split(), *more])
        with pytest.raises(SystemExit) as stopped:
            cli.run()
        done = Done(stopped.value.code, *capsys.readouterr())
        assert done.status == status, done.err
        return done

    return run
