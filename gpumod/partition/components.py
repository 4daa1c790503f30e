"""Keeping small components whole."""

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.partition.levels import renumber


def gather_components(matrix: Csr, labels: Array, k: int, free: bool) -> tuple[Array, int]:
    """Give all of each small component one label. Returns the labels and how many are in use.

    The eigenvectors are all but zero on most small components, so k-means scatters their nodes.
    A component is small if it has less than half of an average cluster's volume. Unless k is
    `free` to fall, one stays split if several clusters have nothing else.
    """
    backend, xp, roots = matrix.backend, matrix.backend.xp, matrix.backend.components(matrix)
    if int(roots.max()) == 0:
        return labels, k
    small = backend.group_sums(roots, matrix.degrees, matrix.size) < matrix.total / (2 * k)
    chosen, moved = labels.copy(), set()  # a component takes the label chosen for its root
    while True:
        gathered = xp.where(small[roots], chosen[roots], labels)
        emptied = xp.ones(k, np.bool_)
        emptied[gathered] = False
        if not bool(emptied.any()):
            return gathered, k
        node = int(emptied[labels].argmax())
        root = int(roots[node])
        if root not in moved:
            chosen[root] = labels[node]
            moved.add(root)
        elif free:
            return renumber(backend, gathered, k)
        else:
            small[root] = False
