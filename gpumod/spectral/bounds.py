"""Where a spectrum begins and ends, from a few steps of single-vector Lanczos."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal

from gpumod.backend.randomness import Rng
from gpumod.spectral.operator import Operator
from gpumod.spectral.subspace import Ritz

# Enough to come within a few percent of either end of a million eigenvalues.
_STEPS = 12

# The share of the spectrum's width by which the ends are pushed out, beyond their residuals.
_SAFETY = 0.005

_DEVIATIONS = 3


@dataclass(frozen=True)
class SpectralBounds:
    """`lowest` and `highest` lie inside the spectrum; `floor` and `ceiling` should enclose it."""

    floor: float
    lowest: float
    highest: float
    ceiling: float

    @property
    def norm(self) -> float:
        """An estimate of ‖M‖ from below, so a tolerance scaled by it errs on the strict side."""
        return max(abs(self.lowest), abs(self.highest))

    def including(self, ritz: Ritz) -> SpectralBounds:
        """The bounds, widened to take in some Ritz values."""
        low, high = float(ritz.values[-1]), float(ritz.values[0])
        floor = self.floor
        if low <= floor:
            floor = low - float(ritz.residuals[-1]) - _SAFETY * (self.ceiling - low)
        return SpectralBounds(
            floor, min(low, self.lowest), max(high, self.highest), max(high, self.ceiling)
        )

    def negated(self) -> SpectralBounds:
        return SpectralBounds(-self.ceiling, -self.highest, -self.lowest, -self.floor)


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A Gauss rule for the spectrum, as one random vector sees it. The values ascend.

    The weights sum to 1, and those beyond a threshold estimate the share of eigenvalues there.
    """

    values: np.ndarray
    residuals: np.ndarray  # each value is within this of an eigenvalue
    weights: np.ndarray

    @property
    def bounds(self) -> SpectralBounds:
        values = self.values
        slack = self.residuals + _SAFETY * (np.ptp(values) + np.abs(values).max())
        ends = (values[0] - slack[0], values[0], values[-1], values[-1] + slack[-1])
        return SpectralBounds(*map(float, ends))

    def negated(self) -> Quadrature:
        return Quadrature(-self.values[::-1], self.residuals[::-1], self.weights[::-1])

    def distances_from_one(self, count: int, size: int) -> tuple[float, float]:
        """About how far under 1 the first and the last of the `count` largest eigenvalues lie.

        The number within a distance grows as a power of it, which the top two values give. Both
        estimates are infinite unless the top value stands for many more eigenvalues than `count`.
        """
        if len(self.values) < 2 or size * self.weights[-1] < 2 * _DEVIATIONS * count:
            return np.inf, np.inf
        first, second = 1 - self.values[:-3:-1]
        if not 0 < first < second:
            return 0.0, 0.0
        within_first = self.weights[-1] / 2
        within_second = self.weights[-1] + self.weights[-2] / 2
        power = np.log(second / first) / np.log(within_second / within_first)
        nearest = first / (size * within_first) ** power
        return float(nearest), float(nearest * count**power)

    def hints_at_gap(self, count: float, size: int) -> bool:
        """Whether a band of eigenvalues seems to begin well below about the `count` largest.

        A Gauss rule's values crowd at a band's edge, so a gap is far wider than the step after it.
        """
        values, above = self.values[::-1], size * np.cumsum(self.weights[::-1])[:-2]
        # What one random vector holds of so many eigenvectors is χ², whose root is nearly normal.
        is_likely = abs(np.sqrt(2 * above) - np.sqrt(2 * count)) < _DEVIATIONS
        steps = -np.diff(values)
        return bool((is_likely & (steps[:-1] > 2 * steps[1:]) & (values[:-2] > 0)).any())


def lanczos_quadrature(operator: Operator, rng: Rng, steps: int = _STEPS) -> Quadrature:
    """A value for each step, or fewer if fewer steps span every distinct eigenvalue."""
    start, steps = rng.block(operator.size, 1, operator.dtype), min(steps, operator.size)
    alphas, betas = operator.backend.tridiagonalise(operator.apply, start, steps)
    largest = np.maximum.accumulate(np.maximum(np.abs(alphas), betas))
    spent = np.flatnonzero(betas <= np.finfo(operator.dtype).eps ** 0.5 * largest)
    last = spent[0] if len(spent) else steps - 1
    values, vectors = eigh_tridiagonal(alphas[: last + 1], betas[:last])
    return Quadrature(values, betas[last] * np.abs(vectors[-1]), vectors[0] ** 2)


def spectral_bounds(operator: Operator, rng: Rng) -> SpectralBounds:
    return lanczos_quadrature(operator, rng).bounds
