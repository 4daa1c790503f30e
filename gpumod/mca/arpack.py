"""ARPACK's single-vector Lanczos, for data whose product costs as much a vector at any width.

It multiplies several times fewer vectors than block Lanczos, but it may find a repeated eigenvalue
only once. So its answer is checked, and one that is in any doubt is given up.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from gpumod.backend import CPU, Array
from gpumod.backend.randomness import Rng
from gpumod.mca.operator import Scatter
from gpumod.runtime.blas import one_blas_thread
from gpumod.spectral.pairs import Eigenpairs
from gpumod.spectral.solve import block_width, is_small
from gpumod.spectral.subspace import column_norms, verified

Times = Callable[[Array], Array]

# ARPACK stops inside the tolerance, since its own residuals are estimates.
_AIM = 0.9

# The least that the basis holds beyond the wanted vectors. With fewer, restarts cost more products.
_SPARE_BASIS = 22

# The check misses a repeat if its random start all but lacks that direction. This is the chance.
_RISK = 0.01


def arpack_pairs(
    operator: Scatter,
    count: int,
    *,
    tol: float,
    rng: Rng,
    max_products: int,
    note: Callable[[str], None],
) -> Eigenpairs | None:
    """The largest pairs of an operator on the host, or None if block Lanczos must find them.

    It solves the smaller of FᵀF and FFᵀ. One product is counted for each block's worth of vectors.
    """
    size, dtype = min(operator.size, operator.samples), operator.dtype
    wide, width = size < operator.size, block_width(count, size)
    basis = count + max(count + 1, _SPARE_BASIS)
    budget, steps = (max_products - 1) * width, 0
    if is_small(size, basis) or budget < 2 * basis:
        return None

    def times(vector: Array) -> Array:
        nonlocal steps
        if (steps := steps + 1) % width == 0:
            note(f"{steps // width} products")
        return (operator.apply_to_samples if wide else operator.apply)(vector[:, None])[:, 0]

    matrix = LinearOperator((size, size), times, dtype=dtype)
    start, second = rng.block(size, 2, dtype).T.copy()
    limits = {"ncv": basis, "maxiter": budget // basis - 1, "tol": _AIM * tol}
    with one_blas_thread():
        try:
            values, vectors = eigsh(matrix, count, which="LA", v0=start, **limits)
        except ArpackError:
            return None
        values, rows, slack = values[::-1], vectors.T[::-1].copy(), tol * float(values[-1])
        if values[-1] <= np.finfo(dtype).eps ** 0.5 * values[0]:
            return None  # near zero, ARPACK runs out of directions and rounding spoils Fᵀ·u
        for least in values[values > values[-1] + slack][-1:]:  # a repeat of the last is harmless
            if not _none_left(
                float(least) - slack / 2, times, values, rows, second, budget - steps
            ):
                return None
        vectors = operator.to_features(rows.T) if wide else rows.T.copy()
        found = verified(operator, vectors / column_norms(CPU, vectors).astype(dtype))
    products, last, norm = math.ceil(steps / width) + 1, float(values[-1]), float(values[0])
    pairs = Eigenpairs(
        found.values, found.vectors, found.residuals, last, norm, tol, "arpack", products
    )
    return pairs if pairs.converged else None


def _none_left(
    bound: float, times: Times, values: Array, rows: Array, start: Array, steps: int
) -> bool:
    """Whether plain Lanczos shows that, but for these pairs, no eigenvalue reaches the bound.

    With p_j as its polynomials, the start's squared share of any eigenvector from the bound upward
    is at most 1/Σ p_j(bound)², as long as each p_j(bound) is positive. A random start's is 1/size.
    """
    vector, previous, beta = start / np.linalg.norm(start), 0 * start, 0.0
    height, earlier, squares = 1.0, 0.0, 1.0
    for _ in range(steps):
        # β_j·q_{j+1} = (M − α_j)·q_j − β_{j−1}·q_{j−1}, and the same for p_j at the bound
        image = times(vector) - (values * (rows @ vector)) @ rows - beta * previous
        alpha = float(vector @ image)
        image -= alpha * vector
        lifted, beta = (bound - alpha) * height - beta * earlier, float(np.linalg.norm(image))
        if lifted <= 0 or not beta:
            return lifted > 0
        vector, previous, height, earlier = image / beta, vector, lifted / beta, height
        if (squares := squares + height**2) > len(start) / _RISK**2:
            return True
    return False
