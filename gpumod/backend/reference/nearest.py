"""Nearest neighbours, by measuring every pair."""

from typing import Any

import numpy as np

from gpumod.backend.contract.nearest import Frame
from gpumod.runtime.threads import slices

_PAIRS = 1 << 16  # measured at a time


def prepare_search(rows: np.ndarray, frame: Frame) -> Any:
    return rows.T.astype(np.float64, order="C"), frame.scale


@np.errstate(over="ignore")  # a point too far away to measure is infinitely far
def nearest(prepared: Any, queries: np.ndarray, count: int) -> np.ndarray:
    columns, scale = prepared
    found, size = np.empty((len(queries), count), np.int32), columns.shape[1]
    for band in slices(len(queries), 1 + _PAIRS // size):
        distances = np.zeros((band.stop - band.start, size))
        for ours, theirs in zip(queries[band].T, columns, strict=True):
            distances += ((ours[:, None] - theirs) * scale) ** 2
        found[band] = distances.argsort(axis=1, kind="stable")[:, :count]
    return found
