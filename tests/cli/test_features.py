"""`gpumod cluster --features`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import gpumod


@pytest.fixture
def truth():
    graph, blocks = gpumod.datasets.planted_partition(400, 3, 8, 0.6, exponent=None, seed=1)
    gpumod.io.write_edges(graph, "edges.csv")
    X = np.eye(3, 5)[blocks] + np.random.default_rng(0).normal(0, 0.2, (400, 5))
    table = pd.DataFrame(X, columns=list("abcde")).assign(paper=range(400), title="untitled")
    table[::-1].to_csv("words.csv", index=False)
    return blocks


OPTIONS = "--features words.csv --id-column paper --drop title"


def test_the_labels_follow_the_features_and_the_log_says_so(command, truth):
    done = command(f"cluster edges.csv {OPTIONS} -k 3 -o labels.csv")
    labels = pd.read_csv("labels.csv")
    assert adjusted_rand_score(truth[labels.node], labels.cluster) > 0.9
    assert "combined graph" in done.err


def test_the_features_are_never_written_over(command, truth):
    before = Path("words.csv").read_bytes()
    command(f"cluster edges.csv {OPTIONS} -o words.csv", status=2)
    assert Path("words.csv").read_bytes() == before


def test_it_is_not_for_points(command, truth):
    assert (
        "--features is for a graph"
        in command(f"cluster words.csv --points {OPTIONS}", status=2).err
    )
