"""Parallel, repeatable vertex moves.

Every node picks its best cluster from the same frozen labels, and a seeded random share of those
that want to move do so. Moves that are each good can be bad together, so a sweep that does not
raise the objective is undone and the share is halved. A node then sleeps until a neighbour moves.
"""

from gpumod.backend import Array
from gpumod.backend.structures import Level, Objective, Totals
from gpumod.partition.levels import evaluate
from gpumod.randomness import Draws

SWEEPS = 24

# If all moved, two neighbours that want each other's cluster would only swap.
_SHARE = 0.5

# A sweep that adds less than this share of the objective is the last.
_NEGLIGIBLE = 1e-6


def move_nodes(
    level: Level,
    labels: Array,
    totals: Totals,
    objective: Objective,
    draws: Draws,
    *,
    sweeps: int = SWEEPS,
    anywhere: bool = False,
    may_empty: bool = False,
) -> tuple[Array, Totals]:
    """Labels that score no worse, and their totals. No cluster is emptied unless `may_empty`."""
    backend, xp = level.links.backend, level.links.backend.xp
    value, share = evaluate(objective, totals, level.total), _SHARE
    awake, stale = xp.ones(len(labels), bool), True
    for _ in range(sweeps):
        if stale:
            wishes = backend.best_moves(level, labels, totals, awake, objective, anywhere)
            movers = xp.flatnonzero(wishes != labels)
        if not len(movers):
            break
        luck = draws.uniform(len(movers))
        chosen = movers[luck <= xp.maximum(luck.min(), share)]
        moved = labels.copy()
        moved[chosen] = wishes[chosen]
        after, woken = backend.apply_moves(level, labels, moved, totals)

        stale = False
        if not may_empty and float(after.size.min()) == 0:
            movers = movers[after.size[labels[movers]] > 0]
        elif (gain := evaluate(objective, after, level.total) - value) <= 0:
            share /= 2
        else:
            labels, totals, value, awake, stale = moved, after, value + gain, woken, True
            awake[movers] = True
            share = min(_SHARE, 1.5 * share)
            if gain < _NEGLIGIBLE * abs(value):
                break
    return labels, totals
