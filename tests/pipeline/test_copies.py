"""Equal points stay together in the calls that follow a clustering."""

import numpy as np
import pytest

import gpumod


def lattice(seed):
    return np.random.default_rng(seed).integers(0, 4, (300, 3))


@pytest.mark.parametrize("seed", [4, 7, 9])
def test_a_warm_start_on_the_same_points_moves_none(seed):
    graph = gpumod.neighbors(lattice(seed))
    first = gpumod.cluster(graph, resolution=5)
    assert gpumod.cluster(graph, resolution=5, init=first).changes.nodes_moved == 0


def test_a_subgraph_keeps_them_together():
    points = lattice(0)
    inside = gpumod.cluster(gpumod.cluster(gpumod.neighbors(points), 2).subgraph(0), resolution=5)
    rows = points[inside.nodes]
    assert len(np.unique(np.c_[rows, inside.labels], axis=0)) == len(np.unique(rows, axis=0))
