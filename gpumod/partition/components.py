"""Clusters and connected components."""

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.contract.moves import Objective
from gpumod.partition.levels import Partition, contract, renumber
from gpumod.partition.multilevel import move_nodes
from gpumod.randomness import Rng


def pieces(found: Partition) -> Partition:
    """Each cluster's connected pieces, as clusters."""
    level, found = found.level, found.closed_up()
    labels, count = renumber(
        level.backend, level.backend.components(level.links, found.labels), level.size
    )
    return found if count == found.k else Partition.of(level, labels, count)


def connected(found: Partition, objective: Objective, rng: Rng) -> Partition:
    """Split each cluster into its pieces, and let those join a neighbour where that gains."""
    if (split := pieces(found)) is found:
        return found
    coarse, groups = contract(split)
    joined = move_nodes(Partition.singletons(coarse), objective, rng, may_empty=True)
    return pieces(joined.closed_up()).prolonged(found.level, groups)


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
        emptied = xp.ones(k, np.int32)
        emptied[gathered] = 0
        if not int(emptied.max()):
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
