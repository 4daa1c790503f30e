"""Positions past 2³¹, in arrays of which only the end is ever touched."""

import mmap
from dataclasses import replace

import numpy as np
import pytest

from gpumod.backend import CPU, Csr
from gpumod.backend.contract.moves import Modularity, Moves
from gpumod.backend.cuda import coarsening
from tests.backend.cases import assert_identical, dense, level_of, matrix, partition, run
from tests.emulation.arrays import ndarray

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


def test_rows_whose_entries_lie_past_32_bits(cuda, monkeypatch):
    near = matrix("hubs", None, np.int64)
    far = Csr(cuda, cuda.asarray(near.offsets + FAR), far_off(cuda, near.indices), None)
    monkeypatch.setattr(
        coarsening, "offset_dtype", lambda entries: np.int64
    )  # as if it stayed as vast

    def steps(backend, level, labels):
        links = near if backend.on_host else far
        level = replace(level, links=links)
        totals = backend.tally(level, labels, 9)
        moved = backend.move_nodes(level, labels, totals, Modularity("Q", 1.0), Moves(0, 2))
        sums = backend.inside_weights(links, labels), backend.neighbour_sums(links, 1.0 * labels)
        return (
            totals,
            moved,
            sums,
            backend.components(links, labels),
            *backend.contract(level, labels, 9),
        )

    arguments = level_of(near), partition(near, 9)
    *got, coarse, groups = run(cuda, steps, *arguments)
    *expected, expected_coarse, expected_groups = steps(CPU, *arguments)
    assert_identical(
        (*got, coarse.totals, groups), (*expected, expected_coarse.totals, expected_groups)
    )
    np.testing.assert_array_equal(dense(coarse.links), dense(expected_coarse.links))
