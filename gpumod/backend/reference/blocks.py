"""The twin of kernels/product.cu."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from gpumod.backend.contract.blocks import BlockSteps, Recurrence
from gpumod.backend.contract.graphs import Csr
from gpumod.threads import parallel_map, slices

# A band of rows is one thread's task. Its entries are taken in column order, so that the block is
# read as a stream and only the band's own rows, which stay in cache, are visited at random. On a
# graph with shuffled ids that is several times quicker than going row by row.
_BAND_ROWS = 1 << 16
_BANDS = 12
_BAND_ENTRIES = (1 << 16, 1 << 20)

# A hub's row is summed in pieces of this length: one long float32 sum would lose the tolerance.
_PIECE = 1024
_PROJECTED_ROWS = 8192  # and so is the rank-one term


class Band(NamedTuple):
    rows: slice
    pieces: sparse.coo_array  # the band's rows, and below them the further pieces of its hubs
    hubs: np.ndarray
    hub_starts: np.ndarray  # where each hub's further pieces begin


def prepare_product(matrix: Csr, scale: np.ndarray, dtype: DTypeLike) -> list[Band]:
    offsets, size = matrix.offsets, matrix.size
    step = int(np.clip(matrix.entries // _BANDS, *_BAND_ENTRIES))
    by_entries = np.searchsorted(offsets, np.arange(0, matrix.entries, step))
    cuts = np.union1d(by_entries, np.r_[0:size:_BAND_ROWS, size])
    shift = max(0, size.bit_length() - 16)  # NumPy sorts 16-bit keys in linear time

    def band(rows: slice) -> Band:
        entries, counts = slice(offsets[rows.start], offsets[rows.stop]), matrix.counts[rows]
        columns = matrix.indices[entries]
        values = np.repeat(scale[rows], counts) * scale.take(columns)
        if matrix.weights is not None:
            values *= matrix.weights[entries]
        piece = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        hubs, starts = np.flatnonzero(counts > _PIECE), [len(counts)]
        for hub in hubs:
            first, further = offsets[rows.start + hub] - entries.start, counts[hub] - _PIECE
            piece[first : first + further] = starts[-1] + np.arange(further) // _PIECE
            starts.append(piece[first + further - 1] + 1)
        order = np.argsort((columns >> shift).astype(np.uint16), kind="stable")
        arrays = (values.astype(dtype).take(order), (piece.take(order), columns.take(order)))
        return Band(rows, sparse.coo_array(arrays, (starts[-1], size)), hubs, np.array(starts[:-1]))

    return parallel_map(band, [slice(*ends) for ends in pairwise(cuts.tolist())])


def product(
    prepared: list[Band], vector: np.ndarray, block: np.ndarray, fused: Recurrence
) -> np.ndarray:
    def project(rows: slice) -> np.ndarray:
        # einsum keeps clear of BLAS, whose idle threads would spin against the pool's.
        return np.einsum("i,ij->j", vector[rows], block[rows])

    parts = parallel_map(project, slices(len(block), _PROJECTED_ROWS))
    along = np.sum(parts, axis=0, dtype=np.float64).astype(block.dtype)
    result = np.empty(block.shape, block.dtype)

    def multiply(band: Band) -> None:
        rows, out = band.rows, result[band.rows]
        image = (band.pieces @ block).reshape(band.pieces.shape[0], block.shape[1])
        if len(band.hubs):
            image[band.hubs] += np.add.reduceat(image, band.hub_starts, dtype=np.float64)
        image = image[: len(out)]
        image -= np.einsum("i,j->ij", vector[rows], along, out=out)
        np.multiply(image, float(fused.scale), out=out)
        if fused.shift:
            out += np.multiply(block[rows], float(fused.shift), out=image)
        if fused.previous is not None:
            out += np.multiply(fused.previous[rows], float(fused.carry), out=image)

    parallel_map(multiply, prepared)
    return result


class ReferenceBlocks(BlockSteps):
    prepare_product = staticmethod(prepare_product)
    product = staticmethod(product)
