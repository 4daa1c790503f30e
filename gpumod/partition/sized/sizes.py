"""The arithmetic of bounds on the size of a cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend.contract.moves import INNER, SIZE, VOLUME


@dataclass(frozen=True)
class SizeBounds:
    least: int
    most: int

    @property
    def are_close(self) -> bool:
        """Whether a cluster can be too large to stand, and yet too small to be halved."""
        return self.most < 2 * self.least - 1

    def fewest_parts(self, nodes: Any) -> Any:
        """Of a number of nodes, or of each in an array."""
        return -(-nodes // self.most)

    def can_divide(self, nodes: Any) -> Any:
        """Whether so many nodes can be shared out among clusters within the bounds."""
        return self.fewest_parts(nodes) * self.least <= nodes

    def too_small(self, totals: np.ndarray) -> np.ndarray:
        """For each cluster. One that no edge leaves is a whole component, and may be small."""
        return (totals[:, SIZE] < self.least) & (totals[:, INNER] < totals[:, VOLUME])

    def are_met(self, totals: np.ndarray) -> bool:
        return bool(totals[:, SIZE].max() <= self.most and not self.too_small(totals).any())
