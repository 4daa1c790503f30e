"""Eigenpairs from either end of an operator's spectrum, or both, by any of the solvers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import Array
from gpumod.runtime.randomness import Rng
from gpumod.spectral.bounds import SpectralBounds, spectral_bounds
from gpumod.spectral.chebyshev import converge, first_round
from gpumod.spectral.lanczos import lanczos
from gpumod.spectral.lobpcg import lobpcg
from gpumod.spectral.operator import Negated, Operator
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import Ritz, combine, descending_eigh, full_basis, padded, verified

SOLVERS = ("auto", "chebyshev", "lobpcg", "lanczos", "dense")

# Some ten times what the slowest graphs tried, road networks under `normalized`, have needed.
MAX_PRODUCTS = 10_000

# A block of the first width costs about as much as one multilevel pass for each product, and one of
# the second is the widest that is worth filling when moves could do instead.
NARROW_BLOCK, WIDE_BLOCK = 64, 256

# Up to this size, one dense decomposition is quicker than iterating.
_DENSE_SIZE = 300

# The most blocks that each solver holds at once.
_BLOCKS_HELD = {"lobpcg": 13, "lanczos": 13}
_BLOCKS_HELD_BY_DEFAULT = 6
_DENSE_COPIES = 4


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

    @property
    def converged(self) -> bool:
        return bool((self.residuals <= self.tol * self.norm).all())

    @property
    def rounding(self) -> float:
        """The error that the operator's own precision leaves in an eigenvalue."""
        return 64 * float(np.finfo(self.vectors.dtype).eps) * self.norm

    def bound(self, sign: float) -> float:
        """The sum of the eigenvalues, pushed outward by as much as each could be short."""
        return float((self.values + sign * (self.residuals + self.rounding)).sum())

    def shortfall(self) -> str:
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


class Band(NamedTuple):
    """A looser tolerance, for when the last pair turns out to lie within this gap of the next."""

    gap: float
    tol: float


def block_width(count: int, size: int) -> int:
    """The wanted vectors and their guards, which speed the last ones up and estimate the next."""
    return min(size, padded(count + max(3, count // 8)))


def solve_memory(size: int, count: int, solver: str, dtype: np.dtype) -> int:
    """About the most bytes that `solve` holds at once."""
    if solver == "dense":
        return _DENSE_COPIES * size * size * 8
    blocks = _BLOCKS_HELD.get(solver, _BLOCKS_HELD_BY_DEFAULT)
    return blocks * size * block_width(count, size) * dtype.itemsize


def is_small(size: int, width: int) -> bool:
    """Whether a dense solve is the quicker, and the matrix no larger than a few blocks."""
    return size <= max(_DENSE_SIZE, 3 * width)


def solve(
    operator: Operator,
    count: int,
    end: str = "positive",
    *,
    solver: str = "auto",
    tol: float,
    rng: Rng,
    max_products: int = MAX_PRODUCTS,
    bounds: SpectralBounds | None = None,
    start: Array | None = None,
    note: Callable[[str], None] = lambda detail: None,
    band: Band | None = None,
) -> Eigenpairs:
    """`count` eigenpairs from the "positive" end, the "negative" end, or "both" by magnitude.

    An iterative solver begins from the columns of `start`, the likeliest first, which need not be
    orthonormal or even independent.
    """
    if count == 0:
        nothing = operator.backend.xp.zeros((operator.size, 0), operator.dtype)
        return Eigenpairs(np.zeros(0), nothing, np.zeros(0), 0.0, 0.0, tol, solver, 0)
    width = block_width(count, operator.size)
    if solver == "auto":
        solver = "dense" if is_small(operator.size, width) else "chebyshev"
    known = bounds or spectral_bounds(operator, rng)

    def one_end(sign: int) -> Eigenpairs:
        side, its = (operator, known) if sign > 0 else (Negated(operator), known.negated())
        problem = Problem(side, count, width, its, tol, max_products, rng, note, start)
        return _wanted(problem, _largest(problem, solver, band), solver, sign)

    if end == "both":
        return _by_magnitude(operator, one_end(1), one_end(-1))
    return one_end({"positive": 1, "negative": -1}[end])


def dense_pairs(matrix: np.ndarray, count: int, sign: int, tol: float) -> Eigenpairs:
    """The `count` pairs at one end of a small matrix on the host, which has more rows than that."""
    values, vectors = descending_eigh(sign * matrix)
    values, vectors = sign * values, np.ascontiguousarray(vectors[:, :count])
    residuals = np.linalg.norm(matrix @ vectors - vectors * values[:count], axis=0)
    # The matrix is a difference of terms of norm up to 1, so it is known no better than they are.
    return Eigenpairs(
        values[:count], vectors, residuals, float(values[count]), 1.0, tol, "dense", 0
    )


def _dense(problem: Problem) -> Array:
    operator, backend = problem.operator, problem.operator.backend
    matrix = backend.to_host(operator.apply(backend.xp.eye(operator.size, dtype=operator.dtype)))
    vectors = descending_eigh(matrix.astype(np.float64))[1]
    return backend.asarray(vectors[:, : problem.width], operator.dtype)


def _any_basis(problem: Problem) -> Array:
    """Every vector is an eigenvector of the zero matrix."""
    block = problem.first_block(problem.width)
    return full_basis(problem.operator.backend, block, problem.width, problem.rng)


def _largest(problem: Problem, solver: str, band: Band | None) -> Ritz:
    if solver == "chebyshev" and problem.bounds.norm:
        last, *guards = (ritz := first_round(problem)).values[problem.count - 1 :]
        if band and guards and guards[0] > (1 - band.gap) * last:
            problem.tol = max(problem.tol, band.tol)
        return converge(problem, ritz)
    methods = {"dense": _dense, "lobpcg": lobpcg, "lanczos": lanczos}
    basis = methods[solver](problem) if problem.bounds.norm else _any_basis(problem)
    problem.products += 1
    return verified(problem.operator, basis)


def _wanted(problem: Problem, ritz: Ritz, solver: str, sign: int) -> Eigenpairs:
    count = problem.count
    last = following = float(ritz.values[count - 1])
    if count < len(ritz.values):  # a Ritz value is too low, by no more than about its residual
        following = min(last, float(ritz.values[count] + ritz.residuals[count]))
    return Eigenpairs(
        values=sign * ritz.values[:count],
        vectors=ritz.vectors[:, :count],
        residuals=ritz.residuals[:count],
        following=sign * following,
        norm=max(problem.bounds.norm, abs(float(ritz.values[0]))),
        tol=problem.tol,
        solver=solver,
        products=problem.products,
    )


def _by_magnitude(operator: Operator, top: Eigenpairs, bottom: Eigenpairs) -> Eigenpairs:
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
    )
