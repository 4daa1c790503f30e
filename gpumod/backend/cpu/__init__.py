"""The NumPy and SciPy backend: the CPU path, and the oracle that the kernels are tested against."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.base import Backend
from gpumod.backend.cpu import kmeans, memory, moves, product, random, sparse
from gpumod.backend.structures import Array, Csr, offset_dtype


class CpuBackend(Backend):
    name = "cpu"
    xp = np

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

    def symmetric_csr(self, source: Array, target: Array, weight: Array | None, size: int) -> Csr:
        matrix = sparse.symmetrise(source, target, weight, size)
        offsets = matrix.indptr.astype(offset_dtype(matrix.nnz), copy=False)
        indices = matrix.indices.astype(np.int32, copy=False)
        return Csr(self, offsets, indices, None if weight is None else matrix.data)

    free_memory = staticmethod(memory.free_memory)
    uniform = staticmethod(random.uniform)
    entry_rows = staticmethod(sparse.entry_rows)
    segment_sums = staticmethod(sparse.segment_sums)
    group_sums = staticmethod(sparse.group_sums)
    inside_weights = staticmethod(sparse.inside_weights)
    components = staticmethod(sparse.components)
    prepare_product = staticmethod(product.prepare_product)
    try_seeds = staticmethod(kmeans.try_seeds)
    assign = staticmethod(kmeans.assign)
    best_moves = staticmethod(moves.best_moves)
    apply_moves = staticmethod(moves.apply_moves)
    product = staticmethod(product.product)


CPU = CpuBackend()
