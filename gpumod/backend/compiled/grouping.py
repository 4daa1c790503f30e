"""Sweeps on Q, as `reference/grouping.py` makes them.

The nodes are cut into runs of about equal work, and a run is one task of a phase. Each run lists
its nodes by batch in its own stretch of the job's arrays, and closes a list up on its movers.
"""

from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.compiled import heaviest, team
from gpumod.backend.compiled.atomics import atomic_add
from gpumod.backend.compiled.heaviest import Tables, choose, row_of, table_of, weight_of
from gpumod.backend.compiled.jit import helper, jit, prefetch
from gpumod.backend.compiled.random import word
from gpumod.backend.compiled.rows import rows_of, runs_of
from gpumod.backend.contract.moves import BATCHES, VOLUME, Sweeps
from gpumod.backend.contract.sparse import Level

# A sweep's phases. Between these two, each batch in turn chooses and then moves.
_DEAL = 0
FIRST_CHOICE = 1
UNSETTLE = 1 + 2 * BATCHES

# The places in `Job.state`.
_SWEEP, _FIRST_MOVERS = range(2)

_UNCONSTRAINED = np.empty(0, np.int32)
_ONE = np.ones(1)


class Job(NamedTuple):
    offsets: Any
    indices: Any
    weights: Any  # a single 1 if there are none
    own: Any  # each node's totals
    bounds: Any  # of the runs
    threads: int
    way: int

    rate: float
    seed: Any
    sweeps: int
    full_sweeps: int
    settled: float
    within: Any

    labels: Any
    volumes: Any  # of the clusters, as integers
    leads: Any
    nodes: Any
    targets: Any
    spans: Any  # (runs, BATCHES, 2): where each list starts, and its length
    state: Any
    tables: Tables


def group_nodes(
    level: Level, labels: np.ndarray, volumes: np.ndarray, rules: Sweeps
) -> tuple[np.ndarray, np.ndarray]:
    job = new_job(level, labels, volumes, rules)
    while job.state[_SWEEP] < job.sweeps:
        team.run_team(work, job.threads, job)
    return job.labels, job.volumes.astype(np.float64)


def new_job(level: Level, labels: np.ndarray, volumes: np.ndarray, rules: Sweeps) -> Job:
    offsets, indices, weights = rows_of(level.links)
    bounds, longest = runs_of(level.links)
    threads = team.team_size(level.links.entries + level.size)
    way = heaviest.way_for(level.size, len(volumes), threads, len(indices))
    if rules.active is None:
        leads = np.full(level.size, -1, np.int64)
    else:
        leads = np.negative(rules.active, dtype=np.int64)
    return Job(
        offsets=offsets,
        indices=indices,
        weights=weights if len(weights) else _ONE,
        own=level.totals,
        bounds=bounds,
        threads=threads,
        way=way.value,
        rate=rules.resolution / level.total,
        seed=np.uint64(rules.seed),
        sweeps=rules.sweeps,
        full_sweeps=rules.full_sweeps,
        settled=float(rules.settled),
        within=_UNCONSTRAINED if rules.within is None else rules.within,
        labels=labels.copy(),
        volumes=volumes.astype(np.int64),
        leads=leads,
        nodes=np.empty(level.size, np.int32),
        targets=np.empty(level.size, np.int32),
        spans=np.empty((len(bounds) - 1, BATCHES, 2), np.int64),
        state=np.zeros(2, np.int64),
        tables=heaviest.new_tables(way, threads, len(volumes), longest),
    )


@jit
def work(leads: bool, board: Any, job: Job) -> None:
    """The leader makes sweeps until the last, or until Python is due to have control."""
    member = 0 if leads else team.join(board)
    table = table_of(job.tables, member)
    runs = len(job.spans)
    posting = visited = 0
    phase = -1
    while True:
        if leads:
            phase += 1
            if phase == UNSETTLE and _ends_sweep(job):
                return
            if phase > UNSETTLE:
                phase = _DEAL
                if visited > team.CALL_ENTRIES:
                    return
            amount = _work_in(job, phase)
            visited += amount
            is_shared = runs > 1 and job.threads > 1 and amount >= team.SHARED_ENTRIES
            if amount == 0:
                continue
            posting = team.post(board, phase, runs) if is_shared else 0
        else:
            posting = team.await_posting(board, posting)
            if posting == team.DISMISSED:
                return
            phase = team.unpack(posting)[0]
        done = 0
        for turn in range(runs):
            run = team.task_at(turn, runs, member, job.threads)
            if not posting or team.take(board, posting, run):
                do(job, table, phase, run)
                done += 1
        if posting:
            team.finish(board, done)
            team.await_phase(board, runs * leads)


