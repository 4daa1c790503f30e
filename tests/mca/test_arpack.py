"""Large sparse data on the CPU goes to ARPACK, whose answer stands only if it misses nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gpumod import ConvergenceWarning
from gpumod.mca import analyze, eigenpairs
from tests.mca.dense import assert_same_rows, by_svd


def noise(samples, features, density=0.03):
    return sparse.random_array((samples, features), density=density, format="csr", rng=0)


@pytest.fixture
def block_solves(monkeypatch):
    """A list that gains an item for each solve by block Lanczos."""
    calls, solve = [], eigenpairs.solve

    def counted(*arguments, **settings):
        calls.append(settings)
        return solve(*arguments, **settings)

    monkeypatch.setattr(eigenpairs, "solve", counted)
    return calls


@pytest.mark.parametrize("shape", [(500, 320), (320, 500)], ids=["tall", "wide"])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-6), (np.float32, 2e-3)])
def test_a_flat_spectrum_needs_no_block(block_solves, shape, dtype, atol):
    data = noise(*shape).astype(dtype)
    values, components = by_svd(data.toarray(), 5)
    found = analyze(data, 5)
    assert found.converged and not block_solves and found.components.dtype == dtype
    assert_allclose(found.eigenvalues, values, rtol=atol / 100)
    assert_same_rows(found.components, components, atol)
    assert_array_equal(analyze(data, 5).components, found.components)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(130, 90), (90, 130)], ids=["tall", "wide"])
def test_a_repeated_eigenvalue_is_found_as_often_as_it_occurs(shape, seed):
    """Centred copies of one matrix, so that no gap lets rounding bring the repeats to light."""
    part = noise(*shape, 0.1).toarray()
    data = sparse.block_diag([part - part.mean(axis=0)] * 4 + [[[0.1]]], "csr")
    values = by_svd(data.toarray(), 4)[0]
    assert values[0] == pytest.approx(values[3])
    assert_allclose(analyze(data, 4, tol=1e-5, seed=seed).eigenvalues, values, rtol=1e-5)


def test_data_of_low_rank_is_left_to_the_block(block_solves):
    data = sparse.csr_array(np.tile(noise(4, 350, 0.2).toarray(), (90, 1)))
    found = analyze(data, 5)
    assert block_solves and np.count_nonzero(found.eigenvalues) == 3
    assert_allclose(found.components @ found.components.T, np.eye(5), atol=1e-9)


def test_the_limit_on_products_holds():
    with pytest.warns(ConvergenceWarning, match="max_products"):
        assert analyze(noise(500, 320), 4, max_products=9).products <= 10
