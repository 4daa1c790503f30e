"""Local moving. It makes the moves of `reference/moves.py`, visiting only the nodes concerned.

The nodes are cut into runs of about equal work, and a run is one task of a phase. Each run keeps
its lists in its own stretch of the job's arrays: first its nodes of each batch, then the movers
among them, which stay there in case the sweep must be undone.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpumod.backend.compiled import table, team
from gpumod.backend.compiled.admission import turn_away
from gpumod.backend.compiled.choosing import choose, term
from gpumod.backend.compiled.jit import helper, jit, pick, prefetch
from gpumod.backend.compiled.random import word
from gpumod.backend.compiled.rows import CACHED_NODES, rows_of, runs_of
from gpumod.backend.compiled.table import Scratch, new_scratch
from gpumod.backend.contract.formula import Formula
from gpumod.backend.contract.moves import (
    BATCHES,
    INNER,
    MOVE_MARGIN,
    SIZE,
    VOLUME,
    Moves,
    Objective,
)
from gpumod.backend.contract.sparse import Level

_UNCONSTRAINED, _NO_NUMBERS = np.empty(0, np.int32), np.empty(0)

_START, _DEAL, _CHOOSE, _HOLD, _MARK, _WEIGH, _MAKE, _UNDO, _SUM, _PAUSED, _SETTLED = range(11)

# The places in `Job.state`.
_SWEEP, _TURN, _HALVINGS, _STRIPES, _SIDE, _GAINED, _VALUE, _LARGEST, _HEAVIEST = range(9)

_SUMMED = (
    1 << 13
)  # clusters in one task, about. It is fixed, so that no sum depends on the threads.
_STRIPE_MOVERS = 1 << 10

_LINE = 64  # bytes in a cache line


class Job(NamedTuple):
    offsets: Any
    indices: Any
    weights: Any
    own: Any  # each node's totals
    bounds: Any  # of the runs
    longest: int  # row
    hashed: bool
    threads: int

    formula: Formula
    seed: Any
    sweeps: int
    settled: float
    anywhere: bool
    may_empty: bool
    within: Any
    min_gain: Any

    labels: Any  # from `_MARK` to `_MAKE`, a mover's is the complement of its place in the lists
    totals: Any
    hints: Any  # each cluster's volume if the objective is linear, and else its term
    leaving: Any  # the size that would leave each cluster, unless clusters may be emptied

    active: Any  # a row for this sweep and one for the next; each ends in a spare line for each run
    nodes: Any
    targets: Any
    sources: Any
    shifts: Any  # the inner weight that each mover takes away and brings
    spans: Any  # (runs, BATCHES, 2): where each list starts, and its length
    sums: Any
    state: Any

    cap: float
    arriving: Any  # the size that would join each cluster, under a cap
    queue: Any  # the places in the lists of those that apply to a cluster with too little room


class _Outline(NamedTuple):
    """What the order of phases depends on. A generator saves all that it holds at each yield."""

    state: Any
    spans: Any
    sums: Any
    nodes: int
    k: int
    entries: int
    threads: int
    sweeps: int
    settled: float
    holds: bool  # whether any rule can hold a chosen move back


def move_nodes(
    level: Level, labels: np.ndarray, totals: np.ndarray, objective: Objective, rules: Moves
) -> tuple[np.ndarray, np.ndarray]:
    job = new_job(level, labels, totals, objective, rules)
    while not team.run_team(work, job.threads, job):
        pass
    return job.labels, job.totals


def new_job(
    level: Level, labels: np.ndarray, totals: np.ndarray, objective: Objective, rules: Moves
) -> Job:
    n, k, (bounds, longest) = level.size, len(totals), runs_of(level.links)
    formula, lists = Formula.of(objective, level.total), np.empty((3, n), np.int32)
    (offsets, indices, weights), (nodes, targets, sources) = rows_of(level.links), lists
    size, is_capped = team.team_size(level.links.entries + n), rules.cap < np.inf
    job = Job(
        offsets, indices, weights, level.totals, bounds, longest + k * rules.anywhere,
        k > table.DIRECT_SLOTS, size,
        formula, np.uint64(rules.seed), rules.sweeps, float(rules.settled), rules.anywhere,
        rules.may_empty,
        _UNCONSTRAINED if rules.within is None else rules.within,
        _NO_NUMBERS if rules.min_gain is None else rules.min_gain,
        labels.copy(), totals.copy(),
        np.empty(k),
        _NO_NUMBERS if rules.may_empty else np.zeros(k),
        np.ones((2, n + _LINE * len(bounds)), np.uint8), nodes, targets, sources, np.empty((n, 2)),
        np.empty((len(bounds) - 1, BATCHES, 2), np.int64),
        np.empty((min(k // _SUMMED + 1, team.MOST_TASKS), 2)),
        np.zeros(_HEAVIEST + 1),
        float(rules.cap), np.zeros(k * is_capped), np.empty(n * is_capped, np.int32),
    )  # fmt: skip
    if is_capped:  # ceilings on a cluster's size and on a node's
        job.state[_LARGEST] = totals[:, SIZE].max()
        job.state[_HEAVIEST] = level.totals[:, SIZE].max()
    return job


@jit
def work(leads: bool, board: Any, job: Job) -> bool:
    """Returns whether the nodes have settled.

    The job is large, and each place that passes it on takes a second to compile. So the leader and
    its helpers share this one loop.
    """
    scratch = new_scratch(job.longest, job.longest, len(job.totals), job.hashed)
    sizes = len(job.labels), len(job.totals), len(job.indices), job.threads
    holds = not job.may_empty or job.cap < np.inf
    outline = _Outline(job.state, job.spans, job.sums, *sizes, job.sweeps, job.settled, holds)
    member, posting, phases = 0 if leads else team.join(board), 0, _phases(outline)
    while True:
        if leads:
            phase, tasks, entries = next(phases)
            if phase in (_SETTLED, _PAUSED):
                return phase == _SETTLED
            is_shared = tasks > 1 and job.threads > 1 and entries >= team.SHARED_ENTRIES
            posting = team.post(board, phase, tasks) if is_shared else 0
        else:
            posting = team.await_posting(board, posting)
            if posting == team.DISMISSED:
                return True
            phase, tasks = team.unpack(posting)
        done = 0
        for turn in range(tasks):
            task = team.task_at(turn, tasks, member, job.threads)
            if not posting or team.take(board, posting, task):
                _do(job, scratch, phase, task)
                done += 1
        if posting:
            team.finish(board, done)
            team.await_phase(board, tasks * leads)


@register_jitable  # `stepping.py` runs `_phases` in Python
def _listed(spans: Any, turn: int) -> int:
    count = 0
    for run in range(len(spans)):
        count += spans[run, turn, 1]
    return count


@register_jitable
def _sums(sums: Any) -> tuple[float, float]:
    value = magnitude = 0.0
    for task in range(len(sums)):
        value, magnitude = value + sums[task, 0], magnitude + sums[task, 1]
    return value, magnitude


@helper
def _phases(job: _Outline) -> Iterator[tuple[int, int, int]]:
    """Each phase in turn, with its number of tasks and about how many entries it reads."""
    state, spans, n, k = job.state, job.spans, job.nodes, job.k
    runs, degree, visited = len(spans), 1 + job.entries // n, 0
    if state[_SWEEP] == 0:
        yield _START, len(job.sums), k
        state[_VALUE] = _sums(job.sums)[0]

    while state[_SWEEP] < job.sweeps:
        if visited > team.CALL_ENTRIES:
            yield _PAUSED, 0, 0
        yield _DEAL, runs, n
        moved = 0
        for turn in range(BATCHES):
            state[_TURN], choosers = turn, _listed(spans, turn)
            visited += choosers * degree
            if choosers:
                yield _CHOOSE, runs, choosers * degree
            if choosers and job.holds:
                yield _HOLD, 1, 0
            movers = _listed(spans, turn)
            if movers:
                stripes = min(job.threads, 1 + movers // _STRIPE_MOVERS)
                state[_STRIPES] = stripes
                yield _MARK, runs, movers
                yield _WEIGH, runs, movers * degree
                yield _MAKE, stripes, movers * team.SHARED_ENTRIES
                moved += movers
        state[_SWEEP] += 1

        gain = 0.0
        if moved:
            yield _SUM, len(job.sums), k
            value, magnitude = _sums(job.sums)
            gain = value - state[_VALUE]
            if gain <= MOVE_MARGIN * magnitude:
                state[_STRIPES] = 1
                for turn in range(BATCHES - 1, -1, -1):
                    state[_TURN] = turn
                    yield _UNDO, 1, 0
                state[_HALVINGS] += 1
                continue
            state[_VALUE] = value
        state[_GAINED], state[_SIDE] = state[_GAINED] + gain, 1 - state[_SIDE]
        if state[_HALVINGS] == 0 and gain <= job.settled * state[_GAINED]:
            break
        state[_HALVINGS] = max(0, state[_HALVINGS] - 1)
    yield _SETTLED, 0, 0


@helper
def _do(job: Job, scratch: Scratch, phase: int, task: int) -> None:
    turn = int(job.state[_TURN])
    if phase == _DEAL:
        _deal(job, task)
    elif phase == _CHOOSE:
        first, count = job.spans[task, turn, 0], job.spans[task, turn, 1]
        cap = job.cap if job.state[_LARGEST] + job.state[_HEAVIEST] > job.cap else np.inf
        job.spans[task, turn, 1] = choose(job, scratch, first, first + count, cap) if count else 0
    elif phase == _HOLD:
        _hold_back(job, turn)
    elif phase == _MARK:
        _mark(job, task, turn)
    elif phase == _WEIGH:
        _weigh(job, task, turn)
    elif phase in (_MAKE, _UNDO):
        _make(job, task, turn, phase == _UNDO)
    else:
        _sum_terms(job, task, phase == _START)


@helper
def _span(spans: Any, run: int, turn: int) -> Any:
    first = np.uint64(spans[run, turn, 0])
    return range(first, first + np.uint64(spans[run, turn, 1]))


@helper
def _deal(job: Job, run: int) -> None:
    """List a run's nodes by batch. Those that sit the sweep out stay active."""
    side, spans, nodes, turns = int(job.state[_SIDE]), job.spans[run], job.nodes, job.targets
    active, activated, min_gain = job.active[side], job.active[1 - side], job.min_gain
    stream = np.uint64(job.state[_SWEEP]) << np.uint64(32)
    skip = np.uint64((1 << min(int(job.state[_HALVINGS]), 31)) - 1)
    first, last = np.uint64(job.bounds[run]), np.uint64(job.bounds[run + 1])
    listed, end = job.sources, first
    for node in range(first, last):
        listed[end], activated[node] = node, 0
        end += np.uint64(active[node])
    for turn in range(BATCHES):
        spans[turn, 1] = 0
    for at in range(first, end):
        chooser = np.uint32(listed[at])
        bits = word(job.seed, stream + chooser)
        if bits & skip:
            activated[chooser], turns[at] = 1, -1
        elif len(min_gain) and min_gain[chooser] == np.inf:
            turns[at] = -1
        else:
            turns[at] = (bits >> np.uint64(32)) % np.uint64(BATCHES)
            spans[np.uint32(turns[at]), 1] += 1
    start = job.bounds[run]
    for turn in range(BATCHES):
        spans[turn, 0] = start
        start += spans[turn, 1]
        spans[turn, 1] = 0
    for at in range(first, end):
        if turns[at] >= 0:
            dealt = np.uint32(turns[at])
            nodes[np.uint64(spans[dealt, 0] + spans[dealt, 1])] = listed[at]
            spans[dealt, 1] += 1


