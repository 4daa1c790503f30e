"""Queues of nodes at clusters, in array operations that NumPy and CuPy share."""

from typing import Any

from gpumod.backend.contract.device import Array


def size_ahead(xp: Any, queues: Array, order: Array, sizes: Array) -> Array:
    """For each node, the sum of the whole sizes before it in its own queue.

    `order` sorts the nodes by queue, and each queue from its front to its back.
    """
    queues, sizes = queues[order], sizes[order]
    before, ahead = xp.cumsum(sizes) - sizes, xp.empty_like(sizes)
    ahead[order] = before - before[xp.searchsorted(queues, queues)]
    return ahead


def turned_away(
    xp: Any, nodes: Array, targets: Array, gains: Array, sizes: Array, room: Array
) -> Array:
    """Which applicants do not fit, if each target takes the highest gains first.

    Each array has a figure for each applicant, and `room` is its target's.
    """
    order = xp.lexsort(xp.stack([nodes, -gains, targets]))
    return size_ahead(xp, targets, order, sizes) + sizes > room
