"""The dense steps on tall blocks, and the checks that ship with them."""

import numpy as np
import pytest

from gpumod.backend import CPU, select_backend
from gpumod.backend.checks.blocks import checks
from gpumod.backend.compiled import COMPILED
from gpumod.backend.contract.blocks import GRAM_ROWS
from gpumod.backend.cuda.catalogue import kernels
from gpumod.backend.cuda.launcher import Launcher
from tests.backend.cases import assert_matches_twin

TOLERANCE = {np.float32: 3e-6, np.float64: 1e-14}
SHAPES = [(1, 1, 1), (5, 3, 4), (701, 16, 16), (300, 65, 7), (70, 130, 67), (9, 3, 0), (9, 0, 2)]


def blocks(rows, first, second, dtype):
    random = np.random.default_rng(0)
    left, right = (random.normal(size=(rows, width)).astype(dtype) for width in (first, second))
    left[rows // 2 : rows - 1 : 3] = 0
    return left, right


def steps(backend, left, right):
    small = np.random.default_rng(1).normal(size=(left.shape[1], right.shape[1]))
    return (
        *(backend.gram(left, right), backend.gram(left, left)),
        *(backend.joint_gram(left), backend.joint_gram(left, right)),
        *(backend.rotate(left, small), backend.rotate(left, small, right)),
        *(backend.unit_rows(left), backend.rotate(left[:, ::2], small[::2])),
    )


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_kernels_match_the_reference(cuda, shape, dtype):
    assert_matches_twin(cuda, steps, *blocks(*shape, dtype), tolerance=TOLERANCE[dtype])


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_rotation_may_be_written_over_a_spent_block(backend, is_in_place):
    block, spent = blocks(2 * GRAM_ROWS + 5, 7, 7, np.float64)
    small = np.random.default_rng(1).normal(size=(7, 7))
    expected = block @ small
    with backend.active():
        block = backend.asarray(block)
        spent = block if is_in_place else backend.asarray(spent)
        rotated = backend.rotate_over(block, small, spent)
        np.testing.assert_allclose(CPU.asarray(rotated), expected, atol=1e-12)


def test_a_very_wide_block(cuda):
    left, right = blocks(6, 1201, 2, np.float32)
    got = steps(cuda, cuda.asarray(left), cuda.asarray(right))
    for one, other in zip(got, steps(CPU, left, right), strict=True):
        np.testing.assert_allclose(CPU.asarray(one), other, atol=3e-6 * abs(other).max())


@pytest.mark.parametrize("backend", [CPU, COMPILED], ids=["reference", "compiled"])
@pytest.mark.parametrize(
    "shape", [*SHAPES, (2 * GRAM_ROWS + 3, 260, 257), (70 * GRAM_ROWS, 2, 3)], ids=str
)
def test_the_cpu_matches_the_formulas(backend, shape):
    x, y = (block.astype(float) for block in blocks(*shape, np.float32))
    small, both = np.random.default_rng(1).normal(size=shape[1:]), np.hstack([x, y])
    units = x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-30)
    expected = (x.T @ y, x.T @ x, x.T @ x, both.T @ both, x @ small, x @ small + y, units)
    expected += (x[:, ::2] @ small[::2],)
    for got, wanted in zip(steps(backend, *blocks(*shape, np.float32)), expected, strict=True):
        np.testing.assert_allclose(got, wanted, 0, 3e-6 * abs(wanted).max(initial=0))


def test_a_joint_gram_matrix_is_exact_to_float64(device):
    backend, (left, right) = select_backend(device, work=10**6), blocks(5000, 3, 2, np.float32)
    both = np.hstack([left, right]).astype(float)
    got = backend.joint_gram(backend.asarray(left), backend.asarray(right))
    np.testing.assert_allclose(got, both.T @ both, 0, 1e-10)


def test_blocks_that_do_not_match_are_refused(cuda):
    left, right = map(cuda.asarray, blocks(9, 3, 2, np.float32))
    for step in (cuda.gram, cuda.joint_gram):
        with pytest.raises(ValueError, match="do not match"):
            step(left, right[1:])
    with pytest.raises(ValueError, match="cannot rotate"):
        cuda.rotate(left, np.eye(2))


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_random_blocks_have_the_same_bits(cuda, dtype):
    block = assert_matches_twin(cuda, "random_block", 1001, 3, 2**64 - 1, dtype)
    np.testing.assert_allclose(block.T @ block, np.eye(3), atol=0.1)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("rows", "factor"), [(50, 1), (5000, 1), (50, 0)])
def test_lanczos_matches_the_reference(cuda, rows, factor, dtype):
    def lanczos(backend, diagonal, start):
        return backend.tridiagonalise(lambda vector: diagonal * vector, start, 5)

    diagonal = (factor * np.linspace(1, 2, rows)).astype(dtype)[:, None]
    start = blocks(rows, 1, 1, dtype)[1]
    assert_matches_twin(cuda, lanczos, diagonal, start, tolerance=10 * TOLERANCE[dtype])


def test_the_checks_pass_and_launch_every_kernel(cuda, monkeypatch):
    launched, launch = set(), Launcher.__call__

    def record(self, name, *arguments, **flags):
        launched.add(name)
        launch(self, name, *arguments, **flags)

    monkeypatch.setattr(Launcher, "__call__", record)
    for _, check in checks(cuda):
        check()
    files = ("product.cu", "dense.cu", "lanczos.cu", "random.cu")
    assert launched >= {name for name, kernel in kernels().items() if kernel.file in files}


def test_the_checks_pass_when_compiled_and_notice_a_fault(monkeypatch):
    named = dict(checks(COMPILED))
    for check in named.values():
        check()
    monkeypatch.setattr(COMPILED, "unit_rows", lambda block: 1.001 * CPU.unit_rows(block))
    with pytest.raises(AssertionError):
        named["rotation, float32"]()
