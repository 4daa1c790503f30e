"""The launches of kernels/sums.cu."""

import numpy as np

from gpumod.backend.cuda.card import Card
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.launcher import ceil_div
from gpumod.backend.structures import Array

# Numbers that a thread should add before another block or lane is worth its partial sum.
_THREAD_TERMS = 16

# Blocks a multiprocessor, enough to keep its loads in flight.
_BLOCKS = 4

# The group kernel reads the labels once for each BLOCK_GROUPS of them. Past this a sort is cheaper.
_GROUP_PASSES = 16


def segment_sums(card: Card, offsets: Array, values: Array) -> Array:
    sums = card.xp.empty(len(offsets) - 1)
    values = card.dense(values, np.float64)
    card.each_row("segment_sums", card.dense(offsets), len(values), values, sums)
    return sums


def group_sums(card: Card, labels: Array, values: Array, count: int) -> Array:
    xp = card.xp
    labels, values = card.dense(labels, np.int32), card.dense(values, np.float64)
    passes = ceil_div(count, constant("sums.cu", "BLOCK_GROUPS"))
    if passes > _GROUP_PASSES:
        order = labels.argsort()  # stable
        offsets = xp.searchsorted(labels[order], xp.arange(count + 1))
        return segment_sums(card, offsets, values[order])
    partial = xp.empty((_slabs(card, len(labels), constant("sums.cu", "THREADS")), count))
    card.launch("group_sums", (len(partial), passes), labels, values, len(labels), count, partial)
    return add_partials(card, partial)


def project(card: Card, vector: Array, block: Array) -> Array:
    """vectorᵀ·block, in float64."""
    rows, width = block.shape
    threads = constant("sums.cu", "THREADS")
    span = min(width, threads)
    partial = card.xp.empty((_slabs(card, rows, threads // span), width))
    grid = (ceil_div(width, span), len(partial))
    card.launch("column_sums", grid, block, vector, rows, width, span, partial)
    return add_partials(card, partial)


def add_partials(card: Card, partial: Array) -> Array:
    """The sum of the float64 rows that the blocks of a kernel left."""
    rows, width = partial.shape
    if rows == 1:
        return partial[0]
    span = max(1, constant("sums.cu", "THREADS") // ceil_div(rows, _THREAD_TERMS))
    sums = card.xp.empty(width)
    card.launch("column_sums", (ceil_div(width, span),), partial, None, rows, width, span, sums)
    return sums


def _slabs(card: Card, length: int, at_once: int) -> int:
    """How many blocks share a sum, when a block reads `at_once` of its terms at a time."""
    return max(1, min(length // (at_once * _THREAD_TERMS), _BLOCKS * card.processors))
