"""The weights of rows: checked, and scaled."""

import math
from collections.abc import Callable

import numpy as np

from gpumod.backend import Array, backend_of
from gpumod.backend.building import count_true
from gpumod.errors import InputError

# Weights are held relative to the largest. Below this ratio a product of two would underflow.
SMALLEST_WEIGHT = 1e-100

_MEND_ROWS = (
    "correct or remove such rows, or if every row is an edge whatever its weight, "
    "set ignore_weights=True (--ignore-weights)"
)
_MEND_SIGNS = (
    "drop the negative rows, as edges[edges['weight'] > 0] does in pandas, or "
    "awk -F, 'NR == 1 || $3 > 0' for a CSV file with a header and the weights third"
)
MEND_ENTRIES = (
    "set such entries to 0, which means no edge, as np.where(matrix > 0, matrix, 0) or a sparse "
    "matrix's .maximum(0) does; or take absolute values if the sign does not matter"
)


def checked_weights(weight: Array, locate: Callable[[int], str], remedy: str = _MEND_ROWS) -> Array:
    """Weights in float64, or an error that names the first bad one by `locate`."""
    if weight.dtype.kind not in "biuf":
        raise InputError(f"weights must be real numbers; got an array of {weight.dtype}")
    weight = weight.astype(np.float64, copy=False)
    bad = ~((weight >= 0) & (weight < np.inf))
    if count_true(bad):
        row = int(bad.astype(np.int32).argmax())
        value = float(weight[row])
        if value < 0:
            cause = f"negative weight {value:g}, and signed graphs are not supported"
            remedy = _MEND_SIGNS if remedy is _MEND_ROWS else remedy
        else:
            cause = f"non-finite weight {value:g}"
        raise InputError(f"{locate(row)} has the {cause}: {remedy}")
    return weight


def are_weighted(weight: Array | None) -> bool:
    """Weights that are all 1 say no more than none, since a row with no weight counts as 1."""
    return weight is not None and count_true(weight != 1) > 0


def relative_weights(weight: Array | None) -> tuple[Array | None, float]:
    """Positive float64 weights as a new array with its largest in [1, 2), and their unit."""
    if weight is None:
        return None, 1.0
    unit = unit_of(float(weight.max()))
    return in_units(weight, unit), unit


def unit_of(heaviest: float) -> float:
    """A power of two, which loses no bits."""
    return math.ldexp(0.5, math.frexp(heaviest)[1])


def in_units(weight: Array, unit: float) -> Array:
    weight = weight / unit
    return backend_of(weight).xp.maximum(weight, SMALLEST_WEIGHT, out=weight)
