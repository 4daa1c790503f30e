"""The clock, peak memory, copy bandwidth and the names of the hardware. They need Linux."""

import ctypes
import gc
import os
import platform
import re
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
import psutil

from benchmarks.model import ROOT, Row
from gpumod.backend import Backend
from gpumod.backend.selection import describe_devices
from gpumod.runtime.resources import usable_cores
from gpumod.runtime.threads import parallel_map, slices

_LIBRARIES = """numpy scipy numba pyarrow cupy faiss sklearn igraph networkit pynndescent pylibraft
    flash_kmeans torch"""

_COPY_BYTES = 1 << 30  # far more than any cache holds
_COPIES = 7
_POLL_SECONDS = 0.005


def wait(backend: Backend) -> None:
    """Wait for every stream of the GPU, since a peer may queue work on one of its own."""
    if not backend.on_host:
        backend.xp.cuda.Device().synchronize()


def timed(backend: Backend, call: Callable[[], Any], calls: int = 1) -> tuple[float, Any]:
    """The mean seconds of some calls in a row, and what the last returned."""
    wait(backend)
    start = time.perf_counter()
    for _ in range(calls):
        output = call()
    wait(backend)
    return (time.perf_counter() - start) / calls, output


def copy_bandwidth(backend: Backend, scale: float = 1.0) -> float:
    """Bytes read plus bytes written a second, in the quickest of several large copies."""
    source = backend.uniform(1 + int(_COPY_BYTES * min(scale, 1)) // 4, 0, np.float32)
    target = source.copy()
    cores = usable_cores()
    parts = slices(len(source), -(-len(source) // cores) if backend.on_host else len(source))

    def copy() -> None:
        parallel_map(lambda part: backend.xp.copyto(target[part], source[part]), parts)

    return 2 * source.nbytes / min(timed(backend, copy)[0] for _ in range(_COPIES))


def peak_memory(backend: Backend) -> AbstractContextManager[Callable[[], int]]:
    gc.collect()
    return _resident_peak() if backend.on_host else _pool_peak(backend.xp)


@contextmanager
def _resident_peak() -> Iterator[Callable[[], int]]:
    """By the kernel's high-water mark, which sees what C and C++ libraries allocate too."""

    def mark() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    # Memory that an allocator kept from the warm-up would be reused unseen.
    ctypes.CDLL(None).malloc_trim(0)
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")  # lowers the mark to what is resident now
    start = mark()
    yield lambda: max(0, mark() - start)


@contextmanager
def _pool_peak(cupy: Any) -> Iterator[Callable[[], int]]:
    pool = cupy.get_default_memory_pool()
    used = [pool.used_bytes()]

    class Watch(cupy.cuda.MemoryHook):
        name = "peak"

        def malloc_postprocess(self, **allocation: Any) -> None:
            used.append(pool.used_bytes())

    with Watch():
        yield lambda: max(used) - used[0]


@contextmanager
def children_peak() -> Iterator[Callable[[], int]]:
    """The resident memory of child processes, by polling."""
    seen, done = [0], Event()

    def poll() -> None:
        while not done.wait(_POLL_SECONDS):
            with suppress(psutil.Error):  # a child has just ended
                seen.append(sum(child.memory_info().rss for child in psutil.Process().children()))

    Thread(target=poll, daemon=True).start()
    try:
        yield lambda: max(seen)
    finally:
        done.set()


def hardware(backend: Backend) -> str:
    if not backend.on_host:
        facts = describe_devices()
        return f"{facts[backend.name]}, driver for {facts['driver']}"
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    limits = [f"{key}={value}" for key, value in os.environ.items() if key.endswith("_NUM_THREADS")]
    cores = f"{usable_cores()} cores"
    return ", ".join([names[0] if names else platform.machine(), cores, *sorted(limits)])


def versions() -> Row:
    """Of Python, gpumod, and the libraries that this process has loaded."""
    loaded = {name: sys.modules[name] for name in _LIBRARIES.split() if name in sys.modules}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    own = {"python": platform.python_version(), "gpumod": project["version"]}
    return own | {name: str(module.__version__) for name, module in loaded.items()}
