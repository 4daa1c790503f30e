"""What a backend is besides its steps: a place that holds arrays."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpumod.errors import InputError

# A NumPy array on the host, a CuPy array on a GPU.
Array: TypeAlias = Any


def refuse_on_dask(what: str) -> NoReturn:
    raise InputError(
        f"{what} needs all the edges in one place, so it is not offered on Dask: "
        "leave it out, or read the graph on one machine, with device cpu or cuda"
    )


class Device(ABC):
    name: str  # "cpu", "cuda:N" or "dask"
    xp: Any  # numpy or cupy, for elementwise work
    on_host: bool
    roomier: str  # where a job that does not fit here could run, as a message puts it
    serial_sparse: bool  # whether a product by a `csr_array` takes one core, so threads would help
    is_whole = True  # whether one place holds all of a matrix's entries, as the spectrum needs

    def require_whole(self, what: str) -> None:
        """Call before work that reads single entries, or the spectrum, with its public name."""
        if not self.is_whole:
            refuse_on_dask(what)

    @property
    @abstractmethod
    def csr_array(self) -> type:
        """SciPy's class of that name, or CuPy's."""

    def product_dtype(self, dtype: DTypeLike) -> np.dtype:
        """The type in which `@` keeps all the precision of this one."""
        return np.dtype(dtype)

    @abstractmethod
    def active(self) -> AbstractContextManager[Any]:
        """A context in which `xp` allocates and computes on this device."""

    @abstractmethod
    def asarray(self, array: Any, dtype: DTypeLike | None = None) -> Array:
        """A C-contiguous array on this device from an array on any; a copy only if needed."""

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray:
        """An array of this device as a NumPy array."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the work queued so far."""

    @abstractmethod
    def free_memory(self) -> int:
        """The bytes that could still be allocated."""

    @abstractmethod
    def uniform(self, count: int, seed: int, dtype: DTypeLike = np.float64) -> Array:
        """The first `count` numbers in [0, 1) of the SplitMix64 stream with this 64-bit seed.

        A number is the top 53 bits of its word, or the top 24 in float32, on every device.
        """
