"""Threads that share the short phases of one compiled call.

Handing work to Python's pool takes tens of microseconds, which is as long as a phase of local
moving. So the threads enter compiled code once. One leads: it posts each phase's tasks on a board,
and takes its share. Each thread begins at its own place among the tasks, so that it meets the same
data in every phase, and then takes whatever is left. The leader waits only for tasks that have been
taken, so it needs no helper to turn up, and a busy machine cannot stall it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpumod.backend.compiled.atomics import atomic_add, atomic_load, exchange_if, offer_core
from gpumod.backend.compiled.jit import helper
from gpumod.runtime.threads import pool_size, start_helpers

# The board's counters lie a cache line apart. After them comes the last round that took each task.
_POSTED, _DONE, _JOINED, _TAKEN = 0, 8, 16, 24
MOST_TASKS = 1023

# A posting is one word: the round, then the phase, then the number of tasks.
_TASK_BITS, _PHASE_BITS = 10, 4
DISMISSED = -1

# A level gets a thread for each so many entries. With fewer, waking one costs more than it gives.
_THREAD_ENTRIES = 1 << 14

SHARED_ENTRIES = 1 << 12  # a phase with fewer is done by the leader alone

# A call comes back after so many entries, since Python cannot act on Ctrl-C before it does.
CALL_ENTRIES = 1 << 25

_SPINS = 256  # looks at the board between two offers of the core to other threads


def team_size(entries: int) -> int:
    return min(pool_size(), entries // _THREAD_ENTRIES) if entries > _THREAD_ENTRIES else 1


def run_team(work: Callable[..., Any], size: int, *arguments: Any) -> Any:
    """Call `work(leads, board, *arguments)` on each thread, and return what the leader does."""
    board = np.zeros(_TAKEN + MOST_TASKS * (size > 1), np.int64)
    try:
        start_helpers(partial(work, False, board, *arguments), size - 1)
        return work(True, board, *arguments)
    finally:
        board[_POSTED] = DISMISSED


@helper
def join(board: Any) -> int:
    """For a helper: its number in the team. The leader's is 0."""
    return atomic_add(board, _JOINED, 1) + 1


@helper
def post(board: Any, phase: int, tasks: int) -> int:
    before = atomic_load(board, _POSTED)
    posting = ((_round(before) + 1 << _PHASE_BITS) + phase << _TASK_BITS) + tasks
    atomic_add(board, _DONE, -atomic_load(board, _DONE))
    exchange_if(board, _POSTED, before, posting)
    return posting


@helper
def _round(posting: int) -> int:
    return posting >> _PHASE_BITS + _TASK_BITS


@helper
def unpack(posting: int) -> tuple[int, int]:
    """Its phase and its number of tasks."""
    return posting >> _TASK_BITS & (1 << _PHASE_BITS) - 1, posting & MOST_TASKS


@helper
def task_at(turn: int, tasks: int, member: int, threads: int) -> int:
    """A thread tries its own stretch of the tasks, and then the others' from their far ends."""
    first, last = tasks * member // threads, tasks * (member + 1) // threads
    return first + turn if first + turn < last else (last - 1 - turn + tasks) % tasks


@helper
def take(board: Any, posting: int, task: int) -> bool:
    """A round ends only when all its tasks are taken, so a late thread can take none of them."""
    last = atomic_load(board, _TAKEN + task)
    return last < _round(posting) and exchange_if(board, _TAKEN + task, last, _round(posting))


@helper
def finish(board: Any, tasks: int) -> None:
    if tasks:
        atomic_add(board, _DONE, tasks)


@helper
def await_posting(board: Any, last: int) -> int:
    """For a helper: the posting after this one, or `DISMISSED`."""
    while True:
        for _ in range(_SPINS):
            posting = atomic_load(board, _POSTED)
            if posting != last:
                return posting
        offer_core()


@helper
def await_phase(board: Any, tasks: int) -> None:
    """Wait until this many tasks of the phase are done."""
    while True:
        for _ in range(_SPINS):
            if atomic_load(board, _DONE) >= tasks:
                return
        offer_core()
