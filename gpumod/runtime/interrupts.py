"""Holding Ctrl-C back from code that would lose it, or that it would leave broken.

Python drops an exception that is raised in a finalizer or in a callback from C. And a package whose
import was interrupted may never load again in that process.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType


@dataclass
class _Hold:
    """Takes a signal handler's place."""

    handler: Callable[[int, FrameType | None], object]
    pending: bool = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.pending = True

    def release(self) -> None:
        if self.pending:
            self.pending = False
            self.handler(signal.SIGINT, None)


@contextmanager
def holding_ctrl_c() -> Iterator[None]:
    """Ctrl-C acts when the outermost such block ends, or at `heed_ctrl_c`."""
    handler = _handler()
    if not callable(handler) or isinstance(handler, _Hold):
        yield
        return
    signal.signal(signal.SIGINT, hold := _Hold(handler))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        hold.release()


def heed_ctrl_c() -> None:
    """Mark a place where it is safe to stop."""
    if isinstance(hold := _handler(), _Hold):
        hold.release()


def _handler() -> object:
    """Only the main thread is ever interrupted."""
    is_main = threading.current_thread() is threading.main_thread()
    return signal.getsignal(signal.SIGINT) if is_main else None
