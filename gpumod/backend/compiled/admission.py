"""Which of a batch's movers a cap turns away, as `queues.turned_away` decides it."""

from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import helper, inner_step, prefetch
from gpumod.backend.contract.moves import SIZE

_AHEAD = 16  # movers


@inner_step
def turn_away(
    spans: Any, turn: int, nodes: Any, targets: Any, shifts: Any, own: Any, totals: Any,
    cap: float, largest: float, arriving: Any, queue: Any,
) -> float:  # fmt: skip
    """Set their targets to −1. `arriving` is zero before and after.

    No cluster is over `largest`, and the same is returned for after the moves. While that is far
    from the cap, the clusters' own sizes need not be read.

    The applicants to all oversubscribed clusters form one heap, from which the lowest gains are
    taken until the rest fit.
    """
    peak, count, last = 0.0, 0, len(nodes) - 1
    for run in range(len(spans)):
        for at in range(spans[run, turn, 0], spans[run, turn, 0] + spans[run, turn, 1]):
            prefetch(arriving, targets[min(at + _AHEAD, last)])
            prefetch(own, 3 * nodes[min(at + _AHEAD, last)] + SIZE)
            target = np.uint32(targets[at])
            arriving[target] += own[np.uint32(nodes[at]), SIZE]
            peak = max(peak, arriving[target])
    for run in range(len(spans)):
        for at in range(spans[run, turn, 0], spans[run, turn, 0] + spans[run, turn, 1]):
            target = np.uint32(targets[at])
            if largest + peak > cap:
                prefetch(totals, 3 * targets[min(at + _AHEAD, last)] + SIZE)
                if totals[target, SIZE] + arriving[target] > cap:
                    queue[count] = at
                    count += 1
                    continue
            arriving[target] = 0
    length, unsifted = count, count // 2
    while length:
        if unsifted:
            unsifted -= 1
        else:
            length -= 1
            at, queue[0] = queue[0], queue[length]
            queue[length] = target = np.uint32(targets[at])
            if totals[target, SIZE] + arriving[target] > cap:
                arriving[target] -= own[nodes[at], SIZE]
                targets[at] = -1
        _sift_down(queue, length, unsifted, shifts)
    for each in range(count):
        arriving[queue[each]] = 0
    return largest + peak


@helper
def _sift_down(queue: Any, length: int, place: int, shifts: Any) -> None:
    at = queue[place]
    while 2 * place + 1 < length:
        left = 2 * place + 1
        child = left + (left + 1 < length and _is_worse(shifts, queue[left + 1], queue[left]))
        if not _is_worse(shifts, queue[child], at):
            break
        queue[place], place = queue[child], child
    queue[place] = at


@helper
def _is_worse(shifts: Any, one: int, other: int) -> bool:
    """A batch is listed in the order of its nodes, so a later place is a higher node."""
    gain, its = shifts[np.uint32(one), 0], shifts[np.uint32(other), 0]
    return (gain < its) | ((gain == its) & (one > other))
