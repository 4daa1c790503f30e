"""The consensus of several multilevel passes, which varies less with the seed than any one.

Nodes that every pass puts together are a core group. The core groups become the nodes of a smaller
graph, and further passes decide only what the first ones disagreed on.
"""

import numpy as np

from gpumod.backend.contract.moves import Modularity
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import bottom_up, move_nodes
from gpumod.runtime.randomness import Rng

# If the core groups are over this share of the nodes, the passes agree on too little to go on.
_MOST_CORES = 0.8


def consensus(
    first: Partition, objective: Modularity, passes: int, rng: Rng, final: Modularity | None = None
) -> Partition:
    """From one pass on `objective` and some more. The core groups are clustered on `final`."""
    level, final = first.level, final or objective
    found = [first, *(bottom_up(level, objective, rng) for _ in range(passes - 1))]
    cores = first
    for other in found[1:]:
        cores = overlay(cores, other)
    if final != objective or first.k < cores.k <= _MOST_CORES * level.size:
        coarse, groups = contract(cores)
        joined = consensus(bottom_up(coarse, final, rng), final, passes, rng)
        found.append(move_nodes(joined.prolonged(level, groups), final, rng, may_empty=True))
    return max(found, key=lambda each: each.value(final)).closed_up()


def overlay(one: Partition, other: Partition) -> Partition:
    """The partition that keeps two nodes together only if both of these do."""
    xp = one.level.backend.xp
    pairs, labels = xp.unique(one.labels.astype(np.int64) * other.k + other.labels, False, True)
    return Partition.of(one.level, labels, len(pairs))
