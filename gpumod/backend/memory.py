"""Refusing work that cannot fit, and saying the same when memory runs out all the same."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from gpumod.backend import Backend
from gpumod.errors import InsufficientMemory

# Asking the system takes longer than a job of this size does.
_NOT_WORTH_ASKING = 1 << 22

_REMEDY = "Ask for fewer clusters or components, keep the default solver"

# The remedy for a table of edges that one machine cannot hold.
ON_DASK = 'Run it on Dask, with --scheduler ADDRESS or a Dask frame and device="dask"'

Arguments = ParamSpec("Arguments")
Output = TypeVar("Output")


def require_memory(backend: Backend, needed: int, remedy: str = _REMEDY) -> None:
    """Call before a large allocation: on the host, the system may kill rather than refuse."""
    if needed > _NOT_WORTH_ASKING and needed > (free := backend.free_memory()):
        raise _shortage(backend, f"about {_amount(needed)}", free, remedy)


@contextmanager
def memory_guard(backend: Backend, needed: int = 0, remedy: str = _REMEDY) -> Iterator[None]:
    """Work on a device that is expected to need this many more bytes."""
    with backend.active():
        require_memory(backend, needed, remedy)
        free = backend.free_memory()
        try:
            yield
        except InsufficientMemory:
            raise
        except MemoryError:
            raise _shortage(backend, f"over {_amount(max(needed, free))}", free, remedy) from None


def frees_on_shortage(work: Callable[Arguments, Output]) -> Callable[Arguments, Output]:
    """Whoever keeps the exception would otherwise keep every array of the failed work with it.

    A frame cannot be cleared while it runs, so this wraps each function that opens a guard.
    """

    @wraps(work)
    def freeing(*arguments: Arguments.args, **options: Arguments.kwargs) -> Output:
        try:
            return work(*arguments, **options)
        except InsufficientMemory as shortage:
            traceback.clear_frames(shortage.__traceback__)
            if isinstance(shortage.__context__, MemoryError):
                shortage.__context__.__traceback__ = None  # a cleared frame still holds its closure
            raise

    return freeing


def _shortage(backend: Backend, needed: str, free: int, remedy: str) -> InsufficientMemory:
    return InsufficientMemory(
        f"not enough memory on {backend.name}: the job needs {needed} and {_amount(free)} is free. "
        f"{remedy}, or use {backend.roomier}."
    )


def _amount(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"
