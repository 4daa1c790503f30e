"""The launches of kernels/product.cu."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.blocks import Recurrence
from gpumod.backend.contract.device import Array
from gpumod.backend.contract.graphs import Csr
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu, on_gpu
from gpumod.backend.cuda.sums import project

# Rows are sorted by length within windows of this many. A warp's rows then end together, and
# neighbours in a well-numbered graph still meet in the cache.
_WINDOW = 1024

_PACK_BYTES = 16


class Schedule(NamedTuple):
    """How a matrix's rows are shared among threads, at any width."""

    order: Array  # (n,) int32: the rows as they are taken
    piece_ends: Array  # (n,) int64: the number of pieces up to and including each row's
    piece_starts: Array  # int64: the first entry of each piece


class Prepared(NamedTuple):
    matrix: Csr
    # Held even for an unweighted graph: a value streams in as 4 or 8 bytes, whereas looking up
    # the column's scale would cost every entry a second gather, of a 32-byte sector.
    values: Array
    schedule: Schedule


def prepare_product(gpu: Gpu, matrix: Csr, scale: Array, dtype: DTypeLike) -> Prepared:
    if "schedule" not in matrix.plans:
        matrix.plans["schedule"] = _schedule(gpu, matrix)
    values = gpu.xp.empty(matrix.entries, dtype)
    arrays = (matrix.indices, matrix.weights, gpu.dense(scale, np.float64), values)
    gpu.each_row("scale_entries", matrix.offsets, matrix.entries, *arrays)
    return Prepared(matrix, values, matrix.plans["schedule"])


def _schedule(gpu: Gpu, matrix: Csr) -> Schedule:
    xp, counts, piece = gpu.xp, matrix.counts, constant("product.cu", "PIECE")
    window = xp.arange(matrix.size, dtype=np.int32) // _WINDOW
    order = (window * (piece + 1) - xp.minimum(counts, piece)).argsort().astype(np.int32)
    ends = xp.cumsum(xp.maximum(counts - 1, 0) // piece, dtype=np.int64)
    pieces = xp.arange(int(ends[-1]))
    rows = xp.searchsorted(ends, pieces, side="right")
    starts = matrix.offsets[rows + 1] - (ends[rows] - pieces) * piece
    gpu.synchronize()  # the next user of the plan may be on another stream
    return Schedule(order, ends, starts)


def product(gpu: Gpu, prepared: Prepared, vector: Array, block: Array, fused: Recurrence) -> Array:
    matrix, values, (order, piece_ends, piece_starts) = prepared
    block, vector = gpu.dense(block), gpu.dense(vector, block.dtype)
    previous = None if fused.previous is None else gpu.dense(fused.previous, block.dtype)
    rows, width = block.shape
    if not rows == len(vector) == matrix.size or not (
        previous is None or previous.shape == block.shape
    ):
        raise ValueError(f"the product's operands must all have {matrix.size} rows and one width")
    result = gpu.xp.empty(block.shape, block.dtype)
    if not width:
        return result

    addresses = [array.data.ptr for array in (block, previous) if array is not None]
    packed = all(at % _PACK_BYTES == 0 for at in (width * block.itemsize, *addresses))
    packs = width * block.itemsize // _PACK_BYTES if packed else width

    along = project(gpu, vector, block)
    pieces = len(piece_starts)
    piece_sums = gpu.xp.empty((pieces, width), block.dtype)
    gpu.launch.each(
        "sum_pieces",
        pieces * packs,
        *(piece_starts, pieces, matrix.indices, values, block, width, piece_sums),
        PACKED=packed,
    )
    gpu.launch.each(
        "product",
        rows * packs,
        *(matrix.offsets, rows, matrix.indices, values, order, piece_ends, piece_sums),
        *(vector, along, block, previous, width, fused.scale, fused.shift, fused.carry, result),
        PACKED=packed,
    )
    return result


class CudaBlocks(Gpu):
    prepare_product = on_gpu(prepare_product)
    product = on_gpu(product)
