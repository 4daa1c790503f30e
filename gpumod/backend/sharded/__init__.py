"""The backend on Dask. Workers hold a graph's rows, and the client every array with a row a node.

Importing this package imports Numba, so only code that was asked for Dask does.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import numpy as np

from gpumod.backend.compiled import COMPILED
from gpumod.backend.contract.device import Array, refuse_on_dask
from gpumod.backend.contract.moves import INNER, Moves, Objective, Sweeps
from gpumod.backend.contract.sparse import Backend, Csr, Level, offset_dtype
from gpumod.backend.pairs import Listing
from gpumod.backend.reference import ReferenceBackend
from gpumod.backend.sharded import grouping, moves, shard, shuffle
from gpumod.backend.sharded.entries import Entries, Layout, shards_of
from gpumod.backend.sharded.workers import Future, Workers
from gpumod.errors import InsufficientMemory
from gpumod.runtime.progress import report
from gpumod.runtime.resources import free_memory

# The client takes a level with no more than a worker's share of the graph's entries, and at most
# this share: an entry of a contracted level is larger, and has coarser levels below it.
_CLIENT_SHARE = 1 / 8

# So few entries take 3 MB, and all the work on them takes less time than a few round trips.
FEW_ENTRIES = 1 << 18

_WEIGHINGS = 3  # a matrix has a finest level for each way to cap its weights

_BYTES_AN_ENTRY = 48  # of a level that the client works on, with the levels below it


class ShardedBackend(ReferenceBackend):
    """The backend of one graph, which has this many entries. `local` is the client's."""

    name = "dask"
    roomier = "more workers, or larger ones"
    is_whole = False

    def __init__(self, workers: Workers, local: Backend, entries: int) -> None:
        self.workers, self._local = workers, local
        share = entries * min(_CLIENT_SHARE, 1 / len(workers))
        self._room = max(FEW_ENTRIES, min(share, local.free_memory() / _BYTES_AN_ENTRY))
        self._gathered: WeakValueDictionary[int, Array] = WeakValueDictionary()
        self._places: tuple[Array, Future] = (None, None)

    def __reduce__(self) -> NoReturn:
        refuse_on_dask("pickling a graph or its result")

    def active(self) -> AbstractContextManager[Any]:
        return self._local.active()

    def free_memory(self) -> int:
        """All of the workers' limits, since they put what is idle on disk."""
        return self.workers.memory

    # Between the client and the workers

    def for_level(self, entries: int, finest: bool = False) -> Backend:
        """A run keeps the finest level of each component, so those share their room."""
        held = sum(map(len, self._gathered.values())) if finest else 0
        if entries > self._room or entries + held > _WEIGHINGS * self._room:
            return self
        return self._local.for_level(entries, finest)

    def matrix_of(self, offsets: Array, indices: Array, weights: Array | None) -> Csr:
        """The scheduler keeps a copy of these entries, to replace those of a lost worker."""
        layout = Layout.of(self.workers, offsets, shuffle.even_bounds(offsets, len(self.workers)))
        indices, weights = (x if x is None else layout.sent(x) for x in (indices, weights))
        return Csr(self, offsets, indices, weights)

    def arrays_of(self, matrix: Csr) -> tuple[Array, Array, Array | None]:
        """One over the client's room comes only if it is contracted, and never in silence."""
        is_contracted, links = matrix.indices.layout.is_contracted, f"{matrix.entries // 2:,} links"
        if matrix.entries > self._room:
            if not is_contracted:
                refuse_on_dask("a copy of the graph")
            if _BYTES_AN_ENTRY * matrix.entries > free_memory():
                raise InsufficientMemory(
                    f"the client has too little memory for the {links} between the clusters: "
                    "give it more, or leave out k and max_k"
                )
            logging.getLogger("gpumod").warning(
                f"the client takes the {links} between the clusters"
            )
        indices = matrix.indices.gathered()
        if not is_contracted:
            self._gathered[id(indices)] = indices
        return (
            matrix.offsets,
            indices,
            None if matrix.weights is None else matrix.weights.gathered(),
        )

    def _by_row(self, step: Callable[..., Array], matrix: Csr, values: Array) -> Array:
        sent = self.workers.put(values)
        return np.concatenate(self.workers.gather(self._each(shard.by_row, matrix, step, sent)))

    def _each(self, task: Callable[..., Any], matrix: Csr, *arguments: Any) -> list[Future]:
        shards = enumerate(shards_of(matrix))
        return [self.workers.submit(at, task, each, *arguments) for at, each in shards]

    # Sparse structure

    def entry_rows(self, matrix: Csr) -> NoReturn:
        refuse_on_dask("a list of the edges")

    def prepare_product(self, *arguments: Any, **named: Any) -> NoReturn:
        refuse_on_dask("the spectrum")

    def segment_sums(self, offsets: Array, values: Array) -> Array:
        """The values' own layout may lack empty rows that these offsets have, so it is not used."""
        cuts = values.layout.cuts
        rows = np.r_[0, offsets.searchsorted(cuts[1:-1]), len(offsets) - 1]
        sums = [
            self.workers.submit(at, COMPILED.segment_sums, offsets[low : high + 1] - cuts[at], part)
            for at, (part, (low, high)) in enumerate(zip(values.parts, pairwise(rows), strict=True))
        ]
        return np.concatenate(self.workers.gather(sums))

    def neighbour_sums(self, matrix: Csr, values: Array) -> Array:
        return self._by_row(COMPILED.neighbour_sums, matrix, values)

    def inside_weights(self, matrix: Csr, labels: Array) -> Array:
        return self._by_row(COMPILED.inside_weights, matrix, labels)

    def components(self, matrix: Csr, labels: Array | None = None) -> Array:
        forests = self._each(shard.forest, matrix, self.workers.put(labels))
        return self.workers.reduce(shard.united, forests)

    def chosen_rows(self, matrix: Csr, nodes: Array, places: Array) -> Csr:
        """The nodes must ascend, so that each row stays with its worker."""
        if places is not self._places[0]:  # each of a graph's components comes with the same
            self._places = places, self.workers.put(places)
        old, offsets = matrix.indices.layout, np.zeros(len(nodes) + 1, np.int64)
        np.cumsum(matrix.offsets[nodes + 1] - matrix.offsets[nodes], out=offsets[1:])
        layout = Layout.of(self.workers, offsets, nodes.searchsorted(old.bounds), old.is_contracted)
        rows = [
            self.workers.submit(at, shard.chosen_rows, each, nodes[own], self._places[1])
            for at, (each, own) in enumerate(zip(shards_of(matrix), layout.rows, strict=True))
        ]
        weights = None if matrix.weights is None else layout.picked(rows, 1, np.float64)
        return Csr(self, offsets, layout.picked(rows, 0, np.int32), weights)

    def closed_up(self, matrix: Csr, linked: Array, places: Array) -> Csr:
        rows = self.chosen_rows(matrix.reweighted(None), np.flatnonzero(linked), places)
        return rows.reweighted(matrix.weights)

    def repeated(self, matrix: Csr, times: int) -> Csr:
        """Each copy's rows are sharded as the matrix's are."""
        old, copies = matrix.indices.layout, np.arange(times)[:, None]
        offsets = np.r_[0, (matrix.offsets[1:] + copies * matrix.entries).ravel()]
        bounds = np.r_[0, (old.bounds[1:] + copies * matrix.size).ravel()]
        layout = replace(old, bounds=bounds, offsets=old.offsets * times)
        shifted = [matrix.indices + at * matrix.size for at in range(1, times)]
        parts = [part for copy in (matrix.indices, *shifted) for part in copy.parts]
        weights = matrix.weights
        if weights is not None:
            weights = Entries(layout, weights.parts * times, weights.dtype)
        indices = Entries(layout, parts, matrix.indices.dtype)
        return Csr(self, offsets, indices, weights)

    # Levels

    def tally(self, level: Level, labels: Array, k: int) -> Array:
        totals = np.stack([self.group_sums(labels, column, k) for column in level.totals.T], axis=1)
        totals[:, INNER] += self.group_sums(labels, self.inside_weights(level.links, labels), k)
        return totals

    def move_nodes(
        self, level: Level, labels: Array, totals: Array, objective: Objective, rules: Moves
    ) -> tuple[Array, Array]:
        return moves.move_nodes(self.workers, level, labels, totals, objective, rules)

    def group_nodes(
        self, level: Level, labels: Array, volumes: Array, rules: Sweeps
    ) -> tuple[Array, Array]:
        return grouping.group_nodes(self.workers, level, labels, volumes, rules)

    def contract(self, level: Level, labels: Array, k: int) -> tuple[Level, Array]:
        report(f"contracting {level.size:,} nodes")
        places = np.cumsum(np.bincount(labels, minlength=k) > 0, dtype=np.int32) - 1
        groups, count = places[labels], int(places[-1]) + 1
        totals = self.tally(level, groups, count)
        reach = np.bincount(groups, level.links.counts, count).clip(max=count)
        bounds = shuffle.even_bounds(np.r_[0, reach.cumsum()], len(self.workers))
        sent = self._each(shuffle.between_groups, level.links, self.workers.put(groups), bounds)
        shards = shuffle.merged(self.workers, sent, bounds, is_contracted=True)
        rows = shuffle.arrays(self.workers, shards, bounds, is_contracted=True)
        return Level(Csr(self, *rows), totals, level.total), groups


def symmetric_rows(
    workers: Workers, edges: list[Future], bounds: np.ndarray, weighted: bool
) -> tuple[tuple[Array, Entries, Entries], Listing]:
    """The offsets, indices and weights of edges on the workers, and how their pairs are listed.

    Each future has a source, a target and a weight or None. The list is emptied, to free them.
    The listing counts each pair from both its ends.
    """
    sent = workers.beside(edges, shuffle.both_ways, bounds)
    edges.clear()
    shards = shuffle.merged(workers, sent, bounds, is_contracted=False)
    listing = sum(workers.gather(workers.beside(shards, shuffle.listing_of)), Listing())
    if listing.both_ways and not listing.adds(weighted):
        shards = workers.beside(shards, shuffle.counted_once)
    offsets, indices, weights = shuffle.arrays(workers, shards, bounds, is_contracted=False)
    return (offsets.astype(offset_dtype(len(indices))), indices, weights), listing
