"""What a solve returns: eigenpairs, with the evidence of how good they are."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Array
from gpumod.spectral.operator import Operator
from gpumod.spectral.subspace import combine, descending_eigh


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """Eigenpairs, the most extreme first."""

    values: np.ndarray
    vectors: Array  # orthonormal columns, on the operator's device
    residuals: np.ndarray  # ‖Mu − βu‖, from a product of the final block
    following: float  # an estimate of the next eigenvalue, which no tolerance covers
    norm: float  # an estimate of ‖M‖
    tol: float
    solver: str
    products: int
    settled: bool = True  # false if the values lie too close together for such residuals to tell

    @property
    def meets_tol(self) -> bool:
        return bool((self.residuals <= self.tol * self.norm).all())

    @property
    def converged(self) -> bool:
        return self.meets_tol and self.settled

    @property
    def rounding(self) -> float:
        """The error that the operator's own precision leaves in an eigenvalue."""
        return 64 * float(np.finfo(self.vectors.dtype).eps) * self.norm

    def bound(self, sign: float) -> float:
        """The sum of the eigenvalues, pushed outward by as much as each could be short."""
        return float((self.values + sign * (self.residuals + self.rounding)).sum())

    def shortfall(self) -> str:
        if self.meets_tol:
            return (
                f"the eigensolver did not converge: after {self.products:,} products its residual "
                f"is within tol={self.tol:g}, but the eigenvalues lie closer together than that, "
                "and are still moving. Raise max_products or tol."
            )
        return (
            f"the eigensolver did not converge: after {self.products:,} products its residual is "
            f"{self.residuals.max() / self.norm:.1e}, above tol={self.tol:g}. "
            "Raise max_products or tol, or use dtype float64."
        )

    @property
    def gap(self) -> float:
        """How far the next eigenvalue falls short of the last one, as a share of the last."""
        last = float(self.values[-1])
        if abs(last) <= self.tol * self.norm:
            return 0.0
        return min(1.0, max(0.0, 1 - self.following / last))

    def leading(self, count: int) -> Eigenpairs:
        if count >= len(self.values):
            return self
        return replace(
            self,
            values=self.values[:count],
            vectors=self.vectors[:, :count],
            residuals=self.residuals[:count],
            following=float(self.values[count]),
        )


def dense_pairs(matrix: np.ndarray, count: int, sign: int, tol: float) -> Eigenpairs:
    """The `count` pairs at one end of a small matrix on the host, which has more rows than that."""
    values, vectors = descending_eigh(sign * matrix)
    values, vectors = sign * values, np.ascontiguousarray(vectors[:, :count])
    residuals = np.linalg.norm(matrix @ vectors - vectors * values[:count], axis=0)
    # The matrix is a difference of terms of norm up to 1, so it is known no better than they are.
    return Eigenpairs(
        values[:count], vectors, residuals, float(values[count]), 1.0, tol, "dense", 0
    )


def by_magnitude(operator: Operator, top: Eigenpairs, bottom: Eigenpairs) -> Eigenpairs:
    """As many pairs as each end has, the largest in magnitude first."""
    backend, count = operator.backend, len(top.values)
    values = np.concatenate([top.values, bottom.values])
    order = np.argsort(-np.concatenate([top.values, -bottom.values]), kind="stable")
    chosen = order[:count]
    return replace(
        top,
        values=values[chosen],
        vectors=combine(backend, [top.vectors, bottom.vectors], np.eye(2 * count)[:, chosen]),
        residuals=np.concatenate([top.residuals, bottom.residuals])[chosen],
        following=float(max(values[order[count]], top.following, bottom.following, key=abs)),
        norm=max(top.norm, bottom.norm),
        products=top.products + bottom.products,
        settled=top.settled and bottom.settled,
    )
