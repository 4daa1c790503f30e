"""Where a call on the CPU spends the time that more cores, or a GPU, would not save."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter
from typing import Any
from unittest.mock import patch

from benchmarks.model import Row
from gpumod.backend import Csr, Level
from gpumod.backend.cuda.gpu import LEVEL_ENTRIES
from gpumod.backend.host import compiled_backend
from gpumod.runtime import threads

# The steps that a GPU runs on a level that is large enough to stay there.
_ON_LEVELS = (
    "move_nodes", "group_nodes", "contract", "tally", "components", "inside_weights",
    "inside_clusters",
)  # fmt: skip
_ON_ARRAYS = ("neighbour_sums", "group_sums", "segment_sums", "entry_rows", "product")

Span = tuple[float, float]


def covered(spans: list[Span], start: float, end: float) -> float:
    """The seconds from start to end that lie in at least one of these spans."""
    seconds = 0.0
    for first, last in sorted(spans):
        seconds += max(0.0, min(last, end) - max(first, start))
        start = max(start, last)
    return seconds


def _recorded(work: Callable[..., Any], spans: list[Span], counts: Callable[..., bool]) -> Any:
    def call(*arguments: Any, **named: Any) -> Any:
        began = perf_counter()
        try:
            return work(*arguments, **named)
        finally:
            if counts(*arguments):
                spans.append((began, perf_counter()))

    return call


def _is_large(first: Any, *_: Any) -> bool:
    first = first.links if isinstance(first, Level) else first
    return not isinstance(first, Csr) or first.entries >= LEVEL_ENTRIES


@contextmanager
def shares() -> Iterator[Row]:
    """On leaving: `one_thread`, a share of the time, and `outside_steps`, in seconds.

    The second includes array expressions between the steps, which a GPU would run too.
    """
    figures: Row = {}
    helping: list[Span] = []
    in_steps: list[Span] = []
    pool, backend = threads._pool(os.getpid())[0], compiled_backend()
    submit = pool.submit

    def watched(work: Callable[..., Any], *arguments: Any) -> Any:
        return submit(_recorded(work, helping, lambda *_: True), *arguments)

    with ExitStack() as stack:
        stack.enter_context(patch.object(pool, "submit", watched))
        for name in _ON_LEVELS + _ON_ARRAYS:
            step = _recorded(getattr(backend, name), in_steps, _is_large)
            stack.enter_context(patch.object(backend, name, step))
        start = perf_counter()
        yield figures
        end = perf_counter()
    figures["one_thread"] = 1 - covered(helping, start, end) / (end - start)
    figures["outside_steps"] = end - start - covered(in_steps, start, end)


def keep_to_one_core() -> None:
    """For the rest of this process, which runs a single row."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    threads._pool.cache_clear()
