"""The steps on tall blocks, which are row-major with one row a node."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend.contract.device import Array, Device

# A Gram matrix is summed in the block's own precision over this many rows, then in float64.
GRAM_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Recurrence:
    """What a product folds in: it returns scale·(M x) + shift·x + carry·previous."""

    scale: float = 1.0
    shift: float = 0.0
    carry: float = 0.0
    previous: Array | None = None


PLAIN = Recurrence()


class BlockSteps(Device):
    @abstractmethod
    def product(self, prepared: Any, vector: Array, block: Array, fused: Recurrence) -> Array:
        """Apply M = N − vector·vectorᵀ to a block, with a solver's recurrence folded in."""

    def gram(self, left: Array, right: Array) -> np.ndarray:
        """leftᵀ·right, on the host in float64."""
        slabs = len(left) // GRAM_ROWS
        split = slabs * GRAM_ROWS
        result = (left[split:].T @ right[split:]).astype(np.float64)
        if slabs:
            lefts = left[:split].reshape(slabs, GRAM_ROWS, left.shape[1])
            rights = right[:split].reshape(slabs, GRAM_ROWS, right.shape[1])
            result += (lefts.transpose(0, 2, 1) @ rights).sum(axis=0, dtype=np.float64)
        return self.to_host(result)

    def rotate(self, block: Array, coefficients: np.ndarray) -> Array:
        """block·coefficients, for a small matrix on the host."""
        return block @ self.asarray(coefficients, block.dtype)
