"""The steps on tall blocks against the reference, on inputs that reach each of their kernels."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from gpumod.backend import CPU, Array, Backend, Csr
from gpumod.backend.contract.blocks import Chain, Recurrence

_NODES = 9000  # enough for a hub that is summed in pieces
_MANY_NUMBERS = 1 << 20  # the compiled backend leaves fewer to NumPy

# The error allowed, in rounding errors of the largest number in a result.
_SLACK = 200


def checks(backend: Backend) -> Iterator[tuple[str, Callable[[], None]]]:
    """Named checks, each of which raises AssertionError on a mismatch."""
    steps: dict[str, Callable[..., Any]] = {
        "random numbers": _random,
        "product, 1 column": partial(_products, width=1),
        "product, 16 columns": partial(_products, width=16),
        "rectangular product": _rectangular_product,
        "Gram matrices": _grams,
        "rotation": _rotation,
        "Lanczos": _lanczos,
    }
    for dtype in ("float32", "float64"):
        for name, step in steps.items():
            slack = 0 if step is _random else _SLACK * float(np.finfo(dtype).eps)
            yield f"{name}, {dtype}", partial(_compare, backend, step, np.dtype(dtype), slack)


def _compare(backend: Backend, step: Callable[..., Any], dtype: np.dtype, slack: float) -> None:
    with backend.active():
        results = [CPU.asarray(result) for result in step(backend, dtype)]
    for got, expected in zip(results, step(CPU, dtype), strict=True):
        limit = slack * np.abs(expected).max()
        np.testing.assert_allclose(got, expected, 0, limit, equal_nan=False, strict=True)


@cache
def _graph() -> Csr:
    """A star, a smaller hub and random edges."""
    rng, others = np.random.default_rng(0), np.arange(2, _NODES)
    source = np.r_[0 * others, np.ones(300), rng.choice(others, _NODES)].astype(np.int32)
    target = np.r_[others, others[:300], rng.choice(others, _NODES)].astype(np.int32)
    kept = source != target
    return CPU.symmetric_csr(source[kept], target[kept], 1 + rng.random(kept.sum()), _NODES)


def _block(backend: Backend, rows: int, width: int, dtype: np.dtype) -> Array:
    return backend.asarray(CPU.random_block(rows, width, width, dtype))


def _operator(backend: Backend, dtype: np.dtype) -> Callable[..., Array]:
    graph = _graph()
    prepared = backend.prepare_product(
        graph.to(backend), backend.asarray(graph.degrees**-0.5), dtype
    )
    vector = backend.asarray(np.sqrt(graph.degrees / graph.total), dtype)
    return partial(backend.product, prepared, vector)


def _random(backend: Backend, dtype: np.dtype) -> list[Array]:
    seed = 2**64 - 3
    return [
        backend.uniform(_MANY_NUMBERS, seed, dtype),
        backend.random_block(_MANY_NUMBERS // 3 + 1, 3, seed, dtype),
    ]


def _products(backend: Backend, dtype: np.dtype, width: int) -> list[Array]:
    apply, block, chain = _operator(backend, dtype), _block(backend, _NODES, width, dtype), Chain()
    first = apply(block, Recurrence(1.5, 0.5, chain=chain))
    return [first, apply(first, Recurrence(2, -0.5, -1, block, overwrite=True, chain=chain))]


def _rectangular_product(backend: Backend, dtype: np.dtype) -> list[Array]:
    """Of the graph's first rows alone."""
    graph = _graph()
    rows = CPU.chosen_rows(graph, np.arange(_NODES // 3), np.arange(_NODES, dtype=np.int32))
    scale = backend.asarray(graph.degrees**-0.5)
    prepared = backend.prepare_product(rows.to(backend), scale[: rows.size], dtype, scale)
    adding = Recurrence(1.7, carry=1, previous=_block(backend, rows.size, 16, dtype))
    return [backend.product(prepared, None, _block(backend, _NODES, 16, dtype), adding)]


def _grams(backend: Backend, dtype: np.dtype) -> list[Array]:
    left, right = _block(backend, 5000, 70, dtype), _block(backend, 5000, 5, dtype)
    return [backend.gram(left, left), backend.gram(left, right), backend.joint_gram(left, right)]


def _rotation(backend: Backend, dtype: np.dtype) -> list[Array]:
    block, plus = _block(backend, 5001, 18, dtype), _block(backend, 5001, 7, dtype)
    coefficients = CPU.random_block(18, 7, 0, np.float64)
    return [backend.rotate(block, coefficients, plus), backend.unit_rows(block)]


def _lanczos(backend: Backend, dtype: np.dtype) -> list[Array]:
    apply = partial(_operator(backend, dtype), fused=Recurrence())
    return [np.concatenate(backend.tridiagonalise(apply, _block(backend, _NODES, 1, dtype), 4))]
