"""No public path asks CuPy for a reduction that it would spend seconds compiling."""

import numpy as np
import pytest
from scipy import sparse

import gpumod
from gpumod.backend import select_backend
from gpumod.backend.cuda.gpu import LEVEL_ENTRIES
from gpumod.report import render_report


@pytest.fixture
def graph(stand_in):
    """Weighted, built from arrays of the GPU, and large enough for its moves to stay there."""
    planted, _ = gpumod.datasets.planted_partition(2000, 4, mean_degree=40)
    edges = sparse.triu(planted.to_scipy()).tocoo()
    weights = np.random.default_rng(0).lognormal(0, 1, edges.nnz)
    columns = map(select_backend("cuda").asarray, (edges.row, edges.col, weights))
    graph = gpumod.Graph.from_edges(*columns)
    assert graph.adjacency.entries >= LEVEL_ENTRIES
    return graph


@pytest.mark.parametrize(
    "options",
    [
        {"max_k": 3},
        {"resolution": 2.0},
        {"init": {node: node % 4 for node in range(1500)}},
        {"k": 2, "structure": "anticommunity"},
    ],
    ids=lambda options: [*options][-1],
)
def test_clustering(graph, stand_in, options):
    assert gpumod.cluster(graph, **options).device == "cuda:0"
    assert stand_in.slow_reductions == []


def test_the_report_with_its_hierarchy_and_confidence(graph, stand_in):
    assert "on cuda:0" in render_report(gpumod.cluster(graph))
    assert stand_in.slow_reductions == []


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_mca(stand_in, kind):
    data = kind(np.random.default_rng(0).random((200, 12)).round())
    found = gpumod.mca.analyze(data, 2, device="cuda")
    assert found.device == "cuda:0" and found.cluster(3).max() == 2
    assert stand_in.slow_reductions == []
