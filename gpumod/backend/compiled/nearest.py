"""Exact nearest neighbours: BLAS screens a tile of pairs, and the few that pass are measured."""

from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import helper, jit
from gpumod.backend.contract.device import Device
from gpumod.backend.screen import Screen, sketch_queries
from gpumod.runtime.blas import one_blas_thread
from gpumod.runtime.threads import parallel_map, pool_size, slices

# A tile's scores stay in a core's cache between the product and the scan.
_TILE_QUERIES, _TILE_POINTS = 256, 1024

# Scores are first compared this many at a time, with no branch, so that the loop is vectorised.
_RUN = 64


def query_wave() -> int:
    return _TILE_QUERIES * pool_size()


def nearest(cpu: Device, prepared: Screen, queries: np.ndarray, count: int) -> np.ndarray:
    found = np.full((len(queries), count), len(prepared.rows), np.int32)
    queries, scale = np.ascontiguousarray(queries), prepared.frame.scale
    tiles = slices(len(prepared.rows), _TILE_POINTS)

    def search(band: slice) -> None:
        sketch, halves = sketch_queries(cpu, prepared, queries[band])
        lists = (found[band], np.full(found[band].shape, np.inf))
        for tile in tiles:
            scores = sketch @ prepared.sketch[tile].T
            _scan(scores, halves, prepared.order[tile], prepared.rows, queries[band], scale, *lists)

    with one_blas_thread():
        parallel_map(search, slices(len(queries), _TILE_QUERIES))
    return found


@jit
def _scan(
    scores: Any, halves: Any, order: Any, rows: Any, queries: Any, scale: float,
    found: Any, distances: Any,
) -> None:  # fmt: skip
    for query in range(len(scores)):
        least = np.float32(halves[query] - distances[query, -1] / 2)
        for start in range(0, len(order), _RUN):
            run, passes = scores[query, start : start + _RUN], False
            for at in range(len(run)):
                passes |= run[at] >= least
            if not passes:
                continue
            for at in range(len(run)):
                if run[at] >= least:
                    row = order[start + at]
                    distance = _distance(queries[query], rows[row], scale)
                    _insert(found[query], distances[query], row, distance)
                    least = np.float32(halves[query] - distances[query, -1] / 2)


@helper
def _distance(x: Any, y: Any, scale: float) -> Any:
    total = np.float64(0)
    for column in range(len(x)):
        gap = (np.float64(x[column]) - np.float64(y[column])) * scale
        total += gap * gap
    return total


@helper
def _insert(found: Any, distances: Any, row: int, distance: float) -> None:
    """Into a sorted list, whose last entry drops out."""
    at = len(found)
    while at > 0 and (distance, row) < (distances[at - 1], found[at - 1]):
        at -= 1
        if at + 1 < len(found):
            found[at + 1], distances[at + 1] = found[at], distances[at]
    if at < len(found):
        found[at], distances[at] = row, distance
