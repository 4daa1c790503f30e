"""The steps that a device provides. Everything else in gpumod is written once, over these."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.structures import Array, Assignment, Csr, Level, Objective, Recurrence, Totals

# A Gram matrix is summed in the block's own precision over this many rows, then in float64.
GRAM_ROWS = 4096

# A move must gain more than this share of the terms that it changes; less is rounding.
MOVE_MARGIN = 1e-13


class Backend(ABC):
    """One device. No step changes its arguments, and each gives the same bits on every run."""

    name: str  # "cpu" or "cuda:N"
    xp: Any  # numpy or cupy, for elementwise work

    # The device

    @abstractmethod
    def active(self) -> AbstractContextManager[Any]:
        """A context in which `xp` allocates and computes on this device."""

    @abstractmethod
    def asarray(self, array: Any, dtype: DTypeLike | None = None) -> Array:
        """A C-contiguous array on this device from an array on any; a copy only if needed."""

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray:
        """An array of this device as a NumPy array."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the work queued so far."""

    @abstractmethod
    def free_memory(self) -> int:
        """The bytes that could still be allocated."""

    @abstractmethod
    def uniform(self, count: int, seed: int, dtype: DTypeLike = np.float64) -> Array:
        """The first `count` numbers in [0, 1) of the SplitMix64 stream with this 64-bit seed.

        A number is the top 53 bits of its word, or the top 24 in float32, on every device.
        """

    # Sparse structure

    @abstractmethod
    def symmetric_csr(self, source: Array, target: Array, weight: Array | None, size: int) -> Csr:
        """The matrix in which each row adds its weight to its unordered pair.

        The ends are int32 and differ. With no weights, each distinct pair is 1.
        """

    @abstractmethod
    def entry_rows(self, matrix: Csr) -> Array:
        """The row of each entry, as int32."""

    @abstractmethod
    def segment_sums(self, offsets: Array, values: Array) -> Array:
        """The sum of each float64 run values[offsets[i]:offsets[i + 1]]; 0 for an empty run."""

    @abstractmethod
    def group_sums(self, labels: Array, values: Array, count: int) -> Array:
        """The sum of the float64 values that carry each int32 label in 0..count − 1."""

    @abstractmethod
    def inside_weights(self, matrix: Csr, labels: Array) -> Array:
        """Each node's weight to the nodes that share its int32 label, in float64."""

    @abstractmethod
    def components(self, matrix: Csr) -> Array:
        """The lowest node of each node's connected component, as int32."""

    # Tall blocks: row-major, one row a node

    @abstractmethod
    def prepare_product(self, matrix: Csr, scale: Array, dtype: DTypeLike) -> Any:
        """N = diag(scale)·A·diag(scale) as `product` wants it. `scale` is float64."""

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

    # k-means: points (n, d) are float32 or float64, and weights (n,) are float64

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

    # Moves: labels are int32

    @abstractmethod
    def best_moves(
        self,
        level: Level,
        labels: Array,
        totals: Totals,
        awake: Array,
        objective: Objective,
        anywhere: bool,
    ) -> Array:
        """The cluster where each awake node alone would raise the objective most.

        A node looks at its neighbours' clusters, or at all if `anywhere`, and takes the lowest on
        a tie. It keeps its label if it is asleep or no move gains more than `MOVE_MARGIN`.
        """

    @abstractmethod
    def apply_moves(
        self, level: Level, before: Array, after: Array, totals: Totals
    ) -> tuple[Totals, Array]:
        """The totals under the labels `after`, given those under `before`.

        Also returns a mask of the nodes that have a neighbour whose label changed.
        """
