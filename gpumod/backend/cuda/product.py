"""The launches of kernels/product.cu."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.blocks import Recurrence, check_operands
from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Csr
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.launcher import ceil_div

_PACK_BYTES = 16


class Schedule(NamedTuple):
    """How a matrix's rows are shared among threads, at any width. All are int32."""

    order: Array  # the rows as they are taken
    # These stay on the host, so that a plan is complete for any stream once it has been made.
    heavy: np.ndarray  # (row, its first piece), the longest row first
    pieces: np.ndarray  # (row, number)


class Prepared(NamedTuple):
    matrix: Csr
    # Held even for an unweighted graph: a value streams in as 4 or 8 bytes, whereas looking up
    # the column's scale would cost every entry a second gather, of a 32-byte sector.
    values: Array
    order: Array
    heavy: Array | None
    pieces: Array | None
    columns: int


def _size(name: str) -> int:
    return constant("product.cu", name)


def prepare_product(
    gpu: Gpu, matrix: Csr, scale: Array, dtype: DTypeLike, column_scale: Array | None = None
) -> Prepared:
    if "schedule" not in matrix.plans:
        matrix.plans["schedule"] = _schedule(gpu, matrix)
    order, *tables = matrix.plans["schedule"]
    values = gpu.xp.empty(matrix.entries, dtype)
    scale = gpu.dense(scale, np.float64)
    column_scale = scale if column_scale is None else gpu.dense(column_scale, np.float64)
    arrays = (matrix.indices, matrix.weights, scale, column_scale, values)
    gpu.each_row("scale_entries", matrix.offsets, matrix.entries, *arrays)
    heavy, pieces = (gpu.asarray(table) if len(table) else None for table in tables)
    return Prepared(matrix, values, order, heavy, pieces, len(column_scale))


def _schedule(gpu: Gpu, matrix: Csr) -> Schedule:
    order = gpu.xp.empty(matrix.size, np.int32)
    found = gpu.xp.zeros((1 + min(matrix.size, matrix.entries // _size("LIGHT")), 2), np.int32)
    gpu.launch.each("order_rows", matrix.size, matrix.offsets, matrix.size, order, found)
    found = gpu.to_host(found)
    rows, lengths = found[1 : 1 + found[0, 0]].T
    longest = np.lexsort((rows, -lengths))
    rows, further = rows[longest], (lengths[longest] - 1) // _size("PIECE")
    firsts = np.cumsum(further) - further
    numbers = 1 + np.arange(further.sum()) - firsts.repeat(further)
    heavy, pieces = np.c_[rows, firsts], np.c_[rows.repeat(further), numbers]
    return Schedule(order, heavy.astype(np.int32), pieces.astype(np.int32))


def product(
    gpu: Gpu, prepared: Prepared, vector: Array | None, block: Array, fused: Recurrence
) -> Array:
    """One launch in a chain or with no vector, unless the matrix has a giant hub."""
    matrix, values, order, heavy, pieces, columns = prepared
    xp = gpu.xp
    rows = matrix.size
    width = block.shape[1]
    check_operands((rows, columns), vector, block, fused)
    chain = None if vector is None else fused.chain
    sums = chain.sums_of(block) if chain else None
    block = gpu.dense(block)
    vector = None if vector is None else gpu.dense(vector, block.dtype)
    previous = None if fused.previous is None else gpu.dense(fused.previous, block.dtype)
    is_in_place = fused.overwrite and previous is not None
    result = previous if is_in_place else xp.empty((rows, width), block.dtype)
    if not width:
        return result

    addresses = [array.data.ptr for array in (block, previous) if array is not None]
    packed = all(at % _PACK_BYTES == 0 for at in (width * block.itemsize, *addresses))
    packs = width * block.itemsize // _PACK_BYTES if packed else width
    spans = ceil_div(packs, _size("SPAN"))
    span, heavy_rows = ceil_div(packs, spans), 0 if heavy is None else len(heavy)
    # No more blocks than run at once, as each begins by adding up the sums that all of them left.
    resident = max(1, _size("BLOCKS") * gpu.processors // spans)
    blocks = min(ceil_div(rows, _size("THREADS")) + heavy_rows, resident)

    if sums is None and vector is not None:
        sums = xp.empty((blocks, width))
        summed = ceil_div(width, spans)
        grid = (ceil_div(width, summed), blocks)
        gpu.launch("column_sums", grid, block, vector, rows, width, summed, sums)
    piece_sums = None
    if pieces is not None:
        piece_sums = xp.empty((len(pieces), width))
        arguments = (matrix.offsets, matrix.indices, values, pieces, block, width, span, piece_sums)
        gpu.launch("sum_pieces", (len(pieces), spans), *arguments, PACKED=packed)
    next_sums = xp.empty((blocks, width)) if chain else None
    gpu.launch(
        "product",
        (blocks, spans),
        *(matrix.offsets, rows, matrix.indices, values, order, heavy, heavy_rows, piece_sums),
        *(vector, sums, 0 if sums is None else len(sums), block, previous, width, span),
        *(fused.scale, fused.shift, fused.carry, result, next_sums),
        PACKED=packed,
    )
    if chain:
        chain.result, chain.sums = result, next_sums
    return result
