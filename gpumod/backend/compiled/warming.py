"""Whether the steps are compiled, and starting a process that compiles them."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from threading import Thread

from gpumod.backend.compiled import moves
from gpumod.backend.compiled.jit import cache_folder, is_cached

# A process that started compiling this long ago has ended, one way or another.
_STALE_SECONDS = 120

_PROGRAM = "from gpumod.backend.precompile import compile_steps; compile_steps()"


def is_ready() -> bool:
    """Moves take most of the compiler's time, and any other step takes under a second or two."""
    return bool(moves.work.overloads) or is_cached(moves.work)


@cache
def check_cache() -> None:
    """Say, once in a process, if compiled code cannot be kept."""
    if not cache_folder(moves.work):
        logging.getLogger("gpumod").warning(
            "no folder is writable for Numba's cache, so every run is several times slower: "
            "set NUMBA_CACHE_DIR to a writable folder"
        )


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
