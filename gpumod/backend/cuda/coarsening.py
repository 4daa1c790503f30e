"""The launches of kernels/contract.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Csr, Level, offset_dtype
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu

# Passing over this many needless slots takes about as long as waiting to learn how many are needed.
SPARE_SLOTS = 1 << 22

# As many as the kernels' shared memory lets a multiprocessor hold.
_BLOCKS = 4


def tally(gpu: Gpu, level: Level, labels: Array, k: int) -> Array:
    return _sums(gpu, level, gpu.dense(labels, np.int32), k, False).reshape(k, 3)


def contract(gpu: Gpu, level: Level, labels: Array, k: int) -> tuple[Level, Array]:
    xp, links, labels = gpu.xp, level.links, gpu.dense(labels, np.int32)
    grid, rows = (gpu.looping_blocks(links, _BLOCKS),), (links.offsets, links.size, links.indices)
    sums, steps = _sums(gpu, level, labels, k, True), xp.empty(2 * k + 1, np.int64)
    gpu.launch.each("size_tables", k, sums, k, steps)
    plan = xp.cumsum(steps)

    slots = min(links.entries * 3 // 2 + k, k * k)
    if slots > SPARE_SLOTS:
        before, after = gpu.to_host(plan[k::k]).tolist()
        slots = max(1, after - before)
    vacant = constant("contract.cu", "VACANT")
    tables = xp.full(slots, vacant, np.int32)
    gpu.launch("fill_tables", grid, *rows, labels, plan, k, tables)
    ranks = xp.cumsum(tables != vacant, dtype=offset_dtype(slots))
    size, entries = (figure.item() for figure in gpu.download(plan[k], ranks[-1]))

    offsets, indices = xp.empty(size + 1, ranks.dtype), xp.empty(entries, np.int32)
    weights, totals, groups = xp.zeros(entries), xp.empty((size, 3)), xp.empty_like(labels)
    gpu.launch(
        "write_level",
        grid,
        *(*rows, links.weights, labels, sums, plan, k, tables, ranks),
        *(entries, offsets, indices, weights, totals, groups),
    )
    coarse = Csr(gpu, offsets.astype(offset_dtype(entries), copy=False), indices, weights)
    return Level(coarse, totals, level.total), groups


def _sums(gpu: Gpu, level: Level, labels: Array, k: int, count_crossing: bool) -> Array:
    links, sums = level.links, gpu.xp.zeros((3 + count_crossing) * k)
    gpu.launch(
        "tally",
        (gpu.looping_blocks(links, _BLOCKS),),
        *(links.offsets, links.size, links.indices, links.weights, gpu.dense(level.totals)),
        *(labels, k, count_crossing, sums),
    )
    return sums
