"""Joining the clusters that have too few nodes to their neighbours."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gpumod.backend import CPU, Level
from gpumod.backend.contract.moves import SIZE, VOLUME, Modularity
from gpumod.backend.randomness import Rng
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contract
from gpumod.partition.sized.capacity import agglomerate
from gpumod.partition.sized.carving import carve
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.partition.subgraphs import region, with_region
from gpumod.partition.tree import forest_labels

# Whether connected clusters can meet the bounds is NP-hard, so some tries must do. They end early
# once a few in a row have brought nothing, as on a star.
_TRIES = 16
_PATIENCE = 3


def join_small(found: Partition, objective: Modularity, bounds: SizeBounds, rng: Rng) -> Partition:
    """Each cluster that is too small joins the neighbour with room that the objective prefers.

    If none has room, it joins neighbours regardless, and they are cut anew.
    Where that leaves a cluster in pieces, the pieces try again. The bounds must not be close.
    """
    best, fewest, best_turn, parts = found, np.inf, 0, found
    for turn in range(_TRIES):
        if not bounds.too_small(parts.table).any():
            return parts
        parts = pieces(found := _rejoined(parts, objective, bounds, rng))
        if parts.k == found.k:
            return found
        if parts.k - found.k < fewest:
            best, fewest, best_turn = found, parts.k - found.k, turn
        elif turn - best_turn == _PATIENCE:
            break
    return best


def _rejoined(found: Partition, objective: Modularity, bounds: SizeBounds, rng: Rng) -> Partition:
    coarse, groups = contract(found)
    singles = Partition.singletons(coarse.to(coarse.backend.for_level(0)))
    joined = _joined(singles, objective, bounds.least, bounds.most)
    unions = _joined(joined, objective, bounds.least, np.inf)
    found, unions = (each.prolonged(found.level, groups) for each in (joined, unions))

    if not (to_cut := unions.table[:, SIZE] > bounds.most).any():
        return found
    nodes, level = region(unions, to_cut, apart=True)
    groups, clusters = found.level.backend.download(unions.labels[nodes], found.labels[nodes])
    labels = carve(level.links.to(CPU), groups, clusters, bounds, rng.seed())
    parts = Partition.of(level, labels, int(labels.max()) + 1)
    return with_region(found, nodes, agglomerate(parts, objective, bounds.most, rng))


def _joined(found: Partition, objective: Modularity, least: int, most: float) -> Partition:
    """Rounds in which small clusters join neighbours, while they fit. It runs on the host."""
    level, labels = contract(found)
    while len(joins := _joins(level, objective, least, most)):
        level, merged = level.backend.contract(level, forest_labels(level.size, joins), level.size)
        labels = merged[labels]
    return Partition(found.level, labels, level.totals)


def _joins(level: Level, objective: Modularity, least: int, most: float) -> np.ndarray:
    """One round's pairs. Each small cluster in turn joins the best neighbour that has room.

    A neighbour is judged as it has grown in this round, or else all would pile onto the same one.
    """
    home = list(range(level.size))
    sizes = level.totals[:, SIZE].tolist()
    volumes = level.totals[:, VOLUME].tolist()
    chance = objective.resolution / level.total
    is_joined = [False] * level.size
    joins = []
    for cluster, choices in _turns(level, chance, least, most):
        if is_joined[cluster]:  # it waits for the next round
            continue
        best, best_gain = None, -math.inf
        for neighbour, weight, first_gain in choices:
            if first_gain <= best_gain:  # growth only lowers a gain
                break
            target = home[neighbour]
            gain = weight - chance * volumes[cluster] * volumes[target]
            if gain > best_gain and sizes[target] + sizes[cluster] <= most:
                best, best_gain = target, gain
        if best is not None:
            home[cluster] = best
            is_joined[best] = True
            sizes[best] += sizes[cluster]
            volumes[best] += volumes[cluster]
            joins.append((cluster, best))
    return np.array(joins)


def _turns(
    level: Level, chance: float, least: int, most: float
) -> Iterator[tuple[int, Iterable[tuple[int, float, float]]]]:
    """Each small cluster, with its neighbours, their weights and their gains, the best first.

    The smallest choose first. Equals go in breadth-first order, so that pairs strand none between.
    """
    links, sizes, volumes = level.links, level.totals[:, SIZE], level.totals[:, VOLUME]
    one = links.rows()
    tried = (sizes[one] < least) & (sizes[one] + sizes[links.indices] <= most)
    if not tried.any():
        return
    one, other, weights = one[tried], links.indices[tried], links.values()[tried]
    gains = weights - chance * volumes[one] * volumes[other]
    pattern = sparse.csr_array((links.values(), links.indices, links.offsets), (level.size,) * 2)
    places = csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True)[::-1].argsort()
    order = np.lexsort((-gains, places[one], sizes[one]))
    one = one[order]
    columns = [column[order].data for column in (other, weights, gains)]
    starts = np.flatnonzero(np.diff(one, prepend=-1, append=-1)).tolist()
    for cluster, (start, end) in zip(one[starts[:-1]].tolist(), pairwise(starts), strict=True):
        yield cluster, zip(*(column[start:end] for column in columns), strict=True)
