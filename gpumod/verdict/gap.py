"""The paper's rule for k: the largest gap in the spectrum of B_D."""

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.randomness import Rng
from gpumod.choices import Structure
from gpumod.spectral.bounds import Quadrature, lanczos_quadrature
from gpumod.spectral.operator import modularity_operator
from gpumod.spectral.solve import solve
from gpumod.verdict.evidence import LargestGap, Verdict

_ENDS = {Structure.COMMUNITY: "positive", Structure.ANTICOMMUNITY: "negative"}

_STEPS = 20

# What one random vector holds of a dozen eigenvectors is under this many times its expected share.
_DOUBT = 4


def largest_gap(matrix: Csr, verdict: Verdict, start: Array | None, rng: Rng) -> LargestGap | None:
    """Over a few more eigenvalues than the verdict had at each end. `start` is near the top ones.

    None if the count was saturated, and so a wider gap could lie beyond those eigenvalues.
    """
    if verdict.saturated:
        return None
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    rule = lanczos_quadrature(operator, rng, _STEPS)
    widest = None
    for structure in sorted(_ENDS, key=lambda each: each.sign != verdict.structure.sign):
        end = _ENDS[structure]
        clusters = verdict.k if structure.sign == verdict.structure.sign else 0
        count = min(max(12, len(getattr(verdict, end)), clusters), matrix.size)
        if widest and _reach(rule, structure.sign, count / matrix.size) < widest.width:
            break
        first = start if end == "positive" else None
        pairs = solve(
            operator, count, end, tol=1e-2, rng=rng, bounds=rule.bounds, start=first, overtime=0
        )
        falls = -np.diff(np.maximum(structure.sign * pairs.values, 0))
        if not widest or falls.max() > widest.width:
            widest = LargestGap(structure, int(falls.argmax()) + 2, float(falls.max()))
    return widest


def _reach(rule: Quadrature, sign: int, share: float) -> float:
    """A bound on the distance from one end of the spectrum to the eigenvalue after this share."""
    values, beyond = sign * rule.values[::-sign], np.cumsum(rule.weights[::-sign])
    past = int(beyond.searchsorted(_DOUBT * share)) + 1
    edge = rule.bounds.ceiling if sign > 0 else -rule.bounds.floor
    return edge - (max(values[past], 0) if past < len(values) else 0)
