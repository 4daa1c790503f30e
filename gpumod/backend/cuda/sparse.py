"""The launches of kernels/entries.cu and kernels/components.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Csr
from gpumod.backend.cuda.gpu import Gpu


def entry_rows(gpu: Gpu, matrix: Csr) -> Array:
    rows = gpu.xp.empty(matrix.entries, np.int32)
    gpu.each_row("entry_rows", matrix.offsets, matrix.entries, rows)
    return rows


def inside_weights(gpu: Gpu, matrix: Csr, labels: Array) -> Array:
    sums = gpu.xp.empty(matrix.size)
    arrays = (matrix.indices, matrix.weights, gpu.dense(labels, np.int32), sums)
    gpu.each_row("inside_weights", matrix.offsets, matrix.entries, *arrays)
    return sums


def neighbour_sums(gpu: Gpu, matrix: Csr, values: Array) -> Array:
    sums = gpu.xp.empty(matrix.size)
    arrays = (matrix.indices, matrix.weights, gpu.dense(values, np.float64), sums)
    gpu.each_row("neighbour_sums", matrix.offsets, matrix.entries, *arrays)
    return sums


def components(gpu: Gpu, matrix: Csr, labels: Array | None = None) -> Array:
    n, labels = matrix.size, None if labels is None else gpu.dense(labels, np.int32)
    parent, roots = gpu.xp.empty(n, np.int32), gpu.xp.empty(n, np.int32)
    gpu.launch.each("plant_trees", n, matrix.offsets, n, matrix.indices, labels, parent)
    gpu.each_row("join_trees", matrix.offsets, matrix.entries, matrix.indices, labels, parent)
    gpu.launch.each("find_roots", n, parent, n, roots)
    return roots
