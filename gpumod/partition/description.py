"""Description length: the nats that it takes to write a graph down, given a partition of it.

The model is a degree-corrected planted partition, with one rate of edges inside each cluster and
one between all. Unlike Q it can compare partitions of different k: it sees small blocks that Q
would merge, and gains nothing by cutting up a random one.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from gpumod.backend.contract.moves import SIZE, Likelihood

_TINY = 1e-200  # keeps 0·ln 0 at zero, and is lost in any other sum


@dataclass(frozen=True)
class Description:
    name: ClassVar = "nats_saved"

    nodes: int
    total: float  # S
    edges: float  # to a unit of weight

    def saving(self, totals: np.ndarray) -> float:
        """How much shorter a partition makes the description than no partition does."""
        totals = totals[totals[:, SIZE] > 0]
        own, inner, expected = (terms.sum() for terms in self.terms(totals))
        return float(self.saving_of_sums(own, inner, expected, len(totals)))

    def terms(self, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `saving_of_sums` needs of each cluster."""
        inner, volume, size = totals.T
        expected, half = volume * volume / self.total, self.edges / 2
        surprise = inner * np.log((inner + _TINY) / (expected + _TINY))
        return half * surprise + gammaln(size + 1) - np.log1p(half * inner) / 2, inner, expected

    def saving_of_sums(self, own: Any, inner: Any, expected: Any, k: int) -> Any:
        """The saving, from `terms` summed over k clusters. The sums may be arrays."""
        outer, half, n = np.maximum(self.total - inner, 0), self.edges / 2, self.nodes
        between = half * xlogy(outer, outer / np.maximum(self.total - expected, 1e-12 * self.total))
        orders = math.lgamma(k) + math.lgamma(n - k + 1) + math.lgamma(k + 1)
        rate = math.log1p(half * self.total) / 2 * (1 if k > 1 else -1)
        return own + between - (math.lgamma(n + 1) + math.lgamma(n) - orders + rate)

    def objective(self, totals: np.ndarray | None = None) -> Likelihood:
        """What moves raise near this partition, or from singletons: its rates, frozen."""
        if totals is None:
            return Likelihood(self.edges)
        inner, volume, _ = totals[totals[:, SIZE] > 0].T
        k, half = len(inner), self.edges / 2
        # One more edge between clusters keeps the rate above zero.
        outer = max(self.total - (inside := float(inner.sum())), 1 / half)
        background = min(1.0, outer / max(self.total - volume @ volume / self.total, outer))
        cost = math.log(max(self.nodes - k, 1) / (k * (k + 1))) + math.log1p(half * inside / k) / 2
        return Likelihood(self.edges, float(background), cost)
