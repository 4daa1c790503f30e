"""The steps on tall blocks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from gpumod.backend.contract.blocks import GRAM_ROWS, BlockSteps, Recurrence, random_scale
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import slices


class ReferenceBlocks(BlockSteps):
    def prepare_product(
        self,
        matrix: Csr,
        scale: np.ndarray,
        dtype: DTypeLike,
        column_scale: np.ndarray | None = None,
    ) -> object:
        column_scale = scale if column_scale is None else column_scale
        values = np.repeat(scale, matrix.counts) * column_scale[matrix.indices] * matrix.values()
        shape = (matrix.size, len(column_scale))
        return sparse.csr_array((values, matrix.indices, matrix.offsets), shape)

    def product(
        self,
        prepared: sparse.csr_array,
        vector: np.ndarray | None,
        block: np.ndarray,
        fused: Recurrence,
    ) -> np.ndarray:
        """In float64, rounded once at the end."""
        x = block.astype(np.float64, copy=False)
        result = prepared @ x
        if vector is not None:
            result -= np.outer(vector, vector @ x)
        result *= fused.scale
        if fused.shift:
            result += fused.shift * x
        if fused.previous is not None:
            result += np.float64(fused.carry) * fused.previous
        return result.astype(block.dtype, copy=False)

    def random_block(self, rows: int, width: int, seed: int, dtype: DTypeLike) -> np.ndarray:
        numbers = self.uniform(rows * width, seed, dtype).reshape(rows, width)
        return (numbers - 0.5) * random_scale(rows)

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        result = np.zeros((left.shape[1], right.shape[1]))
        for rows in slices(len(left), GRAM_ROWS):
            result += left[rows].T @ right[rows]
        return result

    def joint_gram(self, first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
        joined = np.hstack([first] if second is None else [first, second], dtype=np.float64)
        return joined.T @ joined

    def rotate(
        self, block: np.ndarray, coefficients: np.ndarray, plus: np.ndarray | None = None
    ) -> np.ndarray:
        result = block @ coefficients.astype(block.dtype)
        return result if plus is None else result + plus

    def unit_rows(self, block: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
        return block / np.where(lengths > 0, lengths, 1)[:, None]

    def tridiagonalise(
        self, apply: Callable[[np.ndarray], np.ndarray], start: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        alphas, betas = np.zeros((2, steps))
        vector = start / _dot(start, start) ** 0.5
        previous = np.zeros_like(start)
        beta = 0.0
        for step in range(steps):
            following, alpha, beta = self.lanczos_step(vector, apply(vector), previous, beta)
            alphas[step] = alpha
            betas[step] = beta
            previous = vector
            vector = following
        return alphas, betas

    def lanczos_step(
        self, vector: np.ndarray, image: np.ndarray, previous: np.ndarray, beta: float
    ) -> tuple[np.ndarray, float, float]:
        """q_{j+1}, α_j and β_j, from β_j·q_{j+1} = M·q_j − α_j·q_j − β_{j−1}·q_{j−1}.

        The new vector may be written over the previous one.
        """
        alpha = _dot(vector, image)
        rest = image - alpha * vector - beta * previous
        length = _dot(rest, rest) ** 0.5
        return rest / (length or 1.0), alpha, length


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.einsum("ij,ij->", left, right, dtype=np.float64))
