"""The backend in plain NumPy and SciPy: the oracle of the other two, and home of small graphs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Backend, Csr, offset_dtype
from gpumod.backend.reference import coarsening, linkage, moves, nearest, random, sparse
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
    move_nodes = staticmethod(moves.move_nodes)
    contract = staticmethod(coarsening.contract)
    average_linkage = staticmethod(linkage.average_linkage)
    join_branches = staticmethod(linkage.join_branches)


CPU = ReferenceBackend()
