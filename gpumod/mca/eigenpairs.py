"""The leading eigenpairs of P·XᵀX·P, where X is samples by features and P = I − μμᵀ.

With A = XXᵀ the modularity matrix is B = X·P·Xᵀ. So these are B's eigenvalues, and X times these
vectors gives B's eigenvectors. Few dense features take one pass; all else takes Lanczos.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from gpumod.backend import CPU
from gpumod.backend.randomness import Rng
from gpumod.mca.arpack import arpack_pairs
from gpumod.mca.features import Complement, Features
from gpumod.mca.operator import Scatter
from gpumod.samples.rectangular import Rectangular
from gpumod.spectral.solve import solve, solve_memory

# Residuals as a share of the largest eigenvalue: the default in each type, and the least asked for.
TOLERANCES = {"float32": 1e-5, "float64": 1e-8}
_FINEST = 1e-12

# The features' Gram matrix is always cheap up to the first width. Up to the second it takes fewer
# operations than Lanczos, and is used if there are samples enough for it to be small beside X.
_FEW_FEATURES = 512
_GRAM_FEATURES = 2048
_SAMPLES_A_FEATURE = 16

# The mean of this many rows is near enough to the true one to keep the Gram matrix from cancelling.
_SHIFT_ROWS = 1024

# The error of a long sum, in units of its type's epsilon.
_ROUNDING = 8

_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True)
class Request:
    count: int
    scale: bool
    tol: float
    max_products: int
    seed: int
    note: Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Solution:
    """On the host. There is one pair too few if all features were asked for and there is a μ."""

    features: Features
    values: np.ndarray
    vectors: np.ndarray  # features × pairs
    errors: np.ndarray  # how far each value could be from an eigenvalue
    products: int = 0
    converged: bool = True


def takes_one_pass(matrix: Rectangular, count: int) -> bool:
    samples, features = matrix.shape
    tall = features <= min(_GRAM_FEATURES, samples // _SAMPLES_A_FEATURE)
    return matrix.dense and (tall or features <= max(_FEW_FEATURES, 3 * count))


def working_memory(matrix: Rectangular, count: int, dtype: np.dtype) -> int:
    """About the bytes needed beyond the matrix and its scores, to solve in this type."""
    features = matrix.shape[1]
    bands = 2 * _FLOAT64.itemsize * matrix.values.size // len(matrix.bands)
    if takes_one_pass(matrix, count):
        return bands + 4 * _FLOAT64.itemsize * features**2
    return bands + solve_memory(features, count, "lanczos", dtype)


def leading_pairs(matrix: Rectangular, request: Request) -> Solution | None:
    """Solve in the data's type, and again more finely if that leaves any component in doubt.

    A tolerance is relative to the largest eigenvalue, so by itself it says nothing of a far smaller
    one. Each must be known to √tol of its own size. None means that the data's sums are not finite.
    """
    route = _by_gram if takes_one_pass(matrix, request.count) else _by_lanczos
    dtype = matrix.dtype if request.tol >= TOLERANCES["float32"] else _FLOAT64
    dtype = matrix.backend.product_dtype(dtype)
    found = route(matrix, request, dtype, request.tol)
    if found is None:
        return None if dtype == _FLOAT64 else route(matrix, request, _FLOAT64, request.tol)
    possible = slice(matrix.shape[0] - 1)  # B·1 = 0, so any further eigenvalue is zero
    values, allowed = found.values[possible], request.tol**0.5
    certain = found.converged and (found.errors[possible] <= allowed * values).all()
    exhausted = found.products >= request.max_products
    if certain or exhausted or (route is _by_gram and dtype == _FLOAT64):
        return found
    spread = values[-1] / values[0] if values[0] > 0 else 0.0
    return route(matrix, request, _FLOAT64, min(request.tol, max(allowed * spread / 10, _FINEST)))


def _by_gram(matrix: Rectangular, request: Request, dtype: np.dtype, tol: float) -> Solution | None:
    """Exact but for rounding, so `tol` plays no part. None if this type cannot hold the squares."""
    with np.errstate(all="ignore"):
        mean, scatter = _moments(matrix, dtype)
        spreads = np.diagonal(scatter).clip(0)
        squares = spreads + matrix.shape[0] * mean**2
        if not np.isfinite(squares.sum()):
            return None
    limits = np.finfo(dtype)
    faint = (squares < matrix.shape[0] * float(limits.tiny / limits.eps**2)) & (mean != 0)
    if dtype != _FLOAT64 and (faint.any() or not spreads.any()):
        return None
    features = Features.of(matrix.shape[0], mean, squares, request.scale, matrix.dtype)
    scatter *= features.weights
    scatter *= features.weights[:, None]
    error = _ROUNDING * float(limits.eps) * float(np.linalg.norm(scatter.ravel() / features.total))

    # P removes the mean, so the scatter about the mean serves as well as XᵀX.
    basis = Complement(CPU, features, _FLOAT64)
    scatter = basis.restrict(basis.restrict(scatter).T)
    values, vectors = np.zeros(0), scatter
    if count := min(request.count, basis.size):
        wanted = (basis.size - count, basis.size - 1)
        values, vectors = eigh(scatter, subset_by_index=wanted, overwrite_a=True)
    errors = np.full(count, error * features.total)
    return Solution(features, values[::-1], basis.expand(vectors[:, ::-1]), errors)


def _moments(matrix: Rectangular, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The mean sample m and Σ (x − m)(x − m)ᵀ, from one pass over dense data."""
    backend, xp, (samples, features) = matrix.backend, matrix.backend.xp, matrix.shape
    some = matrix.values[:: max(1, samples // _SHIFT_ROWS)]
    shift = some.astype(dtype, copy=False).mean(axis=0, dtype=np.float64).astype(dtype)
    buffer = xp.empty((matrix.bands[0].stop, features), dtype)
    ones = xp.ones((len(buffer), 1), dtype)
    sums, scatter = np.zeros(features), np.zeros((features, features))
    for rows in matrix.bands:
        band = xp.subtract(matrix.values[rows], shift, out=buffer[: rows.stop - rows.start])
        sums += backend.gram(ones[: len(band)], band)[0]
        scatter += backend.gram(band, band)
    scatter -= np.outer(sums, sums / samples)
    return backend.to_host(shift) + sums / samples, scatter


def _by_lanczos(
    matrix: Rectangular, request: Request, dtype: np.dtype, tol: float
) -> Solution | None:
    """Of the engine's solvers Lanczos takes the fewest products, and here each reads all of X."""
    backend, samples = matrix.backend, matrix.shape[0]
    sums, squares = matrix.column_sums(1), matrix.column_sums(2)
    if not np.isfinite(squares).all():
        return None
    features = Features.of(samples, sums / samples, squares, request.scale, matrix.dtype)
    operator = Scatter(matrix, features, dtype)
    count, rng = min(request.count, operator.size), Rng(backend, request.seed)
    settings: Any = {"tol": tol, "max_products": request.max_products, "note": request.note}
    pairs = arpack_pairs(operator, count, rng=rng, **settings) if matrix.by_scipy else None
    pairs = pairs or solve(operator, count, solver="lanczos", rng=rng, overtime=0, **settings)
    # A product rounds in proportion to X, mean and all, which has unit norm here.
    noise = _ROUNDING * float(np.finfo(_FLOAT64).eps)
    floor = noise * (noise + pairs.norm**0.5)
    return Solution(
        features,
        pairs.values * features.total,
        backend.to_host(operator.basis.expand(pairs.vectors)),
        (pairs.residuals + floor) * features.total,
        pairs.products,
        bool((pairs.residuals <= tol * pairs.norm + floor).all()),
    )
