"""Sparse graphs, their levels, and the steps on both. These complete the backend."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.blocks import BlockSteps
from gpumod.backend.contract.device import Array
from gpumod.backend.contract.lloyd import KMeansSteps
from gpumod.backend.contract.moves import Moves, Objective, Sweeps
from gpumod.backend.contract.nearest import NearestSteps
from gpumod.backend.contract.parts import Refining


def offset_dtype(entries: int) -> type[np.signedinteger]:
    """The narrowest type of row offset that can address this many entries."""
    return np.int32 if entries < 2**31 else np.int64


class _Degrees(NamedTuple):
    each: Array
    total: float
    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Csr:
    """A symmetric sparse matrix with an empty diagonal and distinct columns in each row.

    The columns are sorted, but for those of a contracted level. On Dask the indices and weights
    stay on the workers, and allow only the backend's steps and arithmetic entry by entry.
    """

    backend: Backend
    offsets: Array  # int32 or int64, one more than there are rows
    indices: Array  # int32
    weights: Array | None  # float64 and positive; None when every entry is 1
    # Whatever a backend derives from the offsets and wants to keep, such as its list of hubs.
    plans: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def entries(self) -> int:
        return len(self.indices)

    @property
    def is_dense(self) -> bool:
        """Whether it is over half full, as a matrix of similarities is."""
        return 2 * self.entries > self.size**2

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (self.offsets, self.indices, self.weights) if x is not None)

    @property
    def counts(self) -> Array:
        """The number of neighbours of each node."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def degrees(self) -> Array:
        """d = A·1, in float64."""
        return self._degrees.each

    @property
    def total(self) -> float:
        """S = Σd, which counts each edge from both ends."""
        return self._degrees.total

    @property
    def degree_range(self) -> tuple[float, float]:
        return self._degrees.least, self._degrees.most

    @cached_property
    def _degrees(self) -> _Degrees:
        """The one wait also completes the array, whose next reader may be on another stream."""
        backend = self.backend
        if self.weights is None:
            each = self.counts.astype(np.float64)
        else:
            each = backend.segment_sums(self.offsets, self.weights)
        figures = backend.xp.stack([each.sum(), each.min(), each.max()])
        return _Degrees(each, *backend.to_host(figures).tolist())

    def rows(self) -> Array:
        """The row of each entry, as int32."""
        return self.backend.entry_rows(self)

    def values(self) -> Array:
        """The weight of each entry, spelled out even when all are 1."""
        if self.weights is not None:
            return self.weights
        self.backend.require_whole("a list of the edges")
        return self.backend.xp.ones(self.entries)

    def reweighted(self, weights: Array | None) -> Csr:
        other = replace(self, weights=weights)
        other.plans.update(self.plans)
        return other

    @property
    def pattern(self) -> Csr:
        """The same edges with no weights."""
        return self if self.weights is None else self.reweighted(None)

    def capped(self, times_mean: float) -> Csr:
        if self.weights is None:
            return self
        most = times_mean * self.total / self.entries
        return self.reweighted(self.backend.xp.minimum(self.weights, most))

    def without_isolated(self) -> Csr:
        """The matrix of the nodes that have an edge, in their order."""
        if self.degree_range[0] > 0:
            return self
        xp, linked = self.backend.xp, self.counts > 0
        matrix = self.backend.closed_up(self, linked, xp.cumsum(linked, dtype=np.int32) - 1)
        self.backend.synchronize()  # it is kept, and its next reader may be on another stream
        return matrix

    def to(self, backend: Backend) -> Csr:
        if backend is self.backend:
            return self
        return self._sent(backend)[0]

    def _sent(self, backend: Backend, *others: Array) -> tuple[Csr, list[Array]]:
        """The matrix and some more arrays on another backend, behind one wait if they are small."""
        arrays = [x for x in (*self.backend.arrays_of(self), *others) if x is not None]
        if backend.on_host:
            arrays = self.backend.download(*arrays)
        offsets, indices, *rest = map(backend.asarray, arrays)
        weights = None if self.weights is None else rest.pop(0)
        return backend.matrix_of(offsets, indices, weights), rest