@helper
def _hold_back(job: Job, turn: int) -> None:
    """Strike off the moves that a rule forbids. Those nodes stay active.

    If all of a cluster would leave, all of it stays. `leaving` is zero before and after.
    """
    spans, nodes, labels, leaving = job.spans, job.nodes, job.labels, job.leaving
    totals, targets, own = job.totals, job.targets, job.own
    activated, guarded = job.active[1 - int(job.state[_SIDE])], 0 if job.may_empty else len(spans)
    if job.cap < np.inf:
        job.state[_LARGEST] = turn_away(
            spans, turn, nodes, targets, job.shifts, own, totals,
            job.cap, job.state[_LARGEST], job.arriving, job.queue,
        )  # fmt: skip
    for run in range(guarded):
        for at in _span(spans, run, turn):
            leaving[labels[nodes[at]]] += own[nodes[at], SIZE]
    for run in range(guarded):
        for at in _span(spans, run, turn):
            if leaving[labels[nodes[at]]] == totals[labels[nodes[at]], SIZE]:
                targets[at] = -1
    for run in range(len(spans)):
        kept = spans[run, turn, 0]
        for at in _span(spans, run, turn):
            if guarded:
                leaving[labels[nodes[at]]] = 0
            if targets[at] < 0:
                activated[nodes[at]] = 1
            nodes[kept], targets[kept] = nodes[at], targets[at]
            kept += targets[at] >= 0
        spans[run, turn, 1] = kept - spans[run, turn, 0]


