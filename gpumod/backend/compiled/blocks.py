"""The steps on tall blocks. Dense work goes to BLAS a slab at a time, so it needs no compiler."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from gpumod.backend.compiled import column
from gpumod.backend.compiled.product import aligned, prepare_product, product, variant
from gpumod.backend.compiled.random import word
from gpumod.backend.contract.blocks import GRAM_ROWS, Recurrence, random_scale
from gpumod.backend.contract.sparse import Csr
from gpumod.backend.reference import random
from gpumod.backend.reference.blocks import ReferenceBlocks
from gpumod.runtime.blas import blas_is_held, one_blas_thread
from gpumod.runtime.threads import parallel_map, slices

# Each task keeps a total of its own, so their number is bounded.
_MOST_TASKS = 64

# Past this width BLAS can share one slab among its own threads, however few slabs there are.
_WIDE = 256

# Fewer random numbers than this are not worth a compiler.
_FEW_NUMBERS = 1 << 20


def _over_slabs(block: np.ndarray, work: Callable[[slice], Any]) -> Any:
    """The sum of `work` over the slabs of a block's rows, in an order fixed by their number."""
    slabs = slices(len(block), GRAM_ROWS) or [slice(0)]
    tasks = [slabs[run] for run in slices(len(slabs), -(-len(slabs) // _MOST_TASKS))]

    def total(task: list[slice]) -> Any:
        return sum(map(work, task))

    if len(tasks) == 1 or (block.shape[1] > _WIDE and not blas_is_held()):
        return sum(map(total, tasks))
    with one_blas_thread():
        return sum(parallel_map(total, tasks))


def _by_slabs(shape: tuple[int, int], like: np.ndarray, fill: Callable[..., Any]) -> np.ndarray:
    """A new block, of which fill(rows, out) writes each slab."""
    return _filled(aligned(shape, like.dtype), like, fill)


def _filled(result: np.ndarray, like: np.ndarray, fill: Callable[..., Any]) -> np.ndarray:
    def work(rows: slice) -> int:
        fill(rows, result[rows])
        return 0

    _over_slabs(like, work)
    return result


@cache
def _draw(dtype: np.dtype) -> Any:
    bits, real = np.finfo(dtype).nmant + 1, dtype.type
    spare, unit = np.uint64(64 - bits), real(2.0**-bits)

    def draw(seed: Any, first: int, centre: Any, scale: Any, numbers: Any) -> None:
        for at in range(len(numbers)):
            numbers[at] = (
                real(np.int64(word(seed, np.uint64(first + at)) >> spare)) * unit - centre
            ) * scale

    return variant(draw, dtype)


def _fill(numbers: np.ndarray, seed: int, centre: float, scale: float) -> np.ndarray:
    draw, real, flat = _draw(numbers.dtype), numbers.dtype.type, numbers.reshape(-1)
    parallel_map(
        lambda run: draw(np.uint64(seed), run.start, real(centre), real(scale), flat[run]),
        slices(len(flat), _FEW_NUMBERS // 4),
    )
    return numbers


class _Full(NamedTuple):
    """A matrix that is over half full. It takes about as much memory dense, and BLAS is quicker."""

    values: np.ndarray

    def __matmul__(self, block: np.ndarray) -> np.ndarray:
        bands = slices(len(block), 1 + _FEW_NUMBERS // len(block))
        with one_blas_thread():
            return np.concatenate(parallel_map(lambda rows: self.values[rows] @ block, bands))


class CompiledBlocks(ReferenceBlocks):
    def prepare_product(
        self,
        matrix: Csr,
        scale: np.ndarray,
        dtype: DTypeLike,
        column_scale: np.ndarray | None = None,
    ) -> object:
        prepared = prepare_product(matrix, scale, dtype, column_scale)
        if column_scale is not None or not matrix.is_dense or prepared.values.dtype != np.float64:
            return prepared
        arrays = prepared.values, matrix.indices, matrix.offsets
        return _Full(sparse.csr_array(arrays, (matrix.size,) * 2).toarray())

    def product(
        self, prepared: Any, vector: np.ndarray | None, block: np.ndarray, fused: Recurrence
    ) -> np.ndarray:
        step = super().product if isinstance(prepared, _Full) else product
        return step(prepared, vector, block, fused)

    def uniform(self, count: int, seed: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        if count < _FEW_NUMBERS:
            return random.uniform(count, seed, dtype)
        return _fill(np.empty(count, dtype), seed, 0, 1)

    def random_block(self, rows: int, width: int, seed: int, dtype: DTypeLike) -> np.ndarray:
        if rows * width < _FEW_NUMBERS:
            return super().random_block(rows, width, seed, dtype)
        return _fill(aligned((rows, width), dtype), seed, 0.5, random_scale(rows))

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return _over_slabs(right, lambda rows: (left[rows].T @ right[rows]).astype(np.float64))

    def joint_gram(self, first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
        plain = super().joint_gram
        return _over_slabs(
            first, lambda rows: plain(first[rows], None if second is None else second[rows])
        )

    def rotate(
        self, block: np.ndarray, coefficients: np.ndarray, plus: np.ndarray | None = None
    ) -> np.ndarray:
        coefficients = np.ascontiguousarray(coefficients, block.dtype)

        def fill(rows: slice, out: np.ndarray) -> None:
            np.matmul(block[rows], coefficients, out=out)
            if plus is not None:
                out += plus[rows]

        return _by_slabs((len(block), coefficients.shape[1]), block, fill)

    def rotate_over(
        self, block: np.ndarray, coefficients: np.ndarray, spent: np.ndarray
    ) -> np.ndarray:
        coefficients = np.ascontiguousarray(coefficients, block.dtype)
        return _filled(spent, block, lambda rows, out: np.matmul(block[rows], coefficients, out))

    def lanczos_step(
        self, vector: np.ndarray, image: np.ndarray, previous: np.ndarray, beta: float
    ) -> tuple[np.ndarray, float, float]:
        if vector.dtype != np.float32:
            return super().lanczos_step(vector, image, previous, beta)
        rest = previous.ravel()
        alpha, length = column.lanczos_step(vector.ravel(), image.ravel(), rest, beta)
        return rest.reshape(vector.shape), alpha, length

    def join(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        def fill(rows: slice, out: np.ndarray) -> None:
            np.concatenate([block[rows] for block in blocks], axis=1, out=out)

        return _by_slabs((len(blocks[0]), sum(x.shape[1] for x in blocks)), blocks[0], fill)

    def unit_rows(self, block: np.ndarray) -> np.ndarray:
        plain = super().unit_rows
        return _by_slabs(block.shape, block, lambda rows, out: np.copyto(out, plain(block[rows])))
