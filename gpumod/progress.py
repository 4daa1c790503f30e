"""The phases of a run: their timings, and telling a listener of them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# Called with a phase and a detail: "" as the phase starts, then news such as "residual 3e-03".
Listener: TypeAlias = Callable[[str, str], None]


class Phases:
    """Times each phase of one run, and passes its news on."""

    def __init__(
        self, listener: Listener | None = None, wait: Callable[[], None] = lambda: None
    ) -> None:
        self.timings: dict[str, float] = {}
        self._listener = listener
        self._wait = wait  # for the device, so that queued work counts in its own phase
        self._current = ""

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._current = name
        self.note("")
        start = time.perf_counter()
        yield
        self._wait()
        self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start

    def note(self, detail: str) -> None:
        if self._listener is not None:
            self._listener(self._current, detail)
