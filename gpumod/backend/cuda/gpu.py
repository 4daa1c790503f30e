"""One GPU, as the CUDA steps see it."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Backend, Csr
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.launcher import Launcher, ceil_div
from gpumod.backend.host import COMPILED_WORK, host_backend

# Where rows are long, a block gets fewer of them, so that it walks about this many entries.
_BLOCK_ENTRIES = 4096

# A level with fewer entries is done on the host in less time than its launches would take.
LEVEL_ENTRIES = 1 << 16

# CuPy's `asarray` does not wait, but it stages the whole array in pinned memory, rounded up to a
# power of two, and keeps that memory. So it gets only arrays up to this size.
_STAGED_BYTES = 1 << 24

# Several arrays come down as one if they are this small together, as a level for the host is.
_JOINED_BYTES = 1 << 23


class Gpu(Backend):
    """A GPU's memory, stream and launcher. It holds no device memory itself."""

    on_host = False
    roomier = "a larger GPU or device cpu"
    serial_sparse = False

    def __init__(self, cupy: Any, index: int) -> None:
        self.name = f"cuda:{index}"
        self.xp = cupy
        self.index = index
        self.launch = Launcher(cupy, index)
        self.processors: int = cupy.cuda.Device(index).attributes["MultiProcessorCount"]

    @property
    def csr_array(self) -> type:
        return import_module("cupyx.scipy.sparse").csr_array

    def product_dtype(self, dtype: DTypeLike) -> np.dtype:
        """With CUPY_TF32 set, CuPy multiplies float32 matrices with 10 of their 23 bits."""
        return np.dtype(np.float64 if int(os.environ.get("CUPY_TF32") or 0) > 0 else dtype)

    def active(self) -> AbstractContextManager[Any]:
        return self.xp.cuda.Device(self.index)

    def asarray(self, array: Any, dtype: DTypeLike | None = None) -> Array:
        with self.active():
            if hasattr(array, "__cuda_array_interface__"):
                return self.xp.asarray(array, dtype, order="C")
            host = np.asarray(array, dtype, order="C")
            host = host.astype(host.dtype.newbyteorder("="), copy=False)
            if host.nbytes <= _STAGED_BYTES:
                return self.xp.asarray(host)
            uploaded = self.xp.empty(host.shape, host.dtype)
            uploaded.set(host)
            return uploaded

    def to_host(self, array: Array) -> np.ndarray:
        with self.active():
            return self.xp.asnumpy(array)

    def download(self, *arrays: Array) -> list[np.ndarray]:
        sizes = [array.nbytes for array in arrays]
        if len(arrays) < 2 or sum(sizes) > _JOINED_BYTES:
            return super().download(*arrays)
        with self.active():
            joined = self.xp.concatenate([self.dense(x).ravel().view(np.uint8) for x in arrays])
        parts = np.split(self.to_host(joined), np.cumsum(sizes[:-1]))
        return [  # copied, and so aligned
            part.copy().view(array.dtype).reshape(array.shape)
            for part, array in zip(parts, arrays, strict=True)
        ]

    def for_level(self, entries: int, finest: bool = False) -> Backend:
        if entries >= LEVEL_ENTRIES:
            return self
        return host_backend(entries if finest else max(entries, COMPILED_WORK))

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

    def looping_blocks(self, matrix: Csr, each_processor: int) -> int:
        """The grid of a kernel that walks rows by kernels/levels.cuh."""
        return max(1, min(matrix.size, each_processor * self.processors))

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
