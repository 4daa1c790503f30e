"""Structure that has no noise to be counted against: the paper's pure cases, and components."""

import numpy as np

from gpumod.backend import Array, Csr

# Among the components of a sparse random graph, the largest is far more than this many times the
# smallest.
_COMPARABLE = 5


def count_even_components(matrix: Csr) -> int:
    """The number of components if they are of comparable size, and else 0."""
    k, sizes = _classes(matrix, matrix.backend.components(matrix))
    return k if float(sizes.max()) <= _COMPARABLE * float(sizes.min()) else 0


def count_cliques(matrix: Csr) -> int:
    """k if the graph is k disjoint cliques, and else 0."""
    k, sizes = _classes(matrix, matrix.backend.components(matrix))
    return k if bool((matrix.counts == sizes - 1).all()) else 0


def count_parts(matrix: Csr) -> int:
    """k if the graph is complete k-partite, and else 0."""
    if int(matrix.counts.max()) * 2 < matrix.size:
        return 0  # the smallest part is at most half the nodes
    # Columns are sorted, so the lowest node that a row lacks is the length of its run 0, 1, 2, …
    place = matrix.backend.xp.arange(matrix.entries) - matrix.offsets[matrix.rows()]
    in_run = (matrix.indices == place).astype(np.float64)
    lowest = matrix.backend.segment_sums(matrix.offsets, in_run).astype(np.int32)
    k, sizes = _classes(matrix, lowest)
    complete = bool((matrix.counts == matrix.size - sizes).all())
    return k if complete and not bool(matrix.backend.inside_weights(matrix, lowest).any()) else 0


def _classes(matrix: Csr, labels: Array) -> tuple[int, Array]:
    """The number of labels in use, and the size of each node's class."""
    sizes = matrix.backend.group_sums(labels, matrix.backend.xp.ones(matrix.size), matrix.size)
    return int((sizes > 0).sum()), sizes[labels]
