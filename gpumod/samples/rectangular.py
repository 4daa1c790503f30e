"""A matrix of samples by features on one device, dense or sparse, worked through in bands of rows.

Only a band is ever converted or copied, and no transpose is stored, so a product needs little
memory beyond the matrix itself. The graph kernels cannot serve here: they gather along rows, so
Xᵀ·Y would need a second copy of X. Sparse bands go to SciPy or cuSPARSE, and as cuSPARSE does not
fix the order of its sums, their last bits may differ from run to run on a GPU.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import Array, Backend
from gpumod.backend.selection import is_sparse
from gpumod.runtime.threads import parallel_map, slices

# A float64 copy of a band is at most the values' size over this. Fewer bands are quicker on a GPU.
_BAND_SHARE = 4

# The entries in a band: enough to outweigh the cost of a call, and at most 512 MiB in float64.
_LEAST_ENTRIES = 1 << 18
_MOST_ENTRIES = 1 << 26

# A sparse product adds a column's terms one by one. Over more rows float32 would drift.
_MOST_SPARSE_ROWS = 1 << 15

# Each thread that shares a sum holds a band and a total of its own. So that these stay small beside
# the matrix, it is given several bands of the least size.
_BANDS_A_THREAD = 6
_MOST_THREADS = 32


@dataclass(frozen=True, eq=False)
class Rectangular:
    """X, of any real type. It may share the caller's arrays, and never writes to them."""

    backend: Backend
    shape: tuple[int, int]
    values: Array  # all of a dense matrix, in any layout; or CSR's values
    indices: Array | None = None  # CSR's columns, sorted and distinct in each row
    offsets: Array | None = None

    @classmethod
    def of(cls, backend: Backend, matrix: Any) -> Rectangular:
        """From a dense or sparse matrix that is on this backend."""
        if not is_sparse(matrix):
            return cls(backend, matrix.shape, matrix)
        matrix = matrix.tocsr() if matrix.format == "csr" else matrix.copy().tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls(backend, matrix.shape, matrix.data, matrix.indices, matrix.indptr)

    @property
    def dense(self) -> bool:
        return self.offsets is None

    @property
    def dtype(self) -> np.dtype:
        """The type of results: float32 stays float32, and all else is float64."""
        return np.dtype(np.float32 if self.values.dtype == np.float32 else np.float64)

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (self.values, self.indices, self.offsets) if x is not None)

    def to(self, backend: Backend) -> Rectangular:
        if backend is self.backend:
            return self
        too_wide = self.values.itemsize > self.dtype.itemsize  # a GPU has no long double
        values = backend.asarray(self.values, self.dtype if too_wide else None)
        pattern = (None if x is None else backend.asarray(x) for x in (self.indices, self.offsets))
        return Rectangular(backend, self.shape, values, *pattern)

    @cached_property
    def bands(self) -> list[slice]:
        """Runs of rows with about equally many entries. The number of cores plays no part."""
        rows, columns = self.shape
        entries = 0 if self.by_scipy else self.values.nbytes // (8 * _BAND_SHARE)
        entries = min(max(entries, _LEAST_ENTRIES), _MOST_ENTRIES)
        if self.dense:
            return slices(rows, max(1, entries // columns))
        # Every band adds a row of the result for each column, so it should hold several times that.
        marks = np.arange(0, self._starts[-1], max(entries, 8 * columns))
        cuts = np.union1d(self._starts.searchsorted(marks), np.r_[0:rows:_MOST_SPARSE_ROWS, rows])
        return [slice(*ends) for ends in pairwise(cuts.tolist())]

    def times(self, block: Array, dtype: np.dtype | None = None) -> Array:
        """X·block, worked in the block's type and returned in `dtype`, or else in X's."""
        shape = self.shape[0], block.shape[1]
        result = self.backend.xp.empty(shape, self.dtype if dtype is None else dtype)

        def fill(bands: list[slice]) -> None:
            for rows in bands:
                result[rows] = self._band(rows, block.dtype) @ block

        self._each_share(fill)
        return result

    def gram_times(self, block: Array) -> Array:
        """XᵀX·block, in the block's type."""

        def term(rows: slice) -> Array:
            band = self._band(rows, block.dtype)
            return self._transposed(band, rows) @ (band @ block)

        return self._sum(term)

    def transposed_times(self, block: Array, power: int = 1) -> Array:
        """Xᵀ·block in the block's type, with each entry of X raised to a power."""

        def term(rows: slice) -> Array:
            return self._transposed(self._band(rows, block.dtype, power), rows) @ block[rows]

        return self._sum(term)

    def column_sums(self, power: int) -> np.ndarray:
        """Σ x^power down each column, on the host in float64."""
        ones = self.backend.xp.ones((self.shape[0], 1))
        return self.backend.to_host(self.transposed_times(ones, power))[:, 0]

    def first_non_finite(self) -> tuple[int, int, float] | None:
        """The row, column and value of the first NaN or infinity."""
        xp = self.backend.xp
        for rows in self.bands:
            span = rows if self.dense else self._entries(rows)
            values = self.values[span].ravel()
            if len(found := xp.flatnonzero(~xp.isfinite(values))):
                at = int(found[0])
                if self.indices is None:
                    row, column = divmod(span.start * self.shape[1] + at, self.shape[1])
                else:
                    row = int(self._starts.searchsorted(span.start + at, "right")) - 1
                    column = int(self.indices[span.start + at])
                return row, column, float(values[at])
        return None

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.backend.to_host(self.offsets)

    def _entries(self, rows: slice) -> slice:
        return slice(int(self._starts[rows.start]), int(self._starts[rows.stop]))

    def _band(self, rows: slice, dtype: DTypeLike, power: int = 1) -> Any:
        values = self.values[rows] if self.dense else self._patterns[rows.start][0].data
        values = values.astype(dtype, copy=False)
        if power != 1:
            values = values**power
        if self.dense:
            return values
        return _with_values(self._patterns[rows.start][0], values)

    def _transposed(self, band: Any, rows: slice) -> Any:
        return band.T if self.dense else _with_values(self._patterns[rows.start][1], band.data)

    @cached_property
    def _patterns(self) -> dict[int, tuple[Any, Any]]:
        """Each sparse band and its transpose, by its first row, as views of X's arrays.

        Handed those views, SciPy's constructor and its `.T` would copy them, and CuPy's constructor
        would wait for the GPU.
        """
        assert self.indices is not None and self.offsets is not None
        patterns = {}
        for rows in self.bands:
            span = self._entries(rows)
            band = self.backend.csr_array((rows.stop - rows.start, self.shape[1]))
            starts = self.offsets[rows.start : rows.stop + 1] - span.start
            arrays = self.values[span], self.indices[span], starts
            patterns[rows.start] = band, band.T
            for form in patterns[rows.start]:
                form.data, form.indices, form.indptr = arrays
                form.has_canonical_format = True  # or CuPy reads all of it, and the host waits
        return patterns

    @property
    def by_scipy(self) -> bool:
        """Whether a product takes one core, and as long for each vector at any width."""
        return self.backend.serial_sparse and not self.dense

    def _each_share(self, work: Callable[[list[slice]], Any]) -> list[Any]:
        """`work` on each thread's bands. BLAS and a GPU spread their own work, and get them all."""
        shares = min(-(-len(self.bands) // _BANDS_A_THREAD), _MOST_THREADS if self.by_scipy else 1)

        def quietly(first: int) -> Any:
            with np.errstate(all="ignore"):  # callers find NaN and overflow in the result
                return work(self.bands[first::shares])

        return parallel_map(quietly, range(shares))

    def _sum(self, term: Callable[[slice], Array]) -> Array:
        def total(bands: list[slice]) -> Array:
            result = term(bands[0])
            for rows in bands[1:]:
                result += term(rows)
            return result

        result, *others = self._each_share(total)
        with np.errstate(all="ignore"):
            for other in others:
                result += other
        return result


def _with_values(pattern: Any, values: Array) -> Any:
    if values is not pattern.data:
        pattern = copy(pattern)
        pattern.data = values
    return pattern
