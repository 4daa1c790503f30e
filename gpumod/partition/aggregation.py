"""The levels of a multigrid: small, tightly linked groups, contracted again and again."""

from dataclasses import replace

from gpumod.backend import Array, Csr, Level
from gpumod.backend.contract.moves import VOLUME, Objective
from gpumod.backend.randomness import Rng
from gpumod.partition.levels import Partition, finest_level, level_of, renumber, whole_scale
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.objectives import modularity

_SWEEPS = 4  # with fewer, the levels are larger, and the solver needs as many iterations

# Q keeps a heavy, loosely linked group apart, which is what a low eigenvector needs. So the
# resolution falls only when a level would keep over this share of the nodes.
_STALLED = 0.7
_FALL = 4  # times, at each such level

# If groups stay apart at this resolution, the links between them are lost in rounding.
_LEAST_RESOLUTION = 1e-12

# A group of n nodes is about √n − 1 links across. The way to its middle is this share of those,
# each with all the weight that a node has inside. With more, road networks take more iterations.
_TO_THE_MIDDLE = 0.75

# A node with under this share of the mean volume is light.
_LIGHT = 1e-4


def aggregated(matrix: Csr, most: int, rng: Rng) -> tuple[list[Level], list[Array]] | None:
    """The levels, and the places of each one's nodes in the next.

    The last has at most `most` nodes. Returns None if the graph cannot be made so small.
    These levels' weights are not rounded to whole numbers, so they take no moves.
    """
    levels = [level_of(matrix)]
    all_groups: list[Array] = []
    rounded = finest_level(_lifted(levels[0]).links)
    resolution = 1.0
    while rounded.size > most:
        objective = replace(modularity(rounded.total), resolution=resolution)
        groups, count = _groups(rounded, objective, rng)
        if count <= max(_STALLED * rounded.size, most):
            all_groups.append(groups)
            levels.append(_coarser(levels[-1].to(rounded.backend), groups, count))
            rounded = _rounded(_lifted(levels[-1]))
        elif resolution > _LEAST_RESOLUTION:
            resolution /= _FALL
        else:
            return None
    return levels, all_groups


def _groups(level: Level, objective: Objective, rng: Rng) -> tuple[Array, int]:
    start = Partition.singletons(level)
    moved = move_nodes(start, objective, rng, sweeps=_SWEEPS, may_empty=True)
    return renumber(level.backend, moved.labels, level.size)


def _coarser(level: Level, groups: Array, count: int) -> Level:
    """The groups, linked as their middles are.

    A link between two groups lies in series with the ways from its ends to their middles. That
    weakens a strong link several times over, and a faint one hardly at all. Plain sums would keep
    their ratio, and so rank the modes along strong links far too high.
    """
    backend = level.backend
    xp = backend.xp
    links = level.links
    inside = backend.inside_weights(links, groups)
    sizes = backend.group_sums(groups, xp.ones(level.size), count)
    steps = _TO_THE_MIDDLE * (xp.sqrt(sizes) - 1)
    resistances = steps[groups] / xp.where(inside > 0, inside, xp.inf)

    rows = links.rows()
    once = xp.flatnonzero(groups[rows] < groups[links.indices])
    source = rows[once]
    target = links.indices[once]
    own = 1 if links.weights is None else 1 / links.weights[once]
    weights = 1 / (own + resistances[source] + resistances[target])
    coarse = backend.symmetric_csr(groups[source], groups[target], weights, count)

    totals = xp.ones((count, 3))
    totals[:, VOLUME] = backend.group_sums(groups, level.totals[:, VOLUME], count)
    return Level(coarse, totals, level.total).to(backend.for_level(coarse.entries))


def _lifted(level: Level) -> Level:
    """The level with the links among light nodes scaled up, so that rounding keeps them apart.

    A link takes the lift of its heavier end, which keeps it from outweighing that end's other
    links. A node's volume grows as its degree does, and the total hardly at all.
    """
    backend = level.backend
    xp = backend.xp
    lifts = xp.maximum(1, _LIGHT * level.total / level.size / level.totals[:, VOLUME])
    if float(lifts.max()) == 1:
        return level
    links = level.links
    weights = links.values() * xp.minimum(lifts[links.rows()], lifts[links.indices])
    before = backend.segment_sums(links.offsets, links.values())
    after = backend.segment_sums(links.offsets, weights)
    totals = level.totals.copy()
    totals[:, VOLUME] *= xp.maximum(1, after / xp.where(before > 0, before, 1))
    return Level(links.reweighted(weights), totals, level.total)


def _rounded(level: Level) -> Level:
    """The level in whole numbers, as moves need it."""
    xp = level.backend.xp
    scale = whole_scale(level.total)
    totals = level.totals.copy()
    totals[:, VOLUME] = xp.ceil(totals[:, VOLUME] * scale)
    links = level.links.reweighted(xp.ceil(level.links.values() * scale))
    return Level(links, totals, level.total * scale)
