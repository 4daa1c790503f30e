"""Single kernels under pytest-benchmark, for comparing one version with the next.

pytest benchmarks/bench_kernels.py --benchmark-autosave --benchmark-compare

They run on the GPU if there is one, and otherwise the CPU's steps run at a tenth of the size.
"""

from functools import partial

import numpy as np
import pytest

from benchmarks import kernels, meters
from benchmarks.model import Case
from benchmarks.workloads import PLANTED, WIDTHS, WORKLOADS
from gpumod.backend import CPU, select_backend
from gpumod.backend.contract.moves import Moves
from gpumod.partition.levels import Partition, finest_level
from gpumod.partition.objectives import modularity


@pytest.fixture(scope="module")
def case():
    backend = select_backend("auto", work=2**62)
    with backend.active():
        yield Case(backend, 0.1 if backend.on_host else 1.0)


@pytest.fixture(scope="module")
def network(case):
    return PLANTED["planted-1m"](case)


@pytest.fixture(scope="module")
def bandwidth(case):
    return meters.copy_bandwidth(case.backend)


@pytest.fixture
def timed(benchmark, case, bandwidth):
    """Time a call to its end, and save its floor with the timings."""

    def run(call, floor_bytes):
        benchmark.extra_info["hardware"] = meters.hardware(case.backend)
        benchmark.extra_info["floor_seconds"] = floor_bytes / bandwidth
        call()  # compiles the kernel
        return benchmark(lambda: meters.timed(case.backend, call)[1])

    return run


@pytest.mark.parametrize("width", WIDTHS)
def test_product(timed, case, network, width):
    given = kernels.Product.make(lambda case: network, width, case)
    trial = kernels.our_product(given)
    assert trial.assess(timed(partial(trial.call, None), given.floor_bytes))["error"] < 1e-5


def test_kmeans_step(timed, case):
    given = WORKLOADS["k-means"].make(case)
    trial = kernels.our_kmeans_step(given)
    assert trial.assess(timed(partial(trial.call, None), given.floor_bytes))["error"] < 1e-4


def test_gram(timed, case, network):
    block = kernels.Product.make(lambda case: network, 32, case).block
    gram = timed(lambda: case.backend.gram(block, block), block.nbytes)
    np.testing.assert_allclose(gram, np.eye(32), atol=0.05)


def test_a_sweep_of_moves(timed, case, network):
    level = finest_level(network.matrix)
    start = Partition.of(level, network.truth, network.k)
    arguments = (level, start.labels, start.totals, modularity(level.total), Moves(0, sweeps=1))
    floor = level.links.nbytes + 2 * start.labels.nbytes
    moved = CPU.asarray(timed(lambda: level.backend.move_nodes(*arguments), floor)[0])
    assert 0 < (moved != network.truth).mean() < 0.01  # noise misplaces a few nodes of low degree
