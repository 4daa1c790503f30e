"""Jiang and Meyer's Theorems 1 and 2: the eigenpairs of B = A − ddᵀ/Σd from those of A.

In A's eigenbasis B is diag(α) − zzᵀ, with z = Vᵀd/√Σd. Its eigenvalues β are the roots of the
secular equation Σ z_j²/(α_j − β) = 1, and an eigenvector has the coordinates z_j/(α_j − β).
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg.lapack import dlasd4

from gpumod.backend import Array, adopt, backend_of
from gpumod.errors import InputError, check_integer

# Beside ‖B‖, a smaller z_j or a smaller distance between two α is rounding. LAPACK's choice.
_NEGLIGIBLE = 8 * np.finfo(np.float64).eps

# Eigenvectors from float32 arithmetic, or from an iterative solver, are well within this.
_ORTHONORMAL = 1e-3


def modularity_eigenpairs(
    eigenvalues: Any, eigenvectors: Any, count: int | None = None
) -> tuple[np.ndarray, Array]:
    """B's `count` largest eigenvalues, largest first, and its unit eigenvectors as columns.

    A is given by its eigenvalues, in any order, and its orthonormal eigenvectors as columns. Those
    with eigenvalue zero may be left out, and the result is then the pairs in the span of the rest.
    An eigenvector of A that is orthogonal to d is one of B too, and a repeated eigenvalue always
    has such vectors. The theorems exclude both cases; this function takes them.

    Examples:
        >>> import numpy as np
        >>> from gpumod import mca
        >>> A = np.kron(np.eye(2), np.ones((3, 3)))  # two blocks of three nodes
        >>> values, vectors = mca.modularity_eigenpairs(*np.linalg.eigh(A), count=1)
        >>> values.round(6).tolist(), vectors.shape
        ([3.0], (6, 1))
    """
    backend, vectors = backend_of(eigenvectors), adopt(eigenvectors)
    with backend.active():
        alphas = backend.to_host(backend.asarray(adopt(eigenvalues)))
        _check_shapes(alphas, vectors)
        count = len(alphas) if count is None else check_integer("count", count, 1)
        if count > len(alphas):
            raise InputError(f"count={count} is more than the {len(alphas)} eigenpairs given")
        alphas, vectors = alphas.astype(np.float64), backend.asarray(vectors, np.float64)
        if not (np.isfinite(alphas).all() and bool(backend.xp.isfinite(vectors).all())):
            raise InputError("the eigenpairs hold NaN or infinity")
        sums = backend.gram(vectors, backend.xp.ones((len(vectors), 1)))[:, 0]
        probe = np.random.default_rng(0).standard_normal((len(alphas), 1))
        if (
            np.abs(backend.gram(vectors, backend.rotate(vectors, probe)) - probe).max()
            > _ORTHONORMAL
        ):
            raise InputError("the eigenvectors must be orthonormal columns, as eigh returns them")

        # d = V·α·Vᵀ1, so Vᵀd = α·sums and Σd = α·sums².
        total = float(alphas @ sums**2)
        if total <= _NEGLIGIBLE * len(vectors) * np.abs(alphas).max():
            raise InputError("A's entries must have a positive sum, or there is no null model")
        order = np.argsort(-alphas, kind="stable")
        values, coordinates = _downdate(alphas[order], (alphas * sums / total**0.5)[order])
        return values[:count], backend.rotate(vectors, coordinates[np.argsort(order), :count])


def _check_shapes(alphas: np.ndarray, vectors: Array) -> None:
    if vectors.ndim != 2 or alphas.shape != vectors.shape[1:] or not vectors.size:
        raise InputError(
            "give one eigenvalue for each column of the eigenvectors; "
            f"got shapes {alphas.shape} and {vectors.shape}"
        )
    if not {alphas.dtype.kind, vectors.dtype.kind} <= set("iuf"):
        raise InputError("the eigenpairs must be real, as eigh returns them")


def _downdate(alphas: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the eigenpairs of diag(α) − zzᵀ, for descending α."""
    norm = max(np.abs(alphas).max(), z @ z)
    alphas, z = alphas / norm, z / norm**0.5
    z[np.abs(z) <= _NEGLIGIBLE] = 0

    # Turn the vectors of a repeated α, two at a time, until only the last one meets d.
    turns = []
    for pair in map(list, pairwise(np.flatnonzero(z))):
        if alphas[pair[0]] - alphas[pair[1]] <= _NEGLIGIBLE:
            first, second = z[pair]
            z[pair] = 0, np.hypot(first, second)
            turns.append((pair, np.array([[second, first], [-first, second]]) / z[pair[1]]))

    values, vectors = alphas.copy(), np.eye(len(z))
    if len(live := np.flatnonzero(z)):
        values[live], vectors[np.ix_(live, live)] = _secular(alphas[live], z[live])
    for pair, turn in reversed(turns):
        vectors[pair] = turn @ vectors[pair]
    order = np.argsort(-values, kind="stable")
    return norm * values[order], vectors[:, order]


def _secular(alphas: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same where the α are distinct and no z_j is zero, so that α_i > β_i > α_{i+1}."""
    weight = z @ z
    if len(z) == 1:
        return alphas - weight, np.ones((1, 1))

    # LAPACK finds the roots σ² = α₁ − β of diag(poles²) + zzᵀ. It returns poles ± σ, which give
    # each α_j − β to full relative precision even where the two are nearly equal.
    poles, unit = np.sqrt(alphas[0] - alphas), z / weight**0.5
    values, gaps = np.empty(len(z)), np.empty((len(z), len(z)))
    for i in range(len(z)):
        below, root, above, failed = dlasd4(i, poles, unit, weight)
        if failed:
            raise np.linalg.LinAlgError("the secular equation's root did not converge")
        values[i], gaps[:, i] = alphas[0] - root**2, -below * above

    # Use the z for which these roots are exact; with the given one, close roots would have vectors
    # that are not orthogonal. z_j² = Π_i (α_j − β_i) / Π_{i≠j} (α_j − α_i).
    apart = (poles - poles[:, None]) * (poles + poles[:, None])
    np.fill_diagonal(apart, 1)
    exact = np.copysign(np.exp(np.log(np.abs(gaps / apart)).sum(axis=1) / 2), z)
    vectors = exact[:, None] / gaps
    return values, vectors / np.linalg.norm(vectors, axis=0)
