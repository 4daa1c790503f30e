"""The totals of a level's clusters, and the level that they make."""

import numpy as np

from gpumod.backend.contract.moves import INNER, SIZE
from gpumod.backend.contract.sparse import Csr, Level, offset_dtype
from gpumod.backend.reference.sparse import group_sums, inside_weights, pair_sums


def tally(level: Level, labels: np.ndarray, k: int) -> np.ndarray:
    totals = np.stack([group_sums(labels, column, k) for column in level.totals.T], axis=1)
    totals[:, INNER] += group_sums(labels, inside_weights(level.links, labels), k)
    return totals


def contract(level: Level, labels: np.ndarray, k: int) -> tuple[Level, np.ndarray]:
    links, totals = level.links, tally(level, labels, k)
    used = totals[:, SIZE] > 0
    groups, count = (np.cumsum(used, dtype=np.int32) - 1)[labels], int(used.sum())
    source, target = groups.astype(np.int64).repeat(links.counts), groups.take(links.indices)
    apart = source != target
    rows, columns, sums = pair_sums((source * count + target)[apart], links.values()[apart], count)
    offsets = rows.searchsorted(np.arange(count + 1)).astype(offset_dtype(len(sums)))
    coarse = Csr(links.backend, offsets, columns.astype(np.int32), sums)
    return Level(coarse, totals[used], level.total), groups