@helper
def _mark(job: Job, run: int, turn: int) -> None:
    labels, nodes, sources = job.labels, job.nodes, job.sources
    for at in _span(job.spans, run, turn):
        node = np.uint32(nodes[at])
        sources[at], labels[node] = labels[node], ~np.int32(at)


@helper
def _weigh(job: Job, run: int, turn: int) -> None:
    """The inner weight that each mover takes away and brings. It activates its neighbours."""
    offsets, indices, weights = job.offsets, job.indices, job.weights
    own, labels = job.own, job.labels
    nodes, sources, targets, shifts = job.nodes, job.sources, job.targets, job.shifts
    activated, anywhere = job.active[1 - int(job.state[_SIDE])], job.anywhere
    weighted, spare = len(weights) > 0, np.uint64(len(labels) + _LINE * (run + 1))
    far = np.uint64(len(labels) > CACHED_NODES)
    last = np.uint64(job.spans[run, turn, 0] + job.spans[run, turn, 1])
    for at in _span(job.spans, run, turn):
        if at + np.uint64(6) < last:
            ahead = np.uint32(nodes[at + np.uint64(6)])
            prefetch(indices, offsets[ahead])
            prefetch(weights, offsets[ahead] * weighted)
            ahead = np.uint32(nodes[at + np.uint64(3)])
            for entry in range(
                np.uint64(offsets[ahead]), np.uint64(offsets[ahead + np.uint32(1)]) * far
            ):
                prefetch(labels, indices[entry])
        node, source, target = np.uint32(nodes[at]), sources[at], targets[at]
        lost = won = own[node, INNER]
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + np.uint32(1)])):
            neighbour = np.uint64(np.uint32(indices[entry]))
            label = labels[neighbour]
            moves = label < 0
            place = pick(moves, np.uint64(np.uint32(~label)), at)
            was, now = pick(moves, sources[place], label), pick(moves, targets[place], label)
            # An edge counts from both ends. A neighbour that moves too adds its own end itself.
            weight = (weights[entry] if weighted else 1.0) * (2 - moves)
            lost += weight * (was == source)
            won += weight * (now == target)
            activated[pick(anywhere | (now != target), neighbour, spare)] = 1
        shifts[at, 0], shifts[at, 1] = lost, won


