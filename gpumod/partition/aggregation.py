"""The levels of a multigrid: small groups of strongly linked nodes, down to a given size."""

from dataclasses import replace

from gpumod.backend import Array, Level
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.objectives import modularity
from gpumod.runtime.randomness import Rng

_SWEEPS = 4  # with fewer, the levels are larger, and the solver needs as many iterations

# Q keeps a heavy, loosely linked group apart, which is what a low eigenvector needs. Once a level
# would keep over this share of the nodes, the resolution falls by the second figure.
_STALLED = 0.7
_FALL = 4

# If groups stay apart at this resolution, the links between them are lost in rounding.
_LEAST_RESOLUTION = 1e-12


def aggregated(level: Level, most: int, rng: Rng) -> tuple[list[Level], list[Array]] | None:
    """The levels, and the places of each one's nodes in the next.

    The last has at most `most` nodes. Returns None if the graph cannot be made so small.
    """
    levels = [level]
    all_groups: list[Array] = []
    objective = modularity(level.total)
    while level.size > most:
        start = Partition.singletons(level)
        coarse, groups = contract(move_nodes(start, objective, rng, sweeps=_SWEEPS, may_empty=True))
        if coarse.size <= max(_STALLED * level.size, most):
            level = coarse
            levels.append(level)
            all_groups.append(groups)
        elif objective.resolution > _LEAST_RESOLUTION:
            objective = replace(objective, resolution=objective.resolution / _FALL)
        else:
            return None
    return levels, all_groups
