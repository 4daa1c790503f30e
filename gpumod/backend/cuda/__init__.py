"""The CUDA backend: CuPy's arrays and the kernels in kernels/.

CuPy is handed in, never imported here, so this package loads on a machine without it.
"""

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import screen
from gpumod.backend.contract.device import Array
from gpumod.backend.cuda import build, coarsening, grouping, moves, nearest, parts, sparse, sums
from gpumod.backend.cuda.blocks import CudaBlocks
from gpumod.backend.cuda.gpu import on_gpu
from gpumod.backend.cuda.lloyd import CudaKMeans


class CudaBackend(CudaBlocks, CudaKMeans):
    """Get one from `select_backend`, which keeps one for each GPU."""

    quick_search = np.inf

    @on_gpu
    def uniform(self, count: int, seed: int, dtype: DTypeLike = np.float64) -> Array:
        numbers = self.xp.empty(count, dtype)
        self.launch.each("uniform", count, seed, count, numbers)
        return numbers

    symmetric_csr = on_gpu(build.symmetric_csr)
    entry_rows = on_gpu(sparse.entry_rows)
    segment_sums = on_gpu(sums.segment_sums)
    group_sums = on_gpu(sums.group_sums)
    inside_weights = on_gpu(sparse.inside_weights)
    components = on_gpu(sparse.components)
    neighbour_sums = on_gpu(sparse.neighbour_sums)
    prepare_search = on_gpu(screen.prepare_search)
    query_wave = nearest.query_wave
    nearest = on_gpu(nearest.nearest)
    tally = on_gpu(coarsening.tally)
    move_nodes = on_gpu(moves.move_nodes)
    group_nodes = on_gpu(grouping.group_nodes)
    contract = on_gpu(coarsening.contract)
    refine_parts = on_gpu(parts.refine_parts)
