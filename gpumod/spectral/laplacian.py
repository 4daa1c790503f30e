"""B_D's eigenvalues near ±1, as the lowest of the normalized Laplacian L = I − D^-½·A·D^-½.

On a road network or a mesh, each μ = 1 − β is far below any useful tolerance, so a small residual
proves nothing, and a polynomial needs thousands of products to part them. LOBPCG with a multigrid
preconditioner takes a few iterations however small they are.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpumod.backend import Array, Backend, Csr
from gpumod.backend.contract.blocks import PLAIN, Recurrence
from gpumod.backend.memory import require_memory
from gpumod.partition.aggregation import aggregated
from gpumod.partition.components import two_sides
from gpumod.partition.levels import renumber
from gpumod.spectral.lobpcg import Iterate, iterates
from gpumod.spectral.multigrid import CYCLE_PRODUCTS, START_PRODUCTS, Multigrid
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import (
    Ritz,
    column_norms,
    descending_eigh,
    near_orthonormal_basis,
    padded,
    verified,
)

# The coarsest level has at most the larger of these numbers of nodes, in all and for each column.
_COARSEST = 400
_COARSEST_A_COLUMN = 4

# The estimate rᵀTr of an eigenvalue's error is short by up to this factor.
_DOUBT = 5

# Rounding the matrix to float32 moves each μ by a few times 1e-8, so one under this needs float64.
_LEAST_IN_FLOAT32 = 2e-5

# The float32 iterations before that end once one of them leaves over this share of the error.
_STALLED = 0.7

_GUARD_CYCLES = 2  # that smooth a random column before it joins the block

# The most blocks that LOBPCG and the cycle hold at once, and the bytes of the levels' matrices.
_BLOCKS_HELD = 13
_BYTES_AN_ENTRY = 40


@dataclass(frozen=True, eq=False)
class Laplacian:
    """A graph's L, seen from the top of B_D's spectrum or, given its two sides, from the bottom.

    In a bipartite graph, turning a vector's signs on one side turns the sign of its eigenvalue.
    """

    matrix: Csr
    components: Array  # of each node
    nulls: int  # the components, each of which gives L an eigenvalue 0
    sides: Array | None

    @classmethod
    def at_end(cls, matrix: Csr, sign: int) -> Laplacian | None:
        """None for the bottom end of a graph that is not bipartite."""
        sides = two_sides(matrix) if sign < 0 else None
        if sign < 0 and sides is None:
            return None
        backend = matrix.backend
        components, nulls = renumber(backend, backend.components(matrix), matrix.size)
        return cls(matrix, components, nulls, sides)

    @property
    def ones(self) -> int:
        """How many eigenvalues at this end are exactly ±1. At the top, B_D leaves one out."""
        return self.nulls - 1 if self.sides is None else self.nulls

    def exact_vectors(self, count: int, dtype: np.dtype) -> Array:
        """Eigenvectors of so many of the `ones`.

        Of their many bases, this one sets the largest components apart, and pools the others.
        """
        backend = self.matrix.backend
        pools = count + self.nulls - self.ones
        volumes = backend.group_sums(self.components, self.matrix.degrees, self.nulls)
        ranks = np.argsort(-backend.to_host(volumes), kind="stable").argsort()
        groups = backend.asarray(np.minimum(ranks, pools - 1), np.int32)[self.components]
        block = _null_vectors(self.matrix, groups, pools, dtype)
        if self.sides is not None:
            return self._signed(block)
        # After the first, each column of Q sets one group against all the later ones.
        axes = np.hstack([self._along_degrees(block), np.eye(pools, count)])
        return backend.rotate(block, np.linalg.qr(axes)[0][:, 1:])

    def of_components(self, problem: Problem) -> Ritz:
        """The answer, with one guard, if there are more `ones` than pairs are wanted."""
        vectors = self.exact_vectors(problem.count + 1, problem.operator.dtype)
        problem.products += 1
        problem.settled = True
        return replace(verified(problem.operator, vectors), values=np.ones(problem.count + 1))

    def by_multigrid(self, problem: Problem) -> Ritz | None:
        """The answer, or None if the graph cannot be coarsened."""
        backend = self.matrix.backend
        found = self._lowest(problem, problem.count + self.nulls - self.ones)
        if found is None:
            return None
        values = found.values
        rotation = np.eye(len(values))
        if self.sides is None:
            # B_D − I = −L − vvᵀ, with v = √(d/S). On the block, v then has the last eigenvalue.
            along = self._along_degrees(found.vectors)
            values, rotation = descending_eigh(np.diag(values) - along @ along.T)
            values = values[:-1]
            rotation = rotation[:, :-1]
        vectors = backend.rotate(found.vectors, rotation).astype(problem.operator.dtype, copy=False)
        squares = rotation * (backend.gram(found.residual, found.residual) @ rotation)
        residuals = np.sqrt(squares.sum(axis=0).clip(0))
        values = 1 + np.minimum(values, 0)
        values[: self.ones] = 1
        return Ritz(values, self._signed(vectors), residuals)

    def _lowest(self, asked: Problem, count: int) -> Iterate | None:
        """At least `count` of the largest eigenpairs of −L, with those of eigenvalue 0."""
        matrix = self.matrix
        backend = matrix.backend
        dtype = asked.operator.dtype
        width = padded(count + max(4, count // 4))
        _require_memory(matrix, width, dtype)
        coarsening = aggregated(matrix, max(_COARSEST, _COARSEST_A_COLUMN * width), asked.rng)
        if coarsening is None:
            return None
        multigrid = Multigrid.build(backend, *coarsening, self.nulls, width)
        del coarsening

        problem = asked.resumed(_NegativeLaplacian.of(matrix, dtype), count, width)
        problem.products += START_PRODUCTS
        nulls = _null_vectors(matrix, self.components, self.nulls, dtype)
        guess = backend.join([nulls, multigrid.start(count - self.nulls).astype(dtype, copy=False)])
        del nulls
        while True:
            guess = near_orthonormal_basis(backend, guess, problem.rng)
            problem, found = self._from_guess(problem, multigrid, guess)
            if not problem.settled or not _may_lack_more(problem, guess, found):
                break
            guess = backend.rotate(found.vectors, np.eye(width, count))
        asked.products = problem.products
        asked.settled = problem.settled
        return found

    def _from_guess(
        self, problem: Problem, multigrid: Multigrid, guess: Array
    ) -> tuple[Problem, Iterate]:
        """Converge, in float64 if need be. The problem that is returned says how that went."""
        found = _converge(problem, multigrid, _with_guards(problem, multigrid, guess), self.nulls)
        if not is_blurred(-found.values[self.nulls], problem.operator.dtype):
            return problem, found
        dtype = np.dtype(np.float64)
        _require_memory(self.matrix, problem.width, dtype)
        operator = _NegativeLaplacian.of(self.matrix, dtype)
        finer = problem.resumed(operator, problem.count, problem.width)
        start = found.vectors.astype(dtype)
        del found
        return finer, _converge(finer, multigrid, start, self.nulls)

    def _along_degrees(self, block: Array) -> np.ndarray:
        """blockᵀ·√(d/S), as a column on the host."""
        backend = self.matrix.backend
        vector = backend.xp.sqrt(self.matrix.degrees / self.matrix.total)
        return backend.gram(block, vector.astype(block.dtype)[:, None])

    def _signed(self, block: Array) -> Array:
        return block if self.sides is None else block * self.sides.astype(block.dtype)[:, None]


@dataclass(frozen=True, eq=False)
class _NegativeLaplacian:
    """−L. Its largest eigenvalues are near 0, where even a float32 sum of products is precise."""

    backend: Backend
    size: int
    dtype: np.dtype
    prepared: Any

    @classmethod
    def of(cls, matrix: Csr, dtype: np.dtype) -> _NegativeLaplacian:
        prepared = matrix.backend.prepare_product(matrix, matrix.degrees**-0.5, dtype)
        return cls(matrix.backend, matrix.size, dtype, prepared)

    def apply(self, block: Array, fused: Recurrence = PLAIN) -> Array:
        shifted = replace(fused, shift=fused.shift - fused.scale)
        return self.backend.product(self.prepared, None, block, shifted)


def _with_guards(problem: Problem, multigrid: Multigrid, guess: Array) -> Array:
    """The guess, made up to the block's width with random columns that the cycle has smoothed.

    The coarsest level can lack a low eigenvector, such as that of a few light nodes. Its own next
    eigenvectors would never turn into that one, and random columns do.
    """
    backend = problem.operator.backend
    guards = problem.rng.block(len(guess), problem.width - guess.shape[1], guess.dtype)
    for _ in range(_GUARD_CYCLES):
        guards = multigrid.precondition(guards)
        guards = backend.rotate(guess, -backend.gram(guess, guards), guards)
        guards = near_orthonormal_basis(backend, guards, problem.rng)
    problem.products += _GUARD_CYCLES * CYCLE_PRODUCTS
    return backend.join([guess, guards])


def _may_lack_more(problem: Problem, guess: Array, found: Iterate) -> bool:
    """Whether so many guards became wanted vectors that those left cannot vouch for the rest."""
    backend = problem.operator.backend
    overlaps = backend.gram(guess.astype(found.vectors.dtype, copy=False), found.vectors)
    kept = np.count_nonzero(np.linalg.svd(overlaps[:, : problem.count], compute_uv=False) > 0.5)
    return bool(problem.count - kept >= _witnesses(problem))


def _witnesses(problem: Problem) -> int:
    """How many of the guards must come to rest above the wanted eigenvalues."""
    return (problem.width - problem.count) // 2


def _converge(problem: Problem, multigrid: Multigrid, start: Array, nulls: int) -> Iterate:
    """Iterate until the residuals meet the tolerance, and each μ is known to √tol of its size.

    It also stops when float32 can bring the values no nearer.
    """
    backend = problem.operator.backend
    judged = slice(nulls, problem.count + _witnesses(problem))
    steps = iterates(problem.operator, start, multigrid.precondition)
    del start
    before = np.inf
    while True:
        found = next(steps)
        problem.products += 1 + CYCLE_PRODUCTS
        distances = -found.values
        errors = _DOUBT * np.diagonal(backend.gram(found.residual, found.search))
        # A guard need only be known not to fall among the wanted values.
        allowed = np.maximum(problem.accuracy * distances, distances - distances[problem.count - 1])
        worst = (errors / allowed.clip(np.finfo(np.float64).eps))[judged].max()
        problem.settled = bool(worst <= 1)
        if problem.is_over(column_norms(backend, found.residual)):
            return found
        if worst > _STALLED * before and is_blurred(distances[nulls], found.vectors.dtype):
            return found
        before = worst
        del found


def is_blurred(distance: float, dtype: np.dtype) -> bool:
    """Whether an eigenvalue this near to 1 needs a finer type."""
    return bool(dtype == np.float32 and distance < _LEAST_IN_FLOAT32)


def _null_vectors(matrix: Csr, groups: Array, count: int, dtype: np.dtype) -> Array:
    """For each group of whole components, the unit column that is √d there and 0 elsewhere."""
    backend = matrix.backend
    xp = backend.xp
    volumes = backend.group_sums(groups, matrix.degrees, count)
    block = xp.zeros((matrix.size, count), dtype)
    block[xp.arange(matrix.size), groups] = xp.sqrt(matrix.degrees / volumes[groups]).astype(dtype)
    return block


def _require_memory(matrix: Csr, width: int, dtype: np.dtype) -> None:
    blocks = _BLOCKS_HELD * matrix.size * width * dtype.itemsize
    require_memory(matrix.backend, blocks + _BYTES_AN_ENTRY * matrix.entries)