@helper
def _make(job: Job, stripe: int, turn: int, undo: bool) -> None:
    """Make a batch's moves, or undo them, in one stripe of the clusters and one of the runs."""
    spans, nodes, own, labels, totals = job.spans, job.nodes, job.own, job.labels, job.totals
    ends, shifts, hints, formula = (job.sources, job.targets), job.shifts, job.hints, job.formula
    k, runs, stripes = len(totals), len(spans), int(job.state[_STRIPES])
    low, high = k * stripe // stripes, k * (stripe + 1) // stripes
    for side in range(2):
        clusters, way = ends[side], 1.0 if side != undo else -1.0
        for run in range(runs):
            for at in _span(spans, run, turn):
                ahead = clusters[min(at + np.uint64(12), np.uint64(len(nodes) - 1))]
                prefetch(totals, 3 * ahead + VOLUME)
                prefetch(hints, ahead)
                cluster = np.uint32(clusters[at])
                if (low <= cluster) & (cluster < high):
                    node = np.uint32(nodes[at])
                    totals[cluster, INNER] += way * shifts[at, side]
                    totals[cluster, VOLUME] += way * own[node, VOLUME]
                    totals[cluster, SIZE] += way * own[node, SIZE]
                    hints[cluster] = totals[cluster, VOLUME] if formula.slope else np.nan
    for side in range(0 if formula.slope else 2):
        clusters = ends[side]
        for run in range(runs):
            for at in _span(spans, run, turn):
                cluster = np.uint32(clusters[at])
                if (low <= cluster) & (cluster < high) and np.isnan(hints[cluster]):
                    hints[cluster] = _term_of(formula, totals, cluster)
    clusters = job.sources if undo else job.targets
    for run in range(runs * stripe // stripes, runs * (stripe + 1) // stripes):
        for at in _span(spans, run, turn):
            labels[np.uint32(nodes[at])] = clusters[at]


@helper
def _term_of(formula: Formula, totals: Any, cluster: int) -> float:
    return term(formula, totals[cluster, INNER], totals[cluster, VOLUME], totals[cluster, SIZE])


@helper
def _sum_terms(job: Job, task: int, is_first: bool) -> None:
    """The sum of some clusters' terms, and of their magnitudes."""
    totals, hints, formula, value, magnitude = job.totals, job.hints, job.formula, 0.0, 0.0
    k, tasks = len(totals), len(job.sums)
    for cluster in range(k * task // tasks, k * (task + 1) // tasks):
        each = _term_of(formula, totals, cluster) if is_first or formula.slope else hints[cluster]
        if is_first:
            hints[cluster] = totals[cluster, VOLUME] if formula.slope else each
        value, magnitude = value + each, magnitude + abs(each)
    job.sums[task, 0], job.sums[task, 1] = value, magnitude
