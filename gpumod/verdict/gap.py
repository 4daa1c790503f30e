"""The paper's rule for k: the largest gap in the spectrum of B_D."""

import numpy as np

from gpumod.backend import Csr
from gpumod.choices import Structure
from gpumod.runtime.randomness import Rng
from gpumod.spectral.operator import modularity_operator
from gpumod.spectral.solve import solve
from gpumod.verdict.evidence import LargestGap, Verdict

_ENDS = {Structure.COMMUNITY: "positive", Structure.ANTICOMMUNITY: "negative"}


def largest_gap(matrix: Csr, verdict: Verdict, rng: Rng) -> LargestGap | None:
    """Over a few more eigenvalues than the verdict had at each end.

    None if the count was saturated, and so a wider gap could lie beyond those eigenvalues.
    """
    operator, gaps, unseen = modularity_operator(matrix, matrix.degrees, np.float32), [], 0.0
    for structure, end in _ENDS.items():
        clustered = structure.sign == verdict.structure.sign
        count = min(max(12, len(getattr(verdict, end)), verdict.k * clustered), matrix.size)
        values = structure.sign * solve(operator, count, end, tol=1e-2, rng=rng).values
        falls = -np.diff(np.maximum(values, 0))
        gaps.append(LargestGap(structure, int(falls.argmax()) + 2, float(falls.max())))
        unseen = max(unseen, values[-1] * (clustered and verdict.saturated))
    widest = max(gaps, key=lambda gap: gap.width)
    return widest if widest.width >= unseen else None
