"""Independent multilevel passes: their consensus, and how far they agree.

Nodes that every pass puts together are a core group. The core groups become the nodes of a smaller
graph, and further passes decide only what the first ones disagreed on. The result varies less with
the seed than any one pass.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import SIZE, Modularity
from gpumod.backend.randomness import Rng
from gpumod.partition.levels import Partition, contracted, renumber, repeated
from gpumod.partition.multilevel import Coarsening, coarsen, move_nodes, refined_top

# If the core groups are over this share of the nodes, the passes agree on too little to go on.
_MOST_CORES = 0.8


def passes(level: Level, objective: Modularity, count: int, rng: Rng) -> list[Partition]:
    """The clusters that each of so many passes makes of single nodes."""
    coarsening = coarsen(repeated(level, count), objective, rng)
    return refined_copies(level, coarsening, objective, rng)


def refined_copies(
    level: Level, coarsening: Coarsening, objective: Modularity, rng: Rng
) -> list[Partition]:
    """The second half of each pass, from a coarsening of copies of this level."""
    whole = refined_top(coarsening, objective, rng)
    if whole.level is level:
        return [whole]
    # No cluster spans two copies, and contraction keeps their order.
    labels = whole.labels.reshape(-1, level.size)
    ends = [*level.backend.to_host(labels.min(axis=1)).tolist(), whole.k]
    return [
        Partition(level, labels[at] - first, whole.totals[first:last])
        for at, (first, last) in enumerate(pairwise(ends))
    ]


def consensus(found: list[Partition], objective: Modularity, rng: Rng) -> Partition:
    """The best of these passes, or of as many on their core groups."""
    level, (cores, k) = found[0].level, _common(found)
    if min(each.k for each in found) < k <= _MOST_CORES * level.size:
        found = [*found, regrouped(level, cores, k, objective, len(found), rng)]
    return max(found, key=lambda each: each.value(objective)).closed_up()


def regrouped(
    level: Level, groups: Array, k: int, objective: Modularity, count: int, rng: Rng
) -> Partition:
    """The consensus of passes that keep each of k groups whole, and then moves of single nodes."""
    coarse, groups = contracted(level, groups, k)
    joined = consensus(passes(coarse, objective, count, rng), objective, rng)
    return move_nodes(joined.prolonged(level, groups), objective, rng, may_empty=True).closed_up()


def overlay(*found: Partition) -> Partition:
    """The partition that keeps two nodes together only if all of these do."""
    return Partition.of(found[0].level, *_common(found))


def _common(found: Sequence[Partition]) -> tuple[Array, int]:
    backend, labels, k = found[0].level.backend, found[0].labels, found[0].k
    for other in found[1:]:
        pairs, count = labels.astype(np.int64) * other.k + other.labels, k * other.k
        if count <= 8 * len(labels):  # a table is then quicker than a sort
            labels, k = renumber(backend, pairs, count)
        else:
            distinct, labels = backend.xp.unique(pairs, False, True)
            k = len(distinct)
    return labels, k


def agreement(found: list[Partition], within: Partition) -> float:
    """How far these passes agree on the cuts that they make inside some clusters.

    It is the mean adjusted Rand index of two passes in each cluster. Clusters count by the nodes
    that the first pass cuts off their largest part.
    """
    backend = within.level.backend
    clusters = backend.to_host(within.labels)

    def parts(*each: Partition) -> tuple[np.ndarray, np.ndarray]:
        """The cluster and the size of each part that these passes leave."""
        labels, k = _common([within, *each])
        labels, owners = backend.to_host(labels), np.empty(k, int)
        owners[labels] = clusters
        return owners, np.bincount(labels, minlength=k).astype(float)

    def pairs(*each: Partition) -> np.ndarray:
        owners, sizes = parts(*each)
        return np.bincount(owners, sizes * (sizes - 1), within.k)

    sizes, largest = within.table[:, SIZE], np.zeros(within.k)
    np.maximum.at(largest, *parts(found[0]))
    if not (cut_off := sizes - largest).any():
        return 0.0
    together, every, indices = [pairs(each) for each in found], sizes * (sizes - 1), []
    for (one, ours), (other, theirs) in combinations(zip(found, together, strict=True), 2):
        expected = ours * theirs / np.maximum(every, 1)
        most = (ours + theirs) / 2 - expected
        indices.append((pairs(one, other) - expected) / np.where(most > 0, most, np.inf))
    return float(np.average(np.mean(indices, axis=0), weights=cut_off))
