"""Our own pool of threads, for work that releases the GIL. Unlike OpenMP's, it survives a fork."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import count
from typing import Any, TypeVar

from gpumod.runtime.progress import Countdown, Phases
from gpumod.runtime.resources import usable_cores

_SHARED_NUMBERS = 1 << 17

# For each thread. The threads wait for each other at a note, which then costs little.
_ITEMS_A_NOTE = 32

Item = TypeVar("Item")
Output = TypeVar("Output")


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def pool_size() -> int:
    return _pool(os.getpid())[1]


def start_helpers(work: Callable[[], Any], count: int) -> None:
    """Have this many of the pool's threads call `work` when they can. Nobody waits for them."""
    for _ in range(count):
        _pool(os.getpid())[0].submit(work)


def parallel_map(
    work: Callable[[Item], Output], items: Sequence[Item], numbers: float = math.inf
) -> list[Output]:
    """`work` on each item, in order. Items never depend on the core count, so neither do sums.

    If it touches only so few `numbers` in all, no other thread is woken.
    """
    if len(items) < 2 or numbers < _SHARED_NUMBERS:
        return [work(item) for item in items]
    pool, cores = _pool(os.getpid())
    results: list[Any] = [None] * len(items)
    tickets, abandoned = count(), False

    def take_turns() -> None:
        while not abandoned and (at := next(tickets)) < len(items):
            results[at] = work(items[at])

    # The caller works too, so a busy pool only means less help.
    helpers = [pool.submit(copy_context().run, take_turns) for _ in items[1:cores]]
    try:
        take_turns()
    finally:
        abandoned = True  # after an error or Ctrl-C, no further item is begun
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def parallel_with_progress(
    work: Callable[[Item], None], items: Sequence[Item], phases: Phases
) -> None:
    """`work` on each item, for items that take equally long, and a fraction of a second each."""
    countdown = Countdown(phases, len(items))
    for some in slices(len(items), _ITEMS_A_NOTE * pool_size()):
        parallel_map(work, items[some])
        countdown.advance(some.stop - some.start)


@cache
def _pool(process: int) -> tuple[ThreadPoolExecutor, int]:
    """One pool a process: a forked child inherits the pool but not its threads."""
    cores = usable_cores()
    return ThreadPoolExecutor(cores, thread_name_prefix="gpumod"), cores
