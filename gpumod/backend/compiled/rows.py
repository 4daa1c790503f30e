"""A matrix's rows as compiled code takes them, and their sharing among threads."""

import numpy as np

from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import slices

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

# A task of fewer entries than this costs more to hand to a thread than to do.
_TASK_ENTRIES = 1 << 14
_MOST_TASKS = 256

_UNWEIGHTED = np.empty(0)


def rows_of(matrix: Csr) -> Rows:
    """Offsets, indices and weights, always of the same types, so that a step compiles once.

    There are no weights if every entry is 1.
    """
    if "wide offsets" not in matrix.plans:
        matrix.plans["wide offsets"] = matrix.offsets.astype(np.int64, copy=False)
    weights = _UNWEIGHTED if matrix.weights is None else matrix.weights
    return matrix.plans["wide offsets"], matrix.indices, weights


def tasks(matrix: Csr, rows: int) -> list[slice]:
    """Runs of a list of this many rows. Their number grows as the root of the work."""
    entries = rows * (1 + matrix.entries // max(matrix.size, 1))
    count = min(max(1, int((entries / _TASK_ENTRIES) ** 0.5 * 1.5)), _MOST_TASKS)
    return slices(rows, max(1, -(-rows // count)))
