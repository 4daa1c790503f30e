"""The backend in plain NumPy and SciPy: the oracle of the other two, and home of small graphs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.moves import Moves, Objective, Sweeps
from gpumod.backend.contract.sparse import Backend, Csr, Level, offset_dtype
from gpumod.backend.reference import (
    bisection,
    coarsening,
    grouping,
    linkage,
    moves,
    nearest,
    parts,
    random,
    sparse,
)
from gpumod.backend.reference.blocks import ReferenceBlocks
from gpumod.backend.reference.lloyd import ReferenceKMeans
from gpumod.runtime.resources import free_memory


class ReferenceBackend(ReferenceBlocks, ReferenceKMeans, Backend):
    name = "cpu"
    xp = np
    on_host = True
    roomier = "a machine with more"
    serial_sparse = True
    csr_array = csr_array
    quick_search = 1e11  # about a second on two cores

    entries_moved = 0  # of all the levels so far, which tells when compiling would have paid
    loaded: Backend | None = None  # the compiled backend, once a larger graph has been given it

    def __reduce__(self) -> str:
        return "CPU"  # there is one, so a pickled graph finds it again

    def active(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def asarray(self, array: Any, dtype: DTypeLike | None = None) -> Array:
        if hasattr(array, "__cuda_array_interface__"):
            array = array.get()
        return np.asarray(array, dtype, order="C")

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def synchronize(self) -> None:
        """Nothing is ever queued."""

    def query_wave(self) -> int:
        return 1

    def symmetric_csr(self, source: Array, target: Array, weight: Array | None, size: int) -> Csr:
        matrix = sparse.symmetrise(source, target, weight, size)
        offsets = matrix.indptr.astype(offset_dtype(matrix.nnz), copy=False)
        indices = matrix.indices.astype(np.int32, copy=False)
        return Csr(self, offsets, indices, None if weight is None else matrix.data)

    def for_level(self, entries: int, finest: bool = False) -> Backend:
        """A small graph does not load the compiled steps, but uses them if they are loaded."""
        return self.loaded or self

    def move_nodes(
        self, level: Level, labels: Array, totals: Array, objective: Objective, rules: Moves
    ) -> tuple[Array, Array]:
        self.entries_moved += level.links.entries
        return moves.move_nodes(level, labels, totals, objective, rules)

    def group_nodes(
        self, level: Level, labels: Array, volumes: Array, rules: Sweeps
    ) -> tuple[Array, Array]:
        self.entries_moved += level.links.entries
        return grouping.group_nodes(level, labels, volumes, rules)

    free_memory = staticmethod(free_memory)
    uniform = staticmethod(random.uniform)
    entry_rows = staticmethod(sparse.entry_rows)
    segment_sums = staticmethod(sparse.segment_sums)
    group_sums = staticmethod(sparse.group_sums)
    neighbour_sums = staticmethod(sparse.neighbour_sums)
    inside_weights = staticmethod(sparse.inside_weights)
    components = staticmethod(sparse.components)
    prepare_search = staticmethod(nearest.prepare_search)
    nearest = staticmethod(nearest.nearest)
    tally = staticmethod(coarsening.tally)
    contract = staticmethod(coarsening.contract)
    refine_parts = staticmethod(parts.refine_parts)
    bisect_recursively = staticmethod(bisection.bisect_recursively)
    average_linkage = staticmethod(linkage.average_linkage)
    join_branches = staticmethod(linkage.join_branches)


CPU = ReferenceBackend()
