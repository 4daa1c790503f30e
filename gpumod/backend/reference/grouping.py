"""Sweeps on Q, as every backend makes them. They need only each cluster's volume.

A sweep deals its nodes into batches, which choose from frozen labels as in `moves.py`. No sweep is
undone. A node that has chosen notes its lead: half of what it would lose by its next best choice.
It chooses again only once neighbours with more weight than that have moved to other clusters.
"""

from typing import Protocol

import numpy as np

from gpumod.backend.contract.moves import BATCHES, VOLUME, Sweeps
from gpumod.backend.contract.sparse import Level
from gpumod.backend.reference.random import words
from gpumod.backend.reference.sparse import pair_sums, run_starts


class Rows(Protocol):
    """The two things that a sweep needs of a level's entries, wherever those are."""

    def choose(
        self, nodes: np.ndarray, labels: np.ndarray, volumes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cluster that each of these ascending nodes would alone be best in, and its lead."""

    def weights_to(self, movers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each node's weight to those of these ascending nodes that are in other clusters."""


def group_nodes(
    level: Level, labels: np.ndarray, volumes: np.ndarray, rules: Sweeps
) -> tuple[np.ndarray, np.ndarray]:
    return sweep(level, labels, volumes, rules, _Entries(level, rules))


def sweep(
    level: Level, labels: np.ndarray, volumes: np.ndarray, rules: Sweeps, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    own = level.totals[:, VOLUME]
    labels = labels.copy()
    leads = np.full(level.size, -1.0) if rules.active is None else -1.0 * rules.active
    moves = []
    for number in range(rules.sweeps):
        dealt = np.flatnonzero((leads < 0) | (0 < number < rules.full_sweeps))
        batches = (words(rules.seed, dealt + (number << 32)) >> 32) % BATCHES
        before = labels.copy()
        for turn in range(BATCHES):
            nodes = dealt[batches == turn]
            if not len(nodes):
                continue
            targets, leads[nodes] = rows.choose(nodes, labels, volumes)
            volumes = volumes - np.bincount(labels[nodes], own[nodes], len(volumes))
            volumes += np.bincount(targets, own[nodes], len(volumes))
            labels[nodes] = targets

        movers = np.flatnonzero(labels != before)
        moves.append(len(movers))
        if moves[-1] <= rules.settled * moves[0]:
            break
        if rules.full_sweeps <= number + 1 < rules.sweeps:
            leads -= rows.weights_to(movers, labels)
    return labels, volumes


class _Entries:
    def __init__(self, level: Level, rules: Sweeps) -> None:
        self._level = level
        self._rules = rules
        self._rows = np.arange(level.size).repeat(level.links.counts)
        self._columns = level.links.indices.astype(np.intp)
        self._weights = level.links.values()

    def _of(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        is_listed = np.zeros(self._level.size, bool)
        is_listed[nodes] = True
        at = np.flatnonzero(is_listed[self._rows])
        return self._rows[at], self._columns[at], self._weights[at]

    def choose(
        self, nodes: np.ndarray, labels: np.ndarray, volumes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        level = self._level
        within = self._rules.within
        rows, columns, weights = self._of(nodes)
        if within is not None:
            seen = within[rows] == within[columns]
            rows, columns, weights = rows[seen], columns[seen], weights[seen]
        # An entry of no weight links each node to its own cluster.
        pairs = np.r_[rows, nodes] * len(volumes) + labels[np.r_[columns, nodes]]
        node, cluster, link = pair_sums(pairs, np.r_[weights, np.zeros(len(nodes))], len(volumes))

        at_home = cluster == labels[node]
        volume = level.totals[:, VOLUME][node]
        pull = self._rules.resolution / level.total * volume
        gain = link - pull * (volumes[cluster] - at_home * volume)
        stay = gain[at_home]
        gain[at_home] = -np.inf

        starts = run_starts(node)
        best = np.maximum.reduceat(gain, starts)
        is_best = gain == best.repeat(np.diff(starts, append=len(gain)))
        lowest = np.minimum.reduceat(np.where(is_best, cluster, len(volumes)), starts)
        leads = np.floor(np.maximum(stay - np.maximum(best, 0), 0) / 2)
        return np.where(best > stay, lowest, labels[nodes]), leads

    def weights_to(self, movers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        rows, columns, weights = self._of(movers)
        return np.bincount(columns, weights * (labels[rows] != labels[columns]), len(labels))
