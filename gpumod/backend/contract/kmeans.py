"""The steps of k-means. Points (n, d) are float32 or float64, and weights (n,) are float64."""

from abc import abstractmethod
from dataclasses import dataclass

from gpumod.backend.contract.device import Array, Device


@dataclass(frozen=True, eq=False)
class Assignment:
    """One pass of k-means over n points, for each of r independent sets of k centres."""

    labels: Array  # (r, n) int32: the nearest centre, the lowest on a tie
    sums: Array  # (r, k, d) float64: Σ w·x over each cluster
    masses: Array  # (r, k) float64: Σ w over each cluster
    inertia: Array  # (r,) float64: Σ w·‖x − nearest centre‖²


class KMeansSteps(Device):
    @abstractmethod
    def try_seeds(
        self, points: Array, weights: Array, nearest: Array, candidates: Array
    ) -> tuple[Array, Array]:
        """One round of greedy k-means++, for r runs at once.

        `nearest` (r, n), of the points' type, holds squared distances to each run's seeds so far,
        and `candidates` (r, t) are int64 rows. Returns each run's candidate (r,) that leaves the
        least Σ w·nearest, the first on a tie, and `nearest` with that seed added.
        """

    @abstractmethod
    def assign(self, points: Array, weights: Array, centres: Array) -> Assignment:
        """Give each point its nearest of each run's centres (r, k, d), and total the clusters."""
