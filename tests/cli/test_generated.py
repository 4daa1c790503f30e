"""generate and demo."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from gpumod.cli.generated import agreement


def test_the_truth_scores_on_the_edges_though_some_nodes_have_none(command, device):
    line = f"generate -n 400 -k 4 --mean-degree 2 --mixing 0 --truth t.csv --device {device}"
    done = command(line)
    assert "with no edge" in done.err
    Path("e.csv").write_text(done.out)
    scores = json.loads(command("score e.csv t.csv --json").out)
    assert (scores["k"], scores["edge_cut"]) == (4, 0)
    assert command(line).out == done.out != command(f"{line} --seed 1").out


def test_the_demo_recovers_its_blocks(command):
    out = command("demo -n 4000 --device cpu").out
    assert out.startswith("16 clusters of 4,000 nodes")
    assert float(re.search(r"NMI ([\d.]+)", out)[1]) > 0.95


def test_agreement():
    blocks = np.array([0, 0, 0, 1, 1, 1, 2, 2, 2])
    labels = np.array([3, 3, 1, 0, 0, 0, 2, 0, -1])
    nmi = normalized_mutual_info_score(blocks[:-1], labels[:-1])
    assert agreement(blocks, labels) == pytest.approx((6 / 8, nmi))


def test_version(command):
    assert command("--version").out == f"gpumod {version('gpumod-cluster')}\n"
