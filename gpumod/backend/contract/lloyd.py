"""The steps of weighted k-means.

They see a point x as x̂ = (x − origin)·scale, worked out in the points' own type as it is read.
Centred and of about unit range, points of any size are safe to square in float32, and need no copy.
Centres, distances and inertia are all those of x̂. Centres are float64.
"""

from abc import abstractmethod
from dataclasses import dataclass

from gpumod.backend.contract.device import Array, Device

# A squared distance up to this is the rounding of a mean: the point is on its centre.
NEGLIGIBLE = 1e-26

# What a cluster with no weight counts for in a merge, so that it is the first to go.
LEAST_MASS = 1e-100


@dataclass(frozen=True, eq=False)
class Points:
    rows: Array  # (n, d) float32 or float64: x
    weights: Array  # (n,) float64
    frame: Array  # (d + 2,) float64: the origin, the scale, and the mean variance of a column of x̂


@dataclass(frozen=True, eq=False)
class Sample(Points):
    """Points few enough to copy, and to pass over many times."""

    columns: Array  # (d, n), of the rows' type: x̂


@dataclass(frozen=True, eq=False)
class LloydFit:
    """Where Lloyd's iteration stopped. Its numbers stay on the device, so that nothing waits."""

    labels: Array  # (n,) int32: the nearest centre, the lowest on a tie
    centres: Array  # (k, d)
    means: Array  # (k, d): where one more iteration would move the centres
    masses: Array  # (k,) float64: Σ w over each cluster
    outcome: Array  # (2,) float64: the inertia Σ w·‖x̂ − its centre‖², and the iterations made


class KMeansSteps(Device):
    """A step's random numbers u₀, u₁, … are those of `uniform` for its `seed`.

    To draw m points by odds is to lay the odds end to end, and take for each j < m the point that
    lies (j + u)/m of the way along, with the next u. If all odds are zero, that is the last point.
    """

    @abstractmethod
    def survey(self, rows: Array, weights: Array, count: int, seed: int) -> tuple[Points, Sample]:
        """The points in their frame, and a sample whose inertia estimates theirs for any centres.

        The origin is the weighted mean, and 1/scale the most that a coordinate differs from the
        first point's, or 1 if none does. Both are rounded to the points' type.

        If `count` ≥ n, the sample is all the points. Otherwise `count` are drawn, by half the odds
        on w and half on w·‖x̂‖², so that a small cluster far out is not missed. Each then weighs w
        over the number of times that it was expected.
        """

    @abstractmethod
    def add_seeds(
        self, sample: Sample, known: LloydFit | None, runs: int, count: int, trials: int, seed: int
    ) -> Array:
        """Greedy k-means++: for each run, the `known` centres and `count` more, as (runs, k, d).

        Each round draws `trials` points by w·(squared distance to the nearest centre), and keeps
        the one that leaves the least inertia, the first on a tie. With no centre yet it draws one
        point, by w: a greedy choice would be the same in every run. The random numbers are laid
        out as (runs, count, trials).
        """

    @abstractmethod
    def lloyd(self, points: Points, starts: Array, tol: float, max_iter: int) -> LloydFit:
        """Iterate from each set of centres (runs, k, d), and return the run of least inertia.

        A run stops after `max_iter` iterations, or after one that moves its centres, in squared
        distance in all, by at most `tol` times the mean variance of a column.

        The e-th of m clusters with no weight moves to whichever of the points e, e + m, e + 2m, …
        adds most to the inertia. It stays if all their distances are `NEGLIGIBLE`.
        """

    @abstractmethod
    def merge_centres(self, centres: Array, masses: Array, k: int) -> Array:
        """Ward's method: join the pair that adds least to the inertia, until k centres are left.

        The first pair wins a tie, and takes the place of its first member.
        """
