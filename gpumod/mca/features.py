"""The features' scaling, the mean sample, and the directions orthogonal to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.errors import InputError

# A mean under this share of its feature's root mean square is what centring leaves behind, in
# float32 or in a file of rounded numbers. Chance gives a larger one up to 10⁸ samples.
_ZERO_MEAN = 1e-4


@dataclass(frozen=True, eq=False)
class Features:
    """What the column sums say of the data. All on the host, in float64."""

    mean: np.ndarray  # before scaling
    weights: np.ndarray  # what each feature is multiplied by
    total: float  # the sum of all squares, after scaling
    direction: np.ndarray | None  # μ, the unit mean after scaling; None if the mean is zero

    @classmethod
    def of(
        cls, samples: int, mean: np.ndarray, squares: np.ndarray, scale: bool, dtype: np.dtype
    ) -> Features:
        norms = np.sqrt(squares)
        if not norms.any():
            raise InputError("the data's values are all zero, or too small to square")
        weights = np.ones(len(mean))
        if scale:
            weights = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        # The second term allows for a constant feature, whose centring leaves nothing but rounding.
        negligible = (_ZERO_MEAN * norms + np.finfo(dtype).eps * norms.max()) / samples**0.5
        direction = None
        if (np.abs(mean) > negligible).any():
            direction = mean * weights / np.linalg.norm(mean * weights)
        return cls(mean, weights, float(((norms * weights) ** 2).sum()), direction)


class Complement:
    """An orthonormal basis Q of the directions orthogonal to μ, or of all if there is no μ.

    Q is all but the first column of a Householder reflection. Working in its coordinates keeps
    every component orthogonal to the mean, even one with no modularity.
    """

    def __init__(self, backend: Backend, features: Features, dtype: np.dtype) -> None:
        self._backend = backend
        normal = np.zeros(len(features.mean))
        if features.direction is not None:
            normal += features.direction
            normal[0] += np.copysign(1, normal[0])
            normal /= np.sqrt(abs(normal[0]))  # so the reflection is I − normal·normalᵀ
        self._normal = backend.asarray(normal[:, None], dtype)
        self._mean = (
            None
            if features.direction is None
            else backend.asarray(features.direction[:, None], dtype)
        )
        self._dropped = int(features.direction is not None)
        self.size = len(normal) - self._dropped

    def expand(self, block: Array) -> Array:
        """Q·block."""
        top = self._backend.xp.zeros((self._dropped, block.shape[1]), block.dtype)
        return self._less(self._normal, self._backend.xp.concatenate([top, block]))

    def restrict(self, block: Array) -> Array:
        """Qᵀ·block."""
        return self._less(self._normal, block)[self._dropped :]

    def project(self, block: Array) -> Array:
        """QQᵀ·block."""
        return block if self._mean is None else self._less(self._mean, block)

    def _less(self, vector: Array, block: Array) -> Array:
        """(I − vector·vectorᵀ)·block."""
        result = vector * self._backend.asarray(-self._backend.gram(vector, block), block.dtype)
        result += block
        return result
