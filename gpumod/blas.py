"""Holding BLAS to one thread, while our own pool has the cores.

BLAS's idle threads spin, against the pool's and against other processes.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController


class _Hold:
    """The setting belongs to the process, so the first thread in sets it and the last restores."""

    lock = Lock()
    holders = 0
    limiter: Any = None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """It may be nested, and entered by several threads at once."""
    with _Hold.lock:
        if not _Hold.holders:
            _Hold.limiter = _libraries().limit(limits=1)
        _Hold.holders += 1
    try:
        yield
    finally:
        with _Hold.lock:
            _Hold.holders -= 1
            if not _Hold.holders:
                _Hold.limiter.restore_original_limits()


def blas_is_held() -> bool:
    return _Hold.holders > 0


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds; setting them takes microseconds."""
    return ThreadpoolController().select(user_api="blas")


if hasattr(os, "register_at_fork"):  # a child must not inherit a lock that another thread holds
    os.register_at_fork(after_in_child=lambda: setattr(_Hold, "lock", Lock()))
