"""Subspace iteration with a Chebyshev filter.

A polynomial that stays within ±1 on the unwanted part of the spectrum and soars beyond it is
applied to the block. Each degree is one fused product, and the dense work comes only once a round,
which is why this is the default solver.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gpumod.backend import Array
from gpumod.backend.contract.blocks import Recurrence
from gpumod.spectral.blocks import Ritz, full_basis, rayleigh_ritz
from gpumod.spectral.operator import Operator
from gpumod.spectral.problem import Problem

# Rounds start short, while the damped interval is a guess, and lengthen as it settles.
FIRST_DEGREE = 12
_LAST_DEGREE = 192

# The interval ends far enough below the wanted eigenvalues for a round to lift them by e⁴/2.
# Without this, an eigenvalue repeated more often than the block is wide would stall the filter.
_LEAST_GROWTH = 4.0


@dataclass(frozen=True)
class Interval:
    """The part of the spectrum that a filter damps."""

    low: float
    high: float

    def growth(self, value: float) -> float:
        """How much one degree adds to the logarithm of the filter at a value above the interval."""
        return math.acosh(max(1.0, 1 + 2 * (value - self.high) / (self.high - self.low)))

    def safe_degree(self, top: float, dtype: np.dtype) -> int:
        """The degree past which the eigenvalue `top` would bury the others in rounding error."""
        headroom = -0.8 * math.log(np.finfo(dtype).eps)
        return int(headroom / max(self.growth(top), 1e-9))


def chebyshev_terms(operator: Operator, block: Array, damped: Interval) -> Iterator[Array]:
    """T₁(L)·block, T₂(L)·block, …, where L is the operator with the interval mapped to [−1, 1]."""
    scale = 2 / (damped.high - damped.low)
    shift = -scale * (damped.high + damped.low) / 2
    previous, block = block, operator.apply(block, Recurrence(scale, shift))
    while True:
        yield block
        # T_{j+1} = 2·L·T_j − T_{j−1}
        previous, block = (
            block,
            operator.apply(block, Recurrence(2 * scale, 2 * shift, -1, previous)),
        )


def filtered_ritz(problem: Problem, block: Array, damped: Interval, degree: int) -> Ritz:
    """One round: filter the block, at most to this degree, and take its best eigenpairs."""
    operator = problem.operator
    safe = damped.safe_degree(problem.extent.highest, operator.dtype)
    degree = max(1, min(degree, safe, problem.max_products - problem.products - 1))
    block = next(islice(chebyshev_terms(operator, block, damped), degree - 1, None))
    problem.products += degree + 1
    block = full_basis(operator.backend, block, problem.width, problem.rng)
    ritz = rayleigh_ritz(operator, block)
    # An eigenvalue below the floor is raised by the filter too, and so comes to light.
    problem.extent = problem.extent.including(ritz)
    return ritz


def chebyshev(problem: Problem) -> Array:
    """A block of orthonormal Ritz vectors, the wanted ones first."""
    floor, top = problem.extent.floor, problem.extent.highest
    # Noise lies about evenly around zero, so the far end of the spectrum hints at its near edge.
    cut = min(0.85 * abs(floor), floor + 0.75 * (top - floor))
    damped = Interval(floor, cut if cut > floor else (floor + top) / 2)
    ritz = filtered_ritz(problem, problem.random_block(), damped, FIRST_DEGREE)
    return converge(problem, ritz).vectors


def converge(problem: Problem, ritz: Ritz) -> Ritz:
    """Filter until the problem is finished, damping what lies below the block's own values."""
    limit = 2 * FIRST_DEGREE
    while not problem.finished(ritz.residuals):
        floor, last = problem.extent.floor, float(ritz.values[problem.count - 1])
        clearance = (last - floor) * (_LEAST_GROWTH / limit) ** 2 / 4
        damped = Interval(floor, min(float(ritz.values[-1]), last - clearance))
        degree, before = min(limit, _degree_needed(problem, ritz, damped)), problem.products
        ritz = filtered_ritz(problem, ritz.vectors, damped, degree)
        if problem.products - before > limit:
            limit = min(2 * limit, _LAST_DEGREE)
    return ritz


def _degree_needed(problem: Problem, ritz: Ritz, damped: Interval) -> int:
    """The degree that should bring every wanted residual to its target."""
    pairs = zip(ritz.values[: problem.count], ritz.residuals, strict=False)
    needs = (
        math.acosh(1.5 * residual / problem.target) / max(damped.growth(value), 1e-9)
        for value, residual in pairs
        if residual > problem.target
    )
    return max(2, math.ceil(max(needs)))
