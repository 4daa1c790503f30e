"""Local moving in seeded batches, as every backend does it.

A sweep deals the active nodes into batches. Each node of a batch chooses from the same frozen
labels, and all their moves are made before the next batch chooses, so the order of threads never
matters. Moves that are each good can be bad together: a sweep that does not raise the objective is
undone, and only half as many nodes take part in the next.
"""

import numpy as np

from gpumod.backend.contract.moves import (
    BATCHES,
    INNER,
    MOVE_MARGIN,
    SIZE,
    VOLUME,
    Modularity,
    Moves,
    Objective,
)
from gpumod.backend.contract.sparse import Level
from gpumod.backend.reference.coarsening import tally
from gpumod.backend.reference.random import words
from gpumod.backend.reference.sparse import group_sums


def move_nodes(
    level: Level, labels: np.ndarray, totals: np.ndarray, objective: Objective, rules: Moves
) -> tuple[np.ndarray, np.ndarray]:
    nodes, k = np.arange(level.size), len(totals)
    rows, columns = level.links.rows(), level.links.indices
    active, halvings, gained = np.ones(level.size, bool), 0, 0.0
    for sweep in range(rules.sweeps):
        word = words(rules.seed, nodes + (sweep << 32))
        batch = (word >> 32) % BATCHES
        takes_part = active & (word % (1 << min(halvings, 31)) == 0)

        # A node is inactive until a neighbour moves, unless that neighbour joined it.
        new_labels, new_totals, activated = labels, totals, active & ~takes_part
        for turn in range(BATCHES):
            chooser = takes_part & (batch == turn)
            targets = _best_moves(level, new_labels, new_totals, chooser, objective, rules)
            moving = targets != new_labels
            if not rules.may_empty:  # if all of a cluster would leave, all of it stays
                stays = np.bincount(new_labels[~moving], minlength=k) > 0
                activated |= moving & ~stays[new_labels]
                moving &= stays[new_labels]
            if moving.any():
                new_labels = np.where(moving, targets, new_labels)
                new_totals = tally(level, new_labels, k)
                parted = rules.anywhere | (new_labels[rows] != new_labels[columns])
                activated[columns[moving[rows] & parted]] = True

        before, after = (objective.terms(x, level.total) for x in (totals, new_totals))
        gain, moved = after.sum() - before.sum(), new_labels is not labels
        if moved and gain <= MOVE_MARGIN * np.abs(after).sum():
            halvings += 1
            continue
        labels, totals, active, gained = new_labels, new_totals, activated, gained + gain
        if not active.any() or (halvings == 0 and gain <= rules.settled * gained):
            break
        halvings = max(0, halvings - 1)
    return labels, totals


def _best_moves(
    level: Level,
    labels: np.ndarray,
    totals: np.ndarray,
    chooser: np.ndarray,
    objective: Objective,
    rules: Moves,
) -> np.ndarray:
    """Where each choosing node alone would raise the objective most: the lowest on a tie."""
    if not chooser.any():
        return labels
    node, cluster, link = _candidates(level, labels, len(totals), chooser, rules)

    def change(node: np.ndarray, cluster: np.ndarray, link: np.ndarray, way: int) -> np.ndarray:
        """What a cluster's term gains once the node has joined it (way = 1) or left it (−1)."""
        brought = level.totals[node]
        if isinstance(objective, Modularity) and objective.slope:  # its own term goes with it
            others = totals[cluster, VOLUME] - (way < 0) * brought[:, VOLUME]
            pull = objective.resolution / level.total * brought[:, VOLUME]
            return way * objective.slope * (link - pull * others)
        brought[:, INNER] += 2 * link
        return objective.terms(totals[cluster] + way * brought, level.total) - now[cluster]

    now, at_home = objective.terms(totals, level.total), cluster == labels[node]
    home_link = group_sums(node[at_home], link[at_home], level.size)
    node, cluster, link = node[~at_home], cluster[~at_home], link[~at_home]
    joining = change(node, cluster, link, 1)
    order = np.lexsort((cluster, -joining, node))
    best = order[np.flatnonzero(np.diff(node[order], prepend=-1))]
    node, target, home = node[best], cluster[best], labels[node[best]]

    gain = joining[best] + change(node, home, home_link[node], -1)
    needed = MOVE_MARGIN * (np.abs(now[home]) + np.abs(now[target]))
    if objective.slope:
        needed = MOVE_MARGIN * (abs(objective.slope) * level.totals[node, VOLUME])
    pays = gain > needed + (0 if rules.min_gain is None else rules.min_gain[node])
    if not rules.may_empty:
        pays &= totals[home, SIZE] > level.totals[node, SIZE]
    targets = labels.copy()
    targets[node[pays]] = target[pays]
    return targets


def _candidates(
    level: Level, labels: np.ndarray, k: int, chooser: np.ndarray, rules: Moves
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a choosing node and a cluster that it may try, and the weight between them."""
    links = level.links
    entries = np.flatnonzero(np.repeat(chooser, links.counts))
    node, neighbour = links.rows()[entries], links.indices[entries]
    pairs, weights = node * np.int64(k) + labels[neighbour], links.values()[entries]
    if rules.within is not None:
        seen = rules.within[node] == rules.within[neighbour]
        pairs, weights = pairs[seen], weights[seen]
    if rules.anywhere:
        everywhere = (np.flatnonzero(chooser)[:, None] * k + np.arange(k)).ravel()
        pairs, weights = np.r_[pairs, everywhere], np.r_[weights, np.zeros(len(everywhere))]
    pairs, place = np.unique(pairs, return_inverse=True)
    return *np.divmod(pairs, k), group_sums(place, weights, len(pairs))
