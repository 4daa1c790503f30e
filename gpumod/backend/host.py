"""Which of the CPU's two backends does a piece of work."""

import os
import sys
from functools import cache

from gpumod.backend.contract.sparse import Backend
from gpumod.backend.reference import CPU
from gpumod.runtime.interrupts import holding_ctrl_c
from gpumod.runtime.limits import LIBRARY_ROOM, has_room

# Loading Numba and its cache takes about as long as NumPy needs for a graph with this many entries.
COMPILED_WORK = 20_000

# Compiling the steps of one job takes about as long as NumPy needs for a graph with this many.
COMPILER_WORK = 6_000_000

# In the course of a job, moves read each of the graph's entries about this many times.
_READINGS = 4

WAIT = "GPUMOD_WAIT_FOR_COMPILER"


def host_backend(work: int) -> Backend:
    """The CPU's backend for this many numbers. No job waits longer than NumPy would take.

    If the steps have yet to be compiled, another process does that. But once NumPy has cost this
    process as much as the compiler would, it waits.
    """
    if work < COMPILED_WORK:
        return CPU
    compiled = compiled_backend()
    if compiled is CPU:
        return CPU
    from gpumod.backend.compiled import warming

    warming.check_cache()
    if os.environ.get(WAIT) or warming.is_ready():
        CPU.loaded = compiled
    elif work + CPU.entries_moved // _READINGS < COMPILER_WORK:
        warming.start()
        return CPU
    return compiled


@cache
def compiled_backend() -> Backend:
    """The first call loads Numba. If `NUMBA_DISABLE_JIT` turns that off, NumPy does the work."""
    if "numba" not in sys.modules and not has_room(LIBRARY_ROOM):
        raise MemoryError  # its libraries would fail to load, and be reported as missing
    with holding_ctrl_c():
        from numba.core import config

        from gpumod.backend.compiled import COMPILED

    return CPU if config.DISABLE_JIT else COMPILED  # type: ignore[attr-defined]
