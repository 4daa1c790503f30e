"""Test data, and the slides' definitions in dense algebra on the samples × samples matrix."""

import numpy as np
from scipy import sparse

from gpumod.backend import select_backend


def blobs(samples=150, features=12, groups=4, seed=0):
    """Non-negative samples in groups of unequal size, about half zeros, and their groups."""
    rng = np.random.default_rng(seed)
    truth = (groups * rng.random(samples) ** 1.5).astype(int)
    data = 3 * rng.standard_normal((groups, features))[truth] + rng.random((samples, features))
    return data.clip(0), truth


def modularity_matrix(similarity):
    degrees = similarity.sum(axis=1)
    return similarity - np.outer(degrees, degrees) / degrees.sum()


def by_definition(data, count):
    """B's leading eigenvalues, and the unit rows of bᵀ·X† for its eigenvectors b."""
    values, vectors = np.linalg.eigh(modularity_matrix(data @ data.T))
    rows = vectors[:, ::-1][:, :count].T @ np.linalg.pinv(data.T)
    return values[::-1][:count], rows / np.linalg.norm(rows, axis=1, keepdims=True)


def by_svd(data, count):
    """The same without squaring, for data whose scales are too far apart for B."""
    data = data.astype(float)
    unit = data.mean(axis=0) / np.linalg.norm(data.mean(axis=0))
    _, singular, rows = np.linalg.svd(data - np.outer(data @ unit, unit), full_matrices=False)
    return singular[:count] ** 2, rows[:count]


def assert_same_rows(found, expected, atol):
    signs = np.sign((found * expected).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(found, signs * expected, rtol=0, atol=atol)


def placed(data, device):
    """A dense or sparse host matrix on a device."""
    backend = select_backend(device)
    if backend.on_host:
        return data
    if not sparse.issparse(data):
        return backend.asarray(data)
    from cupyx.scipy.sparse import csr_matrix

    return csr_matrix(data)
