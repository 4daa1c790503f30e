"""The launches of kernels/dense.cu, lanczos.cu and random.cu."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.blocks import random_scale
from gpumod.backend.contract.device import Array
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu, on_gpu
from gpumod.backend.cuda.launcher import ceil_div
from gpumod.backend.cuda.product import prepare_product, product
from gpumod.backend.cuda.sums import add_partials

# Blocks a multiprocessor, enough to keep its loads in flight.
_BLOCKS = 4

# The rows that are worth another block's partial sums, of a Gram matrix and of a vector.
_GRAM_SLAB = 256
_VECTOR_SLAB = 2048


def random_block(gpu: Gpu, rows: int, width: int, seed: int, dtype: DTypeLike) -> Array:
    block = gpu.xp.empty((rows, width), dtype)
    gpu.launch.each("random_block", block.size, seed, block.size, random_scale(rows), block)
    return block


def gram(gpu: Gpu, left: Array, right: Array) -> np.ndarray:
    symmetric, dtype = left is right, np.promote_types(left.dtype, right.dtype)
    left = gpu.dense(left, dtype)
    right = left if symmetric else gpu.dense(right, dtype)
    rows, height, width = _rows(left, right), left.shape[1], right.shape[1]
    result = _tiled(gpu, "gram", (rows, height, width), left, height, right, width, rows, symmetric)
    return _mirrored(result) if symmetric else result


def joint_gram(gpu: Gpu, first: Array, second: Array | None = None) -> np.ndarray:
    rows, split = _rows(first, second), first.shape[1]
    width = split if second is None else split + second.shape[1]
    blocks = (gpu.dense(first), split, None if second is None else gpu.dense(second))
    return _mirrored(_tiled(gpu, "joint_gram", (rows, width, width), *blocks, width, rows))


def _rows(block: Array, other: Array | None) -> int:
    if other is not None and len(other) != len(block):
        raise ValueError(f"blocks of {len(block)} and {len(other)} rows do not match")
    return len(block)


def _tiled(gpu: Gpu, kernel: str, sizes: tuple[int, int, int], *arguments: Any) -> np.ndarray:
    rows, height, width = sizes
    if not all(sizes):
        return np.zeros((height, width))
    down, across = (ceil_div(side, constant("dense.cu", "TILE")) for side in (height, width))
    slabs = min(ceil_div(rows, _GRAM_SLAB), ceil_div(_BLOCKS * gpu.processors, down * across))
    partial = gpu.xp.empty((slabs, height * width))
    gpu.launch(kernel, (slabs, down, across), *arguments, partial)
    return gpu.to_host(add_partials(gpu, partial)).reshape(height, width)


def _mirrored(upper: np.ndarray) -> np.ndarray:
    return np.triu(upper) + np.triu(upper, 1).T


def rotate(gpu: Gpu, block: Array, coefficients: np.ndarray, plus: Array | None = None) -> Array:
    (rows, depth), width = block.shape, coefficients.shape[1]
    if len(coefficients) != depth or not (plus is None or plus.shape == (rows, width)):
        raise ValueError(f"cannot rotate a block of {block.shape} by {coefficients.shape}")
    result, patch = gpu.xp.empty((rows, width), block.dtype), constant("dense.cu", "PATCH")
    small = gpu.asarray(np.ascontiguousarray(coefficients, block.dtype))
    plus = None if plus is None else gpu.dense(plus)
    threads = ceil_div(rows, patch) * ceil_div(width, patch)
    gpu.launch.each("rotate", threads, gpu.dense(block), rows, depth, small, width, plus, result)
    return result


def unit_rows(gpu: Gpu, block: Array) -> Array:
    result = gpu.xp.empty(block.shape, block.dtype)
    gpu.launch.each("unit_rows", len(block), gpu.dense(block), *block.shape, result)
    return result


def tridiagonalise(
    gpu: Gpu, apply: Callable[[Array], Array], start: Array, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    xp, length = gpu.xp, len(start)
    grid = (min(ceil_div(length, _VECTOR_SLAB), _BLOCKS * gpu.processors),)
    partial, scalars = xp.empty((*grid, 2)), xp.empty((steps + 1, 2))
    vector, previous = gpu.dense(start), None
    for step in range(steps + 1):
        # The last turn only measures what the one before has left.
        image = gpu.dense(apply(vector)) if step < steps else vector
        following, shared = xp.empty_like(vector), (vector, image, length, partial)
        gpu.launch("lanczos_dots", grid, *shared)
        gpu.launch("lanczos_step", grid, *shared, previous, step, scalars, following)
        vector, previous = following, vector
    alphas, lengths = gpu.to_host(scalars).T
    return alphas[:-1], lengths[1:]


class CudaBlocks(Gpu):
    prepare_product = on_gpu(prepare_product)
    product = on_gpu(product)
    random_block = on_gpu(random_block)
    gram = on_gpu(gram)
    joint_gram = on_gpu(joint_gram)
    rotate = on_gpu(rotate)
    unit_rows = on_gpu(unit_rows)
    tridiagonalise = on_gpu(tridiagonalise)
