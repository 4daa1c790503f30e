"""Holding BLAS to one thread, while our own pool has the cores.

BLAS's idle threads spin, against the pool's and against other processes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_held = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """It may be nested, and entered by several threads at once. It never waits.

    The setting belongs to the process, and threadpoolctl lets only the thread that changed it
    change it back. So whoever finds it free sets and restores it, and the rest leave it alone.
    """
    if not _held.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        _held.release()


def blas_is_held() -> bool:
    return _held.locked()


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds; setting them takes microseconds."""
    return ThreadpoolController().select(user_api="blas")
