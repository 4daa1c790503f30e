"""The fused block product."""

import mmap
from dataclasses import replace

import numpy as np
import pytest

from gpumod.backend import CPU, Csr, select_backend
from gpumod.backend.compiled import COMPILED
from gpumod.backend.compiled.tiles import tiling
from gpumod.backend.contract.blocks import PLAIN, Chain, Recurrence
from gpumod.backend.cuda import CudaBackend, launcher
from gpumod.backend.cuda.catalogue import source
from tests.backend.cases import MATRICES, assert_matches_twin, dense, matrix
from tests.emulation.arrays import ndarray
from tests.emulation.machine import machine

TOLERANCE = {np.float32: 3e-6, np.float64: 1e-14}
FAR = 2**31 + 5
_NO_RESERVE = 0x4000  # Linux's MAP_NORESERVE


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


def rectangle(rows, columns):
    """Random entries, with an empty row and one that is summed in pieces."""
    kept = np.random.default_rng(0).random((rows, columns)) < 3 / columns
    kept[0] = False
    kept[1] = True
    offsets = np.r_[0, kept.sum(axis=1).cumsum()].astype(np.int32)
    return Csr(CPU, offsets, kept.nonzero()[1].astype(np.int32), None), kept


def multiply_rectangle(backend, csr, scale, column_scale, block, fused):
    prepared = backend.prepare_product(csr, scale, block.dtype, column_scale)
    return backend.product(prepared, None, block, fused)


@pytest.mark.parametrize("width", [3, 12])
@pytest.mark.parametrize(("rows", "columns"), [(40, 9000), (700, 30)])
def test_a_rectangular_product(cuda, rows, columns, width):
    random = np.random.default_rng(1)
    csr, kept = rectangle(rows, columns)
    scale = random.random(rows)
    column_scale = random.random(columns)
    block = random.normal(size=(columns, width)).astype(np.float32)
    previous = random.normal(size=(rows, width)).astype(np.float32)
    arguments = (csr, scale, column_scale, block, Recurrence(1.7, carry=1, previous=previous))
    expected = 1.7 * (scale[:, None] * kept * column_scale) @ block + previous
    on_gpu = assert_matches_twin(cuda, multiply_rectangle, *arguments, tolerance=3e-6)
    for got in (on_gpu, multiply_rectangle(COMPILED, *arguments)):
        np.testing.assert_allclose(got, expected, atol=3e-6 * abs(expected).max())


@pytest.mark.parametrize(
    ("rows", "fused", "message"),
    [
        (40, PLAIN, "30 rows"),
        (30, Recurrence(shift=1), "no shift"),
        (30, Recurrence(carry=1, previous=np.ones((30, 4))), "40 rows"),
    ],
)
def test_a_rectangular_product_refuses_what_does_not_fit(rows, fused, message):
    csr, _ = rectangle(40, 30)
    with pytest.raises(ValueError, match=message):
        multiply_rectangle(COMPILED, csr, np.ones(40), np.ones(30), np.ones((rows, 4)), fused)


def chained(backend, csr, scale, vector, block):
    """Four terms of a recurrence, the later ones in place."""
    prepared, chain = backend.prepare_product(csr, scale, block.dtype), Chain()
    previous, term = block, backend.product(prepared, vector, block, Recurrence(chain=chain))
    for _ in range(3):
        fused = Recurrence(1.5, 0.25, -1, previous, previous is not block, chain)
        previous, term = term, backend.product(prepared, vector, term, fused)
    # The chain's sums are of another block, and must not be used.
    return term, backend.product(prepared, vector, block, Recurrence(chain=chain))


def stars(*leaves):
    """Hubs with this many leaves each, which they share."""
    source = np.repeat(np.arange(len(leaves)), leaves).astype(np.int32)
    target = np.concatenate([len(leaves) + np.arange(count) for count in leaves]).astype(np.int32)
    return CPU.symmetric_csr(source, target, None, len(leaves) + max(leaves))


@pytest.mark.parametrize("width", [1, 19, 68])
def test_a_chain_of_products(cuda, width):
    csr = matrix("hubs", "real")
    assert_matches_twin(cuda, chained, csr, *operands(csr, width, np.float32)[:3], tolerance=1e-5)


def test_hubs_that_are_cut_in_pieces(cuda):
    csr = stars(8192, 16385, 8193, 16384)
    scale, vector, block, _ = operands(csr, 4, np.float32)
    assert_matches_twin(cuda, multiply, csr, scale, vector, block, PLAIN, tolerance=3e-6)


def test_a_chained_product_is_one_operation_and_no_wait(stand_in):
    cuda, csr, chain = select_backend("cuda"), matrix("hubs"), Chain()
    scale, vector, block, _ = map(cuda.asarray, operands(csr, 4, np.float32))
    prepared = cuda.prepare_product(csr.to(cuda), scale, np.float32)
    stand_in.reset()
    for _ in range(5):
        block = cuda.product(prepared, vector, block, Recurrence(chain=chain))
    assert (stand_in.operations, stand_in.syncs) == (6, 0)


