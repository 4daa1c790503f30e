"""Bolla's representatives: one point a node, whose weighted k-means is the clustering."""

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.spectral.solve import Eigenpairs


def representatives(
    matrix: Csr, weights: Array, pairs: Eigenpairs, method: str, sign: float
) -> tuple[Array, Array]:
    """The paper's points and their k-means weights, for the node weights g and ΣW = 1.

    These are √|β|·u with weight 1 for `balanced`, and else √|β|·G^-½·u with weight g. An
    eigenvalue on the wrong side of zero speaks against the structure sought, and so is left out.
    `sign` is that side, or 0 for both.
    """
    backend, dtype = matrix.backend, pairs.vectors.dtype
    strength = np.maximum(sign * pairs.values, 0) if sign else np.abs(pairs.values)
    points = backend.rotate(pairs.vectors, np.diag(np.sqrt(strength)))
    weights = weights / matrix.total
    if method != "balanced":
        points *= (weights**-0.5).astype(dtype)[:, None]
    return points, weights


def directions(matrix: Csr, points: Array) -> Array:
    """Each point scaled to unit length, so that how well linked a node is no longer matters."""
    return matrix.backend.unit_rows(points)
