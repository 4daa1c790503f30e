"""The leading members of each cluster: those with the most weight inside it."""

import numpy as np

from gpumod.backend.memory import frees_on_shortage, memory_guard
from gpumod.graph import Graph


@frees_on_shortage
def leading_rows(graph: Graph, ranks: np.ndarray, clusters: int, top: int) -> list[np.ndarray]:
    """The rows of the `top` leading nodes of each of the first `clusters`, in one pass.

    The weighted degree settles a tie, and so ranks a cluster that has no edge inside it.
    """
    matrix, backend = graph.adjacency, graph.backend
    with memory_guard(backend):
        inside = backend.inside_weights(matrix, backend.asarray(ranks, np.int32))
        inside, degrees = backend.download(inside, matrix.degrees)
    rows = np.flatnonzero((ranks >= 0) & (ranks < clusters))
    if clusters * top < len(rows):
        rows = rows[inside[rows] >= _floors(inside[rows], ranks[rows], clusters, top)[ranks[rows]]]
    rows = rows[np.lexsort((-degrees[rows], -inside[rows], ranks[rows]))]
    starts = ranks[rows].searchsorted(np.arange(clusters + 1)).tolist()
    return [rows[starts[at] : starts[at + 1]][:top] for at in range(clusters)]


def _floors(weights: np.ndarray, ranks: np.ndarray, clusters: int, top: int) -> np.ndarray:
    """For each cluster, a weight that `top` of its nodes reach, so the rest need no sorting.

    The nodes are dealt into `top` hands, and the best of every hand reaches the least of those.
    """
    best = np.zeros(clusters * top)
    np.maximum.at(best, ranks.astype(np.int64) * top + np.arange(len(ranks)) % top, weights)
    return best.reshape(clusters, top).min(axis=1)
