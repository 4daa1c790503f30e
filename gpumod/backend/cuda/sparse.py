"""The launches of kernels/entries.cu and kernels/components.cu."""

import numpy as np

from gpumod.backend.cuda.card import Card
from gpumod.backend.structures import Array, Csr


def entry_rows(card: Card, matrix: Csr) -> Array:
    rows = card.xp.empty(matrix.entries, np.int32)
    card.each_row("entry_rows", matrix.offsets, matrix.entries, rows)
    return rows


def inside_weights(card: Card, matrix: Csr, labels: Array) -> Array:
    sums = card.xp.empty(matrix.size)
    arrays = (matrix.indices, matrix.weights, card.dense(labels, np.int32), sums)
    card.each_row("inside_weights", matrix.offsets, matrix.entries, *arrays)
    return sums


def components(card: Card, matrix: Csr) -> Array:
    n = matrix.size
    parent, roots = card.xp.empty(n, np.int32), card.xp.empty(n, np.int32)
    card.launch.each("plant_trees", n, matrix.offsets, n, matrix.indices, parent)
    card.each_row("join_trees", matrix.offsets, matrix.entries, matrix.indices, parent)
    card.launch.each("find_roots", n, parent, n, roots)
    return roots
