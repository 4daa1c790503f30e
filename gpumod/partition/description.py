"""Description length: how many nats it takes to write a graph down, given a partition of it.

The model is a degree-corrected planted partition, with one rate of edges inside each cluster and
one between all. Unlike Q it can compare partitions of different k: it sees small blocks that Q
would merge, and gains nothing by cutting up a random one.
"""

import numpy as np
from scipy.special import gammaln, xlogy

from gpumod.backend import Array, Level


class Description:
    def __init__(self, finest: Level) -> None:
        self.level, weights = finest, finest.links.weights
        # Uneven weights carry the information of fewer edges than there are.
        self._edge = 1.0 if weights is None else float((weights * weights).sum()) / finest.total
        self._total, self._nodes = finest.total, finest.links.size

    def saving(self, totals: np.ndarray) -> float:
        """How much shorter a partition makes the description than no partition does."""
        parts = totals.T
        whole = self.terms(self._total, self._total, self._nodes)
        parted = self.terms(*parts).sum(axis=1)
        return float(self.length(whole, 1) - self.length(parted, parts.shape[1]))

    def terms(self, inner: Array, volume: Array, size: Array) -> np.ndarray:
        """What `length` needs of each cluster, stacked on a new first axis. All are summed."""
        expected = volume * volume / self._total
        own = gammaln(size + 1) + xlogy(inner, inner / expected) / (2 * self._edge)
        return np.stack([own, inner, expected])

    def length(self, sums: np.ndarray, k: int) -> np.ndarray:
        """The length, less a constant of the graph, from `terms` summed over k clusters."""
        own, inner, expected = sums
        outer = np.maximum(self._total - inner, 0)
        by_chance = np.maximum(self._total - expected, 1e-12 * self._total)
        between = xlogy(outer, outer / by_chance) / (2 * self._edge)
        sizes = -gammaln(k) - gammaln(self._nodes - k + 1) - gammaln(k + 1)
        rates = k * np.log1p(self._total / (2 * self._edge)) / 2
        return sizes + rates - own - between
