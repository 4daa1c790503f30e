"""Refusing work that cannot fit, and saying the same when memory runs out all the same."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from gpumod.backend import Backend
from gpumod.errors import InsufficientMemory

# Asking the system takes longer than a job of this size does.
_NOT_WORTH_ASKING = 1 << 20


def require_memory(backend: Backend, needed: int) -> None:
    """Call before a large allocation: on the host, the system may kill rather than refuse."""
    if needed > _NOT_WORTH_ASKING and needed > (free := backend.free_memory()):
        raise _shortage(backend, f"about {_amount(needed)}", free)


@contextmanager
def memory_guard(backend: Backend, needed: int = 0) -> Iterator[None]:
    """Work on a device that is expected to need this many more bytes."""
    with backend.active():
        require_memory(backend, needed)
        free = backend.free_memory()
        try:
            yield
        except MemoryError as error:
            # Whoever keeps the exception would keep every array of the failed work with it.
            traceback.clear_frames(error.__traceback__)
            if isinstance(error, InsufficientMemory):
                raise
            raise _shortage(backend, f"over {_amount(max(needed, free))}", free) from None


def _shortage(backend: Backend, needed: str, free: int) -> InsufficientMemory:
    elsewhere = "a machine with more" if backend.name == "cpu" else "a larger GPU or device cpu"
    return InsufficientMemory(
        f"not enough memory on {backend.name}: the job needs {needed} and {_amount(free)} is free. "
        f"Ask for fewer clusters or components, keep the default solver, or use {elsewhere}."
    )


def _amount(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"
