"""The launches of kernels/sums.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.launcher import ceil_div

# Numbers that a thread should add before another block or lane is worth its partial sum.
_THREAD_TERMS = 16

# Blocks a multiprocessor, enough to keep its loads in flight.
_BLOCKS = 4

# The group kernel reads the labels once for each BLOCK_GROUPS of them. Past this a sort is cheaper.
_GROUP_PASSES = 16


def segment_sums(gpu: Gpu, offsets: Array, values: Array) -> Array:
    sums = gpu.xp.empty(len(offsets) - 1)
    values = gpu.dense(values, np.float64)
    gpu.each_row("segment_sums", gpu.dense(offsets), len(values), values, None, sums)
    return sums


def group_sums(gpu: Gpu, labels: Array, values: Array, count: int) -> Array:
    xp = gpu.xp
    labels, values = gpu.dense(labels, np.int32), gpu.dense(values, np.float64)
    passes = ceil_div(count, constant("sums.cu", "BLOCK_GROUPS"))
    if passes > _GROUP_PASSES:
        order = labels.argsort()  # stable
        offsets, sums = xp.empty(count + 1, np.int64), xp.empty(count)
        gpu.launch.each("find_groups", count + 1, labels, order, len(labels), count, offsets)
        gpu.each_row("segment_sums", offsets, len(values), values, order, sums)
        return sums
    partial = xp.empty((_slabs(gpu, len(labels), constant("sums.cu", "THREADS")), count))
    gpu.launch("group_sums", (len(partial), passes), labels, values, len(labels), count, partial)
    return add_partials(gpu, partial)


def add_partials(gpu: Gpu, partial: Array) -> Array:
    """The sum of the float64 rows that the blocks of a kernel left."""
    rows, width = partial.shape
    if rows == 1:
        return partial[0]
    span = max(1, constant("sums.cu", "THREADS") // ceil_div(rows, _THREAD_TERMS))
    sums = gpu.xp.empty(width)
    gpu.launch("column_sums", (ceil_div(width, span),), partial, None, rows, width, span, sums)
    return sums


def _slabs(gpu: Gpu, length: int, at_once: int) -> int:
    """How many blocks share a sum, when a block reads `at_once` of its terms at a time."""
    return max(1, min(length // (at_once * _THREAD_TERMS), _BLOCKS * gpu.processors))
