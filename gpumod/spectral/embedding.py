"""Bolla's representatives: one point a node, whose weighted k-means is the clustering."""

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.choices import Method
from gpumod.spectral.pairs import Eigenpairs


def embed(backend: Backend, weights: Array, pairs: Eigenpairs, method: Method, sign: int) -> Array:
    """The points for the node weights g, which with ΣW = 1 are their weights in k-means too.

    They are √|β|·u for `balanced`, and √|β|·G^-½·u for `normalized`. For `regularized` each is
    scaled to unit length, so that how well linked a node is no longer matters. An eigenvalue on the
    wrong side of zero speaks against the structure sought, and so is left out. `sign` is that
    side, or 0 for both.
    """
    strength = np.maximum(sign * pairs.values, 0) if sign else np.abs(pairs.values)
    points = backend.rotate(pairs.vectors, np.diag(np.sqrt(strength)))
    if method is Method.NORMALIZED:
        points *= (weights**-0.5).astype(points.dtype)[:, None]
    return backend.unit_rows(points) if method is Method.REGULARIZED else points
