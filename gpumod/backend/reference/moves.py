"""Local moving in seeded batches, as every backend does it.

A sweep deals the active nodes into batches. Each node of a batch chooses from the same frozen
labels, and all their moves are made before the next batch chooses, so the order of threads never
matters. Moves that are each good can be bad together: a sweep that does not raise the objective is
undone, and only half as many nodes take part in the next.
"""

from typing import NamedTuple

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
from gpumod.backend.queues import turned_away
from gpumod.backend.reference.random import words
from gpumod.backend.reference.sparse import pair_sums, run_starts


class _Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    def where(self, kept: np.ndarray) -> "_Entries":
        at = kept.nonzero()[0]
        return _Entries(self.rows[at], self.columns[at], self.weights[at])


def move_nodes(
    level: Level, labels: np.ndarray, totals: np.ndarray, objective: Objective, rules: Moves
) -> tuple[np.ndarray, np.ndarray]:
    links, nodes, labels = level.links, np.arange(level.size), labels.astype(np.intp)
    entries = _Entries(nodes.repeat(links.counts), links.indices.astype(np.intp), links.values())
    seen, terms = _seen(entries, nodes, rules), objective.terms(totals, level.total)
    active, halvings, gained = np.ones(level.size, bool), 0, 0.0
    for sweep in range(rules.sweeps):
        word = words(rules.seed, nodes + (sweep << 32))
        takes_part = active & (word % (1 << min(halvings, 31)) == 0)
        batch = np.where(takes_part, (word >> 32) % BATCHES, BATCHES)

        # A node is inactive until a neighbour moves, unless that neighbour joined it.
        new_labels, new_totals, activated = labels, totals, active & ~takes_part
        for turn in range(BATCHES):
            if not (chooser := batch == turn).any():
                continue
            choices = seen.where(chooser[seen.rows])
            targets, gains = _best_moves(level, new_labels, new_totals, choices, objective, rules)
            wanting = targets != new_labels
            moving = wanting.copy()
            if rules.cap < np.inf:
                at, room = wanting.nonzero()[0], rules.cap - new_totals[targets[wanting], SIZE]
                sizes = level.totals[at, SIZE]
                moving[at] = ~turned_away(np, at, targets[at], gains[at], sizes, room)
            if not rules.may_empty:  # if all of a cluster would leave, all of it stays
                moving &= (np.bincount(new_labels[~wanting], minlength=len(totals)) > 0)[new_labels]
            activated |= wanting & ~moving
            if moving.any():
                own, targets = (
                    entries.where(moving[entries.rows]),
                    np.where(moving, targets, new_labels),
                )
                new_totals = new_totals + _shifts(level, own, new_labels, targets, len(totals))
                new_labels = targets
                parted = rules.anywhere | (targets[own.rows] != targets[own.columns])
                activated[own.columns[parted]] = True

        moved = new_labels is not labels
        new_terms = objective.terms(new_totals, level.total) if moved else terms
        gain = new_terms.sum() - terms.sum()
        if moved and gain <= MOVE_MARGIN * np.abs(new_terms).sum():
            halvings += 1
            continue
        labels, totals, terms = new_labels, new_totals, new_terms
        active, gained = activated, gained + gain
        if not active.any() or (halvings == 0 and gain <= rules.settled * gained):
            break
        halvings = max(0, halvings - 1)
    return labels.astype(np.int32), totals


def _seen(entries: _Entries, nodes: np.ndarray, rules: Moves) -> _Entries:
    """The entries that nodes choose by. One of no weight links each node to its own cluster."""
    if rules.within is not None:
        entries = entries.where(rules.within[entries.rows] == rules.within[entries.columns])
    loops = (nodes, nodes, np.zeros(len(nodes)))
    return _Entries(*map(np.concatenate, zip(entries, loops, strict=True)))


def _best_moves(
    level: Level,
    labels: np.ndarray,
    totals: np.ndarray,
    choices: _Entries,
    objective: Objective,
    rules: Moves,
) -> tuple[np.ndarray, np.ndarray]:
    """Where each choosing node alone would gain most, the lowest on a tie, and what it gains."""
    node, cluster, link = _candidates(labels, len(totals), choices, rules)
    if rules.cap < np.inf:
        fits = totals[cluster, SIZE] + level.totals[node, SIZE] <= rules.cap
        node, cluster, link = (x[fits | (cluster == labels[node])] for x in (node, cluster, link))
    at_home = cluster == labels[node]
    starts, choosers, home = run_starts(node), node[at_home], cluster[at_home]

    # What each cluster's term gains once the node has left it (way = −1) or joined it (1).
    way = 1.0 - 2.0 * at_home
    if isinstance(objective, Modularity) and objective.slope:  # the node's own term goes with it
        volume = level.totals[:, VOLUME][node]
        others = totals[:, VOLUME][cluster] - at_home * volume
        pull = objective.resolution / level.total * volume
        change = way * objective.slope * (link - pull * others)
    else:
        now, brought = objective.terms(totals, level.total), level.totals.take(node, axis=0)
        brought[:, INNER] += 2 * link
        after = totals.take(cluster, axis=0) + way[:, None] * brought
        change = objective.terms(after, level.total) - now[cluster]
    leaving, change[at_home] = change[at_home], -np.inf

    joining = np.empty(level.size)
    joining[choosers] = np.maximum.reduceat(change, starts)
    target = np.minimum.reduceat(np.where(change == joining[node], cluster, len(totals)), starts)
    if objective.slope:
        needed = MOVE_MARGIN * (abs(objective.slope) * volume[at_home])
    else:
        needed = MOVE_MARGIN * (np.abs(now[home]) + np.abs(now[target]))
    if rules.min_gain is not None:
        needed += rules.min_gain[choosers]
    joining[choosers] += leaving
    pays = joining[choosers] > needed
    if not rules.may_empty:
        pays &= totals[home, SIZE] > level.totals[choosers, SIZE]
    targets = labels.copy()
    targets[choosers[pays]] = target[pays]
    return targets, joining


def _candidates(
    labels: np.ndarray, k: int, choices: _Entries, rules: Moves
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a choosing node and a cluster that it may try, and the weight between them."""
    pairs, weights = choices.rows * k + labels[choices.columns], choices.weights
    if rules.anywhere:
        choosers = choices.rows[choices.rows == choices.columns]
        everywhere = (choosers[:, None] * k + np.arange(k)).ravel()
        pairs = np.concatenate([pairs, everywhere])
        weights = np.concatenate([weights, np.zeros(len(everywhere))])
    return pair_sums(pairs, weights, k)


def _shifts(level: Level, own: _Entries, old: np.ndarray, new: np.ndarray, k: int) -> np.ndarray:
    """How the clusters' totals change with these labels, given the movers' `own` entries."""
    moving = old != new
    movers, shifts = moving.nonzero()[0], np.zeros((k, 3))
    # An edge counts from both ends. A neighbour that moves too adds its own end itself.
    weights, brought = own.weights * (2 - moving[own.columns]), level.totals.take(movers, axis=0)
    for labels, way in ((old, -1), (new, 1)):
        cluster, cells = labels[own.rows], 3 * labels[movers, None] + np.arange(3)
        sums = np.bincount(cells.ravel(), brought.ravel(), 3 * k).reshape(k, 3)
        sums[:, INNER] += np.bincount(cluster, weights * (cluster == labels[own.columns]), k)
        shifts += way * sums
    return shifts
