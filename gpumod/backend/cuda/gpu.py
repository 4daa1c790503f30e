"""One GPU, as the CUDA steps see it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.graphs import Backend
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.launcher import Launcher, ceil_div

# Where rows are long, a block gets fewer of them, so that it walks about this many entries.
_BLOCK_ENTRIES = 4096


class Gpu(Backend):
    """A GPU's memory, stream and launcher. It holds no device memory itself."""

    on_host = False

    def __init__(self, cupy: Any, index: int) -> None:
        self.name = f"cuda:{index}"
        self.xp = cupy
        self.index = index
        self.launch = Launcher(cupy, index)
        self.processors: int = cupy.cuda.Device(index).attributes["MultiProcessorCount"]

    def active(self) -> AbstractContextManager[Any]:
        return self.xp.cuda.Device(self.index)

    def asarray(self, array: Any, dtype: DTypeLike | None = None) -> Array:
        with self.active():
            return self.xp.asarray(array, dtype, order="C")

    def to_host(self, array: Array) -> np.ndarray:
        with self.active():
            return self.xp.asnumpy(array)

    def synchronize(self) -> None:
        with self.active():
            self.xp.cuda.get_current_stream().synchronize()

    def free_memory(self) -> int:
        with self.active():
            pool = self.xp.get_default_memory_pool()
            free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
            limit = pool.get_limit()  # 0 for none
            return int(min(free, max(0, limit - pool.used_bytes())) if limit else free)

    def dense(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        """An array of this GPU as a kernel reads it. Unlike `asarray`, it never uploads."""
        return self.xp.ascontiguousarray(array, dtype)

    def each_row(self, name: str, offsets: Array, entries: int, *arguments: Any) -> None:
        """Queue a kernel that walks rows by kernels/rows.cuh."""
        rows = len(offsets) - 1
        blocks = max(ceil_div(rows, constant("rows.cuh", "BLOCK_ROWS")), entries // _BLOCK_ENTRIES)
        self.launch(name, (min(blocks, rows),), offsets, rows, *arguments)


Step = TypeVar("Step", bound=Callable[..., Any])


def on_gpu(step: Step) -> Step:
    """The step as a method that runs on its own GPU, whichever is current."""

    @wraps(step)
    def method(gpu: Gpu, *arguments: Any, **named: Any) -> Any:
        with gpu.active():
            return step(gpu, *arguments, **named)

    return cast(Step, method)
