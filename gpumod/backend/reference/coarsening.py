"""The totals of a level's clusters, and the level that they make."""

import numpy as np
from scipy import sparse

from gpumod.backend.contract.moves import INNER, SIZE
from gpumod.backend.contract.sparse import Csr, Level, offset_dtype
from gpumod.backend.reference.sparse import group_sums, inside_weights


def tally(level: Level, labels: np.ndarray, k: int) -> np.ndarray:
    totals = np.stack([group_sums(labels, column, k) for column in level.totals.T], axis=1)
    totals[:, INNER] += group_sums(labels, inside_weights(level.links, labels), k)
    return totals


def contract(level: Level, labels: np.ndarray, k: int) -> tuple[Level, np.ndarray]:
    links, totals = level.links, tally(level, labels, k)
    used = totals[:, SIZE] > 0
    groups, count = (np.cumsum(used, dtype=np.int32) - 1)[labels], int(used.sum())
    source, target = groups[links.rows()], groups[links.indices]
    apart = source != target
    summed = sparse.csr_array(
        (links.values()[apart], (source[apart], target[apart])), shape=(count, count)
    )
    offsets, indices = summed.indptr.astype(offset_dtype(summed.nnz)), summed.indices
    coarse = Csr(links.backend, offsets, indices.astype(np.int32), summed.data)
    return Level(coarse, totals[used], level.total), groups
