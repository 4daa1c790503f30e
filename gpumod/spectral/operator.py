"""M = G^-½ (A − ddᵀ/S) G^-½, applied without ever being formed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import Array, Backend, Csr
from gpumod.backend.contract.blocks import PLAIN, Recurrence
from gpumod.choices import Method

# g = d + 0.25·d̄ is enough to pull the eigenvectors off whiskers and small components.
REGULARIZATION = 0.25

# A similarity matrix that is over half full has no whiskers. There a low degree is the mark of a
# small cluster, which the full amount would drown.
DENSE_RELIEF = 25


class Operator(Protocol):
    """A symmetric matrix that can be applied to a row-major block. Solvers ask no more."""

    @property
    def backend(self) -> Backend: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> np.dtype: ...
    def apply(self, block: Array, fused: Recurrence = PLAIN) -> Array: ...


@dataclass(frozen=True, eq=False)
class SparseOperator:
    """diag(scale)·A·diag(scale) − vector·vectorᵀ."""

    backend: Backend
    prepared: Any
    vector: Array

    @classmethod
    def build(cls, matrix: Csr, scale: Array, vector: Array, dtype: DTypeLike) -> SparseOperator:
        prepared = matrix.backend.prepare_product(matrix, scale, dtype)
        return cls(matrix.backend, prepared, vector.astype(dtype))

    @property
    def size(self) -> int:
        return len(self.vector)

    @property
    def dtype(self) -> np.dtype:
        return self.vector.dtype

    def apply(self, block: Array, fused: Recurrence = PLAIN) -> Array:
        return self.backend.product(self.prepared, self.vector, self.backend.asarray(block), fused)


class Negated:
    """−M, whose largest eigenvalues are the other end of M's spectrum."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self.backend, self.size, self.dtype = operator.backend, operator.size, operator.dtype

    def apply(self, block: Array, fused: Recurrence = PLAIN) -> Array:
        return self._operator.apply(block, replace(fused, scale=-fused.scale))


def default_regularization(matrix: Csr) -> float:
    return REGULARIZATION / DENSE_RELIEF if matrix.is_dense else REGULARIZATION


def node_weights(matrix: Csr, method: Method, regularization: float) -> Array:
    """The diagonal of G, for a graph with no isolated node."""
    if method is Method.BALANCED:
        return matrix.backend.xp.full(matrix.size, matrix.total)
    if method is Method.NORMALIZED:
        return matrix.degrees
    return matrix.degrees + regularization * matrix.total / matrix.size


def modularity_operator(matrix: Csr, weights: Array, dtype: DTypeLike) -> SparseOperator:
    scale = weights**-0.5
    return SparseOperator.build(matrix, scale, scale * matrix.degrees / matrix.total**0.5, dtype)
