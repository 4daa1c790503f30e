"""The data that the shared algorithms hand to a backend's steps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from gpumod.backend.base import Backend

# A NumPy array on the CPU backend, a CuPy array on the CUDA backend.
Array: TypeAlias = Any


def offset_dtype(entries: int) -> type[np.signedinteger]:
    """The narrowest type of row offset that can address this many entries."""
    return np.int32 if entries < 2**31 else np.int64


@dataclass(frozen=True, eq=False)
class Csr:
    """A symmetric sparse matrix with an empty diagonal and sorted, distinct columns in each row."""

    backend: Backend
    offsets: Array  # int32 or int64, one more than there are rows
    indices: Array  # int32
    weights: Array | None  # float64 and positive; None when every entry is 1
    # Whatever a backend derives from the matrix and wants to keep, such as its list of hubs.
    plans: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def entries(self) -> int:
        return len(self.indices)

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (self.offsets, self.indices, self.weights) if x is not None)

    @cached_property
    def counts(self) -> Array:
        """The number of neighbours of each node."""
        return self._finished(self.offsets[1:] - self.offsets[:-1])

    @cached_property
    def degrees(self) -> Array:
        """d = A·1, in float64."""
        if self.weights is None:
            return self._finished(self.counts.astype(np.float64))
        return self._finished(self.backend.segment_sums(self.offsets, self.weights))

    @cached_property
    def total(self) -> float:
        """S = Σd, which counts each edge from both ends."""
        return float(self.degrees.sum())

    @cached_property
    def components(self) -> Array:
        """The lowest node of each node's connected component."""
        return self._finished(self.backend.components(self))

    def _finished(self, array: Array) -> Array:
        """What is cached must be complete: its next reader may be on another stream."""
        self.backend.synchronize()
        return array

    def rows(self) -> Array:
        """The row of each entry, as int32."""
        return self.backend.entry_rows(self)

    def values(self) -> Array:
        """The weight of each entry, spelled out even when all are 1."""
        return self.backend.xp.ones(self.entries) if self.weights is None else self.weights

    def reweighted(self, weights: Array | None) -> Csr:
        return replace(self, weights=weights)

    def capped(self, times_mean: float) -> Csr:
        if self.weights is None:
            return self
        most = times_mean * self.total / self.entries
        return self.reweighted(self.backend.xp.minimum(self.weights, most))

    def select(self, keep: Array) -> Csr:
        """The matrix of the entries that a symmetric mask keeps."""
        xp = self.backend.xp
        kept = xp.flatnonzero(keep)
        offsets = xp.searchsorted(kept, self.offsets.astype(kept.dtype))
        weights = None if self.weights is None else self.weights[kept]
        return Csr(self.backend, offsets.astype(self.offsets.dtype), self.indices[kept], weights)

    def without_isolated(self) -> Csr:
        """The matrix of the nodes that have an edge, in their order."""
        xp = self.backend.xp
        linked = self.counts > 0
        if bool(linked.all()):
            return self
        position = xp.cumsum(linked, dtype=np.int32) - 1
        offsets = xp.concatenate([self.offsets[:-1][linked], self.offsets[-1:]])
        return Csr(self.backend, offsets, self._finished(position[self.indices]), self.weights)

    def to(self, backend: Backend) -> Csr:
        if backend is self.backend:
            return self
        weights = None if self.weights is None else backend.asarray(self.weights)
        return Csr(backend, backend.asarray(self.offsets), backend.asarray(self.indices), weights)


@dataclass(frozen=True, eq=False)
class Level:
    """A graph whose nodes stand for groups of the user's nodes.

    Every weight here is a whole number held in float64, and they sum to less than 2⁵³. Sums of
    them are exact, so they come out the same in any order, atomic additions included.
    """

    links: Csr  # the weight between groups
    inner: Array  # twice the weight inside each group
    volume: Array  # the sum of its members' degrees
    size: Array  # the number of its members
    total: float  # S


@dataclass(frozen=True, eq=False)
class Totals:
    """A level's `inner`, `volume` and `size`, for each cluster of a partition. All float64."""

    inner: Array
    volume: Array
    size: Array


@dataclass(frozen=True)
class Objective:
    """What moves raise: sign · Σ_a (e_aa − vol_a²/S) / penalty_a, with sign ±1.

    penalty_a = constant + per_volume·vol_a + per_node·|V_a| covers Q, Q_B, Q_N and Q_τ.
    """

    name: str
    constant: float = 0.0
    per_volume: float = 0.0
    per_node: float = 0.0
    sign: float = 1.0

    def terms(self, inner: Array, volume: Array, size: Array, total: float) -> Array:
        """Each cluster's share of the objective. An empty cluster's is zero."""
        penalty = self.constant + self.per_volume * volume + self.per_node * size
        return self.sign * (inner - volume * volume / total) / (penalty + (penalty == 0))


@dataclass(frozen=True, eq=False)
class Recurrence:
    """What a product folds in: it returns scale·(M x) + shift·x + carry·previous."""

    scale: float = 1.0
    shift: float = 0.0
    carry: float = 0.0
    previous: Array | None = None


PLAIN = Recurrence()


@dataclass(frozen=True, eq=False)
class Assignment:
    """One pass of k-means over n points, for each of r independent sets of k centres."""

    labels: Array  # (r, n) int32: the nearest centre, the lowest on a tie
    sums: Array  # (r, k, d) float64: Σ w·x over each cluster
    masses: Array  # (r, k) float64: Σ w over each cluster
    inertia: Array  # (r,) float64: Σ w·‖x − nearest centre‖²
