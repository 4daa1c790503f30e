"""The launches of kernels/parts.cu."""

from functools import partial
from typing import Any

import numpy as np

from gpumod.backend import jet
from gpumod.backend.contract.device import Array
from gpumod.backend.contract.parts import Refining, Transfer
from gpumod.backend.contract.sparse import Level
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.moves import spare_slots

# As many as the kernels' shared memory lets a multiprocessor hold.
_BLOCKS = 4


def refine_parts(
    gpu: Gpu, level: Level, labels: Array, k: int, rules: Refining
) -> tuple[Array, np.ndarray]:
    passes = (partial(each, gpu) for each in (_propose, _confirm, _offer))
    return jet.refine(level, jet.ArrayParts(level, gpu.dense(labels, np.int32), k, *passes), rules)


def _propose(
    gpu: Gpu, level: Level, labels: Array, k: int, locked: Array, loss: float
) -> tuple[Array, Array]:
    found = gpu.xp.empty(level.size, np.int32), gpu.xp.empty(level.size)
    _launch(gpu, "propose_moves", level, labels, *_tables(gpu, level, k), locked, 1 - loss, *found)
    return found


def _confirm(gpu: Gpu, level: Level, labels: Array, targets: Array, gains: Array) -> Array:
    moved = gpu.xp.empty(level.size, np.int32)
    _launch(gpu, "confirm_moves", level, labels, targets, gains, moved)
    return moved


def _offer(gpu: Gpu, level: Level, labels: Array, plan: Transfer) -> tuple[Array, Array]:
    found = gpu.xp.empty(level.size, np.int32), gpu.xp.empty(level.size, np.int32)
    _launch(
        gpu,
        "offer_moves",
        level,
        *(labels, *_tables(gpu, level, len(plan.room)), gpu.dense(level.totals)),
        *(plan.spare, plan.room, plan.lots, plan.seed, plan.scale, *found),
    )
    return found


def _tables(gpu: Gpu, level: Level, k: int) -> tuple[Any, ...]:
    """The kernels' arguments from `k` to `claimed`."""
    clusters, weights = spare_slots(gpu, level.links, k)
    return k, clusters, weights, None if clusters is None else gpu.xp.zeros(1, np.uint64)


def _launch(gpu: Gpu, name: str, level: Level, *arguments: Any) -> None:
    links = level.links
    rows = links.offsets, links.size, links.indices, links.weights
    gpu.launch(name, (gpu.looping_blocks(links, _BLOCKS),), *rows, *arguments)
