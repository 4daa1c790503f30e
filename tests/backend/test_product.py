"""The fused block product, and the dense steps beside it."""

import numpy as np
import pytest

from gpumod.backend import CPU, select_backend
from gpumod.backend.contract.blocks import GRAM_ROWS, PLAIN, Recurrence
from tests.backend.cases import MATRICES, assert_matches_twin, dense, matrix

TOLERANCE = {np.float32: 3e-6, np.float64: 1e-14}


def multiply(backend, csr, scale, vector, block, fused):
    return backend.product(backend.prepare_product(csr, scale, block.dtype), vector, block, fused)


def operands(csr, width, dtype):
    random = np.random.default_rng(0)
    vector = (random.random(csr.size) / csr.size**0.5).astype(dtype)
    block, previous = random.normal(size=(2, csr.size, width)).astype(dtype)
    return (csr.degrees + 1) ** -0.5, vector, block, previous


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [3, 8])
@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_product_with_a_recurrence(cuda, case, width, dtype):
    csr = matrix(*case)
    scale, vector, block, previous = operands(csr, width, dtype)
    fused = Recurrence(1.5, -0.25, 0.75, previous)
    tolerance = TOLERANCE[dtype]
    got = assert_matches_twin(cuda, multiply, csr, scale, vector, block, fused, tolerance=tolerance)

    vector, block, previous = (array.astype(float) for array in (vector, block, previous))
    operator = scale[:, None] * dense(csr) * scale - np.outer(vector, vector)
    expected = 1.5 * operator @ block - 0.25 * block + 0.75 * previous
    np.testing.assert_allclose(got, expected, atol=tolerance * abs(expected).max())


@pytest.mark.parametrize("width", [1, 20, 129, 257, 1100])
def test_any_width(cuda, width):
    csr = matrix("ragged")
    scale, vector, block, _ = operands(csr, width, np.float32)
    assert_matches_twin(cuda, multiply, csr, scale, vector, block, PLAIN, tolerance=3e-6)


@pytest.mark.parametrize("which", ["block", "previous"])
@pytest.mark.parametrize("layout", ["misaligned", "strided"])
def test_views(cuda, which, layout):
    def view(backend, array):
        if layout == "strided":
            return backend.xp.hstack([array, array])[:, :4]
        return backend.xp.concatenate([array[0, :1], array.ravel()])[1:].reshape(array.shape)

    def multiply_views(backend, csr, scale, vector, block, previous):
        if which == "block":
            block = view(backend, block)
        else:
            previous = view(backend, previous)
        return multiply(backend, csr, scale, vector, block, Recurrence(carry=2, previous=previous))

    csr = matrix("ragged")
    assert_matches_twin(cuda, multiply_views, csr, *operands(csr, 4, np.float32), tolerance=3e-6)


def test_float32_survives_weights_that_it_cannot_hold(cuda):
    csr = matrix("hubs", "real")
    csr = csr.reweighted(csr.weights * 1e-90)
    _, vector, block, _ = operands(csr, 4, np.float32)
    scale = (csr.degrees + 1e-90) ** -0.5
    assert_matches_twin(cuda, multiply, csr, scale, vector, block, PLAIN, tolerance=3e-6)


def test_operands_of_another_size_are_refused(cuda):
    csr = matrix("ragged")
    scale, vector, block, _ = map(cuda.asarray, operands(csr, 4, np.float32))
    with pytest.raises(ValueError, match="333 rows"):
        multiply(cuda, csr.to(cuda), scale, vector, block[1:], PLAIN)


def test_the_host_never_waits_for_a_product(stand_in):
    cuda, csr = select_backend("cuda"), matrix("hubs")
    scale, vector, block, _ = map(cuda.asarray, operands(csr, 4, np.float32))
    csr = csr.to(cuda)
    multiply(cuda, csr, scale, vector, block, PLAIN)  # plans the matrix
    stand_in.syncs = 0
    multiply(cuda, csr, scale, vector, block, PLAIN)
    assert stand_in.syncs == 0


@pytest.mark.parametrize("rows", [5, GRAM_ROWS, 2 * GRAM_ROWS + 3])
def test_gram_and_rotate(device, rows):
    backend, random = select_backend(device), np.random.default_rng(0)
    left, right = random.normal(size=(rows, 3)), random.normal(size=(rows, 4))
    blocks = [backend.asarray(block, np.float32) for block in (left, right)]
    np.testing.assert_allclose(backend.gram(*blocks), left.T @ right, atol=1e-3, strict=True)
    rotated = CPU.asarray(backend.rotate(blocks[0], right[:3]))
    np.testing.assert_allclose(
        rotated, (left @ right[:3]).astype(np.float32), atol=1e-5, strict=True
    )
