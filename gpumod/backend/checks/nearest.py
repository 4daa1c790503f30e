"""The exact search against the reference, which it must match in every rank."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gpumod.backend import CPU, Backend
from gpumod.backend.contract.nearest import Frame


def checks(backend: Backend) -> Iterator[tuple[str, Callable[[], None]]]:
    """Named checks, each of which raises AssertionError on a mismatch."""
    for dtype in ("float32", "float64"):
        yield f"nearest neighbours, {dtype}", partial(_compare, backend, dtype)


def _compare(backend: Backend, dtype: str) -> None:
    """Several tiles each way. Some rows tie, and some are too far out for float32 to tell apart."""
    rows = np.random.default_rng(0).normal(size=(1100, 19)).astype(dtype)
    rows[:300] = rows[:300].round()
    rows[::5, 0] += 1e5

    def search(on: Backend) -> np.ndarray:
        prepared = on.prepare_search(on.asarray(rows), Frame(on.asarray(np.zeros(19)), 0.5))
        return CPU.asarray(on.nearest(prepared, on.asarray(rows[::4]), 16))

    np.testing.assert_array_equal(search(backend), search(CPU), strict=True)
