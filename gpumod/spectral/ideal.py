"""Structure that has no noise to be counted against: the paper's pure cases, and components."""

import numpy as np

from gpumod.backend import Csr

# Among the components of a sparse random graph, the largest is far more than this many times the
# smallest.
_COMPARABLE = 5


def count_even_components(matrix: Csr) -> int:
    """The number of components if they are of comparable size, and else 0."""
    sizes = np.bincount(matrix.backend.to_host(matrix.backend.components(matrix)))
    sizes = sizes[sizes > 0]
    return len(sizes) if sizes.max() <= _COMPARABLE * sizes.min() else 0


def count_cliques(matrix: Csr) -> int:
    """k if the graph is k disjoint cliques, and else 0."""
    sizes = np.bincount(matrix.backend.to_host(matrix.backend.components(matrix)))
    return int(np.count_nonzero(sizes)) if sizes @ (sizes - 1) == matrix.entries else 0


def count_parts(pattern: Csr) -> int:
    """k if a graph with no weights is complete k-partite, and else 0."""
    if pattern.degree_range[1] * 2 < pattern.size:
        return 0  # the smallest part is at most half the nodes
    # Columns are sorted, so the lowest node that a row lacks is the length of its run 0, 1, 2, …
    backend = pattern.backend
    place = backend.xp.arange(pattern.entries) - pattern.offsets[pattern.rows()]
    in_run = (pattern.indices == place).astype(np.float64)
    lowest = backend.segment_sums(pattern.offsets, in_run).astype(np.int32)
    sizes = np.bincount(backend.to_host(lowest))
    complete = sizes @ (pattern.size - sizes) == pattern.entries
    parted = complete and not float(backend.inside_weights(pattern, lowest).max())
    return int(np.count_nonzero(sizes)) if parted else 0
