"""The exact search for nearest neighbours.

The distance between two rows is Σ ((x − y)·scale)², added in float64 from the first column to the
last, and a tie goes to the lower row. Every backend therefore finds the same neighbours.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from gpumod.backend.contract.device import Array, Device


@dataclass(frozen=True, eq=False)
class Frame:
    """Where most points lie: (x − origin)·scale is of about unit size for them."""

    origin: Array  # (d,) float64
    scale: float  # a power of two


class NearestSteps(Device):
    quick_search: float  # the most multiplications for which an exact search is the best way

    @abstractmethod
    def query_wave(self) -> int:
        """The queries that the device takes on at once. Fewer leave some of it idle."""

    @abstractmethod
    def prepare_search(self, rows: Array, frame: Frame) -> Any:
        """Finite float32 or float64 points (n, d), as `nearest` wants them."""

    @abstractmethod
    def nearest(self, prepared: Any, queries: Array, count: int) -> Array:
        """For each query, the rows of the `count` ≤ n nearest points, nearest first, as int32.

        The queries have the points' type. Memory grows with their number, and never with the pairs.
        """
