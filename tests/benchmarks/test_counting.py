"""Counting and timing what a call asks of a GPU."""

import numpy as np
import pytest

import gpumod
from benchmarks.counting import counted
from benchmarks.profiling import kernel_seconds
from gpumod.backend.cuda import gpu


def test_a_known_sequence(cuda):
    with counted(cuda) as counts:
        numbers = cuda.uniform(100, 0)  # a launch into an empty array
        cuda.uniform(0, 0)  # an empty grid is never launched
        doubled = numbers + numbers
        doubled *= 2
        doubled[:5] = 0
        float(doubled[7])
        cuda.to_host(doubled)
        cuda.synchronize()
    cuda.to_host(cuda.uniform(100, 0) + 1)
    assert counts == {"operations": 4, "launches": 1, "waits": 3}


@pytest.mark.parametrize("cuda", ["stand_in"], indirect=True)
def test_a_whole_call_agrees_with_the_stand_ins_own_counts(cuda, stand_in):
    graph = gpumod.datasets.planted_partition(400, 3, device="cuda")[0]
    stand_in.reset()
    with counted(cuda) as counts:
        gpumod.cluster(graph, 3)
    assert counts["launches"] == stand_in.launches > 0
    assert 0.9 * stand_in.operations <= counts["operations"] <= stand_in.operations
    assert 0.7 * stand_in.syncs <= counts["waits"] <= stand_in.syncs


@pytest.mark.parametrize("cuda", ["stand_in"], indirect=True)
def test_the_launches_of_a_bound_kernel_are_counted_and_timed(cuda, stand_in, monkeypatch):
    monkeypatch.setattr(gpu, "LEVEL_ENTRIES", 0)  # or so small a graph's moves go to the CPU
    graph = gpumod.datasets.planted_partition(100, 2, mean_degree=8, device="cuda")[0]
    stand_in.reset()
    with counted(cuda) as counts:
        timed = kernel_seconds(cuda, lambda: gpumod.cluster(graph, resolution=1))
    assert "move_nodes" in timed
    assert counts["launches"] == sum(map(len, timed.values())) == stand_in.launches


def test_each_launch_is_timed_under_its_kernels_name(cuda):
    found = kernel_seconds(cuda, lambda: [cuda.uniform(10_000, seed) for seed in range(3)])
    assert list(found) == ["uniform"] and len(found["uniform"]) == 3
    assert np.all(np.array(found["uniform"]) > 0)
