"""One card, as the CUDA steps see it."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.base import Backend
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.launcher import Launcher, ceil_div
from gpumod.backend.structures import Array

# Where rows are long, a block gets fewer of them, so that it walks about this many entries.
_BLOCK_ENTRIES = 4096


class Card(Backend):
    """A card's memory, stream and launcher. It holds no device memory itself."""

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
        """An array of this card as a kernel reads it. Unlike `asarray`, it never uploads."""
        return self.xp.ascontiguousarray(array, dtype)

    def each_row(self, name: str, offsets: Array, entries: int, *arguments: Any) -> None:
        """Queue a kernel that walks rows by kernels/rows.cuh."""
        rows = len(offsets) - 1
        blocks = max(ceil_div(rows, constant("rows.cuh", "BLOCK_ROWS")), entries // _BLOCK_ENTRIES)
        self.launch(name, (min(blocks, rows),), offsets, rows, *arguments)
