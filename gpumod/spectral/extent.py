"""Where a spectrum begins and ends, from a few steps of single-vector Lanczos."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal

from gpumod.backend.contract.blocks import Recurrence
from gpumod.randomness import Rng
from gpumod.spectral.blocks import Ritz, column_norms
from gpumod.spectral.operator import Operator

# Enough to come within a few percent of either end of a million eigenvalues.
_STEPS = 12

# The share of the spectrum's width by which the ends are pushed out, beyond their residuals.
_SAFETY = 0.005


@dataclass(frozen=True)
class Extent:
    """`lowest` and `highest` lie inside the spectrum; `floor` and `ceiling` should enclose it."""

    floor: float
    lowest: float
    highest: float
    ceiling: float

    @property
    def norm(self) -> float:
        """An estimate of ‖M‖ from below, so a tolerance scaled by it errs on the strict side."""
        return max(abs(self.lowest), abs(self.highest))

    def including(self, ritz: Ritz) -> Extent:
        """The extent, widened to take in some Ritz values."""
        low, high = float(ritz.values[-1]), float(ritz.values[0])
        floor = self.floor
        if low <= floor:
            floor = low - float(ritz.residuals[-1]) - _SAFETY * (self.ceiling - low)
        return Extent(
            floor, min(low, self.lowest), max(high, self.highest), max(high, self.ceiling)
        )

    def negated(self) -> Extent:
        return Extent(-self.ceiling, -self.highest, -self.lowest, -self.floor)


def measure_extent(operator: Operator, rng: Rng) -> Extent:
    backend = operator.backend
    vector, previous = rng.block(operator.size, 1, operator.dtype), None
    vector /= float(column_norms(backend, vector)[0])
    alphas: list[float] = []
    betas = [0.0]
    for _ in range(min(_STEPS, operator.size)):
        image = operator.apply(vector, Recurrence(carry=-betas[-1], previous=previous))
        alphas.append(float(backend.gram(vector, image)[0, 0]))
        image -= alphas[-1] * vector
        betas.append(float(column_norms(backend, image)[0]))
        if betas[-1] <= np.finfo(operator.dtype).eps ** 0.5 * np.abs(alphas + betas).max():
            break  # the steps so far span every distinct eigenvalue
        image /= betas[-1]
        vector, previous = image, vector
    values, vectors = eigh_tridiagonal(np.array(alphas), np.array(betas[1:-1]))
    slack = betas[-1] * np.abs(vectors[-1]) + _SAFETY * (np.ptp(values) + np.abs(values).max())
    ends = (values[0] - slack[0], values[0], values[-1], values[-1] + slack[-1])
    return Extent(*map(float, ends))
