"""Joining the clusters that have too few nodes to their neighbours."""

from itertools import pairwise

import numpy as np

from gpumod.backend import CPU, Level
from gpumod.backend.contract.moves import SIZE, Modularity
from gpumod.backend.randomness import Rng
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contract
from gpumod.partition.merging import merge_gains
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
    """One round's pairs. The smallest choose first, each the best with room."""
    links, sizes, one = level.links, level.totals[:, SIZE].astype(np.int64), level.links.rows()
    tried = (sizes[one] < least) & (sizes[one] + sizes[links.indices] <= most)
    one, other, between = one[tried], links.indices[tried], links.values()[tried]
    order = np.lexsort((-merge_gains(level, one, other, between, objective), one, sizes[one]))
    one, choices = one[order], other[order].data
    starts = np.flatnonzero(np.diff(one, prepend=-1, append=-1)).tolist()

    # A cluster that has been joined waits for the next round, so no chain of joins can form.
    home, grown, joins = list(range(level.size)), sizes.tolist(), []
    for cluster, size, (start, end) in zip(
        one[starts[:-1]].tolist(), sizes[one[starts[:-1]]].tolist(), pairwise(starts), strict=True
    ):
        if grown[cluster] > size:
            continue
        for neighbour in choices[start:end]:
            if grown[target := home[neighbour]] + size <= most:
                home[cluster] = target
                grown[target] += size
                joins.append((cluster, target))
                break
    return np.array(joins)
