import numpy as np
import pytest
from pytest import approx

from gpumod.backend import CPU
from gpumod.backend.randomness import Rng
from gpumod.spectral.subspace import full_basis, near_orthonormal_basis, orthonormalise


@pytest.mark.parametrize(("dtype", "condition"), [(np.float32, 1e5), (np.float64, 1e12)])
def test_an_ill_conditioned_block_keeps_its_span(dtype, condition):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(rows, 6)))[0] for rows in (5000, 6))
    block = ((left * np.geomspace(1, 1 / condition, 6)) @ right).astype(dtype)
    basis = orthonormalise(CPU, block).astype(float)
    assert basis.T @ basis == approx(np.eye(6), abs=100 * float(np.finfo(dtype).eps))
    assert np.linalg.svd(left.T @ basis)[1].min() > 0.99


def test_lost_rank_is_dropped_and_then_made_up():
    block = np.zeros((50, 4))
    block[0, :3] = 1
    assert orthonormalise(CPU, block).shape == (50, 1)
    basis = full_basis(CPU, block, 4, Rng(CPU, 0))
    assert basis.T @ basis == approx(np.eye(4))
    assert np.linalg.norm(basis[0]) == approx(1)


def test_only_what_is_new_is_returned():
    random = np.random.default_rng(0)
    known = np.linalg.qr(random.normal(size=(10, 8)))[0]
    basis = orthonormalise(CPU, random.normal(size=(10, 5)), [known])
    whole = np.hstack([known, basis])
    assert whole.T @ whole == approx(np.eye(10))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("condition", [1, 1e5, 1e6, 1e7, 1e12, 1e30])
def test_a_sound_basis_is_near_orthonormal_at_any_condition(dtype, condition):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(rows, 6)))[0] for rows in (5000, 6))
    block = ((left * np.geomspace(1, 1 / condition, 6)) @ right).astype(dtype)
    basis = near_orthonormal_basis(CPU, block, Rng(CPU, 0)).astype(float)
    assert np.linalg.eigvalsh(basis.T @ basis) == approx(np.ones(6), abs=0.5)
    assert np.linalg.norm(left[:, 0] @ np.linalg.qr(basis)[0]) == approx(1, abs=1e-4)
