"""The search that compares all pairs of sparse points, by their products."""

import math

import numpy as np
from scipy import sparse

from gpumod.runtime.progress import Phases
from gpumod.runtime.threads import parallel_with_progress, slices

_PAIRS = 1 << 20  # of one task

# Products cancel for a query x whose neighbours lie within this share of ‖x‖², in squared distance.
# Short of that, they keep ten of float64's digits.
_BLURRED = 1e-6


def unit_scale(size: float) -> float:
    """The power of two that brings this size near 1."""
    return math.ldexp(1, -math.frexp(min(max(size, 1e-300), 1e300))[1])


def by_sparse_products(
    rows: sparse.csr_array, queries: sparse.csr_array, count: int, phases: Phases
) -> np.ndarray:
    """By ‖y‖²/2 − x·y in float64, which ranks the points as their distances from x do.

    That cancels far from the origin. So the origin is moved among the points, and for a query
    that is still far from it, the products only screen the points, which are then measured.
    """
    origin = _medians(rows)
    moved = _less(rows, origin)
    scale = unit_scale(abs(moved.data).max(initial=0))
    columns = (moved * scale).T.tocsr()
    del moved
    halves = columns.power(2).sum(axis=0) / 2
    found = np.empty((queries.shape[0], count), np.int32)

    def fill(band: slice) -> None:
        asked = _less(queries[band], origin) * scale
        products, squares = (asked @ columns).toarray(), asked.power(2).sum(axis=1)
        # Each of two ranks errs by under ε·‖x‖² for each term of a product, and half that for ‖y‖².
        slacks = 4 * np.finfo(float).eps * (np.diff(asked.indptr) + 2) * squares
        for at, ranks in enumerate(np.subtract(halves, products, out=products)):
            query, last = band.start + at, np.partition(ranks, count - 1)[count - 1]
            if 2 * last + squares[at] < _BLURRED * squares[at]:
                near = np.flatnonzero(ranks <= last + slacks[at])
                ranks[near] = (_less(rows[near], queries[[query]]) * scale).power(2).sum(axis=1)
            else:
                near = np.flatnonzero(ranks <= last)
            found[query] = near[ranks[near].argsort(kind="stable")[:count]]

    parallel_with_progress(fill, slices(len(found), 1 + _PAIRS // len(halves)), phases)
    return found


def _medians(rows: sparse.csr_array) -> sparse.csr_array:
    """One row of the columns' medians. Only a column that is over half filled has any but 0."""
    size, width = rows.shape
    filled = np.flatnonzero(2 * np.bincount(rows.indices, minlength=width) > size)
    medians = np.quantile(rows[:, filled].toarray(), 0.5, axis=0, method="lower")
    return sparse.csr_array((medians, filled, [0, len(filled)]), shape=(1, width))


def _less(rows: sparse.csr_array, row: sparse.csr_array) -> sparse.csr_array:
    return rows - row[np.zeros(rows.shape[0], int)] if row.nnz else rows
