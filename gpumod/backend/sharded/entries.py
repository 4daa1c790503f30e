"""The arrays with a number for each entry of a matrix, which stay on the workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.device import refuse_on_dask
from gpumod.backend.contract.sparse import Csr
from gpumod.backend.sharded.shard import Shard
from gpumod.backend.sharded.workers import Future, Workers

_MOST_SAMPLED = 1 << 16


@dataclass(frozen=True, eq=False)
class Layout:
    """How a matrix is cut into shards, each of which is a run of whole rows."""

    workers: Workers
    bounds: np.ndarray  # each shard's first row, and then the number of rows
    cuts: np.ndarray  # the same for the entries
    offsets: list[Future]  # of each shard's rows, from 0
    is_contracted: bool

    @classmethod
    def of(
        cls, workers: Workers, offsets: np.ndarray, bounds: np.ndarray, is_contracted: bool = False
    ) -> Layout:
        own = (offsets[first : last + 1] - offsets[first] for first, last in pairwise(bounds))
        sent = [workers.put(each.astype(np.int64), at) for at, each in enumerate(own)]
        return cls(workers, bounds, offsets[bounds].astype(np.int64), sent, is_contracted)

    @property
    def rows(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    def sent(self, values: np.ndarray) -> Entries:
        parts = enumerate(np.split(values, self.cuts[1:-1]))
        return Entries(self, [self.workers.put(part, at) for at, part in parts], values.dtype)

    def picked(self, results: list[Future], at: int, dtype: DTypeLike) -> Entries:
        """The entries that are one item of each shard's result."""
        return Entries(self, [self.workers.item(each, at) for each in results], np.dtype(dtype))


@dataclass(frozen=True, eq=False)
class Entries(np.lib.mixins.NDArrayOperatorsMixin):
    """What `Csr.indices` and `Csr.weights` are on Dask.

    Arithmetic with a number, or with the same matrix's entries, runs on the workers. Unlike a Dask
    array, this never turns into a NumPy array by itself, so code that would gather it is refused.
    """

    layout: Layout
    parts: list[Future]
    dtype: np.dtype

    def __len__(self) -> int:
        return int(self.layout.cuts[-1])

    @property
    def nbytes(self) -> int:
        return len(self) * self.dtype.itemsize

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        refuse_on_dask("a list of the edges")

    def __array_ufunc__(self, ufunc: Any, method: str, first: Any, *others: Any) -> Entries:
        are_allowed = all(np.isscalar(other) or self._is_beside(other) for other in others)
        if method != "__call__" or first is not self or not are_allowed:
            refuse_on_dask("a list of the edges")
        empties = (x if np.isscalar(x) else np.empty(0, x.dtype) for x in (self, *others))
        return replace(self, parts=self._each(ufunc, *others), dtype=ufunc(*empties).dtype)

    def _is_beside(self, other: Any) -> bool:
        return isinstance(other, Entries) and other.layout is self.layout

    def astype(self, dtype: DTypeLike) -> Entries:
        return replace(self, parts=self._each(np.asarray, dtype), dtype=np.dtype(dtype))

    def min(self) -> float:
        return min(self.layout.workers.gather(self._each(np.min, None, None, False, np.inf)))

    def max(self) -> float:
        return max(self.layout.workers.gather(self._each(np.max, None, None, False, -np.inf)))

    def __getitem__(self, wanted: int | slice) -> Any:
        """One entry, or a sample at even steps."""
        if isinstance(wanted, int):
            return self[wanted : wanted + 1][0]
        if not isinstance(wanted, slice) or len(run := range(len(self))[wanted]) > _MOST_SAMPLED:
            refuse_on_dask("a list of the edges")
        workers, cuts, places = self.layout.workers, self.layout.cuts, np.array(run, np.int64)
        shares = zip(self.parts, np.split(places, places.searchsorted(cuts[1:-1])), strict=True)
        taken = [
            workers.submit(at, np.take, x, own - cuts[at]) for at, (x, own) in enumerate(shares)
        ]
        return np.concatenate(workers.gather(taken))

    def gathered(self) -> np.ndarray:
        return np.concatenate(self.layout.workers.gather(self.parts), dtype=self.dtype)

    def _each(self, task: Callable[..., Any], *arguments: Any) -> list[Future]:
        """The task on each part. An argument that is `Entries` gives its own part."""
        futures = []
        for at, part in enumerate(self.parts):
            own = [x.parts[at] if isinstance(x, Entries) else x for x in arguments]
            futures.append(self.layout.workers.submit(at, task, part, *own))
        return futures


def shards_of(matrix: Csr) -> list[Shard]:
    """Dask puts the arrays in place of their futures when it runs a task on one."""
    layout, size = matrix.indices.layout, matrix.size
    weights = [None] * len(layout.offsets) if matrix.weights is None else matrix.weights.parts
    each = zip(layout.rows, layout.offsets, matrix.indices.parts, weights, strict=True)
    return [Shard(size, rows.start, *arrays) for rows, *arrays in each]
