"""The verdict: what kind of structure a graph has, and how many clusters its spectrum shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.randomness import Draws
from gpumod.spectral.census import census, estimate_count
from gpumod.spectral.extent import measure_extent
from gpumod.spectral.ideal import count_cliques, count_parts
from gpumod.spectral.noise import noise_model
from gpumod.spectral.operator import Negated, Operator, modularity_operator
from gpumod.spectral.solve import solve

# Real graphs have hundreds of structural eigenvalues and no gap. Refinement does as well from this
# many clusters as from more, so the count goes further only if it would end within max_k.
ENOUGH = 64

# Two ends whose masses are within this factor of each other are balanced.
BALANCE = 2.0

# A fall of this share from one eigenvalue to the next marks the end of the main structure.
CLEAR_GAP = 0.3

# Weights are capped at these multiples of their mean, since a few heavy edges make outliers of
# their own. The looser cap is a last resort, for structure that lies in the weights alone.
WEIGHT_CAP = 2.0
LOOSE_WEIGHT_CAP = 6.0


@dataclass(frozen=True)
class LargestGap:
    """The paper's rule: the widest gap at either end of B_D's spectrum. It never says "random"."""

    structure: str
    k: int
    width: float


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the spectrum says of a graph. Eigenvalues between the thresholds are noise."""

    structure: str  # "community", "anticommunity", "mixed" or "random"
    k: int
    reason: str
    positive: np.ndarray = field(repr=False)  # the top end, the largest first
    negative: np.ndarray = field(repr=False)  # the bottom end, the smallest first
    upper_threshold: float
    lower_threshold: float  # negative
    saturated: bool  # the count stopped before it reached the noise, so k is only a floor
    largest_gap: LargestGap | None = None

    def summary(self) -> dict[str, Any]:
        """The verdict as a JSON-ready dict."""
        return vars(self) | {
            "positive": self.positive.tolist(),
            "negative": self.negative.tolist(),
            "largest_gap": self.largest_gap and dict(vars(self.largest_gap)),
        }

    def __str__(self) -> str:
        lines = [
            f"{self.structure}, k = {self.k}: {self.reason}",
            f"  noise band   {self.lower_threshold:.3f} to {self.upper_threshold:.3f}",
            f"  top end      {_listed(self.positive)}",
            f"  bottom end   {_listed(self.negative)}",
        ]
        if gap := self.largest_gap:
            lines.append(f"  largest gap  {gap.structure}, k = {gap.k}, by the paper's rule")
        return "\n".join(lines)


def _listed(values: np.ndarray, most: int = 8) -> str:
    return " ".join(f"{value:.3f}" for value in values[:most]) + " …" * (len(values) > most)


def find_verdict(
    matrix: Csr, max_k: int, draws: Draws, note: Callable[[str], None], side: str = "auto"
) -> Verdict:
    """The verdict on a graph with no isolated node. `side` can fix which end is counted."""

    def count(cap: float | None) -> Verdict:
        weights = matrix.weights if cap else None
        if cap and weights is not None:
            weights = matrix.backend.xp.minimum(weights, cap * float(weights.mean()))
        return _count(matrix, weights, max_k, draws, note, side)

    verdict = count(None)
    if matrix.weights is not None:
        verdict = max(verdict, count(WEIGHT_CAP), key=lambda found: found.k)
        if verdict.k == 1:
            verdict = count(LOOSE_WEIGHT_CAP)

    # Weights may hold more structure than a pure pattern does.
    if matrix.weights is None or verdict.k == 1:
        if side != "anticommunity" and (k := count_cliques(matrix)) > 1:
            reason = f"The graph is {k:,} disjoint cliques."
            return replace(verdict, structure="community", k=min(k, max_k), reason=reason)
        if side != "community" and 1 < (k := count_parts(matrix)) < matrix.size:
            reason = f"The graph is complete {k:,}-partite."
            return replace(verdict, structure="anticommunity", k=min(k, max_k), reason=reason)
    return verdict


