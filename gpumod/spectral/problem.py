"""What a solver is asked for, and when it should stop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array
from gpumod.runtime.randomness import Rng
from gpumod.spectral.bounds import SpectralBounds
from gpumod.spectral.operator import Operator

# A solver stops a little inside the tolerance, since its own residuals may be estimates.
_AIM = 0.9

# Within this many rounding errors of zero, a residual that has stopped falling will fall no more.
_ROUNDING = 200
_PATIENCE = 8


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
    products: int = 0  # block products so far; the solver counts them
    _best: float = np.inf
    _stalled: int = 0

    @property
    def target(self) -> float:
        """The residual norm to reach."""
        return _AIM * max(self.tol, float(np.finfo(self.operator.dtype).eps)) * self.bounds.norm

    def first_block(self, width: int) -> Array:
        """The start, cut to this width or made up to it."""
        return self.widened(None if self.start is None else self.start[:, :width], width)

    def widened(self, block: Array | None, width: int) -> Array:
        """The block, made up to this width with random columns."""
        operator, held = self.operator, 0 if block is None else block.shape[1]
        if held >= width:
            return block
        fresh = self.rng.block(operator.size, width - held, operator.dtype)
        return operator.backend.join([block, fresh]) if held else fresh

    def finished(self, residuals: np.ndarray) -> bool:
        """Whether the wanted pairs have converged, or there is no use in going on."""
        worst, norm = float(residuals[: self.count].max()), self.bounds.norm
        self.note(f"{self.products} products, residual {worst / (norm or 1):.1e}")
        at_floor = self._best <= _ROUNDING * np.finfo(self.operator.dtype).eps * norm
        self._stalled = self._stalled + 1 if at_floor and worst > 0.9 * self._best else 0
        self._best = min(self._best, worst)
        exhausted = self._stalled >= _PATIENCE or self.products >= self.max_products
        return worst <= self.target or exhausted