@pytest.mark.parametrize(
    ("dtype", "widths"),
    [(np.float32, [*range(1, 36), 68, 130, 260]), (np.float64, [1, 3, 5, 16, 33])],
)
def test_the_compiled_product_at_any_width(dtype, widths):
    for case in MATRICES:
        csr = matrix(*case)
        for width in widths:
            arguments = (csr, *operands(csr, width, dtype)[:3])
            block = arguments[-1].copy()
            both = zip(chained(COMPILED, *arguments), chained(CPU, *arguments), strict=True)
            for got, expected in both:
                slack = 5 * TOLERANCE[dtype] * abs(expected).max()
                np.testing.assert_allclose(got, expected, 0, slack, strict=True)
            np.testing.assert_array_equal(arguments[-1], block)


def test_no_tile_reaches_outside_its_row():
    for width in range(1, 2000):
        lanes, edges = tiling(width)
        spans = np.diff(edges)
        assert (edges[0], edges[-1]) == (0, width)
        assert {1: 1, 8: 4, 16: 8, 32: 8}[lanes] <= spans.min() <= spans.max() <= lanes


def test_the_compiled_product_takes_views_and_refuses_another_size():
    csr = matrix("ragged")
    scale, vector, block, previous = operands(csr, 8, np.float32)
    arguments = (csr, scale, vector, block[:, ::2], Recurrence(carry=2, previous=previous[:, :4]))
    np.testing.assert_allclose(multiply(COMPILED, *arguments), multiply(CPU, *arguments), atol=1e-5)
    with pytest.raises(ValueError, match="333 rows"):
        multiply(COMPILED, csr, scale, vector, block[1:], PLAIN)


def test_the_compiled_sum_of_a_giant_row_does_not_drift():
    csr = stars(2_000_000)
    ones = np.ones(csr.size, np.float32)
    image = multiply(COMPILED, csr, np.ones(csr.size), 0 * ones, 0.1 * ones[:, None], PLAIN)
    assert image[0, 0] == pytest.approx(200_000, rel=5e-6)


def vast(cuda, shape, dtype):
    """An uninitialised array. On the stand-in only the pages that are touched take memory."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    if cuda.xp.ndarray is ndarray:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
        return ndarray(np.frombuffer(pages, dtype).reshape(shape), 0)
    if size > cuda.free_memory():
        pytest.skip("needs a GPU with 20 GB free")
    return cuda.xp.empty(shape, dtype)


def test_a_product_whose_entries_lie_past_32_bits(cuda):
    def far_off(array):
        padded = vast(cuda, FAR + len(array), array.dtype)
        padded[FAR:] = cuda.asarray(array)
        return padded

    near = stars(300, 9000)
    near, ones = replace(near, offsets=near.offsets.astype(np.int64)), np.ones(9002, np.float32)
    far = Csr(cuda, cuda.asarray(near.offsets + FAR), far_off(near.indices), None)
    prepared = cuda.prepare_product(near.to(cuda), cuda.asarray(ones), np.float32)
    prepared = prepared._replace(matrix=far, values=far_off(np.ones(near.entries, np.float32)))
    machine.checked = True
    image = cuda.product(prepared, cuda.asarray(0 * ones), cuda.asarray(ones[:, None]), PLAIN)
    np.testing.assert_array_equal(cuda.to_host(image)[:, 0], near.degrees)


def test_a_gather_from_past_32_bits(cuda):
    xp, width, row = cuda.xp, 1023, FAR // 1023 + 1
    block, sums = vast(cuda, (row + 1, width), np.float32), xp.empty(width)
    block[row] = xp.arange(width, dtype=np.float32)
    entries = xp.asarray([0, 128]), xp.full(128, row, np.int32), xp.ones(128, np.float32)
    machine.checked = True
    piece = xp.zeros(2, np.int32)
    cuda.launch("sum_pieces", (1, 64), *entries, piece, block, width, 16, sums, PACKED=False)
    assert sums.tolist() == [128 * column for column in range(width)]


def rounds_by_warp(monkeypatch, lengths, width, processors):
    """Blocks × warps: the rounds of gathers on light rows, from a kernel that signs each row."""
    stored = "reinterpret_cast<Numbers*>(result)[place] = sum;"
    signed = "sum.at[0] = thread_in_grid(); sum.at[1] = ++taken;" + stored
    code = source("product.cu").replace(stored, signed)
    code = code.replace("const auto finish", "int taken = 0; const auto finish")
    monkeypatch.setattr(launcher, "source", lambda x: code if x == "product.cu" else source(x))
    cuda = CudaBackend(select_backend("cuda").xp, 0)
    cuda.processors, offsets = processors, np.r_[0, lengths.cumsum()].astype(np.int32)
    csr = Csr(CPU, offsets, np.zeros(offsets[-1], np.int32), None).to(cuda)
    ones, block = cuda.xp.ones(len(lengths)), cuda.xp.ones((len(lengths), width), np.float32)
    thread, turn = multiply(cuda, csr, ones, ones, block, PLAIN).get()[:, :2].T.astype(int)
    # The lanes of a warp work in step, so each turn lasts as long as its longest row.
    rounds = np.zeros((thread.max() // 256 * 8 + 8, turn.max() + 1))
    np.maximum.at(rounds, (thread // 32, turn), -(-lengths // 4))
    return rounds.sum(axis=1).reshape(-1, 8)


def test_the_warps_of_a_block_take_turns_with_the_longest_rows(stand_in, monkeypatch):
    lengths = (6 * (1 + np.random.default_rng(0).pareto(1.5, 2**14))).astype(int).clip(max=256)
    rounds = rounds_by_warp(monkeypatch, lengths, 16, processors=2)
    assert rounds.shape == (8, 8) and rounds.max() < 1.4 * rounds.mean()
