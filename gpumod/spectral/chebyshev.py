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
from gpumod.backend.contract.blocks import Chain, Recurrence
from gpumod.spectral.operator import Operator
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import Ritz, near_orthonormal_basis, rayleigh_ritz

# Rounds start short, while the damped interval is a guess, and lengthen as it settles.
FIRST_DEGREE = 12
_LAST_DEGREE = 1536

# The interval ends far enough below the wanted eigenvalues for a round to lift them by e⁴/2.
# Without this, an eigenvalue repeated more often than the block is wide would stall the filter.
_LEAST_GROWTH = 4.0

# A block of this many bytes is in no cache, and a product costs the cache lines that it gathers.
# Rows of these widths straddle none, so there one guard is much cheaper than four.
_UNCACHED = 1 << 25
_LEAN_WIDTHS = (4, 8, 16, 32)

_QUICK_FALL = 8  # of the residuals in one round

_CROWD = 0.02  # as a share of the spectrum's span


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
    """T₁(L)·block, T₂(L)·block, …, where L is the operator with the interval mapped to [−1, 1].

    The second term is written over the block, and each later one over the last but one. The caller
    must not write to them.
    """
    scale, chain = 2 / (damped.high - damped.low), Chain()
    shift = -scale * (damped.high + damped.low) / 2
    previous, term = block, operator.apply(block, Recurrence(scale, shift, chain=chain))
    while True:
        yield term
        # T_{j+1} = 2·L·T_j − T_{j−1}
        fused = Recurrence(2 * scale, 2 * shift, -1, previous, overwrite=True, chain=chain)
        previous, term = term, operator.apply(term, fused)


def filtered_ritz(problem: Problem, block: Array, damped: Interval, degree: int) -> Ritz:
    """One round: filter the block, at most to this degree, and take its best eigenpairs.

    Their vectors are written over the block, so that a round holds only one other.
    """
    operator = problem.operator
    safe = damped.safe_degree(problem.bounds.highest, operator.dtype)
    degree = max(1, min(degree, safe, problem.max_products - problem.products - 1))
    filtered = next(islice(chebyshev_terms(operator, block, damped), degree - 1, None))
    problem.products += degree + 1
    basis = near_orthonormal_basis(operator.backend, filtered, problem.rng, spent=block)
    del filtered
    ritz = rayleigh_ritz(operator, basis)
    # An eigenvalue below the floor is raised by the filter too, and so comes to light.
    problem.bounds = problem.bounds.including(ritz)
    return ritz


def first_round(problem: Problem) -> Ritz:
    """A large block starts lean, since past a gap more guards are of no use."""
    operator, given = problem.operator, 0 if problem.start is None else problem.start.shape[1]
    lean = [
        width
        for width in _LEAN_WIDTHS
        if width > problem.count and width >= given
        if operator.size * width * operator.dtype.itemsize >= _UNCACHED
    ]
    block = problem.first_block(min([problem.width, *lean]))
    return filtered_ritz(problem, block, _guessed_noise(problem), FIRST_DEGREE)


def converge(problem: Problem, ritz: Ritz, highest: float = math.inf) -> Ritz:
    """Filter until the problem is finished, damping what lies below the block's own values.

    It gives up if all the wanted values turn out to lie above `highest`. The vectors that it is
    given are written over.
    """
    limit = 2 * FIRST_DEGREE
    while not problem.finished(ritz.values, ritz.residuals):
        if ritz.values[problem.count - 1] > highest:
            break
        damped = _unwanted(problem, ritz, limit)
        block, degree = ritz.vectors, _degree_needed(problem, ritz, damped)
        if degree > limit and block.shape[1] < problem.width:
            # No gap showed, so the other guards join, and are brought up as the first were.
            block = problem.widened(block, problem.width)
            damped, degree = _guessed_noise(problem), FIRST_DEGREE
        elif degree > limit and block.shape[1] < problem.widest and _is_in_a_crowd(problem, ritz):
            block = problem.widened(block, min(2 * block.shape[1], problem.widest))
            damped, degree = _guessed_noise(problem), FIRST_DEGREE
        before = problem.products
        earlier = ritz.residuals[: problem.count].max()
        ritz = filtered_ritz(problem, block, damped, min(limit, degree))
        # A repeated eigenvalue settles quickly, and longer rounds would gain no more each.
        worst = ritz.residuals[: problem.count].max()
        is_settling = worst <= min(problem.target, earlier / _QUICK_FALL)
        if problem.products - before > limit and not is_settling:
            limit = min(2 * limit, _LAST_DEGREE)
    return ritz


def _is_in_a_crowd(problem: Problem, ritz: Ritz) -> bool:
    """Whether even the last guard is too near the wanted values for a filter to part them soon."""
    last = ritz.values[problem.count - 1]
    return bool(last - ritz.values[-1] < _CROWD * (last - problem.bounds.floor))


def _guessed_noise(problem: Problem) -> Interval:
    """Noise lies about evenly around zero, so the spectrum's far end hints at its near edge."""
    floor, top = problem.bounds.floor, problem.bounds.highest
    cut = min(0.85 * abs(floor), floor + 0.75 * (top - floor))
    return Interval(floor, cut if cut > floor else (floor + top) / 2)


def _unwanted(problem: Problem, ritz: Ritz, degree: int) -> Interval:
    floor, last = problem.bounds.floor, float(ritz.values[problem.count - 1])
    clearance = (last - floor) * (_LEAST_GROWTH / degree) ** 2 / 4
    return Interval(floor, min(float(ritz.values[-1]), last - clearance))


def _degree_needed(problem: Problem, ritz: Ritz, damped: Interval) -> int:
    """The degree that should bring every wanted residual to its target."""
    # A guard beyond a gap is a blend of noise. Some of that lies above it, and is raised too.
    last, guard, doubt = ritz.values[problem.count - 1], ritz.values[-1], ritz.residuals[-1]
    noise = damped.growth(math.hypot(guard, doubt)) if 0 < 2 * doubt < last - abs(guard) else 0
    targets = np.full(problem.count, problem.target)
    if problem.overtime:
        # Under the floor, only the lapse of more products can show that the values have settled.
        telling = problem.telling_residuals(ritz.values, ritz.residuals)
        targets = np.minimum(targets, telling.clip(problem.floor))
    needs = [
        math.acosh(1.5 * residual / target) / max(damped.growth(value) - noise, 1e-9)
        for value, residual, target in zip(ritz.values, ritz.residuals, targets, strict=False)
        if residual > target
    ]
    return max(2, math.ceil(max(needs, default=problem.products / 4)))
