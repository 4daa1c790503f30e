"""Sweeps on Q on shards. The client runs the reference's loop, and a batch is one round trip."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gpumod.backend.compiled import grouping
from gpumod.backend.compiled.stepping import chosen_by_q, unsettled
from gpumod.backend.contract.moves import Sweeps
from gpumod.backend.contract.sparse import Level
from gpumod.backend.reference.grouping import sweep
from gpumod.backend.sharded.entries import shards_of
from gpumod.backend.sharded.shard import Shard, usable
from gpumod.backend.sharded.workers import Workers
from gpumod.runtime.progress import report


def group_nodes(
    workers: Workers, level: Level, labels: np.ndarray, volumes: np.ndarray, rules: Sweeps
) -> tuple[np.ndarray, np.ndarray]:
    report(f"moving {level.size:,} nodes")
    return sweep(level, labels, volumes, rules, _Rows(workers, level, rules))


class _Rows:
    def __init__(self, workers: Workers, level: Level, rules: Sweeps) -> None:
        layout = level.links.indices.layout
        self._workers = workers
        self._bounds = layout.bounds
        self._shards = shards_of(level.links)
        self._within = workers.put(rules.within)
        self._totals = [workers.put(level.totals[own], at) for at, own in enumerate(layout.rows)]
        self._task = partial(_on_shard, replace(rules, within=None, active=None), level.total)

    def choose(
        self, nodes: np.ndarray, labels: np.ndarray, volumes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        targets, leads = zip(*self._ask(chosen_by_q, nodes, labels, volumes), strict=True)
        return np.concatenate(targets), np.concatenate(leads)

    def weights_to(self, movers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(labels))
        for nodes, weights in self._ask(unsettled, movers, labels, np.empty(0)):
            sums[nodes] += weights
        return sums

    def _ask(self, step: Any, nodes: np.ndarray, labels: np.ndarray, volumes: np.ndarray) -> Any:
        """The step's results from each shard that has some of these nodes, in order."""
        workers = self._workers
        clusters = workers.put((labels.copy(), volumes))  # a task may share what it was sent
        nodes = nodes.astype(np.int32)
        futures = []
        for at, (first, last) in enumerate(pairwise(nodes.searchsorted(self._bounds).tolist())):
            if first < last:
                held = self._shards[at], self._totals[at], self._within, clusters
                futures.append(workers.submit(at, self._task, *held, step, nodes[first:last]))
        return workers.gather(futures)


def _on_shard(
    rules: Sweeps,
    total: float,
    shard: Shard,
    own: np.ndarray,
    within: np.ndarray | None,
    clusters: tuple[np.ndarray, np.ndarray],
    step: Any,
    nodes: np.ndarray,
) -> Any:
    totals = np.empty((shard.size, 3))  # other shards' rows are never touched, so take no memory
    totals[shard.rows] = own
    level = Level(shard.matrix(), totals, total)
    return step(grouping.new_job(level, *clusters, replace(rules, within=usable(within))), nodes)
