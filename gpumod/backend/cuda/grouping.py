"""The launches of kernels/grouping.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.moves import Sweeps
from gpumod.backend.contract.sparse import Level
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.moves import START, spare_slots

# The sweeps that are queued between two of the host's looks. Most calls need no more.
SWEEPS_A_LOOK = 4

# As many as the kernel's shared memory lets a multiprocessor hold.
_BLOCKS = 4


def group_nodes(
    gpu: Gpu, level: Level, labels: Array, volumes: Array, rules: Sweeps
) -> tuple[Array, Array]:
    xp = gpu.xp
    links = level.links
    n = level.size
    k = len(volumes)
    moved = xp.empty(n, np.int32), xp.empty(k)
    counts = xp.empty(1 + rules.sweeps, np.uint64)
    run = gpu.launch.bind(
        "group_nodes",
        *(links.offsets, n, links.indices, links.weights, gpu.dense(level.totals)),
        *(gpu.dense(labels, np.int32), gpu.dense(volumes), k, rules.resolution / level.total),
        *(rules.seed, rules.sweeps, rules.full_sweeps, rules.settled),
        None if rules.within is None else gpu.dense(rules.within, np.int32),
        None if rules.active is None else gpu.dense(rules.active),
        *(*moved, xp.empty(n), xp.empty((n, 2), np.int32), counts, *spare_slots(gpu, links, k)),
    )
    grid = (gpu.looping_blocks(links, _BLOCKS),)
    phases = constant("grouping.cu", "GROUPING_PHASES")

    run(grid, START)
    for sweep in range(rules.sweeps):
        if sweep and sweep % SWEEPS_A_LOOK == 0:
            moves = gpu.to_host(counts)[1:]
            if moves[sweep - 1] <= rules.settled * moves[0]:
                break
        unsettles = rules.full_sweeps <= sweep + 1 < rules.sweeps
        for step in range(phases if unsettles else phases - 1):
            run(grid, sweep * phases + step)
    return moved
