import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gpumod.backend import CPU, rectangular, select_backend
from gpumod.backend.rectangular import Rectangular
from gpumod.mca import analyze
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
