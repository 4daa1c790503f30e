"""Finding the eigenvalues above a threshold, without knowing how many there are."""

import math
from collections.abc import Callable

import numpy as np

from gpumod.randomness import Draws
from gpumod.spectral.blocks import padded
from gpumod.spectral.chebyshev import (
    FIRST_DEGREE,
    Interval,
    chebyshev_terms,
    converge,
    filtered_ritz,
)
from gpumod.spectral.extent import Extent
from gpumod.spectral.operator import Operator
from gpumod.spectral.problem import Problem
from gpumod.spectral.solve import MAX_PRODUCTS, is_small, solve

# Most graphs have nothing at one end, so the block starts narrow and triples when it fills up.
_FIRST_WIDTH = 8
_SPARE = 4

# The filter runs until an eigenvalue this far above the threshold could not have stayed hidden.
_RESOLUTION = 1.02

# The values are then taken to this share of the threshold. Their errors are about its square.
_ACCURACY = 0.03

_PROBES = 8
_MOST_COUNTING_DEGREE = 200


def census(
    operator: Operator,
    extent: Extent,
    threshold: float,
    most: int,
    draws: Draws,
    note: Callable[[str], None],
    expected: int = 0,
) -> np.ndarray:
    """The eigenvalues above the threshold, at most `most`, and the next few. Largest first.

    They are Ritz values, which are never too high, so the count above the threshold is certain.
    """
    widest = padded(most + _SPARE)
    width = min(widest, max(_FIRST_WIDTH, padded(expected + _SPARE)))
    block = draws.block(operator.size, 0, operator.dtype)
    while not is_small(operator.size, width):
        tol = _ACCURACY * threshold / extent.norm
        problem = Problem(operator, width, width, extent, tol, MAX_PRODUCTS, draws, note)
        fresh = draws.block(operator.size, width - block.shape[1], operator.dtype)
        block = operator.backend.xp.concatenate([block, fresh], axis=1)
        damped = Interval(min(extent.floor, -0.1 * threshold), threshold)
        # A random start holds 1/√n of each eigenvector.
        needed = math.log(10 * math.sqrt(operator.size)) / damped.growth(_RESOLUTION * threshold)
        full = False
        while problem.products < needed and not full:
            degree = min(FIRST_DEGREE + problem.products, math.ceil(needed) - problem.products)
            ritz = filtered_ritz(problem, block, damped, degree)
            block, found = ritz.vectors, int((ritz.values > threshold).sum())
            damped = Interval(min(problem.extent.floor, damped.low), threshold)
            full = found > width - _SPARE // 2
        extent = problem.extent
        if not full or width == widest:
            problem.count = min(found + _SPARE, width - 1)
            return converge(problem, ritz).values[: problem.count]
        width = min(widest, 3 * width)

    count = min(operator.size, most + _SPARE)
    values = solve(operator, count, solver="dense", tol=1.0, draws=draws, extent=extent).values
    return values[: int((values > threshold).sum()) + _SPARE]


def estimate_count(
    operator: Operator, extent: Extent, level: float, blur: float, draws: Draws
) -> float:
    """About how many eigenvalues exceed `level`, give or take those within `blur` of it.

    This is ‖p(M)·z‖² for a few random z, where p is a smoothed step. It needs no wide block.
    """
    whole = Interval(extent.floor, extent.ceiling)
    half = (whole.high - whole.low) / 2
    angle = math.acos(min(1.0, (level - whole.low) / half - 1))
    degree = min(_MOST_COUNTING_DEGREE, FIRST_DEGREE + math.ceil(8 * half / blur))
    orders = np.arange(1, degree + 1)
    window = np.cos(np.pi / 2 * orders / (degree + 1)) ** 2
    coefficients = 2 / np.pi * np.sin(orders * angle) / orders * window

    probes = draws.block(operator.size, _PROBES, operator.dtype)
    image = probes * (angle / math.pi)
    terms = chebyshev_terms(operator, probes, whole)
    for coefficient, term in zip(coefficients.tolist(), terms, strict=False):
        image += coefficient * term
    return float(np.trace(operator.backend.gram(image, image))) * operator.size / _PROBES
