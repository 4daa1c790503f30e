"""Local moving on shards, by the compiled backend's own phases. A batch is one round trip.

The client leads. For each batch it sends out the labels, and each worker chooses for its own nodes.
The workers then weigh the movers. A linear objective needs those weights only at the end of the
sweep, but any other needs them at once, which costs it a second trip.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.compiled.moves import Job, new_job
from gpumod.backend.compiled.rows import rows_of
from gpumod.backend.compiled.stepping import CHOOSE, SUM, WEIGH, Leader, chosen, weighed
from gpumod.backend.contract.moves import Moves, Objective
from gpumod.backend.contract.sparse import Level
from gpumod.backend.sharded.entries import shards_of
from gpumod.backend.sharded.shard import Shard, usable
from gpumod.backend.sharded.workers import Future, Workers
from gpumod.runtime.progress import report


class _Clusters(NamedTuple):
    """What all the nodes of a batch choose from."""

    labels: np.ndarray
    hints: np.ndarray
    totals: np.ndarray | None  # unless the hints say all that is needed


def move_nodes(
    workers: Workers,
    level: Level,
    labels: np.ndarray,
    totals: np.ndarray,
    objective: Objective,
    rules: Moves,
) -> tuple[np.ndarray, np.ndarray]:
    leader = Leader(new_job(level, labels, totals, objective, rules))
    job, layout, shards = leader.job, level.links.indices.layout, shards_of(level.links)
    within, is_linear = workers.put(job.within), bool(objective.slope)
    fixed = []
    for at, rows in enumerate(layout.rows):
        own = leader.rules._replace(own=job.own[rows], min_gain=job.min_gain[rows])
        fixed.append(workers.submit(at, partial(_fixed, own, level.size, rows), within))
    weighing: list[tuple[slice, list[Future]]] = []

    def shares(nodes: np.ndarray) -> Iterator[tuple[Callable[..., Future], slice]]:
        """For each shard that has some of these nodes, a way to give it a task, and their run."""
        for at, (first, last) in enumerate(pairwise(nodes.searchsorted(layout.bounds).tolist())):
            if first < last:
                yield (
                    partial(workers.submit, at, _on_shard, shards[at], fixed[at]),
                    slice(first, last),
                )

    def take_weights() -> None:
        results = iter(workers.gather([x for _, futures in weighing for x in futures]))
        for batch, futures in weighing:
            shifts, bits = zip(*(next(results) for _ in futures), strict=True)
            activated = np.unpackbits(np.bitwise_or.reduce(bits), count=level.size)
            leader.take_weights(batch, np.concatenate(shifts), activated, is_made=is_linear)
        weighing.clear()

    for phase, tasks in leader.phases():
        batch = leader.batch
        if phase == CHOOSE:
            report(f"moving {level.size:,} nodes, sweep {leader.sweep + 1}")
            known = None if is_linear and rules.may_empty else job.totals.copy()
            clusters = workers.put(_Clusters(job.labels.copy(), job.hints.copy(), known))
            nodes = job.nodes[batch].copy()  # a task may share memory with what it was sent
            choices = workers.gather([ask(clusters, chosen, nodes[x]) for ask, x in shares(nodes)])
            leader.take_choices(*map(np.concatenate, zip(*choices, strict=True)))
        elif phase == WEIGH:
            movers = workers.put((nodes := job.nodes[batch].copy(), job.targets[batch].copy()))
            weighing.append((batch, [ask(clusters, _weigh, movers, x) for ask, x in shares(nodes)]))
            job.shifts[batch] = 0
            if not is_linear:
                take_weights()
        else:
            if phase == SUM and weighing:
                take_weights()
            leader.do(phase, tasks)
    return job.labels, job.totals


def _fixed(rules: Job, size: int, rows: slice, within: np.ndarray) -> Job:
    """What a call never changes. Other shards' rows are never touched, so they take no memory."""
    own, min_gain = np.empty((size, 3)), np.empty(size if len(rules.min_gain) else 0)
    own[rows], min_gain[rows] = rules.own, rules.min_gain
    return rules._replace(own=own, min_gain=min_gain, within=within)


def _on_shard(
    shard: Shard, fixed: Job, clusters: _Clusters, phase: Callable[..., Any], *arguments: Any
) -> Any:
    offsets, indices, weights = rows_of(shard.matrix())
    labels, hints, totals = clusters
    job = fixed._replace(
        offsets=offsets, indices=indices, weights=weights, labels=labels, hints=hints,
        totals=np.empty((len(hints), 3)) if totals is None else totals,
    )  # fmt: skip
    return phase(Job(*map(usable, job)), *arguments)


def _weigh(job: Job, movers: tuple[Any, Any], own: slice) -> tuple[np.ndarray, np.ndarray]:
    shifts, activated = weighed(job, *movers, own)
    return shifts, np.packbits(activated)
