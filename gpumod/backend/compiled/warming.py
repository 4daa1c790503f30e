"""Filling the cache of compiled steps, in a process of its own."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from threading import Thread

import numpy as np

from gpumod.backend.compiled import COMPILED, moves
from gpumod.backend.compiled.jit import cache_folder, is_cached
from gpumod.backend.contract.blocks import PLAIN
from gpumod.backend.contract.sparse import Backend, Level

# A process that started compiling this long ago has ended, one way or another.
_STALE_SECONDS = 120

_PROGRAM = "from gpumod.backend.compiled.warming import compile_steps; compile_steps()"


def is_ready() -> bool:
    """Moves take most of the compiler's time, and any other step takes under a second or two."""
    return bool(moves.work.overloads) or is_cached(moves.work)


@cache
def start() -> None:
    """Start compiling, unless another process is at it or there is nowhere to keep the code."""
    if not (folder := cache_folder(moves.work)):
        return
    with suppress(OSError):
        mark = folder / "compiling"
        if mark.exists() and time.time() - mark.stat().st_mtime < _STALE_SECONDS:
            return
        mark.touch()
        # It finds the same packages as this process, and none that happen to be in its folder.
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=quiet, stdout=quiet, stderr=quiet,
            cwd=folder, env=variables, start_new_session=True,
        )  # fmt: skip
        Thread(target=child.wait, daemon=True).start()


def compile_steps() -> None:
    """Numba compiles a step for the types that it is called with, so the steps have to run.

    The checks of moves come last, since other processes then begin to use the cache.
    """
    from gpumod.backend.checks import blocks, lloyd, nearest, sparse

    backend: Backend = COMPILED
    ends = np.arange(64, dtype=np.int32).reshape(2, -1)  # of 32 separate edges
    matrix = backend.symmetric_csr(ends[0], ends[1], None, 64)
    backend.chosen_rows(matrix, np.arange(64), ends.ravel())
    level, _ = backend.contract(Level(matrix, np.ones((64, 3)), 64.0), ends.ravel() // 32, 2)
    resolutions, pair = backend.average_linkage(level)[:, 2].copy(), np.array([[0, 1]])
    backend.join_branches(pair, resolutions, 64.0, np.ones((3, 3)), pair.copy())
    for dtype in (np.float32, np.float64):
        prepared = backend.prepare_product(matrix, np.ones(64), dtype)
        for width in (1, 8, 16, 32):
            backend.product(prepared, np.ones(64, dtype), np.ones((64, width), dtype), PLAIN)
    for module in (blocks, lloyd, nearest, sparse):
        for _, check in module.checks(backend):
            check()
