"""The loop of `refine_parts`, which every backend shares.

It follows Jet (Gilbert, Madduri, Boman and Rajamanickam, 2024). A round moves many nodes at once
with no regard to the bounds, transfers then restore the bounds, and the best state seen is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.backend.contract.parts import BUCKETS, STAYS, Refining, Transfer
from gpumod.backend.contract.sparse import Level
from gpumod.backend.queues import size_ahead

_MOST_ROUNDS = 64

# After one round. Each fills most of the room that it draws on, so few are ever needed.
_MOST_TRANSFERS = 32


class Parts(Protocol):
    """A level's labels as they change. The sizes and the cut are on the host."""

    labels: Array
    sizes: np.ndarray
    cut: float

    def improve(self, loss: float) -> None:
        """Make the proposed moves that are confirmed. Those nodes sit the next round out."""

    def transfer(self, plan: Transfer) -> None:
        """Take the cheapest offers that cover each need, where their other part allows it."""


def refine(level: Level, parts: Parts, rules: Refining) -> tuple[Array, np.ndarray]:
    """The labels and sizes of the state that breaks the bounds least, and then cuts least."""
    links, best, idle = level.links, (np.inf, np.inf), 0
    scale = parts.sizes.sum() / level.size * links.entries / max(links.total, 1.0)
    for turn in range(_MOST_ROUNDS):
        if turn:
            parts.improve(rules.loss)
        state = _rebalance(parts, rules, turn, float(scale)), parts.cut
        idle = 0 if state < (best[0], (1 - rules.settled) * best[1]) else idle + 1
        if state < best:
            best, kept = state, (parts.labels.copy(), parts.sizes.copy())
        if idle >= rules.patience:
            break
    return kept


def _rebalance(parts: Parts, rules: Refining, turn: int, scale: float) -> float:
    """Returns by how much the parts still break the bounds."""
    before = np.inf
    for count in range(_MOST_TRANSFERS + 1):
        room, spare = rules.most - parts.sizes, parts.sizes - rules.least
        over, under = np.maximum(-room, 0), np.maximum(-spare, 0)
        excess = float(over.sum())
        breach = excess + float(under.sum())
        if not breach or breach >= before or count == _MOST_TRANSFERS:
            break
        fills, before = not excess, breach
        room, spare = (room * (under > 0), spare) if fills else (room + over, spare * (over > 0))
        lots, seed = room.cumsum().astype(np.int64), rules.seed ^ (turn * _MOST_TRANSFERS + count)
        if lots[-1]:
            parts.transfer(
                Transfer(fills, under if fills else over, spare, room, lots, seed, scale)
            )
    return breach


@dataclass(eq=False)
class ArrayParts:
    """`Parts` in whole arrays, over the three passes that `reference/parts.py` spells out."""

    level: Level
    labels: Array
    k: int
    propose: Callable[..., tuple[Array, Array]]
    confirm: Callable[..., Array]
    offer: Callable[..., tuple[Array, Array]]
    sizes: np.ndarray = field(init=False)
    cut: float = field(init=False)

    def __post_init__(self) -> None:
        self._locked = self.level.backend.xp.zeros(self.level.size, bool)
        self._relabel(self.labels)

    def improve(self, loss: float) -> None:
        proposals = self.propose(self.level, self.labels, self.k, self._locked, loss)
        labels = self.confirm(self.level, self.labels, *proposals)
        self._locked = labels != self.labels
        self._relabel(labels)

    def transfer(self, plan: Transfer) -> None:
        backend, xp = self.level.backend, self.level.backend.xp
        need, spare, room, lots = map(backend.asarray, plan[1:5])
        plan = plan._replace(need=need, spare=spare, room=room, lots=lots)
        targets, buckets = self.offer(self.level, self.labels, plan)
        nodes = xp.flatnonzero(targets != STAYS)
        sources, targets, buckets = self.labels[nodes], targets[nodes], buckets[nodes]
        needy, other, limit = (targets, sources, spare) if plan.fills else (sources, targets, room)

        def ahead(queues: Array, sizes: Array) -> Array:
            order = (queues.astype(np.int64) * BUCKETS + buckets).argsort(kind="stable")
            return size_ahead(xp, queues, order, sizes)

        sizes = self.level.totals[:, SIZE][nodes]
        is_needed = ahead(needy, sizes) < need[needy]
        moves = is_needed & (ahead(other, sizes * is_needed) + sizes <= limit[other])
        labels = self.labels.copy()
        labels[nodes] = xp.where(moves, targets, sources)
        self._relabel(labels)

    def _relabel(self, labels: Array) -> None:
        backend = self.level.backend
        table = backend.to_host(backend.tally(self.level, labels, self.k))
        self.labels, self.sizes = labels, table[:, SIZE]
        self.cut = float((table[:, VOLUME] - table[:, INNER]).sum()) / 2
