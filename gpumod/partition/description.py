"""Description length: the nats that it takes to write a graph down, given a partition of it.

The model is a degree-corrected planted partition, with one rate of edges inside each cluster and
one between all. Unlike Q it can compare partitions of different k: it sees small blocks that Q
would merge, and gains nothing by cutting up a random one.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from gpumod.backend.contract.moves import SIZE, Likelihood


@dataclass(frozen=True)
class Description:
    name: ClassVar = "nats_saved"

    nodes: int
    total: float  # S
    edges: float  # to a unit of weight

    def saving(self, totals: np.ndarray) -> float:
        """How much shorter a partition makes the description than no partition does."""
        totals = totals[totals[:, SIZE] > 0]
        return float(self.saving_of_sums(self.terms(totals).sum(axis=0), len(totals)))

    def terms(self, totals: np.ndarray) -> np.ndarray:
        """What `saving_of_sums` needs of each cluster, in three columns."""
        inner, volume, size = totals.T
        expected, half = volume * volume / self.total, self.edges / 2
        own = (
            half * xlogy(inner, inner / (expected + (expected == 0)))
            + gammaln(size + 1)
            - np.log1p(half * inner) / 2
        )
        return np.stack([own, inner, expected], axis=-1)

    def saving_of_sums(self, sums: np.ndarray, k: int | np.ndarray) -> np.ndarray:
        """The saving, from `terms` summed over k clusters."""
        own, inner, expected = sums.T
        outer, half = np.maximum(self.total - inner, 0), self.edges / 2
        between = half * xlogy(outer, outer / np.maximum(self.total - expected, 1e-12 * self.total))
        n = self.nodes
        labels = gammaln(n + 1) + gammaln(n) - gammaln(k) - gammaln(n - k + 1) - gammaln(k + 1)
        rate = np.log1p(half * self.total) / 2
        return own + between - labels - np.where(k > 1, rate, -rate)

    def objective(self, totals: np.ndarray | None = None) -> Likelihood:
        """What moves raise near this partition, or from singletons: its rates, frozen."""
        if totals is None:
            return Likelihood(self.edges)
        inner, volume, _ = totals[totals[:, SIZE] > 0].T
        k, half = len(inner), self.edges / 2
        # One more edge between clusters keeps the rate above zero.
        outer = max(self.total - inner.sum(), 1 / half)
        background = min(1.0, outer / max(self.total - volume @ volume / self.total, outer))
        cost = (
            math.log(max(self.nodes - k, 1) / (k * (k + 1))) + math.log1p(half * inner.mean()) / 2
        )
        return Likelihood(self.edges, float(background), cost)
