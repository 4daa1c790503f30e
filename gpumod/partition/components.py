"""Keeping small components whole."""

import numpy as np

from gpumod.backend import Array, Csr


def gather_components(matrix: Csr, labels: Array, k: int) -> Array:
    """Give all of each small component one label, unless a cluster would then be left empty.

    The eigenvectors are all but zero on most small components, so k-means scatters their nodes.
    A component is small if it has less than half of an average cluster's volume.
    """
    backend, xp = matrix.backend, matrix.backend.xp
    roots = matrix.components
    if int(roots.max()) == 0:
        return labels
    small = backend.group_sums(roots, matrix.degrees, matrix.size) < matrix.total / (2 * k)
    while True:
        gathered = xp.where(small[roots], labels[roots], labels)
        emptied = xp.ones(k, np.bool_)
        emptied[gathered] = False
        if not bool(emptied.any()):
            return gathered
        small[roots[int(emptied[labels].argmax())]] = False