@helper
def _listed(job: Job, first_turn: int, last_turn: int) -> int:
    count = 0
    for run in range(len(job.spans)):
        for turn in range(first_turn, last_turn):
            count += job.spans[run, turn, 1]
    return count


@helper
def _work_in(job: Job, phase: int) -> int:
    """About how many numbers a phase reads."""
    degree = 1 + len(job.indices) // len(job.labels)
    if phase == _DEAL:
        return len(job.labels)
    if phase == UNSETTLE:
        is_needed = job.state[_SWEEP] >= job.full_sweeps
        return _listed(job, 0, BATCHES) * degree if is_needed else 0
    turn = (phase - 1) // 2
    return _listed(job, turn, turn + 1) * (degree if phase % 2 else 1)


@helper
def _ends_sweep(job: Job) -> bool:
    """Count the sweep. Returns whether it was the last."""
    state = job.state
    movers = _listed(job, 0, BATCHES)
    if state[_SWEEP] == 0:
        state[_FIRST_MOVERS] = movers
    state[_SWEEP] += 1
    if movers <= job.settled * state[_FIRST_MOVERS]:
        state[_SWEEP] = job.sweeps
    return state[_SWEEP] == job.sweeps


@helper
def do(job: Job, table: Tables, phase: int, run: int) -> None:
    if phase == _DEAL:
        _deal(job, run)
    elif phase == UNSETTLE:
        for turn in range(BATCHES):
            _unsettle(job, _span(job, run, turn))
    elif phase % 2:
        turn = phase // 2
        first = job.spans[run, turn, 0]
        job.spans[run, turn, 1] = choose(job, table, first, first + job.spans[run, turn, 1])
    else:
        _move(job, _span(job, run, phase // 2 - 1))


@helper
def _span(job: Job, run: int, turn: int) -> Any:
    first = np.uint64(job.spans[run, turn, 0])
    return range(first, first + np.uint64(job.spans[run, turn, 1]))


@helper
def _deal(job: Job, run: int) -> None:
    """List those of a run's nodes that choose in this sweep, by a counting sort."""
    sweep = job.state[_SWEEP]
    is_full = 0 < sweep < job.full_sweeps
    stream = np.uint64(sweep) << np.uint64(32)
    first = np.uint64(job.bounds[run])
    listed = job.targets
    end = first
    for node in range(first, np.uint64(job.bounds[run + 1])):
        listed[end] = node
        end += np.uint64(is_full | (job.leads[node] < 0))

    # Until a node has chosen, its lead is free to hold its batch.
    spans = job.spans[run]
    for batch in range(BATCHES):
        spans[batch, 1] = 0
    for at in range(first, end):
        chooser = np.uint32(listed[at])
        turn = (word(job.seed, stream + chooser) >> np.uint64(32)) % np.uint64(BATCHES)
        job.leads[chooser] = turn
        spans[turn, 1] += 1
    start = job.bounds[run]
    for batch in range(BATCHES):
        spans[batch, 0] = start
        start += spans[batch, 1]
        spans[batch, 1] = 0
    for at in range(first, end):
        dealt = np.uint64(job.leads[np.uint32(listed[at])])
        job.nodes[np.uint64(spans[dealt, 0] + spans[dealt, 1])] = listed[at]
        spans[dealt, 1] += 1


@helper
def _move(job: Job, movers: Any) -> None:
    last = np.uint64(len(job.targets) - 1)
    for at in movers:
        prefetch(job.volumes, job.targets[min(at + np.uint64(16), last)])
        node = np.uint32(job.nodes[at])
        volume = np.int64(job.own[node, VOLUME])
        atomic_add(job.volumes, job.labels[node], -volume)
        atomic_add(job.volumes, job.targets[at], volume)
        job.labels[node] = job.targets[at]


@helper
def _unsettle(job: Job, movers: Any) -> None:
    """Take each mover's weight off the leads of its neighbours in other clusters."""
    for at in movers:
        for entry in row_of(job, np.uint32(job.nodes[at])):
            neighbour = np.uint32(job.indices[entry])
            if job.labels[neighbour] != job.targets[at]:
                atomic_add(job.leads, neighbour, -weight_of(job, entry))
