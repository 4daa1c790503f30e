"""The phases of local moving one at a time, for a level whose rows are in other processes.

Only two phases read entries: choosing, and weighing the movers. Whoever holds some rows does those
with `chosen` and `weighed`. A `Leader` holds every array with a row a node, and does the rest.
For sweeps on Q, those two phases are `chosen_by_q` and `unsettled`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpumod.backend.compiled import grouping, moves
from gpumod.backend.compiled.heaviest import table_of
from gpumod.backend.compiled.jit import jit
from gpumod.backend.compiled.moves import Job
from gpumod.backend.compiled.table import new_scratch
from gpumod.backend.contract.moves import BATCHES, INNER
from gpumod.runtime.threads import parallel_map, slices

CHOOSE, WEIGH, MARK, SUM = moves._CHOOSE, moves._WEIGH, moves._MARK, moves._SUM

_RUN_NODES = 1 << 14  # in one thread's task, which must pay for clearing a table


@jit
def _do(job: Job, phase: int, task: int) -> None:
    scratch = new_scratch(job.longest, job.longest, len(job.totals), job.hashed)
    moves._do(job, scratch, phase, task)


class Leader:
    """A job with no entries, whose nodes are a single run."""

    def __init__(self, job: Job) -> None:
        self._entries = len(job.indices)
        job = job._replace(indices=np.empty(0, np.int32), weights=np.empty(0), threads=1)
        arrays = {name: x for name, x in job._asdict().items() if isinstance(x, np.ndarray)}
        bare: Any = {name: x[:0].copy() for name, x in arrays.items()}
        self.rules = job._replace(**bare)._replace(state=job.state.copy())  # for the other holders
        bounds = np.array([0, len(job.labels)])
        self.job = job._replace(bounds=bounds, spans=job.spans[:1], longest=0, hashed=True)

    def phases(self) -> Iterator[tuple[int, int]]:
        """Each phase in turn, with its number of tasks."""
        job = self.job
        sizes = len(job.labels), len(job.totals), self._entries, job.threads
        outline = moves._Outline(
            job.state, job.spans, job.sums, *sizes, job.sweeps, job.settled, not job.may_empty
        )
        for phase, tasks, _ in moves._phases.py_func(outline):
            if phase not in (moves._PAUSED, moves._SETTLED):
                yield phase, tasks

    def do(self, phase: int, tasks: int) -> None:
        for task in range(tasks):
            _do(self.job, phase, task)

    @property
    def sweep(self) -> int:
        return int(self.job.state[moves._SWEEP])

    @property
    def batch(self) -> slice:
        """Where the job's lists have this batch's choosers, and later its movers."""
        first, count = self._span.tolist()
        return slice(first, first + count)

    @property
    def _span(self) -> np.ndarray:
        return self.job.spans[0, int(self.job.state[moves._TURN])]

    def take_choices(self, movers: np.ndarray, targets: np.ndarray) -> None:
        self._span[1] = len(movers)
        self.job.nodes[self.batch], self.job.targets[self.batch] = movers, targets

    def take_weights(
        self, batch: slice, shifts: np.ndarray, activated: np.ndarray, is_made: bool
    ) -> None:
        """If the moves are already made, that was with no shifts, so those are added now."""
        job = self.job
        job.shifts[batch] = shifts
        job.active[1 - int(job.state[moves._SIDE]), : len(activated)] |= activated
        if is_made:
            np.subtract.at(job.totals[:, INNER], job.sources[batch], shifts[:, 0])
            np.add.at(job.totals[:, INNER], job.targets[batch], shifts[:, 1])


def chosen(job: Job, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of these nodes that would move, and where to. The job must have their rows."""
    job = _listing(job, nodes, np.empty_like(nodes))
    parallel_map(lambda run: _do(job, CHOOSE, run), range(len(job.spans)))
    kept = np.zeros(len(nodes), bool)
    for first, count in job.spans[:, 0]:
        kept[first : first + count] = True
    return job.nodes[kept], job.targets[kept]


def weighed(job: Job, movers: np.ndarray, targets: np.ndarray, own: slice) -> tuple[Any, Any]:
    """The shifts of the job's `own` among a batch's movers, and whether each node is activated."""
    job = _listing(job._replace(labels=job.labels.copy()), movers, targets)
    for run in range(len(job.spans)):
        _do(job, MARK, run)
    spans, n = _spans(own.start, own.stop), len(job.labels)
    active = np.zeros((2, n + moves._LINE * (len(spans) + 1)), np.uint8)
    job = job._replace(spans=spans, active=active)
    parallel_map(lambda run: _do(job, WEIGH, run), range(len(spans)))
    return job.shifts[own].copy(), active[1, :n]


def _listing(job: Job, nodes: np.ndarray, targets: np.ndarray) -> Job:
    """The job in the first batch of a sweep, which has these nodes."""
    return job._replace(
        nodes=nodes.copy(), targets=targets.copy(), sources=np.empty_like(nodes),
        shifts=np.empty((len(nodes), 2)), spans=_spans(0, len(nodes)),
    )  # fmt: skip


def _spans(first: int, last: int) -> np.ndarray:
    runs = slices(last - first, _RUN_NODES)
    spans = np.zeros((len(runs), BATCHES, 2), np.int64)
    for span, run in zip(spans, runs, strict=True):
        span[0] = first + run.start, run.stop - run.start
    return spans


def chosen_by_q(job: grouping.Job, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best cluster and the lead of each of these nodes. The job must have their rows."""
    job = _on_threads(job, grouping.FIRST_CHOICE, nodes)
    for first, count in job.spans[:, 0]:
        job.labels[job.nodes[first : first + count]] = job.targets[first : first + count]
    return job.labels[nodes], job.leads[nodes]


def unsettled(job: grouping.Job, movers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that have a link to one of these movers in another cluster, and their weights."""
    job.leads[:] = 0
    _on_threads(job, grouping.UNSETTLE, movers)
    nodes = np.flatnonzero(job.leads).astype(np.int32)
    return nodes, -job.leads[nodes]


def _on_threads(job: grouping.Job, phase: int, nodes: np.ndarray) -> grouping.Job:
    """The job after one phase, in which these nodes are the first batch."""
    spans = _spans(0, len(nodes))
    job = job._replace(nodes=nodes.copy(), targets=job.labels[nodes], spans=spans)
    parallel_map(lambda member: _sweep_share(job, phase, member), range(job.threads))
    return job


@jit
def _sweep_share(job: grouping.Job, phase: int, member: int) -> None:
    table = table_of(job.tables, member)
    for run in range(member, len(job.spans), job.threads):
        grouping.do(job, table, phase, run)
