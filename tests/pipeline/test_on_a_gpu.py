"""What a whole run asks of a GPU, and that it answers as the CPU does."""

import numpy as np
import pytest
from pytest import approx

import gpumod
from benchmarks import families
from tests.data import public_graph


@pytest.mark.parametrize(
    ("name", "k", "operations", "waits"),
    [
        ("planted", 16, 205, 18),
        ("planted", None, 180, 17),
        ("astro-ph", 16, 270, 22),
        ("astro-ph", None, 375, 53),
        ("power-grid", None, 28, 6),
    ],
)
def test_a_run_keeps_to_its_operations_and_waits(stand_in, name, k, operations, waits):
    """Each budget is at most about a tenth above today's count."""
    if name == "planted":
        graph, _ = gpumod.datasets.planted_partition(20_000, 16)
    else:
        graph = public_graph(name)
    graph = graph.to("cuda")
    stand_in.reset()
    gpumod.cluster(graph, k, device="cuda")
    assert stand_in.operations <= operations and stand_in.syncs <= waits
    assert not stand_in.slow_reductions


def test_equal_parts_keep_to_their_operations_and_waits(stand_in):
    graph, _ = gpumod.datasets.planted_partition(10_000, 16)
    on_host, graph = gpumod.cluster(graph, 16, imbalance=0.03, device="cpu"), graph.to("cuda")
    stand_in.reset()
    on_gpu = gpumod.cluster(graph, 16, imbalance=0.03, device="cuda")
    assert stand_in.operations <= 1210 and stand_in.syncs <= 86
    assert not stand_in.slow_reductions
    assert on_gpu.labels.tolist() == on_host.labels.tolist()


def test_the_nodes_around_hubs_are_packed_as_on_the_cpu(cuda):
    leaves = np.arange(7, 40_007)
    stars = gpumod.Graph.from_edges(leaves % 7, leaves)
    on_host = gpumod.cluster(stars, 3, imbalance=0.03, device="cpu")
    on_gpu = gpumod.cluster(stars, 3, imbalance=0.03, device="cuda")
    assert on_gpu.labels.tolist() == on_host.labels.tolist()


def test_pubmed_is_clustered_as_well_as_on_the_cpu(cuda):
    graph = public_graph("pubmed")
    on_host, on_gpu = (gpumod.cluster(graph, 3, device=name) for name in ("cpu", "cuda"))
    assert on_gpu.modularity == approx(on_host.modularity, abs=0.01)


@pytest.mark.parametrize("seed", [0, 2, 5, 8, 19])
def test_the_verdict_on_noise(cuda, seed):
    graph = families.random_graph(seed, 1500)
    assert gpumod.diagnose(graph, device="cuda").structure == "random"
