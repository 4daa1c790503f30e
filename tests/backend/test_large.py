"""Positions past 2³¹, in arrays of which only the end is ever touched."""

import mmap

import numpy as np
import pytest

from gpumod.backend import CPU, Csr
from gpumod.backend.contract.blocks import PLAIN
from gpumod.backend.cuda.blocks import Prepared, Schedule
from tests.backend.cases import matrix, run
from tests.backend.test_moves import MIXED, level_of, partition, totals_of
from tests.emulation.arrays import ndarray
from tests.emulation.machine import machine

FAR = 2**31 + 5
_NO_RESERVE = 0x4000  # Linux's MAP_NORESERVE


def vast(cuda, shape, dtype):
    """An uninitialised array. On the stand-in only the pages that are touched take memory."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    if cuda.xp.ndarray is ndarray:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
        return ndarray(np.frombuffer(pages, dtype).reshape(shape), 0)
    if size > cuda.free_memory():
        pytest.skip("needs a GPU with 20 GB free")
    return cuda.xp.empty(shape, dtype)


def far_off(cuda, array):
    padded = vast(cuda, FAR + len(array), array.dtype)
    padded[FAR:] = cuda.asarray(array)
    return padded


def test_rows_whose_entries_lie_past_32_bits(cuda):
    near = matrix("hubs", None, np.int64)
    far = Csr(cuda, cuda.asarray(near.offsets + FAR), far_off(cuda, near.indices), None)
    level, labels = level_of(near), partition(near, 9)
    totals, awake = totals_of(level, labels, 9), np.ones(near.size, bool)

    def steps(backend, level, labels, totals, awake):
        links = near if backend.on_host else far
        level = type(level)(links, level.inner, level.volume, level.size, level.total)
        wishes = backend.best_moves(level, labels, totals, awake, MIXED, False)
        after, woken = backend.apply_moves(level, labels, wishes, totals)
        inside = backend.inside_weights(links, labels)
        return wishes, after.inner, woken, inside, backend.components(links)

    arguments = (level, labels, totals, awake)
    for got, expected in zip(run(cuda, steps, *arguments), steps(CPU, *arguments), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_a_product_whose_entries_lie_past_32_bits(cuda):
    near, ones = matrix("hubs", None, np.int64), np.ones(1323, np.float32)
    far = Csr(cuda, cuda.asarray(near.offsets + FAR), far_off(cuda, near.indices), None)
    schedule = cuda.prepare_product(near.to(cuda), cuda.asarray(ones), np.float32).schedule
    schedule = Schedule(*schedule[:2], schedule.piece_starts + FAR)
    prepared = Prepared(far, far_off(cuda, np.ones(near.entries, np.float32)), schedule)
    machine.checked = True
    image = cuda.product(prepared, cuda.asarray(0 * ones), cuda.asarray(ones[:, None]), PLAIN)
    np.testing.assert_array_equal(cuda.to_host(image)[:, 0], near.degrees)


def test_a_gather_from_past_32_bits(cuda):
    width, row = 1023, FAR // 1023 + 1
    block, sums = vast(cuda, (row + 1, width), np.float32), cuda.xp.empty(width, np.float32)
    block[row] = cuda.xp.arange(width, dtype=np.float32)
    piece = cuda.xp.zeros(1, np.int64), 1, cuda.xp.full(128, row, np.int32)
    machine.checked = True
    values = cuda.xp.ones(128, np.float32)
    cuda.launch.each("sum_pieces", width, *piece, values, block, width, sums, PACKED=False)
    assert sums.tolist() == [128 * column for column in range(width)]
