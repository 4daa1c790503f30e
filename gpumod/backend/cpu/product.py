"""The twin of kernels/product.cu."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from gpumod.backend.cpu.threads import parallel_map
from gpumod.backend.structures import Csr, Recurrence

# A band's rows of output stay in cache while the recurrence is folded in, and its entries are
# few enough that every core gets several bands.
_BAND_ROWS = 8192
_BAND_ENTRIES = 1 << 18

# A hub's row is summed in pieces of this length: one long float32 sum would lose the tolerance.
_PIECE = 1024


class Band(NamedTuple):
    rows: slice
    pieces: sparse.csr_array
    join: sparse.csr_array | None  # adds up each row's pieces, if any row has several


def prepare_product(matrix: Csr, scale: np.ndarray, dtype: DTypeLike) -> list[Band]:
    offsets = matrix.offsets
    by_entries = np.searchsorted(offsets, np.arange(0, matrix.entries, _BAND_ENTRIES))
    cuts = np.union1d(by_entries, np.r_[0 : matrix.size : _BAND_ROWS, matrix.size])

    def band(rows: slice) -> Band:
        entries = slice(offsets[rows.start], offsets[rows.stop])
        columns = matrix.indices[entries]
        values = np.repeat(scale[rows], matrix.counts[rows]) * scale.take(columns)
        if matrix.weights is not None:
            values *= matrix.weights[entries]
        starts = (offsets[rows.start : rows.stop + 1] - entries.start).astype(np.int32)
        join = None
        if matrix.counts[rows].max() > _PIECE:
            starts, join = _cut_rows(starts, dtype)
        shape = (len(starts) - 1, matrix.size)
        return Band(rows, sparse.csr_array((values.astype(dtype), columns, starts), shape), join)

    return parallel_map(band, [slice(*ends) for ends in pairwise(cuts.tolist())])


def _cut_rows(starts: np.ndarray, dtype: DTypeLike) -> tuple[np.ndarray, sparse.csr_array]:
    cuts = np.union1d(starts, np.arange(0, starts[-1], _PIECE, dtype=np.int32))
    count = len(cuts) - 1
    firsts = np.searchsorted(cuts, starts)
    shape = (len(starts) - 1, count)
    return cuts, sparse.csr_array((np.ones(count, dtype), np.arange(count), firsts), shape)


def product(
    prepared: list[Band], vector: np.ndarray, block: np.ndarray, fused: Recurrence
) -> np.ndarray:
    def project(band: Band) -> np.ndarray:
        # einsum keeps clear of BLAS, whose idle threads would spin against the pool's.
        return np.einsum("i,ij->j", vector[band.rows], block[band.rows])

    along = np.sum(parallel_map(project, prepared), axis=0, dtype=np.float64).astype(block.dtype)
    result = np.empty(block.shape, block.dtype)

    def multiply(band: Band) -> None:
        rows, out = band.rows, result[band.rows]
        image = band.pieces @ block
        if band.join is not None:
            image = band.join @ image
        image -= np.einsum("i,j->ij", vector[rows], along, out=out)
        np.multiply(image, float(fused.scale), out=out)
        if fused.shift:
            out += np.multiply(block[rows], float(fused.shift), out=image)
        if fused.previous is not None:
            out += np.multiply(fused.previous[rows], float(fused.carry), out=image)

    parallel_map(multiply, prepared)
    return result
