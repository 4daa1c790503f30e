"""What the benchmarks use of CuPy beyond gpumod's own needs: events, hooks and solvers."""

import sys
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from scipy.sparse import linalg

from tests.emulation.arrays import ndarray, unwrap, upload
from tests.emulation.machine import Stream, machine
from tests.emulation.stand_in import cupy


class Event:
    """Work is done at once, so an event is the time at which it was recorded."""

    def record(self):
        self._seconds = time.perf_counter()


def get_elapsed_time(start_event, end_event):
    return 1e3 * (end_event._seconds - start_event._seconds)


class MemoryHook:
    def __enter__(self):
        allocate = machine.allocate

        def watched(owner):
            allocate(owner)
            self.malloc_postprocess(size=owner.nbytes)

        self._patch = patch.object(machine, "allocate", watched)
        self._patch.start()

    def __exit__(self, *error):
        self._patch.stop()


def _get(array, *arguments, fetch=ndarray.get, **options):
    """As in CuPy, it is the stream that a fetch waits for."""
    machine.syncs -= 1
    Stream(null=True).synchronize()
    return fetch(array, *arguments, **options)


def linear_operator(shape, matvec, rmatvec=None, matmat=None, dtype=None):
    def on_host(apply):
        return lambda block: apply(upload(block)).get()

    return linalg.LinearOperator(shape, on_host(matvec), matmat=on_host(matmat), dtype=dtype)


def eigsh(a, k=6, *, which="LM", v0=None, ncv=None, maxiter=None, tol=0):
    return tuple(map(upload, linalg.eigsh(a, k, which=which, v0=unwrap(v0), ncv=ncv, tol=tol)))


def lobpcg(A, X, B=None, M=None, Y=None, tol=None, maxiter=None):
    return tuple(map(upload, linalg.lobpcg(A, unwrap(X), tol=tol, maxiter=maxiter)))


_SOLVERS = "cupyx.scipy.sparse.linalg"


@contextmanager
def instrumented():
    """Add these to the installed stand-in. SciPy does the solvers' sums."""
    with ExitStack() as stack:
        for member in (Event, get_elapsed_time, MemoryHook):
            stack.enter_context(patch.object(cupy.cuda, member.__name__, member, create=True))
        stack.enter_context(patch.object(ndarray, "get", _get))
        solvers = SimpleNamespace(LinearOperator=linear_operator, eigsh=eigsh, lobpcg=lobpcg)
        sys.modules[_SOLVERS] = solvers
        stack.callback(sys.modules.pop, _SOLVERS)
        yield
