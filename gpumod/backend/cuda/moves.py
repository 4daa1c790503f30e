"""The steps on levels, by a round trip to the host."""

from dataclasses import replace

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.graphs import Level
from gpumod.backend.contract.moves import Moves, Objective
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.reference import CPU


def tally(gpu: Gpu, level: Level, labels: Array, k: int) -> Array:
    return gpu.asarray(CPU.tally(level.to(CPU), CPU.asarray(labels), k))


def move_nodes(
    gpu: Gpu, level: Level, labels: Array, totals: Array, objective: Objective, rules: Moves
) -> tuple[Array, Array]:
    within, toll = (None if x is None else CPU.asarray(x) for x in (rules.within, rules.toll))
    start = CPU.asarray(labels), CPU.asarray(totals)
    moved = CPU.move_nodes(
        level.to(CPU), *start, objective, replace(rules, within=within, toll=toll)
    )
    return gpu.asarray(moved[0]), gpu.asarray(moved[1])


def contract(gpu: Gpu, level: Level, labels: Array, k: int) -> tuple[Level, Array]:
    coarse, groups = CPU.contract(level.to(CPU), CPU.asarray(labels), k)
    return coarse.to(gpu), gpu.asarray(groups)
