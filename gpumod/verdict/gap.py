"""The paper's rule for k: the largest gap in the spectrum of B_D."""

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.choices import Structure
from gpumod.runtime.randomness import Rng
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
    operator, unseen = modularity_operator(matrix, matrix.degrees, np.float32), 0.0
    rule, gaps = lanczos_quadrature(operator, rng, _STEPS), list[LargestGap]()
    for structure in sorted(_ENDS, key=lambda each: each.sign != verdict.structure.sign):
        clustered, end = structure.sign == verdict.structure.sign, _ENDS[structure]
        count = min(max(12, len(getattr(verdict, end)), verdict.k * clustered), matrix.size)
        if gaps and _reach(rule, structure.sign, count / matrix.size) < gaps[0].width:
            break
        first = start if end == "positive" else None
        pairs = solve(operator, count, end, tol=1e-2, rng=rng, bounds=rule.bounds, start=first)
        values = structure.sign * pairs.values
        falls = -np.diff(np.maximum(values, 0))
        gaps.append(LargestGap(structure, int(falls.argmax()) + 2, float(falls.max())))
        unseen = max(unseen, values[-1] * (clustered and verdict.saturated))
    widest = max(gaps, key=lambda gap: gap.width)
    return widest if widest.width >= unseen else None


def _reach(rule: Quadrature, sign: int, share: float) -> float:
    """A bound on the distance from one end of the spectrum to the eigenvalue after this share."""
    values, beyond = sign * rule.values[::-sign], np.cumsum(rule.weights[::-sign])
    past = int(beyond.searchsorted(_DOUBT * share)) + 1
    edge = rule.bounds.ceiling if sign > 0 else -rule.bounds.floor
    return edge - (max(values[past], 0) if past < len(values) else 0)
