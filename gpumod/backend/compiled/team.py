"""Threads that share the short phases of one compiled call.

Handing work to Python's pool takes tens of microseconds, which is as long as a phase of local
moving. So the threads enter compiled code once. One leads: it posts each phase's tasks on a board,
and takes its share. The others take tasks as they appear. The leader waits only for tasks that have
been taken, so it needs no helper to turn up, and a busy machine cannot stall it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpumod.backend.compiled.atomics import atomic_add, atomic_load, exchange_if, offer_core
from gpumod.backend.compiled.jit import helper
from gpumod.runtime.threads import pool_size, start_helpers

# The board's counters lie a cache line apart.
_LEFT, _DONE, PHASE, TASKS = 0, 8, 16, 17
_BOARD = 24

DISMISSED = -1
_NONE_LEFT = -2

# A level gets a thread for each so many entries. With fewer, waking one costs more than it gives.
_THREAD_ENTRIES = 1 << 14

_SPINS = 256  # looks at the board between two offers of the core to other threads


def team_size(entries: int) -> int:
    return max(1, min(pool_size(), entries // _THREAD_ENTRIES))


def run_team(work: Callable[..., Any], size: int, *arguments: Any) -> Any:
    """Call `work(leads, board, *arguments)` on each thread, and return what the leader does."""
    board = np.zeros(_BOARD, np.int64)
    try:
        start_helpers(partial(work, False, board, *arguments), size - 1)
        return work(True, board, *arguments)
    finally:
        board[_LEFT] = DISMISSED


@helper
def post(board: Any, phase: int, tasks: int) -> None:
    board[PHASE], board[TASKS] = phase, tasks
    atomic_add(board, _DONE, -atomic_load(board, _DONE))
    atomic_add(board, _LEFT, tasks)


@helper
def take(board: Any) -> int:
    """A task of the phase that is posted, or a negative number if there is none."""
    while True:
        left = atomic_load(board, _LEFT)
        if left <= 0:
            return DISMISSED if left < 0 else _NONE_LEFT
        if exchange_if(board, _LEFT, left, left - 1):
            return board[TASKS] - left


@helper
def await_task(board: Any) -> int:
    """For a helper: its next task, or `DISMISSED`."""
    while True:
        for _ in range(_SPINS):
            task = take(board)
            if task != _NONE_LEFT:
                return task
        offer_core()


@helper
def finish(board: Any) -> None:
    atomic_add(board, _DONE, 1)


@helper
def await_phase(board: Any) -> None:
    """For the leader: wait until the tasks that helpers took are done."""
    while True:
        for _ in range(_SPINS):
            if atomic_load(board, _DONE) == board[TASKS]:
                return
        offer_core()
