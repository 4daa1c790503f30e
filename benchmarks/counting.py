"""What a call asks of a GPU: its operations, and the times that the host waits for it.

CuPy has no counter of either. benchmarks/README.md says what these counts see and what they miss.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from gpumod.backend import Backend
from gpumod.backend.cuda.catalogue import Kernel
from gpumod.backend.cuda.launcher import Launcher

_OPERATORS = "add sub mul truediv floordiv mod pow lshift rshift and or xor"
_IN_PLACE = ["__setitem__", "fill", "set", "sort", *(f"__i{name}__" for name in _OPERATORS.split())]


@contextmanager
def around_launches(around: Callable[[str, Callable[[], None]], None]) -> Iterator[None]:
    """Hand each launch of ours to `around`, as the kernel's name and a call that queues it."""
    launch = Launcher._launch  # every launch ends here, that of a bound kernel too

    def watched(launcher: Launcher, kernel: Kernel, grid: tuple[int, ...], *rest: Any) -> None:
        queue = partial(launch, launcher, kernel, grid, *rest)
        return around(kernel.name, queue) if all(grid) else queue()

    with patch.object(Launcher, "_launch", watched):
        yield


@contextmanager
def counted(backend: Backend) -> Iterator[dict[str, int]]:
    """The counts so far. `operations` includes `launches`, which are ours."""
    cupy, counts = backend.xp, {"operations": 0, "launches": 0, "waits": 0}
    within = 0  # wrapped calls, whose own allocations and inner calls are not operations

    def add(count: str) -> None:
        counts[count] += count != "operations" or not within

    def wrapped(function: Callable[..., Any], *counted_as: str) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            nonlocal within
            for count in counted_as:
                add(count)
            within += 1
            try:
                return function(*arguments, **named)
            finally:
                within -= 1

        return call

    class NewArrays(cupy.cuda.MemoryHook):
        name = "new arrays"

        def malloc_postprocess(self, **allocation: Any) -> None:
            add("operations")

    watched = [
        (cupy, "empty"),  # it allocates, and writes nothing
        (cupy, "empty_like"),
        (cupy.cuda.Stream, "synchronize", "waits"),  # every fetch from the GPU ends in this
        *((cupy.ndarray, name, "operations") for name in _IN_PLACE),
    ]
    with ExitStack() as stack:
        for owner, name, *counted_as in watched:
            function = wrapped(getattr(owner, name), *counted_as)
            stack.enter_context(patch.object(owner, name, function))
        stack.enter_context(NewArrays())
        stack.enter_context(
            around_launches(lambda name, queue: wrapped(queue, "operations", "launches")())
        )
        yield counts
