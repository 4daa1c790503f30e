import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gpumod.backend import CPU, select_backend
from gpumod.mca import analyze
from gpumod.samples import rectangular
from gpumod.samples.rectangular import Rectangular
from tests.emulation.arrays import ndarray, upload
from tests.emulation.sparse import _Matrix
from tests.mca.dense import assert_same_rows, blobs, by_definition, placed

pytestmark = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


@pytest.fixture
def data(monkeypatch):
    """A matrix of many bands, with runs of empty rows at both ends and in the middle."""
    monkeypatch.setattr(rectangular, "_MOST_ENTRIES", 100)
    monkeypatch.setattr(rectangular, "_MOST_SPARSE_ROWS", 20)
    data = blobs(203, 9)[0]
    data[:25] = data[90:140] = data[-25:] = 0
    return data


def test_products_match_numpy(device, layout, data):
    backend = select_backend(device)
    matrix = Rectangular.of(CPU, layout(data)).to(backend)
    block = np.random.default_rng(0).standard_normal((9, 3))
    assert len(matrix.bands) > 8
    assert_allclose(backend.to_host(matrix.times(backend.asarray(block))), data @ block)
    image = backend.to_host(matrix.gram_times(backend.asarray(block)))
    assert_allclose(image, data.T @ data @ block)
    assert_allclose(matrix.column_sums(1), data.sum(axis=0))
    assert_allclose(matrix.column_sums(2), (data**2).sum(axis=0))
    assert matrix.first_non_finite() is None


def test_the_first_bad_value_is_found_in_any_band(device, layout, data):
    data[140, 0], data[170, 5] = np.inf, np.nan
    matrix = Rectangular.of(select_backend(device), placed(layout(data), device))
    assert matrix.first_non_finite() == (140, 0, np.inf)


def test_bands_add_up_to_the_same_components(device, layout, data):
    found = analyze(placed(layout(data), device), 3)
    assert_same_rows(found.components, by_definition(data, 3)[1], 1e-7)


def test_a_gpu_is_not_left_to_check_each_band(stand_in, layout, data, monkeypatch):
    backend, checked = select_backend("cuda"), []
    matrix = Rectangular.of(CPU, layout(data)).to(backend)
    monkeypatch.setattr(
        _Matrix, "sum_duplicates", lambda band: checked.append(band._canonical is None)
    )
    matrix.gram_times(backend.xp.ones((9, 2)))
    assert checked == [False] * (0 if matrix.dense else 2 * len(matrix.bands))


def test_the_host_never_waits_for_a_product(stand_in, layout, data):
    backend = select_backend("cuda")
    matrix = Rectangular.of(CPU, layout(data)).to(backend)
    assert len(matrix.bands) > 8
    stand_in.syncs = 0
    matrix.gram_times(backend.xp.ones((9, 2)))
    assert stand_in.syncs == 0


def test_no_copy_of_the_data_is_kept(layout, data):
    matrix = Rectangular.of(CPU, layout(data))
    band = matrix._band(matrix.bands[3], data.dtype)
    assert np.shares_memory(band if matrix.dense else band.data, matrix.values)
    assert matrix.dense or np.shares_memory(band.indices, matrix.indices)


def test_tf32_costs_no_precision(stand_in, layout, monkeypatch):
    def coarse(array):
        if array.dtype != np.float32:
            return array
        return upload((array.get().view(np.int32) & -(1 << 13)).view(np.float32))

    exact = ndarray.__matmul__
    monkeypatch.setattr(ndarray, "__matmul__", lambda a, b: exact(coarse(a), coarse(b)))
    monkeypatch.setenv("CUPY_TF32", "1")
    data = blobs(203, 9)[0].astype(np.float32)
    found = analyze(layout(data), 2, device="cuda")
    assert found.converged and found.scores.dtype == np.float32
    assert_allclose(found.eigenvalues, by_definition(data.astype(float), 2)[0], rtol=2e-5)
    expected = data.astype(float) @ found.components.T
    assert_allclose(found.scores, expected, atol=1e-6 * abs(expected).max())


def test_large_data_on_the_cpu_loads_no_compiler(layout):
    program = f"""if True:
        import sys, gpumod, numpy
        from scipy.sparse import csr_array
        from numpy import asarray
        data = {layout.__name__}(numpy.random.default_rng(0).random((30_000, 20)))
        gpumod.mca.analyze(data, device="cpu"), gpumod.mca.analyze(data)
        assert "numba" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)
