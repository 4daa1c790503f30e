"""Parts of a graph: some of its edges, some of its nodes, or some of its clusters."""

import numpy as np

from gpumod.backend import Array, Csr, Level
from gpumod.partition.levels import Partition


def edge_draws(matrix: Csr, seed: int) -> Array:
    """A float32 from 0 to 1 for each entry, which is the same for both entries of an edge.

    It is the product of its ends' random odd keys, modulo 2³².
    """
    keys = (matrix.backend.uniform(matrix.size, seed) * 2.0**32).astype(np.uint32) | np.uint32(1)
    words = keys[matrix.rows()]
    words *= keys[matrix.indices]
    return words.astype(np.float32) * np.float32(2.0**-32)


def with_entries(matrix: Csr, keep: Array) -> Csr:
    """The same nodes, with the entries that this mask keeps. It must be symmetric."""
    xp = matrix.backend.xp
    kept = xp.flatnonzero(keep)
    offsets = xp.searchsorted(kept, matrix.offsets.astype(kept.dtype))
    weights = None if matrix.weights is None else matrix.weights[kept]
    return Csr(matrix.backend, offsets.astype(matrix.offsets.dtype), matrix.indices[kept], weights)


def induced(matrix: Csr, nodes: Array) -> Csr:
    """The matrix among these nodes, which are in ascending order. Only their rows are read."""
    places = matrix.backend.xp.full(matrix.size, -1, np.int32)
    places[nodes] = matrix.backend.xp.arange(len(nodes), dtype=np.int32)
    rows = matrix.backend.chosen_rows(matrix, nodes, places)
    return with_entries(rows, rows.indices >= 0)


def region(found: Partition, chosen: np.ndarray, apart: bool = False) -> tuple[Array, Level]:
    """The nodes of some clusters, and their level. If `apart`, it has no link between clusters.

    Nodes keep their volumes, so a change in Q there is the change on the whole graph.
    """
    level, backend = found.level, found.level.backend
    nodes = backend.xp.flatnonzero(backend.asarray(chosen)[found.labels])
    links = induced(level.links, nodes)
    if apart:
        links = backend.inside_clusters(links, found.labels[nodes])
    part = Level(links, level.totals[nodes], level.total)
    return nodes, part.to(backend.for_level(links.entries))


def with_region(found: Partition, nodes: Array, parts: Partition) -> Partition:
    """With the clusters of these nodes replaced by a partition of their region."""
    labels = found.labels.copy()
    labels[nodes] = found.level.backend.asarray(parts.labels) + found.k
    return Partition.of(found.level, labels, found.k + parts.k).closed_up()
