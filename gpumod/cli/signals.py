"""Stopping promptly and cleanly.

A Python handler runs only once a native call has returned, which can take minutes. So while there
is nothing to clean up there is no handler, and the system ends the process. Handlers exist only
while outputs are being written.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gpumod.io import Outputs

_SIGPIPE = getattr(signal, "SIGPIPE", None)  # Windows has neither this nor SIGHUP


def _stops() -> list[int]:
    """The signals that end a job, less any that the caller had us ignore, as nohup does."""
    numbers = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGPIPE"))
    return [number for number in numbers if number and signal.getsignal(number) != signal.SIG_IGN]


def stop_at_once() -> None:
    """Undo Python's handling of Ctrl-C and of a closed pipe."""
    for number in filter(None, (*_stops(), _SIGPIPE)):
        signal.signal(number, signal.SIG_DFL)
    if os.getpid() == 1:
        _continue_as_a_child()


def _continue_as_a_child() -> None:
    """A container's first process is spared unhandled signals, so it stays to pass them on."""
    if not (child := os.fork()):
        return
    for number in _stops():
        signal.signal(number, lambda number, _: os.kill(child, number))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    sys.exit(status if status >= 0 else 128 - status)


@contextmanager
def guarded_outputs() -> Iterator[Outputs]:
    """`Outputs` whose hidden files are removed or renamed, all of them, before a signal acts."""
    received: list[int] = []
    writing = True

    def hold(number: int, _: object) -> None:
        nonlocal writing
        received.append(number)
        if writing and number != _SIGPIPE:  # a closed pipe also raises BrokenPipeError
            writing = False
            raise KeyboardInterrupt

    handlers = {number: signal.getsignal(number) for number in _stops()}
    try:
        with Outputs() as outputs:
            try:
                for number in handlers:
                    signal.signal(number, hold)
                yield outputs
            finally:
                writing = False
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[-1])
