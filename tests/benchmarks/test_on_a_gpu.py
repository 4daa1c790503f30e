"""The GPU rows. On the stand-in, SciPy does the sums of CuPy's and RAFT's solvers."""

import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import clustering, components, kernels, meters, runner
from benchmarks.graphs import Planted
from benchmarks.measure import Options, measure
from benchmarks.model import Workload
from tests.emulation import instruments
from tests.emulation.arrays import upload

GRAPH = Planted(400, 4000, 3)


def raft_eigsh(A, k=6, which="LM", v0=None, ncv=None, maxiter=None, tol=0, seed=None, handle=None):
    assert (A.indptr.dtype, A.indices.dtype, A.dtype) == ("int32", "int32", "float32")
    start = upload(np.random.default_rng(seed).random(A.shape[0], A.dtype))
    return instruments.eigsh(A.get(), k, which=which, v0=start, ncv=ncv, tol=tol)


MOCKS = {
    "pylibraft.common": SimpleNamespace(DeviceResources=lambda: SimpleNamespace(sync=tuple)),
    "pylibraft.sparse.linalg": SimpleNamespace(eigsh=raft_eigsh),
    "rmm": SimpleNamespace(
        mr=SimpleNamespace(
            CudaMemoryResource=object,
            PoolMemoryResource=lambda upstream_mr, initial_pool_size: upstream_mr,
            set_current_device_resource=lambda mr: None,
        ),
        statistics=SimpleNamespace(
            statistics=nullcontext, get_statistics=lambda: SimpleNamespace(peak_bytes=1)
        ),
    ),
}


@pytest.fixture
def measured(cuda, monkeypatch):
    emulated = cuda.xp.ndarray is instruments.ndarray
    if emulated:
        for name, module in MOCKS.items():
            monkeypatch.setitem(sys.modules, name, module)

    def run(make, programs, name):
        program = programs[name]
        if program.needs and not (emulated and program.needs == "pylibraft"):
            pytest.importorskip(program.needs)
        row = {}
        for fields in measure(Workload(make, programs), name, Options("cuda", repeats=1)):
            row |= fields
        assert row["accurate"]
        assert row["device"] == ("cpu" if program.runs_on == "cpu" else cuda.name)
        assert row["peak_bytes"] > 0 or program.runs_on == "cpu"
        assert (row.get("operations", 0) > 0) == (name == "gpumod")
        return row

    return run


PIPELINES = clustering.OURS | clustering.STOCK | clustering.SCIKIT_LEARN


@pytest.mark.parametrize("name", PIPELINES)
def test_clustering(measured, name):
    assert measured(GRAPH, PIPELINES, name)["nmi"] > 0.95


def test_raft_finds_our_eigenvalues(measured):
    ours, theirs = (measured(GRAPH, clustering.SOLVERS, name) for name in ("gpumod", "raft"))
    assert theirs["eigenvalue_sum"] == pytest.approx(ours["eigenvalue_sum"], abs=1e-5)


@pytest.mark.parametrize("name", kernels.PRODUCTS)
def test_product(measured, name):
    row = measured(partial(kernels.Product.make, GRAPH, 16), kernels.PRODUCTS, name)
    assert row["error"] < 1e-5


@pytest.mark.parametrize("name", ["gpumod", "stock"])
def test_kmeans_step(measured, name):
    row = measured(partial(kernels.Blobs.make, 500, 31, 4), kernels.KMEANS_STEPS, name)
    assert row["error"] < 1e-5


@pytest.mark.gpu
@pytest.mark.parametrize("cuda", ["gpu"], indirect=True)
def test_flash_kmeans(measured):
    row = measured(partial(kernels.Blobs.make, 5000, 31, 32), kernels.KMEANS_STEPS, "flash-kmeans")
    assert row["error"] < 1e-2  # it finds distances in TF32


@pytest.mark.parametrize("name", ["gpumod", "pca"])
def test_components(measured, name):
    for make in (partial(components.images, 1000, 40), partial(components.documents, 1000, 60, 6)):
        assert measured(make, components.ANALYSES, name)["residual"] < components.TOLERANCE


def test_the_gpu_is_surveyed(cuda):
    (found,) = runner.survey("auto", 1e-5)
    assert found["device"] == cuda.name and found["copy_bandwidth"] > 0
    assert "compute capability" in meters.hardware(cuda)
