"""The passes over a level that refine its parts, as every backend makes them."""

import numpy as np

from gpumod.backend import jet
from gpumod.backend.contract.moves import SIZE
from gpumod.backend.contract.parts import (
    BUCKET_SHIFT,
    BUCKETS,
    LOWEST_BUCKET,
    STAYS,
    Refining,
    Transfer,
)
from gpumod.backend.contract.sparse import Level
from gpumod.backend.reference.random import words
from gpumod.backend.reference.sparse import inside_weights, pair_sums, run_starts


def refine_parts(
    level: Level, labels: np.ndarray, k: int, rules: Refining
) -> tuple[np.ndarray, np.ndarray]:
    return jet.refine(level, jet.ArrayParts(level, labels, k, propose, confirm, offer), rules)


def propose(
    level: Level, labels: np.ndarray, k: int, locked: np.ndarray, loss: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best other part, unless moving there loses too much, and what it gains."""
    targets, link = _best_parts(level, labels, np.full(k, np.inf))
    home = inside_weights(level.links, labels)
    return np.where(~locked & (link >= (1 - loss) * home), targets, STAYS), link - home


def confirm(level: Level, labels: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The labels after each proposal that loses nothing once the better ones have been made."""
    node, other = level.links.rows(), level.links.indices
    is_better = (gains[other] > gains[node]) | ((gains[other] == gains[node]) & (other < node))
    part = np.where(is_better & (targets[other] != STAYS), targets[other], labels[other])
    change = level.links.values() * (1.0 * (part == targets[node]) - (part == labels[node]))
    is_kept = (targets != STAYS) & (np.bincount(node, change, level.size) >= 0)
    return np.where(is_kept, targets, labels)


def offer(level: Level, labels: np.ndarray, plan: Transfer) -> tuple[np.ndarray, np.ndarray]:
    """Where each node that its part can spare would go, and the bucket of what that loses.

    A node with no link to a part that has room for it draws one, with odds by their room.
    """
    sizes, (targets, link) = level.totals[:, SIZE], _best_parts(level, labels, plan.room)
    lots = (words(plan.seed, np.arange(level.size)) % np.uint64(plan.lots[-1])).astype(np.int64)
    targets = np.where(targets == STAYS, plan.lots.searchsorted(lots, "right"), targets)
    may_move = (sizes <= plan.spare[labels]) & (sizes <= plan.room[targets])
    loss = (inside_weights(level.links, labels) - link) * plan.scale / sizes
    steps = ((abs(loss).view(np.int64) >> BUCKET_SHIFT) - LOWEST_BUCKET).clip(0, BUCKETS // 2 - 1)
    buckets = BUCKETS // 2 + np.where(loss < 0, -steps, steps)
    return np.where(may_move, targets, STAYS).astype(np.int32), buckets


def _best_parts(
    level: Level, labels: np.ndarray, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The other part with room to which each node has most weight, and that weight.

    A tie goes to the least `part ^ node`, so that no part is favoured by all.
    """
    node, part = level.links.rows().astype(np.int64), labels[level.links.indices]
    tried = (part != labels[node]) & (level.totals[node, SIZE] <= room[part])
    pairs = (node * len(room) + part)[tried]
    node, part, link = pair_sums(pairs, level.links.values()[tried], len(room))
    order = np.lexsort((part ^ node, -link, node))[run_starts(node)]
    targets, links = np.full(level.size, STAYS, np.int32), np.zeros(level.size)
    targets[node[order]], links[node[order]] = part[order], link[order]
    return targets, links
