"""A test in float32 that rules out nearly all pairs of points, and never a nearest neighbour.

‖x − y‖² = ‖x‖² + ‖y‖² − 2·x·y is a matrix product, and so is quick, but it cancels badly when the
points are far from the origin. So it serves only as a screen. With h(x) a little under ‖x‖²/2, by
more than all the rounding can amount to,

    ‖x − y‖² ≤ r    implies    x·y − h(y) ≥ h(x) − r/2.

A search takes for r the distance of x's farthest neighbour so far, and measures the pairs that
pass. The left side is the product of the rows [x, 1] and [y, −h(y)].

The slack in h grows with the distance from the frame's origin, so a search is quick only for
queries that are near it. gpumod/points/origins.py sees to that.
"""

from dataclasses import dataclass

import numpy as np

from gpumod.backend.contract.device import Array, Device
from gpumod.backend.contract.nearest import Frame
from gpumod.runtime.threads import slices

# Rows are padded with zeros to a multiple of this many columns, which vector loads need.
COLUMN_STEP = 8

# Coordinates are clipped here, so that no square overflows. No distance grows by that.
_FARTHEST = 2.0**40

# More than a product can lose to underflow.
_UNDERFLOW = 1e-30

_BAND_ENTRIES = 1 << 18


@dataclass(frozen=True, eq=False)
class Screen:
    rows: Array
    frame: Frame
    # In a random order, about count·ln(n/count) points pass. In sorted data, half of them might.
    order: Array  # (n,) int32: the row that each line of `sketch` stands for
    sketch: Array  # (n, padded d + 1) float32: [y, −h(y)]


def prepare_search(device: Device, rows: Array, frame: Frame) -> Screen:
    order = device.uniform(len(rows), 0).argsort().astype(np.int32)
    sketch = framed(device, rows, frame, spare=1, order=order)
    sketch[:, rows.shape[1]] = -_half_norms(device, sketch, rows.shape[1])
    return Screen(rows, frame, order, sketch)


def sketch_queries(device: Device, screen: Screen, queries: Array) -> tuple[Array, Array]:
    """The rows [x, 1] in float32, and h(x) in float64."""
    sketch = framed(device, queries, screen.frame, spare=1)
    halves = _half_norms(device, sketch, queries.shape[1])
    sketch[:, queries.shape[1]] = 1
    return sketch, halves


@np.errstate(over="ignore")
def framed(
    device: Device, rows: Array, frame: Frame, spare: int = 0, order: Array | None = None
) -> Array:
    """(x − origin)·scale in float32, clipped, with at least `spare` columns of zeros after it."""
    xp, (size, width) = device.xp, rows.shape
    result = xp.zeros((size, _padded(width + spare)), np.float32)
    for band in bands(rows):
        moved = (rows[band if order is None else order[band]] - frame.origin) * frame.scale
        result[band, :width] = moved.clip(-_FARTHEST, _FARTHEST)
    return result


def bands(rows: Array) -> list[slice]:
    """Runs of rows whose float64 copies are small."""
    return slices(len(rows), 1 + _BAND_ENTRIES // rows.shape[1])


def slack(width: int) -> float:
    """The screen takes this share of ‖x‖² + ‖y‖² off a distance, for points of this many columns.

    In units of ε·(‖x‖² + ‖y‖²), the product errs by under d + 1, and the coordinates by 2.
    """
    return (_padded(width + 1) + 8) * 2.0**-23


def _padded(columns: int) -> int:
    return -(-columns // COLUMN_STEP) * COLUMN_STEP


def _half_norms(device: Device, sketch: Array, width: int) -> Array:
    halves = device.xp.empty(len(sketch))
    for band in bands(sketch):
        halves[band] = (sketch[band].astype(np.float64) ** 2).sum(axis=1)
    return halves * ((1 - slack(width)) / 2) - _UNDERFLOW
