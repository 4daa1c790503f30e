"""What a solver is asked for, and when it should stop."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gpumod.backend import Array
from gpumod.backend.randomness import Rng
from gpumod.spectral.bounds import SpectralBounds
from gpumod.spectral.operator import Operator

# A solver stops a little inside the tolerance, since its own residuals may be estimates.
_AIM = 0.9

# Within this many rounding errors of zero, a residual that has stopped falling will fall no more.
_ROUNDING = 200
_PATIENCE = 8

# A residual may be all rounding under so many rounding errors, or under this share of the norm: in
# a nearly full matrix, the two terms that are rounded are far larger than their difference.
_CLEAN_ROUNDING = 24
_CLEAN_SHARE = 1e-10

# An eigenvalue that has risen by under so many rounding errors has stopped.
_STILL = 8
_STILL_NEAR_ONE = 1 / 16  # where its distance from 1 is what counts

# The guards have not converged, so the distance to them may be too long by this factor.
_DOUBT = 2


@dataclass(eq=False)
class Problem:
    """The `count` largest eigenpairs of an operator, sought in a block of `width` vectors."""

    operator: Operator
    count: int
    width: int
    bounds: SpectralBounds
    tol: float
    max_products: int
    rng: Rng
    note: Callable[[str], None]
    start: Array | None = None  # columns to begin from
    # Once the residuals meet `tol`, this many times as many products again may go to settling.
    overtime: float = 0.0
    widest: int = 0  # to which a filter may double the block, so as to reach past a gap
    ones: int | None = None  # if no eigenvalue is over 1, how many are known to equal it
    products: int = 0  # block products so far; the solver counts them
    settled: bool = False  # whether the wanted eigenvalues are known to `accuracy`
    _history: list[tuple[int, np.ndarray]] = field(default_factory=list)  # of products and values
    _best: float = np.inf
    _stalled: int = 0
    _met_at: int = 0  # the products after which the residuals first met the target

    @property
    def target(self) -> float:
        """The residual norm to reach."""
        return _AIM * max(self.tol, float(np.finfo(self.operator.dtype).eps)) * self.bounds.norm

    @property
    def rounding(self) -> float:
        """One rounding error of the operator's largest eigenvalue."""
        return float(np.finfo(self.operator.dtype).eps) * self.bounds.norm

    @property
    def floor(self) -> float:
        """The residual under which no more is learnt from a smaller one."""
        return max(_CLEAN_ROUNDING * self.rounding, _CLEAN_SHARE * self.bounds.norm)

    @property
    def accuracy(self) -> float:
        """The error allowed in an eigenvalue, as a share of the distance that sets it apart."""
        return self.tol**0.5

    def first_block(self, width: int) -> Array:
        """A new block: the start, cut to this width or made up to it."""
        if self.start is not None and self.start.shape[1] >= width:
            return self.operator.backend.join([self.start[:, :width]])
        return self.widened(self.start, width)

    def widened(self, block: Array | None, width: int) -> Array:
        """The block, made up to this width with random columns."""
        operator, held = self.operator, 0 if block is None else block.shape[1]
        if held >= width:
            return block
        fresh = self.rng.block(operator.size, width - held, operator.dtype)
        return operator.backend.join([block, fresh]) if held else fresh

    def resumed(self, operator: Operator, count: int, width: int) -> Problem:
        """The rest of the work, on another form of the operator."""
        return Problem(
            operator,
            count,
            width,
            self.bounds,
            self.tol,
            self.max_products,
            self.rng,
            self.note,
            overtime=self.overtime,
            products=self.products,
        )

    def finished(self, values: np.ndarray, residuals: np.ndarray) -> bool:
        """Whether the wanted pairs have converged, or there is no use in going on."""
        self.settled = self._have_settled(values, residuals)
        self._history.append((self.products, values[: self.count]))
        return self.is_over(residuals)

    def is_over(self, residuals: np.ndarray) -> bool:
        """Whether to stop at these residuals, once `settled` has been set for their values."""
        worst = float(residuals[: self.count].max())
        norm = self.bounds.norm
        self.note(f"{self.products} products, residual {worst / (norm or 1):.1e}")
        self._stalled = self._stalled + 1 if worst > 0.9 * self._best else 0
        self._best = min(self._best, worst)
        if self.products >= self.max_products:
            return True
        if worst <= self.target:
            self._met_at = self._met_at or self.products
            return self.settled or self.products >= (1 + self.overtime) * self._met_at
        is_at_floor = self.target < self._best <= _ROUNDING * self.rounding
        return is_at_floor and self._stalled >= _PATIENCE

    def telling_residuals(self, values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The residual r under which each wanted value is known to be accurate.

        Its error is at most about r²/δ, where δ is its distance from all that the block leaves out.
        That is weighed against its distance from 1 if the spectrum ends there, and else against δ.
        """
        wanted = values[: self.count]
        distances = (wanted - (values + residuals).min()).clip(0)  # a value may be short by its r
        scales = distances.copy()
        if self.ones is not None:
            scales[self.ones :] = (1 - wanted[self.ones :]).clip(self.rounding) / _DOUBT
        return np.sqrt(self.accuracy * distances * scales)

    def _have_settled(self, values: np.ndarray, residuals: np.ndarray) -> bool:
        """Whether the residuals tell, or else the eigenvalues are repeated to within rounding.

        A crowd of distinct ones may leave as small a residual. But there the values rise by about
        their remaining error each time that the work doubles.
        """
        wanted = residuals[: self.count]
        is_doubtful = wanted > self.telling_residuals(values, residuals)
        if not is_doubtful.any() or len(values) == self.operator.size:
            return True
        floor = self.floor
        if self._stalled >= _PATIENCE:
            floor = max(floor, _ROUNDING * self.rounding)
        halfway = bisect_right(self._history, self.products / 2, key=lambda each: each[0])
        if not halfway or wanted[is_doubtful].max() > floor:
            return False
        rises = values[: self.count] - self._history[halfway - 1][1]
        least = _STILL * self.rounding if self.ones is None else _STILL_NEAR_ONE * self.rounding
        return bool(rises[is_doubtful].mean() <= least)
