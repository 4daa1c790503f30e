"""The twins of the kernels that build and sum over CSR structure."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpumod.backend.structures import Csr


def as_scipy(matrix: Csr) -> sparse.csr_array:
    """The same matrix for SciPy, sharing its arrays."""
    if "scipy" not in matrix.plans:
        arrays = (matrix.values(), matrix.indices, matrix.offsets)
        matrix.plans["scipy"] = sparse.csr_array(arrays, shape=(matrix.size, matrix.size))
    return matrix.plans["scipy"]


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


def inside_weights(matrix: Csr, labels: np.ndarray) -> np.ndarray:
    inside = np.repeat(labels, matrix.counts) == labels.take(matrix.indices)
    values = inside if matrix.weights is None else inside * matrix.weights
    return segment_sums(matrix.offsets, values)


def components(matrix: Csr) -> np.ndarray:
    # On a symmetric matrix the strong components are the components, and need no transpose.
    count, labels = connected_components(as_scipy(matrix), connection="strong")
    lowest = np.full(count, matrix.size, np.int32)
    np.minimum.at(lowest, labels, np.arange(matrix.size, dtype=np.int32))
    return lowest[labels]
