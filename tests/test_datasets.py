import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.datasets import planted_partition
from tests.oracles import host


@pytest.mark.parametrize(
    ("structure", "inside"), [("community", 0.7 + 0.06), ("anticommunity", 0.06)]
)
def test_the_graph_has_the_shape_asked_for(structure, inside):
    graph, truth = planted_partition(50_000, 5, 10, 0.3, structure=structure)
    edges = graph.to_scipy().tocoo()
    assert not graph.weighted
    assert graph.n_edges == approx(250_000, rel=0.01)
    assert np.bincount(truth).tolist() == [10_000] * 5
    assert (truth[edges.row] == truth[edges.col]).mean() == approx(inside, abs=0.01)
    assert (truth[1:] == truth[:-1]).mean() == approx(0.2, abs=0.02)
    assert np.bincount(edges.row).max() > 80


def test_a_seed_gives_the_same_graph_on_every_device(device):
    (expected, blocks), (graph, truth) = (
        planted_partition(500, 3, seed=4, device=d) for d in ("cpu", device)
    )
    assert graph.device.startswith(device)
    assert (graph.to_scipy() != expected.to_scipy()).nnz == 0
    assert np.array_equal(host(truth), blocks)
    assert (planted_partition(500, 3, seed=5)[0].to_scipy() != expected.to_scipy()).nnz


@pytest.mark.parametrize(
    "options", [{"k": 11}, {"mixing": 2}, {"mean_degree": 0}, {"exponent": 2}, {"sizes": [3, 3]}]
)
def test_bad_input(options):
    with pytest.raises(gpumod.InputError, match=next(iter(options))):
        planted_partition(**{"n": 10, "k": 2} | options)
