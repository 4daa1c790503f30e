"""The matrix whose eigenvectors are the components, applied without ever being formed."""

import numpy as np

from gpumod.backend import Array
from gpumod.backend.contract.blocks import PLAIN, Recurrence
from gpumod.mca.features import Complement, Features
from gpumod.samples.rectangular import Rectangular


class Scatter:
    """FᵀF, where F = X·Q for the scaled features, over their norm so that nothing overflows.

    Q is orthogonal to the mean, so F is centred though X never is. FFᵀ is B, in the same units.
    """

    def __init__(self, matrix: Rectangular, features: Features, dtype: np.dtype) -> None:
        self._matrix, self.backend, self.dtype = matrix, matrix.backend, dtype
        self._weights = self.backend.asarray(features.weights[:, None] / features.total**0.5, dtype)
        self.basis = Complement(self.backend, features, dtype)
        self.size, self.samples = self.basis.size, matrix.shape[0]

    def apply(self, block: Array, fused: Recurrence = PLAIN) -> Array:
        image = self._restricted(self._matrix.gram_times(self._weights * self.basis.expand(block)))
        image *= float(fused.scale)
        if fused.shift:
            image += float(fused.shift) * block
        if fused.previous is not None:
            image += float(fused.carry) * fused.previous
        return image

    def apply_to_samples(self, block: Array) -> Array:
        """FFᵀ·block."""
        image = self._matrix.transposed_times(block)
        image *= self._weights
        image = self.basis.project(image)
        image *= self._weights
        return self._matrix.times(image, self.dtype)

    def to_features(self, block: Array) -> Array:
        """Fᵀ·block."""
        return self._restricted(self._matrix.transposed_times(block))

    def _restricted(self, image: Array) -> Array:
        image *= self._weights
        return self.basis.restrict(image)
