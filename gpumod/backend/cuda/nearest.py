"""The launch of kernels/nearest.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.launcher import ceil_div
from gpumod.backend.screen import Screen, sketch_queries


def query_wave(gpu: Gpu) -> int:
    return constant("nearest.cu", "TILE") * constant("nearest.cu", "RESIDENT") * gpu.processors


def nearest(gpu: Gpu, prepared: Screen, queries: Array, count: int) -> Array:
    queries, rows = gpu.dense(queries), gpu.dense(prepared.rows)
    sketch, halves = sketch_queries(gpu, prepared, queries)
    # Each rank is a row here, so that the threads of a warp keep their lists side by side.
    found = gpu.xp.empty((count, len(queries)), np.int32)
    distances = gpu.xp.empty(found.shape)
    gpu.launch(
        "nearest",
        (ceil_div(len(queries), constant("nearest.cu", "TILE")),),
        *(queries, sketch, halves, len(queries)),
        *(rows, prepared.sketch, prepared.order, len(rows)),
        *(rows.shape[1], sketch.shape[1], prepared.frame.scale, count, found, distances),
    )
    return gpu.dense(found.T)
