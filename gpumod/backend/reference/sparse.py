"""Building CSR structure, and sums over it."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpumod.backend.contract.sparse import Csr


def as_scipy(matrix: Csr) -> sparse.csr_array:
    """The same matrix for SciPy, sharing its arrays."""
    arrays = (matrix.values(), matrix.indices, matrix.offsets)
    return sparse.csr_array(arrays, shape=(matrix.size, matrix.size))


def symmetrise(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, size: int
) -> sparse.csr_array:
    """Pairs are summed once, above the diagonal, so that the two triangles agree to the bit."""
    values = np.ones(len(source), bool) if weight is None else weight
    pairs = (np.minimum(source, target), np.maximum(source, target))
    upper = sparse.coo_array((values, pairs), shape=(size, size)).tocsr()
    return upper + upper.T


def entry_rows(matrix: Csr) -> np.ndarray:
    return np.repeat(np.arange(matrix.size, dtype=np.int32), matrix.counts)


def segment_sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(offsets) - 1)
    filled = offsets[1:] > offsets[:-1]
    sums[filled] = np.add.reduceat(values[: offsets[-1]], offsets[:-1][filled], dtype=np.float64)
    return sums


def group_sums(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(labels, values, count).astype(np.float64, copy=False)


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    begins = np.empty(len(values), bool)
    begins[:1], begins[1:] = True, values[1:] != values[:-1]
    return begins.nonzero()[0]


def pair_sums(
    pairs: np.ndarray, weights: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and summed weight of each distinct pair row·width + column, in order."""
    pairs = pairs[order := pairs.argsort()]
    pairs = pairs[starts := run_starts(pairs)]
    rows = pairs // width
    return rows, pairs - rows * width, np.add.reduceat(weights[order], starts)


def neighbour_sums(matrix: Csr, values: np.ndarray) -> np.ndarray:
    return segment_sums(matrix.offsets, matrix.values() * values[matrix.indices])


def inside_weights(matrix: Csr, labels: np.ndarray) -> np.ndarray:
    inside = np.repeat(labels, matrix.counts) == labels.take(matrix.indices)
    values = inside if matrix.weights is None else inside * matrix.weights
    return segment_sums(matrix.offsets, values)


def components(matrix: Csr, labels: np.ndarray | None = None) -> np.ndarray:
    graph = as_scipy(matrix).copy()
    if labels is not None:
        graph.data[labels[matrix.rows()] != labels[matrix.indices]] = 0
        graph.eliminate_zeros()
    # On a symmetric matrix the strong components are the components, and need no transpose.
    count, found = connected_components(graph, connection="strong")
    lowest = np.full(count, matrix.size, np.int32)
    np.minimum.at(lowest, found, np.arange(matrix.size, dtype=np.int32))
    return lowest[found]
