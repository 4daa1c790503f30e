"""Eigenpairs from either end of an operator's spectrum, or both, by any of the solvers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.randomness import Rng
from gpumod.spectral.bounds import Quadrature, SpectralBounds, lanczos_quadrature
from gpumod.spectral.chebyshev import converge, first_round
from gpumod.spectral.lanczos import lanczos
from gpumod.spectral.laplacian import Laplacian, is_blurred
from gpumod.spectral.lobpcg import lobpcg
from gpumod.spectral.operator import Negated, Operator
from gpumod.spectral.pairs import Eigenpairs, by_magnitude
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import Ritz, descending_eigh, full_basis, padded, verified

SOLVERS = ("auto", "chebyshev", "lobpcg", "lanczos", "dense")

# Some ten times what the slowest graphs tried, road networks under `normalized`, have needed.
MAX_PRODUCTS = 10_000

# A block of the first width costs about as much as one multilevel pass for each product, and one of
# the second is the widest that is worth filling when moves could do instead.
NARROW_BLOCK, WIDE_BLOCK = 64, 256

# Up to this size, one dense decomposition is quicker than iterating.
_DENSE_SIZE = 300

# From this size on, a block may grow to this width if that takes it past a gap.
_LARGE_SIZE = 10_000
_PAST_A_GAP = 32

# A filter needs about 10/√(1 − β) products for B_D's eigenvalue β. Within this distance of 1, that
# costs more than a multigrid does.
_CROWDED = 7e-4

# A filter that has begun goes on up to this eigenvalue, since much of its cost is then spent.
_HIGHEST_FILTERED = 1 - _CROWDED / 3

# A hub has over this many times the mean number of neighbours.
HUB_TIMES_MEAN = 10

# If a graph is bipartite, a few Lanczos steps find an eigenvalue of B_D at least this far below 0.
_NEAR_ONE = 0.9

# The most blocks that each solver holds at once.
_BLOCKS_HELD = {"lobpcg": 13, "lanczos": 13}
_BLOCKS_HELD_BY_DEFAULT = 6
_DENSE_COPIES = 4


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
    overtime: float = math.inf,
    normalized: Csr | None = None,
) -> Eigenpairs:
    """`count` eigenpairs from the "positive" end, the "negative" end, or "both" by magnitude.

    An iterative solver begins from the columns of `start`, the likeliest first, which need not be
    orthonormal or even independent. It stops when the residuals meet `tol` and the values have
    settled, and spends at most `overtime` times as many products on the second as on the first.

    If the operator is the B_D of a graph, give that as `normalized`, which allows a multigrid. It
    is not used with `bounds`, since those come from steps that have already shown a gap.
    """
    if count == 0:
        nothing = operator.backend.xp.zeros((operator.size, 0), operator.dtype)
        return Eigenpairs(np.zeros(0), nothing, np.zeros(0), 0.0, 0.0, tol, solver, 0)
    width = block_width(count, operator.size)
    is_dense = solver == "dense" or (solver == "auto" and is_small(operator.size, width))
    rule = None
    if bounds is None:
        rule = lanczos_quadrature(operator, rng)
        bounds = rule.bounds

    def one_end(sign: int) -> Eigenpairs:
        side = operator if sign > 0 else Negated(operator)
        its = bounds if sign > 0 else bounds.negated()
        problem = Problem(side, count, width, its, tol, max_products, rng, note, start, overtime)
        if is_dense:
            return _wanted(problem, _largest(problem, "dense"), "dense", sign)
        if rule is not None and solver == "auto":
            problem.widest = _widest(operator, rule if sign > 0 else rule.negated())
        if normalized is not None and rule is not None:
            return _of_normalized(problem, solver, normalized, rule, sign)
        return _wanted(
            problem, _largest(problem, _iterative(solver), band), _iterative(solver), sign
        )

    if end == "both":
        return by_magnitude(operator, one_end(1), one_end(-1))
    return one_end({"positive": 1, "negative": -1}[end])


def _widest(operator: Operator, rule: Quadrature) -> int:
    """Planted blocks give nearly equal eigenvalues. It is quicker to find all than some."""
    size = operator.size
    if size < _LARGE_SIZE or not rule.hints_at_gap(_PAST_A_GAP / 2, size):
        return 0
    needed = solve_memory(size, _PAST_A_GAP, "auto", operator.dtype)
    return _PAST_A_GAP if needed < operator.backend.free_memory() else 0


def _dense(problem: Problem) -> Array:
    operator, backend = problem.operator, problem.operator.backend
    matrix = backend.to_host(operator.apply(backend.xp.eye(operator.size, dtype=operator.dtype)))
    vectors = descending_eigh(matrix.astype(np.float64))[1]
    problem.settled = True
    return backend.asarray(vectors[:, : problem.width], operator.dtype)


def _any_basis(problem: Problem) -> Array:
    """Every vector is an eigenvector of the zero matrix."""
    block = problem.first_block(problem.width)
    problem.settled = True
    return full_basis(problem.operator.backend, block, problem.width, problem.rng)


def _iterative(solver: str) -> str:
    return "chebyshev" if solver == "auto" else solver


def _of_normalized(
    problem: Problem, solver: str, matrix: Csr, rule: Quadrature, sign: int
) -> Eigenpairs:
    """One end of B_D. If it lies at ±1, the eigenvalues are judged by their distance from there."""
    is_near_one = sign > 0 or problem.bounds.highest > _NEAR_ONE
    laplacian = Laplacian.at_end(matrix, sign) if is_near_one else None
    plain = _iterative(solver)
    if laplacian:
        problem.ones = laplacian.ones
    is_free = solver in ("auto", "lobpcg") and not is_small(matrix.size, problem.width)
    if laplacian and is_free:
        ritz, used = _near_one(problem, plain, laplacian, rule if sign > 0 else rule.negated())
        return _wanted(problem, ritz, used, sign)
    return _wanted(problem, _largest(problem, plain), plain, sign)


def _near_one(
    problem: Problem, solver: str, laplacian: Laplacian, rule: Quadrature
) -> tuple[Ritz, str]:
    """The pairs, and their solver. The multigrid is for values that the other cannot part."""
    count = problem.count
    dtype = problem.operator.dtype
    if laplacian.ones > count:
        return laplacian.of_components(problem), "lobpcg"
    if laplacian.ones == count:  # only the next eigenvalue is still unknown
        problem.start = laplacian.exact_vectors(count, dtype)
        return _largest(problem, solver), solver
    if not _looks_crowded(problem, laplacian.matrix, rule):
        ritz = _largest(problem, solver, highest=_HIGHEST_FILTERED)
        is_done = problem.settled or ritz.values[count - 1] <= _HIGHEST_FILTERED
        if is_done and not is_blurred(1 - ritz.values[laplacian.ones], dtype):
            return ritz, solver
        del ritz
    if found := laplacian.by_multigrid(problem):
        return found, "lobpcg"
    return _largest(problem, solver), solver


def _looks_crowded(problem: Problem, matrix: Csr, rule: Quadrature) -> bool:
    """The estimate extends a power law, which holds for a graph laid out in space, not for hubs."""
    nearest, furthest = rule.distances_from_one(problem.count, matrix.size)
    if furthest > _CROWDED and not is_blurred(nearest, problem.operator.dtype):
        return False
    return int(matrix.counts.max()) <= HUB_TIMES_MEAN * matrix.entries / matrix.size


def _largest(
    problem: Problem, solver: str, band: Band | None = None, highest: float = math.inf
) -> Ritz:
    if solver == "chebyshev" and problem.bounds.norm:
        last, *guards = (ritz := first_round(problem)).values[problem.count - 1 :]
        if band and guards and guards[0] > (1 - band.gap) * last:
            problem.tol = max(problem.tol, band.tol)
        return converge(problem, ritz, highest)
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
        settled=problem.settled,
    )
