"""Points as a search takes them: finite rows of floats, compared by Euclidean distance.

Rows are a dense array on the search's device or, if they are long and mostly zeros, a SciPy matrix.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from gpumod.backend import CPU, Array, Backend
from gpumod.backend.building import count_true
from gpumod.backend.memory import require_memory
from gpumod.backend.screen import COLUMN_STEP, bands
from gpumod.samples.arrays import refuse_non_finite
from gpumod.samples.data import REMEDY
from gpumod.samples.rectangular import Rectangular

Rows: TypeAlias = Any

# With so few columns, or so many of its cells filled, a sparse matrix is quicker to search dense.
_NARROW = 256
_FILLED = 0.05

# What a search holds besides the rows: their copies and transpose, and the lists of neighbours.
_BYTES_A_SPARSE_ENTRY = 64
_BYTES_A_NEIGHBOUR = 24


@dataclass(frozen=True)
class Form:
    """How one search holds its points, and so its queries too."""

    backend: Backend
    metric: str
    dtype: np.dtype | None  # None if they stay sparse

    @classmethod
    def of(cls, matrix: Rectangular, backend: Backend, metric: str) -> "Form":
        size, width = matrix.shape
        if not matrix.dense and width > _NARROW and matrix.values.size < _FILLED * size * width:
            return cls(CPU, metric, None)
        is_short = np.can_cast(matrix.values.dtype, np.float32)
        return cls(backend, metric, np.dtype(np.float32 if is_short else np.float64))

    def rows(self, matrix: Rectangular, count: int) -> tuple[Rows, Array]:
        """The rows that can have neighbours, and their numbers. They may be the caller's array."""
        require_memory(self.backend, self._bytes(matrix, count), REMEDY)
        with matrix.backend.active():
            if matrix.first_non_finite():
                refuse_non_finite(matrix, None)
        rows = _sparse(matrix) if self.dtype is None else _dense(self.backend, matrix, self.dtype)
        numbers = self.backend.xp.arange(matrix.shape[0], dtype=np.int32)
        if self.metric == "euclidean":
            return rows, numbers
        rows, has_direction = _directions(self.backend, rows)
        return self.chosen(rows, has_direction), numbers[has_direction]

    def chosen(self, rows: Rows, mask: Array) -> Rows:
        """A copy only if some are left out."""
        if count_true(mask) == len(mask):
            return rows
        require_memory(self.backend, 0 if self.dtype is None else 2 * rows.nbytes, REMEDY)
        return rows[self.backend.xp.flatnonzero(mask)]

    def _bytes(self, matrix: Rectangular, count: int) -> int:
        (size, width), values = matrix.shape, matrix.values
        lists = _BYTES_A_NEIGHBOUR * size * count
        if self.dtype is None:
            return lists + _BYTES_A_SPARSE_ENTRY * values.size + 16 * width
        is_ready = matrix.dense and values.dtype == self.dtype and values.flags.c_contiguous
        copies = (not is_ready or matrix.backend.name != self.backend.name) + (
            self.metric == "cosine"
        )
        return lists + size * (copies * width * self.dtype.itemsize + 4 * (width + COLUMN_STEP))


def _dense(backend: Backend, matrix: Rectangular, dtype: np.dtype) -> Array:
    if matrix.dense:
        return backend.asarray(matrix.values, dtype)
    xp, matrix = backend.xp, matrix.to(backend)
    assert matrix.offsets is not None
    entries = xp.arange(len(matrix.values), dtype=matrix.offsets.dtype)
    rows = xp.zeros(matrix.shape, dtype)
    rows[xp.searchsorted(matrix.offsets[1:], entries, "right"), matrix.indices] = matrix.values
    return rows


def _sparse(matrix: Rectangular) -> sparse.csr_array:
    """A copy in float64, with no stored zero."""
    matrix = matrix.to(CPU)
    values = matrix.values.astype(np.float64)
    parts = values if matrix.dense else (values, matrix.indices, matrix.offsets)
    rows = sparse.csr_array(parts, shape=matrix.shape, copy=True)
    rows.eliminate_zeros()
    return rows


def _directions(backend: Backend, rows: Rows) -> tuple[Rows, Array]:
    """Each row at unit length, and whether it has any: a row of zeros stays as it is.

    Among unit vectors, the nearest by Euclidean distance are the nearest by cosine. A row is first
    divided by its largest entry, so that its square can neither overflow nor vanish.
    """
    if sparse.issparse(rows):
        counts, units = np.diff(rows.indptr), rows.copy()
        units.data /= abs(rows).max(axis=1).toarray().repeat(counts)
        units.data /= np.sqrt(units.power(2).sum(axis=1)).repeat(counts)
        return units, counts > 0
    xp = backend.xp
    units, largest = xp.empty(rows.shape, rows.dtype), xp.empty(len(rows))
    for band in bands(rows):
        largest[band] = abs(rows[band]).max(axis=1)
        part = rows[band] / (largest[band] + (largest[band] == 0))[:, None]
        units[band] = part / xp.sqrt(xp.maximum((part * part).sum(axis=1), 1))[:, None]
    return units, largest > 0
