"""Counting the eigenvalues above a threshold, without knowing how many there are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Array
from gpumod.backend.memory import require_memory
from gpumod.backend.randomness import Rng
from gpumod.spectral.bounds import Quadrature, SpectralBounds
from gpumod.spectral.chebyshev import FIRST_DEGREE, Interval, converge, filtered_ritz
from gpumod.spectral.operator import Operator
from gpumod.spectral.problem import Problem
from gpumod.spectral.solve import MAX_PRODUCTS, is_small, solve, solve_memory
from gpumod.spectral.subspace import padded

# The block starts a little wider than the count that is expected, and doubles when it fills up.
_FIRST_WIDTH = 8
_SPARE = 4

# The filter runs until an eigenvalue this far above the threshold could not have stayed hidden.
# Once some have shown, a count at low effort settles for the second figure, or for their median
# if that is lower: planted blocks have eigenvalues that are nearly equal.
_RESOLUTION = 1.02
_LOW_EFFORT_RESOLUTION = 1.15
_ODDS = 10  # by which an eigenvector then outweighs the noise

# The values are then taken to this share of the threshold. Their errors are about its square.
_ACCURACY = 0.03
_GHOST = 1e-4


@dataclass(frozen=True, eq=False)
class Count:
    """What is known of one end of a spectrum, turned so that it is the top."""

    threshold: float
    values: np.ndarray  # the largest first; as Ritz values, they are never too high
    vectors: Array | None = None
    least: float = 0.0  # by an estimate, so many lie above the threshold
    likely: float = 0.0
    estimated_mass: float = 0.0
    saturated: bool = False  # there are more above the threshold than `values` holds
    also_likely: float | None = None  # by another random vector

    @classmethod
    def estimated(
        cls, rule: Quadrature, sign: int, threshold: float, size: int, spare: int = 1
    ) -> "Count":
        """From Gauss's rule, with so many values to `spare` below the threshold.

        A node's weight may lie on either side of it, up to the next node.
        """
        values, shares = sign * rule.values[::-sign], size * rule.weights[::-sign]
        # Rounding makes Lanczos find an isolated eigenvalue again, with no weight of its own.
        new = np.diff(values, prepend=np.inf) < -_GHOST * threshold
        values, shares = values[new], np.add.reduceat(shares, np.flatnonzero(new))
        above = values > threshold
        shares = np.maximum(shares[above], 1)  # by chance, one vector can all but miss a few
        mass, least = shares @ (values[above] / threshold - 1), shares[:-1].sum()
        known = values[: len(shares) + spare]
        return cls(threshold, known, None, least, shares.sum(), mass, len(shares) > 0)

    @property
    def expected(self) -> float:
        """What one vector sees of k eigenvalues varies by √(2k), and the mean of two by √k."""
        return self.likely if self.also_likely is None else (self.likely + self.also_likely) / 2

    @property
    def found(self) -> int:
        return int((self.values > self.threshold).sum())

    @property
    def excess(self) -> np.ndarray:
        """How far each value found stands above the threshold, as a share of it."""
        return self.values[: self.found] / self.threshold - 1


@dataclass(frozen=True, eq=False)
class Counter:
    """Counts at the top end of an operator, by filtering a block."""

    operator: Operator
    bounds: SpectralBounds
    rng: Rng
    note: Callable[[str], None]
    low_effort: bool

    def count(self, known: Count, most: int) -> Count:
        """Find the values above the threshold and the next few, stopping a few past `most`."""
        operator, widest = self.operator, padded(most + _SPARE)
        expected = known.expected + known.expected**0.5 if known.likely <= most else known.least
        width = min(widest, max(_FIRST_WIDTH, padded(math.ceil(expected) + _SPARE)))
        block, bounds = known.vectors, self.bounds
        while not is_small(operator.size, width):
            self._require_memory(width)
            problem = self._problem(known.threshold, width, bounds, block)
            del block  # the problem holds the only reference, and drops it once it is widened
            block, values = self._fill(problem, known.threshold, width == widest)
            bounds = problem.bounds
            if values[-1] <= known.threshold or width == widest:
                break
            # A block that the estimate said would do is seldom far too narrow.
            is_near = self.low_effort and width < 2 * known.expected
            width = min(widest, padded(width * 3 // 2) if is_near else 2 * width + _SPARE)
        else:
            count = min(operator.size, widest)
            pairs = solve(operator, count, solver="dense", tol=1, rng=self.rng, bounds=bounds)
            block, values = pairs.vectors, pairs.values
        found = int((values > known.threshold).sum())
        return replace(
            known, values=values[: found + _SPARE], vectors=block, saturated=found == len(values)
        )

    def leading(self, known: Count, count: int) -> np.ndarray:
        """At least this many values, however far below the threshold they reach."""
        count = min(count, self.operator.size)
        if count <= len(known.values):
            return known.values
        self._require_memory(count)
        pairs = solve(
            self.operator,
            count,
            tol=self._tol(known.threshold),
            rng=self.rng,
            bounds=self.bounds,
            start=known.vectors,
            overtime=0,
        )
        return pairs.values

    def _tol(self, threshold: float) -> float:
        return _ACCURACY * threshold / max(self.bounds.norm, threshold)

    def _require_memory(self, width: int) -> None:
        operator = self.operator
        require_memory(operator.backend, solve_memory(operator.size, width, "auto", operator.dtype))

    def _problem(
        self, threshold: float, width: int, bounds: SpectralBounds, start: Array | None
    ) -> Problem:
        tol = self._tol(threshold)
        return Problem(
            self.operator, width, width, bounds, tol, MAX_PRODUCTS, self.rng, self.note, start
        )

    def _fill(self, problem: Problem, threshold: float, last: bool) -> tuple[Array, np.ndarray]:
        """Filter a block until it holds all that lies above the threshold, or can hold no more.

        Returns its vectors, and the values of all but the last, which is only a guard.
        """
        width = problem.width
        block = problem.first_block(width)
        problem.start = None
        found = 0
        shown = np.zeros(0)
        while found < width - 1:
            damped = Interval(min(problem.bounds.floor, -0.1 * threshold), threshold)
            needed = self._products_needed(damped, shown)
            if problem.products >= needed:
                break
            degree = min(FIRST_DEGREE + problem.products, math.ceil(needed) - problem.products)
            ritz = filtered_ritz(problem, block, damped, degree)
            block, shown = ritz.vectors, ritz.values[ritz.values > threshold]
            found = len(shown)
        if found < width - 1 or (last and not self.low_effort):
            problem.count = min(found if self.low_effort and found else found + _SPARE, width - 1)
            ritz = converge(problem, ritz)
        return ritz.vectors, ritz.values[:-1]

    def _products_needed(self, damped: Interval, shown: np.ndarray) -> float:
        """For no eigenvalue to stay hidden, if those `shown` are above the threshold so far."""

        def to_show(value: float, odds: float) -> float:
            """A random start holds 1/√n of each eigenvector."""
            return math.log(odds * math.sqrt(self.operator.size)) / damped.growth(value)

        lowest = _RESOLUTION * damped.high
        if not (self.low_effort and len(shown)):
            return to_show(lowest, _ODDS)
        typical = max(lowest, float(np.median(shown)))
        return max(to_show(typical, _ODDS), to_show(_LOW_EFFORT_RESOLUTION * damped.high, 1))
