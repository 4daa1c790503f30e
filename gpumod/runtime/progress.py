"""The phases of a run: their timings, and telling a listener of them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# Called with a phase and a detail: "" as the phase starts, then news such as "residual 3e-03".
Listener: TypeAlias = Callable[[str, str], None]

_running: ContextVar["Phases | None"] = ContextVar("phases", default=None)


def announce(notice: str) -> None:
    """Say why the running phase will take unusually long, once a run."""
    if (phases := _running.get()) and notice not in phases.announced:
        phases.announced.add(notice)
        phases.note(Notice(notice))


def report(detail: str) -> None:
    """Say how far the running phase has come."""
    if phases := _running.get():
        phases.note(detail)


class Notice(str):
    """A detail that even a quiet log must show."""


class Phases:
    """Times each phase of one run, and passes its news on."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.timings: dict[str, float] = {}
        self._listener = listener
        self.wait: Callable[[], None] = lambda: None  # for a phase that reads nothing back
        self.announced: set[str] = set()
        self._current = ""

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """A phase may come again, or inside another. Each second counts for one of them."""
        outer, self._current = self._current, name
        if name not in self.timings:
            self.timings[name] = 0.0
            self.note("")
        start, token = time.perf_counter(), _running.set(self)
        try:
            yield
            self.wait()
        finally:
            _running.reset(token)
            seconds, self._current = time.perf_counter() - start, outer
            self.timings[name] += seconds
            if outer:
                self.timings[outer] -= seconds

    def note(self, detail: str) -> None:
        if self._listener is not None:
            self._listener(self._current, detail)


class Countdown:
    """Reports how much of a long piece of work is done, and about how long the rest will take."""

    def __init__(self, phases: Phases, total: int) -> None:
        self._phases, self._total, self._done = phases, total, 0
        self._since, self._untimed = time.monotonic(), 0

    def advance(self, more: int) -> None:
        """The first part may include compiling, so later estimates leave it out."""
        is_first, now = not self._done, time.monotonic()
        self._done += more
        if left := self._total - self._done:
            seconds = left * (now - self._since) / (self._done - self._untimed)
            self._phases.note(f"{100 * self._done // self._total}%, about {_roughly(seconds)} left")
        if is_first:
            self._since, self._untimed = now, more


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


@contextmanager
def listening(progress: bool | Listener) -> Iterator[Listener | None]:
    """The listener that `progress` asks for. True shows the phases on standard error."""
    if callable(progress) or not progress:
        yield progress or None
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_interactive:
        yield _PlainLines()
        return
    text = TextColumn("{task.description:<10} {task.fields[detail]}", markup=False)
    columns = (SpinnerColumn(finished_text="✓"), TimeElapsedColumn(), text)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:

        def show(phase: str, detail: str) -> None:
            if detail:
                display.update(display.task_ids[-1], detail=detail)
                return
            if display.tasks:
                display.update(display.task_ids[-1], completed=1)
            display.add_task(phase, total=1, detail="")

        yield show


class _PlainLines:
    """For a log: a line as each phase starts, and its news now and then."""

    _QUIET_SECONDS = 10

    def __init__(self) -> None:
        self._start = self._last = time.monotonic()

    def __call__(self, phase: str, detail: str) -> None:
        now = time.monotonic()
        if not detail or isinstance(detail, Notice) or now - self._last > self._QUIET_SECONDS:
            self._last = now
            print(f"[{now - self._start:6.1f} s] {phase} {detail}".rstrip(), file=sys.stderr)
