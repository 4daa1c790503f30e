"""Rows that are equal, found by a 64-bit hash."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.backend import CPU, Array, Backend
from gpumod.backend.reference.random import words
from gpumod.backend.screen import bands
from gpumod.points.rows import Form, Rows
from gpumod.samples.arrays import as_rectangular


def fingerprints(backend: Backend, rows: Rows) -> Array:
    """Equal for equal rows. Among a million others, two share one with a chance of 3·10⁻⁸."""
    if sparse.issparse(rows):
        hashes = _hashes(rows.data, words(0, rows.indices))
        return np.diff(np.r_[np.uint64(0), hashes.cumsum()][rows.indptr])
    keys = backend.asarray(words(0, np.arange(rows.shape[1])))
    return backend.xp.concatenate([_hashes(rows[band], keys).sum(axis=1) for band in bands(rows)])


def _hashes(values: Array, column_keys: Array) -> Array:
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # the addition turns −0 into 0
    return words(0, bits ^ column_keys)


@dataclass(frozen=True, eq=False)
class Copies:
    """The rows in groups of equal ones. All but `order` have an entry for each row."""

    backend: Backend
    order: Array  # the rows, group by group
    starts: Array  # where its group begins in `order`
    sizes: Array  # of its group
    earlier: Array  # the rows of its group that come before it

    @classmethod
    def of(cls, backend: Backend, rows: Rows) -> "Copies":
        xp, prints = backend.xp, fingerprints(backend, rows)
        order = prints.argsort(kind="stable")
        places = xp.empty_like(order)
        places[order] = xp.arange(len(order))
        prints = prints[order]
        starts, stops = (xp.searchsorted(prints, prints, end)[places] for end in ("left", "right"))
        return cls(backend, order, starts, stops - starts, places - starts)

    def first(self, rows: Array) -> Array:
        return self.order[self.starts[rows]]

    def pairs(self, numbers: Array) -> np.ndarray | None:
        """On the host, the number of each row that has a copy, above that of its first copy."""
        if not len(rows := self.backend.xp.flatnonzero(self.sizes > 1)):
            return None
        return np.stack([self.backend.to_host(numbers[x]) for x in (rows, self.first(rows))])

    def drawn(self, targets: Array, sources: Array) -> Array:
        """A random copy of each row in `targets`, but never the source of its line of them."""
        sizes, starts = self.sizes[targets], self.starts[targets]
        is_own = starts == self.starts[sources][:, None]
        steps = self.backend.uniform(targets.size, 0).reshape(targets.shape) * (sizes - is_own)
        places = (self.earlier[sources][:, None] + 1 + steps.astype(np.int64)) % sizes
        return self.order[starts + places]


def equal_rows(points: Any) -> np.ndarray | None:
    """`Graph.copies`, for a graph that was made of these points in some other way."""
    matrix = as_rectangular(points)
    rows, numbers = Form.of(matrix, CPU, "euclidean").rows(matrix, 0)
    return Copies.of(CPU, rows).pairs(numbers)
