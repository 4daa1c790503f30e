"""Cutting every cluster in two at once, by the second eigenvector of the graph inside it."""

import math

import numpy as np

from gpumod.backend import Array
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.partition import objectives
from gpumod.partition.levels import Partition
from gpumod.runtime.randomness import Rng
from gpumod.spectral.chebyshev import Interval, chebyshev_terms
from gpumod.spectral.operator import REGULARIZATION, SparseOperator

# Products between two removals of each cluster's own constant vector, which would swamp the rest.
_DEGREES = (6, 6, 6)

# Noise ends near 2/√d, and is damped that far, but never so far as to hide a thin cut.
_HIGHEST_DAMPED = 0.7


def halve(found: Partition, rng: Rng, even: bool = True) -> Partition:
    """Cluster a as the clusters 2a and 2a + 1. Only a single node leaves one of them empty.

    Unless the parts are to be `even`, the cut lies midway between the vector's two levels.
    """
    level, labels, k = found.level, found.labels, found.k
    backend, xp = level.backend, level.backend.xp
    inside = backend.inside_clusters(level.links, labels)
    weights = inside.degrees + REGULARIZATION * (inside.total or 1.0) / level.size
    root = xp.sqrt(weights)
    operator = SparseOperator.build(inside, 1 / root, xp.zeros(level.size), np.float32)
    edge = 2 / math.sqrt(1 + inside.entries / level.size) / (1 + REGULARIZATION)
    damped = Interval(-1.0, min(edge, _HIGHEST_DAMPED))
    masses = backend.group_sums(labels, weights, k)

    def centred(values: Array) -> Array:
        """Of mean 0 and variance 1 in each cluster."""
        values = values - (backend.group_sums(labels, weights * values, k) / masses)[labels]
        squares = backend.group_sums(labels, weights * values * values, k)
        return values * xp.sqrt(masses / (squares + (squares == 0)))[labels]

    noise = centred(backend.uniform(level.size, rng.seed()))
    values = noise
    for degree in _DEGREES:
        terms = chebyshev_terms(
            operator, (values * root / root.max()).astype(np.float32)[:, None], damped
        )
        for _ in range(degree):
            block = next(terms)
        values = centred(block[:, 0] / root * root.max() + 1e-6 * noise)  # which parts any tie
    if not even:  # of two levels with mean 0 and variance 1, the midpoint is half the skewness
        values = (
            values
            - (backend.group_sums(labels, weights * values * values * values, k) / masses / 2)[
                labels
            ]
        )
    return Partition.of(level, 2 * labels + (values > 0), 2 * k)


def resolutions_of(found: Partition, halves: Partition) -> np.ndarray:
    """The γ under which Q would keep each cluster's halves together."""
    links = found.table[:, INNER] - halves.table[:, INNER].reshape(-1, 2).sum(axis=1)
    chance = 2 * halves.table[:, VOLUME].reshape(-1, 2).prod(axis=1) / found.level.total
    return np.divide(links, chance, out=np.full(found.k, math.inf), where=chance > 0)


def split(halves: Partition, chosen: np.ndarray) -> Partition:
    """The clusters that were halved, with only the chosen ones in two. New labels come last."""
    level, k = halves.level, halves.k // 2
    relabel = np.arange(k).repeat(2)
    relabel[2 * chosen + 1] = k + np.arange(len(chosen))
    return Partition.of(
        level, level.backend.asarray(relabel, np.int32)[halves.labels], k + len(chosen)
    )


def split_up(found: Partition, k: int, rng: Rng) -> Partition:
    """k clusters, by halving those where Q gains most, or loses least."""
    total = found.level.total
    while found.k < k:
        halves, modularity = halve(found, rng), objectives.modularity(total)
        gains = modularity.terms(halves.table, total).reshape(-1, 2).sum(axis=1)
        gains -= modularity.terms(found.table, total)
        possible = np.flatnonzero(halves.table[:, SIZE].reshape(-1, 2).min(axis=1) > 0)
        found = split(halves, possible[np.argsort(-gains[possible], kind="stable")][: k - found.k])
    return found
