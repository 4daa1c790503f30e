"""Whether the nodes that a planted partition explains worst should have clusters of their own."""

import math

from gpumod.backend import Array
from gpumod.backend.contract.moves import INNER, VOLUME
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, renumber
from gpumod.partition.search import Search
from gpumod.partition.subgraphs import induced

# A misfit has this many standard deviations too few edges in its cluster, as 2% of nodes have by
# chance. So few have hardly any links among themselves.
_DEVIATIONS = 2

_LEAST = 10  # misfits that are linked to each other, to start a cluster

# A part's cut is thin if it has under this share of the edges that chance would put there.
_THIN = 0.25
_LEAST_EDGES = 10  # inside such a part. A sparse block has many whiskers with fewer.


def with_misfits_apart(found: Partition, search: Search) -> Partition | None:
    """More clusters, grown from the misfits by moves, if that shortens the description."""
    seeded = _seeded(found, _misfits(found, search))
    if seeded.k == found.k:
        return None
    tried = search.moves(seeded, free=True)
    # The moves have improved the old clusters too, which is no merit of the new ones.
    returned = found.level.backend.xp.where(tried.labels < found.k, tried.labels, found.labels)
    gain = search.value(tried) - search.value(Partition.of(found.level, returned, found.k))
    return tried if tried.k > found.k and gain > math.log(found.level.size) else None


def with_thin_parts_apart(found: Partition, search: Search) -> Partition | None:
    """With a cluster for each part that hangs on its own by a thin cut, if that pays.

    Such a part may be a clique, a mesh or a whole component. The leading eigenvectors are all but
    zero there, and no single move frees it. Its nodes have no edge to any other cluster.
    """
    level = found.level
    backend = level.backend
    xp = backend.xp
    volumes = level.totals[:, VOLUME]
    nodes = xp.flatnonzero(backend.inside_weights(level.links, found.labels) == volumes)
    if not len(nodes):
        return None
    links = induced(level.links, nodes)
    roots = backend.components(links)
    volume = backend.group_sums(roots, volumes[nodes], len(nodes))[roots]
    inner = backend.group_sums(roots, links.degrees, len(nodes))[roots]
    whole = backend.asarray(found.table[:, VOLUME])[found.labels[nodes]]
    is_thin = volume - inner < _THIN * volume * (1 - volume / whole)
    kept = xp.flatnonzero(is_thin & (inner >= 2 * _LEAST_EDGES * level.total / level.links.entries))
    if not len(kept):
        return None
    tried = _with_clusters(found, nodes[kept], roots[kept])
    return tried if search.value(tried) - search.value(found) > math.log(level.size) else None


def _seeded(found: Partition, nodes: Array) -> Partition:
    """With a new cluster for each fair-sized piece that these nodes make up."""
    if len(nodes) < _LEAST:
        return found
    backend = found.level.backend
    xp = backend.xp
    roots = backend.components(induced(found.level.links, nodes))
    sizes = backend.group_sums(roots, xp.ones(len(nodes)), len(nodes))
    kept = xp.flatnonzero(sizes[roots] >= _LEAST)
    if not len(kept):
        return found
    return _with_clusters(found, nodes[kept], roots[kept])


def _with_clusters(found: Partition, nodes: Array, roots: Array) -> Partition:
    """With a new cluster for the nodes of each root."""
    seeds, count = renumber(found.level.backend, roots, found.level.size)
    labels = found.labels.copy()
    labels[nodes] = found.k + seeds
    return Partition.of(found.level, labels, found.k + count)


def _misfits(found: Partition, search: Search) -> Array:
    """By the model, each of a node's edges stays in its cluster with the same chance."""
    description = search.criterion
    assert isinstance(description, Description)
    level = found.level
    backend = level.backend
    chances = backend.asarray(found.table[:, INNER] / found.table[:, VOLUME])[found.labels]
    expected = description.edges * level.totals[:, VOLUME] * chances
    inside = description.edges * backend.inside_weights(level.links, found.labels)
    deviations = backend.xp.sqrt(expected * (1 - chances))
    return backend.xp.flatnonzero(inside < expected - _DEVIATIONS * deviations)
