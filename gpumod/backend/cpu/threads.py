"""Row slices of an array, worked on by all cores. NumPy and SciPy release the GIL in them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


def slices(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def parallel_map(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """`work` on each item, in order. Items never depend on the core count, so neither do sums."""
    if len(items) < 2:
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the pool but not its threads."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(cores, thread_name_prefix="gpumod")
