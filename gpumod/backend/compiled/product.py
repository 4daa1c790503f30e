"""The block product. A gathered row is a cache miss, so each is asked for long before its turn."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.compiled.column import multiply_column
from gpumod.backend.compiled.jit import jit, prefetch
from gpumod.backend.compiled.rows import rows_of
from gpumod.backend.compiled.tiles import add_scaled, load, store, tiling, zeros
from gpumod.backend.contract.blocks import Recurrence, check_operands
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import parallel_map

_LINE = 64  # bytes

# Entries between a prefetch and its use: about as many misses as a core can have in flight.
_AHEAD = 32

# Terms that are added one by one. Longer sums, as of a hub's row, are compensated between pieces.
_PIECE = 256

# A thread's task, in entries, of which a row is worth a few. Less would not repay waking a thread.
_TASK_ENTRIES = 1 << 17
_ROW_ENTRIES = 4
_MOST_TASKS = 256


class Prepared(NamedTuple):
    offsets: np.ndarray  # int64
    indices: np.ndarray
    # Held even for an unweighted graph: a value streams in, whereas the column's scale would be a
    # second miss an entry, and a scaled copy of the block would take about as much memory.
    values: np.ndarray
    tasks: list[tuple[int, int]]  # runs of rows
    columns: int


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An empty block that starts on a cache line, so that 16 float32 columns are one miss a row."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    raw = np.empty(size + _LINE, np.uint8)
    start = -raw.ctypes.data % _LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def variant(function: Callable[..., Any], *traits: object) -> Any:
    """`jit`, under a name of its own.

    Numba numbers the cache files of one name as they come, so processes that compile different
    versions at once could load each other's.
    """
    function.__qualname__ = "_".join([function.__name__, *map(str, traits)])
    return jit(function)


def prepare_product(
    matrix: Csr, scale: np.ndarray, dtype: DTypeLike, column_scale: np.ndarray | None
) -> Prepared:
    offsets = rows_of(matrix)[0]
    values = np.empty(matrix.entries, dtype)
    work = offsets + _ROW_ENTRIES * np.arange(len(offsets))
    count = int(np.clip(work[-1] // _TASK_ENTRIES, 1, _MOST_TASKS))
    cuts = np.unique(work.searchsorted(np.arange(count + 1) * work[-1] // count))
    tasks = list(pairwise(cuts.tolist()))

    weights = np.empty(0) if matrix.weights is None else matrix.weights
    scale = np.ascontiguousarray(scale, np.float64)
    column_scale = scale if column_scale is None else np.ascontiguousarray(column_scale, np.float64)
    arrays = (offsets, matrix.indices, weights, scale, column_scale, values)
    scale_entries = _scale_entries(values.dtype)
    parallel_map(lambda rows: scale_entries(*rows, *arrays), tasks)
    return Prepared(offsets, matrix.indices, values, tasks, len(column_scale))


def product(
    prepared: Prepared, vector: np.ndarray | None, block: np.ndarray, fused: Recurrence
) -> np.ndarray:
    offsets, indices, values, tasks, columns = prepared
    dtype = values.dtype
    previous = fused.previous
    shape = (len(offsets) - 1, block.shape[1])
    check_operands((shape[0], columns), vector, block, fused)
    chain = fused.chain
    sums = chain.sums_of(block) if chain else None
    if vector is None:
        vector = np.empty(0, dtype)
        sums = np.zeros(shape[1])
        chain = None
    vector = np.ascontiguousarray(vector, dtype)
    block = np.ascontiguousarray(block, dtype)
    carry = 0.0 if previous is None else fused.carry
    earlier = block if previous is None else np.ascontiguousarray(previous, dtype)
    result = earlier if fused.overwrite and previous is not None else aligned(shape, dtype)
    if not block.size:
        return result
    lanes, edges = tiling(block.shape[1])
    multiply, project = _multiply(lanes, dtype), _project(lanes, dtype)

    def share(rows: tuple[int, int], of: np.ndarray) -> np.ndarray:
        total = np.zeros(of.shape[1])
        project(*rows, edges, vector, of, np.empty(of.shape[1], dtype), total)
        return total

    if sums is None:
        sums = np.sum(parallel_map(lambda rows: share(rows, block), tasks), axis=0)
    arrays = (offsets, indices, values, vector, sums.astype(dtype), block, earlier, result)
    factors = (float(fused.scale), float(fused.shift), float(carry))

    def task(rows: tuple[int, int]) -> Any:
        if shape[1] == 1 and dtype == np.float32:
            multiply_column(*rows, *arrays, *factors)
        else:
            multiply(*rows, edges, *arrays, *factors)
        return share(rows, result) if chain else None  # while these rows are in the cache

    shares = parallel_map(task, tasks)
    if chain:
        chain.result, chain.sums = result, np.sum(shares, axis=0)
    return result


# Indices are cast to unsigned below, which spares Numba's test for a negative one.


@cache
def _scale_entries(dtype: np.dtype) -> Any:
    def scale_entries(
        first: int,
        last: int,
        offsets: Any,
        indices: Any,
        weights: Any,
        scale: Any,
        column_scale: Any,
        values: Any,
    ) -> None:
        final = len(indices) - 1
        for row in range(first, last):
            for entry in range(offsets[row], offsets[row + 1]):
                prefetch(column_scale, indices[np.uint64(min(entry + _AHEAD, final))])
                at = np.uint64(entry)
                value = scale[row] * column_scale[np.uint32(indices[at])]
                values[at] = value * weights[at] if len(weights) else value

    return variant(scale_entries, dtype)


@cache
def _project(lanes: int, dtype: np.dtype) -> Any:
    def project(
        first: int, last: int, edges: Any, vector: Any, block: Any, piece: Any, total: Any
    ) -> None:
        """total += vectorᵀ·block over these rows."""
        width = block.shape[1]
        for start in range(first, last, _PIECE):
            for tile in range(len(edges) - 1):
                column, span = edges[tile], edges[tile + 1] - edges[tile]
                sums = zeros(block, lanes)
                for row in range(start, min(start + _PIECE, last)):
                    own = load(block, row * width + column, span, sums)
                    sums = add_scaled(sums, vector[np.uint64(row)], own)
                store(piece, column, span, sums)
            for column in range(width):
                total[column] += piece[column]

    return variant(project, lanes, dtype)


@cache
def _multiply(lanes: int, dtype: np.dtype) -> Any:
    line = _LINE // dtype.itemsize

    def multiply(
        first: int,
        last: int,
        edges: Any,
        offsets: Any,
        indices: Any,
        values: Any,
        vector: Any,
        along: Any,
        block: Any,
        previous: Any,
        result: Any,
        scale: float,
        shift: float,
        carry: float,
    ) -> None:
        """result = scale·(N·block − vector·alongᵀ) + shift·block + carry·previous, by rows."""
        width, final, zero = block.shape[1], len(indices) - 1, zeros(block, lanes)
        for row in range(first, last):
            for tile in range(len(edges) - 1):
                column, span = edges[tile], edges[tile + 1] - edges[tile]
                entry, end = offsets[np.uint64(row)], offsets[np.uint64(row + 1)]
                total = piece = zero
                while entry < end:
                    stop = min(entry + _PIECE, end)
                    while entry < stop:
                        soon = indices[np.uint64(min(entry + _AHEAD, final))] * width + column
                        for lane in range(0, lanes, line):
                            prefetch(block, soon + min(lane, span - 1))
                        if lanes > 1:
                            prefetch(block, soon + span - 1)
                        at = np.uint64(entry)
                        neighbour = load(block, indices[at] * width + column, span, zero)
                        piece = add_scaled(piece, values[at], neighbour)
                        entry += 1
                    # Kahan's sum: the next piece starts from what this addition rounds away.
                    before, total = total, add_scaled(total, 1.0, piece)
                    piece = add_scaled(piece, -1.0, add_scaled(total, -1.0, before))

                place = row * width + column
                if len(vector):
                    sums = load(along, column, span, zero)
                    total = add_scaled(total, -vector[np.uint64(row)], sums)
                total = add_scaled(zero, scale, total)
                if shift:
                    total = add_scaled(total, shift, load(block, place, span, zero))
                if carry:
                    total = add_scaled(total, carry, load(previous, place, span, zero))
                store(result, place, span, total)

    return variant(multiply, lanes, dtype)
