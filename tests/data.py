"""The public graphs beside the checkout. Without them a test skips, or fails in CI."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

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


@cache
def public_graph(name):
    table = np.loadtxt(data_file(f"graphs/{name}.edges.tsv.gz"))
    weight = table[:, 2] if table.shape[1] > 2 else None
    return Graph.from_edges(table[:, 0].astype(int), table[:, 1].astype(int), weight)


def public_labels(name):
    """The published label of each node of `public_graph(name)`, or "" where it has none."""
    table = np.loadtxt(data_file(f"graphs/{name}.labels.tsv.gz"), str, delimiter="\t")
    labels = {int(node): label for node, label in table}
    return np.array([labels.get(node, "") for node in public_graph(name).nodes.tolist()])
