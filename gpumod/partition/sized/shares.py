"""The cap that `imbalance` puts on a part, and node weights as the whole sizes of a level."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from gpumod.partition.sized.sizes import SizeBounds

# Whole numbers that sum to less than this are added exactly, in any order.
_EXACT_BITS = 51


@dataclass(frozen=True, eq=False)
class Shares:
    """What k parts are to share out, and how evenly."""

    weights: np.ndarray  # float64, on the host: one for each node, and none negative
    k: int
    imbalance: float

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.weights == np.rint(self.weights)).all())

    @cached_property
    def fair(self) -> float:
        """A part's fair share. It is rounded up if the weights are whole numbers."""
        mean = float(self.weights.sum()) / self.k
        return float(math.ceil(mean)) if self.is_whole else mean

    def cap(self, imbalance: float) -> float:
        """The most weight in a part. Weights that are not whole may be far below one."""
        growth = 1 + Fraction(str(min(imbalance, self.k)))  # in floats, 1.15·100 is under 115
        whole = math.floor(growth * math.ceil(self.fair))
        return min(float(whole), float(growth * Fraction(self.fair)))

    def imbalance_for(self, load: float) -> float:
        """The least, to three significant digits, whose cap holds this weight."""
        exact = max(load / self.fair, math.ceil(load) / math.ceil(self.fair)) - 1
        digits = 2 - math.floor(math.log10(max(exact, 1e-12)))
        steps = math.floor(exact * 10.0**digits)
        while self.cap(imbalance := round(steps * 10.0**-digits, digits)) < load:
            steps += 1
        return imbalance

    def as_sizes(self) -> tuple[np.ndarray, SizeBounds]:
        """Each node's size, which is whole and positive, and the bounds on a part's."""
        weights, cap, total = self.weights, self.cap(self.imbalance), float(self.weights.sum())
        zeros = int(np.count_nonzero(weights == 0))
        if self.is_whole and total * (zeros + 1) < 2**_EXACT_BITS:
            # All the nodes of no weight are together smaller than a unit of it.
            sizes, most = weights * (zeros + 1), int(cap) * (zeros + 1) + zeros
        else:  # with room for each node's rounding
            power = _EXACT_BITS - math.frexp(total)[1]
            sizes = np.rint(np.ldexp(weights, power))
            most = int(math.ldexp(cap, power)) + len(weights)
        sizes = np.maximum(sizes, 1)
        return sizes, SizeBounds(1, min(most, int(sizes.sum())))


@dataclass(frozen=True, eq=False)
class Balance:
    """How evenly some parts share the nodes, or their weights."""

    loads: np.ndarray  # each part's number of nodes, or their weight
    cap: float  # the most that was allowed
    imbalance: float  # by which the largest is over a fair share

    @classmethod
    def of(cls, shares: Shares, loads: np.ndarray) -> "Balance":
        return cls(
            loads,
            shares.cap(shares.imbalance),
            max(float(loads.max()) - shares.fair, 0.0) / shares.fair,
        )