@dataclass(frozen=True, eq=False)
class Level:
    """A graph whose nodes stand for groups of the user's nodes.

    Every weight here is a whole number held in float64, and they sum to less than 2⁵³. Sums of
    them are exact, so they come out the same in any order, atomic additions included.
    Only a multigrid's levels are not rounded, and no moves or contraction may be run on those.
    """

    links: Csr  # the weight between groups
    totals: Array  # (n, 3): INNER, VOLUME and SIZE of each group. Every size is positive.
    total: float  # S

    @property
    def backend(self) -> Backend:
        return self.links.backend

    @property
    def size(self) -> int:
        return self.links.size

    def to(self, backend: Backend) -> Level:
        if backend is self.backend:
            return self
        links, (totals,) = self.links._sent(backend, self.totals)
        return Level(links, totals, self.total)


class Backend(BlockSteps, KMeansSteps, NearestSteps):
    """One device, with all its steps. Labels are int32."""

    def download(self, *arrays: Array) -> list[np.ndarray]:
        """`to_host` of each array. Small ones cost a GPU one wait between them."""
        return [self.to_host(array) for array in arrays]

    def arrays_of(self, matrix: Csr) -> tuple[Array, Array, Array | None]:
        """A matrix's offsets, indices and weights, each as one array of this device."""
        return matrix.offsets, matrix.indices, matrix.weights

    def matrix_of(self, offsets: Array, indices: Array, weights: Array | None) -> Csr:
        """The inverse of `arrays_of`."""
        return Csr(self, offsets, indices, weights)

    # Sparse structure

    @abstractmethod
    def symmetric_csr(self, source: Array, target: Array, weight: Array | None, size: int) -> Csr:
        """The matrix in which each row adds its weight to its unordered pair.

        The ends are int32 and differ. With no weights, each distinct pair is 1.
        """

    @abstractmethod
    def entry_rows(self, matrix: Csr) -> Array:
        """The row of each entry, as int32."""

    @abstractmethod
    def segment_sums(self, offsets: Array, values: Array) -> Array:
        """The sum of each float64 run values[offsets[i]:offsets[i + 1]]; 0 for an empty run."""

    @abstractmethod
    def group_sums(self, labels: Array, values: Array, count: int) -> Array:
        """The sum of the float64 values that carry each label in 0..count − 1."""

    @abstractmethod
    def neighbour_sums(self, matrix: Csr, values: Array) -> Array:
        """A·values, in float64."""

    @abstractmethod
    def inside_weights(self, matrix: Csr, labels: Array) -> Array:
        """Each node's weight to the nodes that share its label, in float64."""

    @abstractmethod
    def components(self, matrix: Csr, labels: Array | None = None) -> Array:
        """The lowest node of each node's connected component, as int32.

        With labels, only the edges inside a cluster count.
        """

    def inside_clusters(self, matrix: Csr, labels: Array) -> Csr:
        """The matrix of the entries whose ends share a label."""
        with self.active():
            kept = self.xp.flatnonzero(labels[matrix.rows()] == labels[matrix.indices])
            offsets = self.xp.searchsorted(kept, matrix.offsets.astype(kept.dtype))
            weights = None if matrix.weights is None else matrix.weights[kept]
            return Csr(matrix.backend, offsets, matrix.indices[kept], weights)

    def chosen_rows(self, matrix: Csr, nodes: Array, places: Array) -> Csr:
        """These rows alone, with each column c renamed to the int32 `places[c]`."""
        with self.active():
            xp, dtype, starts = self.xp, matrix.offsets.dtype, matrix.offsets[nodes]
            offsets = xp.zeros(len(nodes) + 1, dtype)
            offsets[1:] = xp.cumsum(matrix.offsets[nodes + 1] - starts)
            entries = xp.arange(int(offsets[-1]), dtype=dtype)
            entries += (starts - offsets[:-1])[Csr(self, offsets, entries, None).rows()]
            weights = None if matrix.weights is None else matrix.weights[entries]
            return Csr(self, offsets, places[matrix.indices[entries]], weights)

    def closed_up(self, matrix: Csr, linked: Array, places: Array) -> Csr:
        """`chosen_rows` of the rows that have entries, which are marked. It shares the weights."""
        offsets = self.xp.concatenate([matrix.offsets[:-1][linked], matrix.offsets[-1:]])
        return Csr(matrix.backend, offsets, places[matrix.indices], matrix.weights)

    def repeated(self, matrix: Csr, times: int) -> Csr:
        """Copies of a matrix down the diagonal of a larger one."""
        xp, copies = self.xp, self.xp.arange(times, dtype=np.int32)[:, None]
        offsets = xp.zeros(times * matrix.size + 1, offset_dtype(times * matrix.entries))
        offsets[1:] = (matrix.offsets[1:] + copies.astype(offsets.dtype) * matrix.entries).ravel()
        weights = None if matrix.weights is None else xp.tile(matrix.weights, times)
        return Csr(
            matrix.backend, offsets, (matrix.indices + copies * matrix.size).ravel(), weights
        )

    @abstractmethod
    def prepare_product(
        self, matrix: Csr, scale: Array, dtype: DTypeLike, column_scale: Array | None = None
    ) -> Any:
        """N = diag(scale)·A·diag(column_scale) as `product` wants it. The scales are float64.

        Left out, `column_scale` is `scale`. Given, it sets the number of columns, and the matrix
        need not be symmetric or square.
        """

    # Levels

    def for_level(self, entries: int, finest: bool = False) -> Backend:
        """The backend that should work on a level with this many entries.

        A graph whose `finest` level is small must never wait for a compiler.
        """
        return self

    @abstractmethod
    def tally(self, level: Level, labels: Array, k: int) -> Array:
        """The totals (k, 3) of the clusters 0..k − 1."""

    @abstractmethod
    def move_nodes(
        self, level: Level, labels: Array, totals: Array, objective: Objective, rules: Moves
    ) -> tuple[Array, Array]:
        """Move nodes until they settle. Returns labels that score no worse, and their totals.

        `reference/moves.py` spells the moves out. Every backend makes the same ones, unless two
        likelihoods tie to within the rounding of a logarithm.
        """

    @abstractmethod
    def group_nodes(
        self, level: Level, labels: Array, volumes: Array, rules: Sweeps
    ) -> tuple[Array, Array]:
        """Move nodes on Q alone, with far less work. Returns labels and their clusters' volumes.

        Clusters may be emptied, and nothing checks that Q has risen. `reference/grouping.py` spells
        the moves out, and every backend makes the same ones.
        """

    @abstractmethod
    def contract(self, level: Level, labels: Array, k: int) -> tuple[Level, Array]:
        """The level whose nodes are the clusters in use, and each old node's place in it.

        Labels lie in 0..k − 1, and those in use keep their order.
        """

    def refine_parts(
        self, level: Level, labels: Array, k: int, rules: Refining
    ) -> tuple[Array, np.ndarray]:
        """Labels that break the bounds no more and, if as much, cut no more. Also the parts' sizes.

        `jet.py` has the loop, and `reference/parts.py` the moves, which every backend makes alike.
        The sizes are on the host.
        """
        raise NotImplementedError(f"device {self.name} cannot make parts of equal size")

    def bisect_recursively(
        self, level: Level, k: int, least: float, most: float, seed: int
    ) -> np.ndarray:
        """Labels of k parts with a small cut, whose sizes are near these bounds or within them.

        Each move depends on the last, so a GPU leaves this step to the host, where the labels stay.
        """
        host = self.for_level(0)
        return host.bisect_recursively(level.to(host), k, least, most, seed)

    def average_linkage(self, level: Level) -> np.ndarray:
        """Merge a level's linked nodes, the largest γ = w_ab·S/(vol_a·vol_b) first.

        Returns, on the host, a row for each merge in that order: a node of each side, and γ. Each
        merge depends on the last, so a GPU leaves this step and the next to the host.
        """
        host = self.for_level(0)
        return host.average_linkage(level.to(host))

    def join_branches(
        self, ends: Array, resolutions: Array, total: float, totals: Array, children: Array
    ) -> None:
        """Complete a tree's arrays on the host, as `reference/linkage.py` spells out."""
        self.for_level(0).join_branches(ends, resolutions, total, totals, children)
