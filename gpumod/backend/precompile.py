"""Filling the cache with every compiled step that a usual job needs.

The steps that make parts of equal size are compiled when they are first used.
"""

import numpy as np

from gpumod.backend.checks import blocks, lloyd, nearest, sparse
from gpumod.backend.contract.blocks import PLAIN
from gpumod.backend.contract.sparse import Level
from gpumod.backend.host import compiled_backend


def compile_steps() -> None:
    """Numba compiles a step for the types that it is called with, so the steps have to run.

    The checks of moves come last, since other processes then begin to use the cache.
    """
    backend = compiled_backend()
    ends = np.arange(64, dtype=np.int32).reshape(2, -1)  # of 32 separate edges
    matrix = backend.symmetric_csr(ends[0], ends[1], None, 64)
    backend.chosen_rows(matrix, np.arange(64), ends.ravel())
    level, _ = backend.contract(Level(matrix, np.ones((64, 3)), 64.0), ends.ravel() // 32, 2)
    resolutions, pair = backend.average_linkage(level)[:, 2].copy(), np.array([[0, 1]])
    backend.join_branches(pair, resolutions, 64.0, np.ones((3, 3)), pair.copy())
    for dtype in (np.float32, np.float64):
        prepared = backend.prepare_product(matrix, np.ones(64), dtype)
        for width in (1, 2, 8, 16, 32):
            backend.product(prepared, np.ones(64, dtype), np.ones((64, width), dtype), PLAIN)
    for module in (blocks, lloyd, nearest, sparse):
        for _, check in module.checks(backend):
            check()