def _count(
    matrix: Csr,
    weights: Array | None,
    max_k: int,
    draws: Draws,
    note: Callable[[str], None],
    side: str,
) -> Verdict:
    model = noise_model(matrix, weights, draws)
    extent = measure_extent(model.operator, draws)
    operators: list[Operator] = [model.operator, Negated(model.operator)]
    extents, thresholds = [extent, extent.negated()], [model.upper, model.lower]
    ends = [
        census(*end, ENOUGH, draws, note)
        for end in zip(operators, extents, thresholds, strict=True)
    ]
    excess = [
        values[values > edge] / edge - 1 for values, edge in zip(ends, thresholds, strict=True)
    ]
    structure = _weigh(*excess)
    if side in ("community", "anticommunity"):
        structure = side if len(excess[side == "anticommunity"]) else "random"

    end = int(structure == "anticommunity")
    edge, found = thresholds[end], len(excess[end])
    if found >= ENOUGH and max_k > ENOUGH:
        blur = (float(ends[end][found - 1]) - edge) / 3
        expected = estimate_count(operators[end], extents[end], edge + blur, blur, draws)
        if expected < 1.25 * max_k:  # the estimate is good to about a tenth
            guess = int(1.2 * expected)
            ends[end] = census(operators[end], extents[end], edge, max_k, draws, note, guess)
    above, below = (int((ends[side] > thresholds[side]).sum()) for side in (0, 1))
    k = min(_number_of_clusters(ends[end], edge), max_k)
    if side == "blocks" and k > 1:
        structure, k = side, min(1 + above + below, max_k)
    reason = _reason(structure, above, below, ends, k)
    saturated = bool(ends[end][-1] > edge)
    return Verdict(structure, k, reason, ends[0], -ends[1], model.upper, -model.lower, saturated)


def _weigh(above: np.ndarray, below: np.ndarray) -> str:
    """The structure, from how far each end's eigenvalues stand outside the noise."""
    if not len(above) and not len(below):
        return "random"
    # In a bipartite graph the most negative eigenvalue only mirrors the largest, which is dropped.
    mass, rivals = above.sum(), (below.sum(), below[1:].sum())
    if mass and any(mass / BALANCE <= rival <= mass * BALANCE for rival in rivals):
        return "mixed"
    return "community" if mass > below.sum() else "anticommunity"


def _number_of_clusters(values: np.ndarray, threshold: float) -> int:
    """One more than the structural eigenvalues, unless a clear gap among them says otherwise."""
    count = int((values > threshold).sum())
    return count + 1 if count < len(values) else min(count, ENOUGH)


def _reason(structure: str, above: int, below: int, ends: list[np.ndarray], k: int) -> str:
    if structure == "random":
        return (
            "No eigenvalue stands out from the noise of a random graph with these degrees; "
            "give k (-k on the command line) to force a partition."
        )
    counts = [
        f"{'at least ' * (count == len(values))}{count}"
        for count, values in zip((above, below), ends, strict=True)
    ]
    meaning = {
        "community": "groups are linked mostly within themselves",
        "anticommunity": "groups are linked mostly to other groups",
        "blocks": "both ends are used",
        "mixed": "the two ends weigh about the same, and the graph is clustered as communities",
    }
    return f"Of the eigenvalues, {counts[0]} lie above the noise and {counts[1]} below: {meaning[structure]}."


def largest_gap(matrix: Csr, verdict: Verdict, draws: Draws) -> LargestGap:
    """The paper's rule, over a few more eigenvalues of B_D than the verdict had at each end."""
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    gaps = []
    for structure, end, sign in (("community", "positive", 1), ("anticommunity", "negative", -1)):
        count = max(12, len(getattr(verdict, end)), verdict.k * (structure == verdict.structure))
        pairs = solve(operator, min(count, matrix.size), end, tol=1e-2, draws=draws)
        falls = -np.diff(np.maximum(sign * pairs.values, 0))
        gaps.append(LargestGap(structure, int(falls.argmax()) + 2, float(falls.max())))
    return max(gaps, key=lambda gap: gap.width)
