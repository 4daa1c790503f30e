"""Symmetric CSR from edges, by sorting the 64-bit keys row·2³² + column."""

from itertools import pairwise

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Csr, offset_dtype
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.launcher import ceil_div
from gpumod.backend.cuda.sums import segment_sums

# A weighted sort takes 80 bytes an edge. Past this many edges the rows are built in bands, so that
# the workspace stays near 10 GB however large the graph is.
BAND_EDGES = 1 << 27

# Ends drawn for each band, to find cuts that share the edges evenly.
_SAMPLE = 1024


def symmetric_csr(gpu: Gpu, source: Array, target: Array, weight: Array | None, size: int) -> Csr:
    xp = gpu.xp
    source, target = gpu.dense(source, np.int32), gpu.dense(target, np.int32)
    if len(source) <= BAND_EDGES:
        offsets, indices, weights = _rows(gpu, source, target, weight, range(size))
    else:
        room, filled = 2 * len(source), 0
        offsets, indices = xp.empty(size + 1, np.int64), xp.empty(room, np.int32)
        weights = None if weight is None else xp.empty(room)
        for band in _bands(gpu, source, target, size):
            starts, columns, sums = _rows(gpu, *_touching(gpu, source, target, weight, band), band)
            offsets[band.start : band.stop + 1] = starts + filled
            entries = slice(filled, filled + len(columns))
            indices[entries] = columns
            if weights is not None:
                weights[entries] = sums
            filled = entries.stop
        indices = _trimmed(indices, filled)
        weights = None if weights is None else _trimmed(weights, filled)
    return Csr(gpu, offsets.astype(offset_dtype(len(indices)), copy=False), indices, weights)


def _rows(
    gpu: Gpu, source: Array, target: Array, weight: Array | None, rows: range
) -> tuple[Array, Array, Array | None]:
    """The offsets, columns and weights of some rows, from every edge that touches them."""
    xp = gpu.xp
    if not len(source):
        nothing = None if weight is None else xp.empty(0)
        return xp.zeros(len(rows) + 1, np.int64), xp.empty(0, np.int32), nothing

    # Edge i becomes keys 2i and 2i + 1, low half first. The sort is stable, so both triangles add
    # a pair's weights in the order of the input, and agree to the bit.
    keys = xp.stack([target, source, source, target], axis=1).ravel().view(np.int64)
    if weight is None:
        keys.sort()
    else:
        order = keys.argsort()
        keys, weight = keys[order], weight[order >> 1]
        del order

    is_boundary = xp.ones(len(keys) + 1, bool)
    is_boundary[1:-1] = keys[1:] != keys[:-1]
    boundaries = xp.flatnonzero(is_boundary)
    keys = keys[boundaries[:-1]]
    offsets = xp.searchsorted(keys, xp.arange(rows.start, rows.stop + 1) << 32)
    begin, end = gpu.to_host(offsets[:: len(rows)]).tolist()
    columns = (keys[begin:end] & 0x7FFFFFFF).astype(np.int32)
    sums = None if weight is None else segment_sums(gpu, boundaries[begin : end + 1], weight)
    return offsets - begin, columns, sums


def _bands(gpu: Gpu, source: Array, target: Array, size: int) -> list[range]:
    """Runs of rows that about BAND_EDGES edges touch."""
    count = ceil_div(2 * len(source), BAND_EDGES)
    drawn = (gpu.uniform(count * _SAMPLE, 0) * len(source)).astype(np.int64)
    ends = np.sort(np.concatenate([gpu.to_host(side[drawn]) for side in (source, target)]))
    cuts = np.union1d(ends[:: 2 * _SAMPLE][1:], [0, size]).tolist()
    return [range(*cut) for cut in pairwise(cuts)]


def _touching(
    gpu: Gpu, source: Array, target: Array, weight: Array | None, band: range
) -> tuple[Array, Array, Array | None]:
    touches = (source >= band.start) & (source < band.stop)
    touches |= (target >= band.start) & (target < band.stop)
    edges = gpu.xp.flatnonzero(touches)
    return source[edges], target[edges], None if weight is None else weight[edges]


def _trimmed(array: Array, length: int) -> Array:
    """The start of an array: a copy if that frees much, else a view, which needs no more room."""
    return array[:length].copy() if 2 * length < len(array) else array[:length]
