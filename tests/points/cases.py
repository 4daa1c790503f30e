"""Points, and their neighbour graph by SciPy."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

POINTS, BLOBS = make_blobs([70, 50, 30], 6, random_state=0)


def linked(points, count=15, metric="euclidean"):
    """Which pairs are linked, as a dense matrix."""
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, np.inf)
    chosen = np.zeros(distances.shape, bool)
    np.put_along_axis(chosen, distances.argsort(kind="stable")[:, :count], True, axis=1)
    return chosen | chosen.T


def assert_links(graph, expected):
    np.testing.assert_array_equal(graph.to_scipy().toarray(), expected)
