"""Whether the nodes that a planted partition explains worst form clusters of their own."""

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
    seeds, count = renumber(backend, roots[kept], len(nodes))
    labels = found.labels.copy()
    labels[nodes[kept]] = found.k + seeds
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
