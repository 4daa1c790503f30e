"""Equal rows share a label."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import gpumod
from gpumod.backend import CPU
from tests.points.cases import BLOBS, POINTS

# One row occurs 400 times, and 40 others twice.
PICKED = np.random.default_rng(0).permutation(np.r_[0:150, [0] * 399, 1:41])


def is_split(labels, picked=PICKED):
    return len({*zip(picked, CPU.asarray(labels).tolist(), strict=True)}) > len({*picked})


@pytest.fixture(scope="module")
def graph():
    return gpumod.neighbors(POINTS[PICKED], device="cpu")


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": 3},
        {"k": 12},
        {"k": 140},
        {"k": 60, "method": "normalized"},
        {"resolution": 3, "max_k": 9},
        {"resolution": 3, "max_size": 500},
        {"resolution": 3, "min_size": 8},
    ],
    ids=str,
)
def test_copies_that_the_graph_alone_would_part(graph, options):
    assert is_split(gpumod.cluster(replace(graph, copies=None), **options).labels)
    result = gpumod.cluster(graph, **options)
    assert not is_split(result.labels)
    assert len({*result.labels}) == result.k == options.get("k", result.k)
    assert result.sizes.max() <= options.get("max_size", len(PICKED))
    assert result.sizes.min() >= options.get("min_size", 1)
    assert result.modularity == pytest.approx(gpumod.score(graph, result.labels).modularity)
    assert len(result.embedding) == len(PICKED)


def test_on_each_device_beside_rows_with_no_edge(device):
    picked = np.r_[150, 150, 0:150:3, [0] * 90]
    graph = gpumod.neighbors(np.r_[POINTS, [[0] * 6]][picked], 5, "cosine", device=device)
    result = gpumod.cluster(graph, 8)
    assert not is_split(result.labels, picked) and result.k == 8 and result.labels[0] == -1


def test_a_sweep_and_a_warm_start(graph):
    assert not any(is_split(each.labels) for each in gpumod.sweep(graph, [6, 12]))
    parted = gpumod.cluster(replace(graph, copies=None), resolution=3)
    assert not is_split(gpumod.cluster(graph, resolution=3, init=parted).labels)


def test_a_bound_or_k_comes_first(graph):
    bounded = gpumod.cluster(graph, min_size=5, max_size=100)
    assert 5 <= bounded.sizes.min() <= bounded.sizes.max() <= 100
    assert not is_split(bounded.labels[PICKED > 0], PICKED[PICKED > 0])
    tight = gpumod.cluster(graph, max_size=5)
    assert tight.sizes.max() == 5 and not is_split(tight.labels[PICKED > 0], PICKED[PICKED > 0])
    assert gpumod.cluster(graph, 151).k == 151


def test_the_copies_do_not_use_up_the_clusters(graph):
    labels = gpumod.cluster(graph, 4).labels
    rare = BLOBS[PICKED] != BLOBS[0]
    assert not is_split(labels) and adjusted_rand_score(BLOBS[PICKED][rare], labels[rare]) > 0.7


@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
def test_the_estimator(affinity):
    model = gpumod.SpectralModularity(30, affinity=affinity, random_state=0).fit(POINTS[PICKED])
    assert not is_split(model.labels_) and model.n_clusters_ == 30
