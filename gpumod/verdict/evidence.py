"""The verdict on a graph, with its evidence."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpumod.choices import Structure

TO_FORCE = "To force a partition, give k (-k on the command line)."


@dataclass(frozen=True)
class LargestGap:
    """The paper's rule: the widest gap at either end of B_D's spectrum. It never says "random"."""

    structure: Structure
    k: int
    width: float


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the spectrum says of a graph. Eigenvalues between the thresholds are noise.

    Attributes:
        structure: "community", "anticommunity", "mixed" or "random".
        k: One more than the count of eigenvalues outside the noise, at the end that is clustered.
        reason: The finding in words.
        positive, negative: The eigenvalues at each end, the most extreme first.
        upper_threshold, lower_threshold: The edges of the noise.
        saturated: The count stopped before it reached the noise, so k is only a floor.
        borderline: One more eigenvalue is within 5% of the noise's edge, and apart from the next.
        largest_gap: The `structure`, `k` and `width` by Bolla's own rule. Only `diagnose` finds it.

    Examples:
        >>> import gpumod
        >>> noise, _ = gpumod.datasets.planted_partition(600, 1)
        >>> gpumod.diagnose(noise).structure
        'random'
    """

    structure: Structure
    k: int
    reason: str
    positive: np.ndarray = field(repr=False)
    negative: np.ndarray = field(repr=False)
    upper_threshold: float
    lower_threshold: float
    saturated: bool
    borderline: bool
    largest_gap: LargestGap | None = None

    def summary(self) -> dict[str, Any]:
        """The verdict as a JSON-ready dict."""
        gap = self.largest_gap
        return vars(self) | {
            "structure": self.structure.value,
            "positive": self.positive.tolist(),
            "negative": self.negative.tolist(),
            "largest_gap": gap and vars(gap) | {"structure": gap.structure.value},
        }

    def __str__(self) -> str:
        advice = f" {TO_FORCE}" if self.structure is Structure.RANDOM else ""
        lines = [
            f"{self.structure}, k = {self.k}. {self.reason}{advice}",
            f"  noise band   {self.lower_threshold:.3f} to {self.upper_threshold:.3f}",
            f"  top end      {_listed(self.positive)}",
            f"  bottom end   {_listed(self.negative)}",
        ]
        if gap := self.largest_gap:
            lines.append(f"  largest gap  {gap.structure}, k = {gap.k}, by the paper's rule")
        return "\n".join(lines)


def _listed(values: np.ndarray, most: int = 8) -> str:
    return " ".join(f"{value:.3f}" for value in values[:most]) + " …" * (len(values) > most)
