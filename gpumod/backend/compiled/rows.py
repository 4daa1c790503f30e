"""A matrix's rows as compiled code takes them, and their sharing among threads."""

from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import jit
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import slices

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

# A task of fewer entries than this costs more to hand to a thread than to do.
_TASK_ENTRIES = 1 << 15
_MOST_TASKS = 256

# A run is a task for a team. A row costs about as much as this many of its entries.
_RUN_ENTRIES, _MOST_RUNS, _ROW_ENTRIES = 1 << 14, 512, 6

CACHED_NODES = 1 << 16  # a number for each of no more than these needs no prefetching

_UNWEIGHTED = np.empty(0)


def rows_of(matrix: Csr) -> Rows:
    """Offsets, indices and weights, always of the same types, so that a step compiles once.

    There are no weights if every entry is 1.
    """
    if "wide offsets" not in matrix.plans:
        matrix.plans["wide offsets"] = matrix.offsets.astype(np.int64, copy=False)
    weights = _UNWEIGHTED if matrix.weights is None else matrix.weights
    return matrix.plans["wide offsets"], matrix.indices, weights


def runs_of(matrix: Csr) -> tuple[np.ndarray, int]:
    """The bounds of runs of rows that take about equally long, and the longest row's length."""
    if "runs" not in matrix.plans:
        matrix.plans["runs"] = _runs(rows_of(matrix)[0])
    return matrix.plans["runs"]


@jit
def _runs(offsets: Any) -> tuple[np.ndarray, int]:
    n = len(offsets) - 1
    work = offsets[n] + _ROW_ENTRIES * n
    step = max(_RUN_ENTRIES, work // _MOST_RUNS)
    bounds, count, longest = np.empty(work // step + 2, np.int64), 0, 0
    for row in range(n):
        longest = max(longest, offsets[row + 1] - offsets[row])
        if offsets[row] + _ROW_ENTRIES * row >= count * step:
            bounds[count] = row
            count += 1
    bounds[count] = n
    return bounds[: count + 1], longest


def count_tasks(matrix: Csr) -> int:
    """Their number grows as the root of the work."""
    work = (matrix.entries + _ROW_ENTRIES * matrix.size) / _TASK_ENTRIES
    return min(max(1, int(work**0.5)), _MOST_TASKS)


def tasks(matrix: Csr) -> list[slice]:
    """Runs of equally many rows."""
    return slices(matrix.size, max(1, -(-matrix.size // count_tasks(matrix))))
