"""Which of the CPU's two backends does a piece of work."""

import sys
from functools import cache

from gpumod.backend.contract.sparse import Backend
from gpumod.backend.reference import CPU
from gpumod.runtime.interrupts import holding_ctrl_c
from gpumod.runtime.limits import LIBRARY_ROOM, has_room

# Loading Numba and its cache takes about as long as NumPy needs for a graph with this many entries.
COMPILED_WORK = 20_000


def host_backend(work: int) -> Backend:
    """The CPU's backend for this many numbers. Small inputs never wait for a compiler."""
    return CPU if work < COMPILED_WORK else compiled_backend()


@cache
def compiled_backend() -> Backend:
    """The first call loads Numba."""
    if "numba" not in sys.modules and not has_room(LIBRARY_ROOM):
        raise MemoryError  # its libraries would fail to load, and be reported as missing
    with holding_ctrl_c():
        from gpumod.backend.compiled import COMPILED

    return COMPILED
