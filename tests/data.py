"""The public graphs beside the checkout. Without them a test skips, or fails in CI."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from benchmarks import families
from gpumod import Graph

DATA = Path(os.environ.get("GPUMOD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unavailable(reason):
    """Skip for want of data or a tool; CI must have both."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def data_file(name):
    if not (DATA / name).exists():
        unavailable(f"needs {name} from the public data; set GPUMOD_DATA to its folder")
    return DATA / name


def _table(name):
    return np.loadtxt(data_file(f"graphs/{name}.tsv.gz"), str, comments=None)


@cache
def public_graph(name):
    """A graph read without gpumod's own readers."""
    table = _table(f"{name}.edges")
    ends = table[:, :2].astype(int) if table[0, 0].isdigit() else table[:, :2]
    return Graph.from_edges(*ends.T, table[:, 2].astype(float) if table.shape[1] > 2 else None)


def public_labels(name):
    """The published label of each node of `public_graph(name)`, or "" where it has none."""
    labels = dict(_table(f"{name}.labels").tolist())
    return np.array([labels.get(str(node), "") for node in public_graph(name).nodes.tolist()])


def public_points(name):
    """The neighbour graph of a public point set, and its labels."""
    return families.published_points(data_file(f"points/{name}.npz"))
