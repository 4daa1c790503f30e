"""Finding the eigenvalues above a threshold, without knowing how many there are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gpumod.backend import Array
from gpumod.memory import require_memory
from gpumod.randomness import Rng
from gpumod.spectral.blocks import Ritz, padded
from gpumod.spectral.bounds import SpectralBounds
from gpumod.spectral.chebyshev import (
    FIRST_DEGREE,
    Interval,
    chebyshev_terms,
    converge,
    filtered_ritz,
)
from gpumod.spectral.operator import Operator
from gpumod.spectral.problem import Problem
from gpumod.spectral.solve import MAX_PRODUCTS, is_small, solve, solve_memory

# Most graphs have nothing at one end, so the block starts narrow and triples when it fills up.
_FIRST_WIDTH = 8
_SPARE = 4

# The filter runs until an eigenvalue this far above the threshold could not have stayed hidden.
_RESOLUTION = 1.02

# The values are then taken to this share of the threshold. Their errors are about its square.
_ACCURACY = 0.03

_PROBES = 8
_MOST_COUNTING_DEGREE = 200


@dataclass(eq=False)
class End:
    """The top end of an operator's spectrum, and what is known of it so far."""

    operator: Operator
    bounds: SpectralBounds
    threshold: float
    rng: Rng
    note: Callable[[str], None]
    # Those above the threshold and the next few. As Ritz values, they are never too high.
    values: np.ndarray = field(init=False)

    @property
    def count(self) -> int:
        return int((self.values > self.threshold).sum())

    @property
    def saturated(self) -> bool:
        """Whether there may be more above the threshold."""
        return self.count == len(self.values)

    @property
    def excess(self) -> np.ndarray:
        return self.values[: self.count] / self.threshold - 1

    def census(self, most: int, expected: int = 0) -> Array:
        """Find the values, stopping a few past `most`. Returns their vectors."""
        operator, widest = self.operator, padded(most + _SPARE)
        width = min(widest, max(_FIRST_WIDTH, padded(expected + _SPARE)))
        block = self.rng.block(operator.size, 0, operator.dtype)
        while not is_small(operator.size, width):
            self._require_memory(width)
            fresh = self.rng.block(operator.size, width - block.shape[1], operator.dtype)
            ritz = self._fill(
                operator.backend.xp.concatenate([block, fresh], axis=1), width == widest
            )
            block, self.values = ritz.vectors, ritz.values[:-1]
            if not self.saturated or width == widest:
                break
            width = min(widest, 3 * width)
        else:
            pairs = solve(operator, min(operator.size, widest), solver="dense", tol=1, rng=self.rng)
            block, self.values = pairs.vectors, pairs.values
        self.values = self.values[: self.count + _SPARE]
        return block

    def leading(self, count: int) -> np.ndarray:
        """At least this many values, however far below the threshold they reach."""
        count = min(count, self.operator.size)
        if count > len(self.values):
            self._require_memory(count)
            pairs = solve(self.operator, count, tol=self._tol, rng=self.rng, bounds=self.bounds)
            return pairs.values
        return self.values

    def estimate(self) -> float:
        """About how many eigenvalues are well above the threshold, when the census is saturated.

        This is ‖p(M)·z‖² for a few random z, where p is a smoothed step. It needs no wide block.
        """
        operator, whole = self.operator, Interval(self.bounds.floor, self.bounds.ceiling)
        half, blur = (whole.high - whole.low) / 2, (float(self.values[-1]) - self.threshold) / 3
        angle = math.acos(min(1.0, (self.threshold + blur - whole.low) / half - 1))
        degree = min(_MOST_COUNTING_DEGREE, FIRST_DEGREE + math.ceil(8 * half / blur))
        orders = np.arange(1, degree + 1)
        window = np.cos(np.pi / 2 * orders / (degree + 1)) ** 2
        coefficients = 2 / np.pi * np.sin(orders * angle) / orders * window

        probes = self.rng.block(operator.size, _PROBES, operator.dtype)
        image = probes * (angle / math.pi)
        terms = chebyshev_terms(operator, probes, whole)
        for coefficient, term in zip(coefficients.tolist(), terms, strict=False):
            image += coefficient * term
        return float(np.trace(operator.backend.gram(image, image))) * operator.size / _PROBES

    @property
    def _tol(self) -> float:
        return _ACCURACY * self.threshold / max(self.bounds.norm, self.threshold)

    def _require_memory(self, width: int) -> None:
        operator = self.operator
        require_memory(operator.backend, solve_memory(operator.size, width, "auto", operator.dtype))

    def _fill(self, block: Array, last: bool) -> Ritz:
        """Filter a block until it holds all that lies above the threshold, or can hold no more."""
        operator, threshold, width = self.operator, self.threshold, block.shape[1]
        problem = Problem(
            operator, width, width, self.bounds, self._tol, MAX_PRODUCTS, self.rng, self.note
        )
        damped = Interval(min(self.bounds.floor, -0.1 * threshold), threshold)
        # A random start holds 1/√n of each eigenvector.
        needed = math.log(10 * math.sqrt(operator.size)) / damped.growth(_RESOLUTION * threshold)
        found = 0
        while problem.products < needed and found < width - 1:
            degree = min(FIRST_DEGREE + problem.products, math.ceil(needed) - problem.products)
            ritz = filtered_ritz(problem, block, damped, degree)
            block, found = ritz.vectors, int((ritz.values > threshold).sum())
            damped = Interval(min(problem.bounds.floor, damped.low), threshold)
        if found < width - 1 or last:
            problem.count = min(found + _SPARE, width - 1)
            ritz = converge(problem, ritz)
        self.bounds = problem.bounds
        return ritz
