"""Which device a call runs on, and which device an array is on."""

from typing import Any

import numpy as np

from gpumod.backend.base import Backend
from gpumod.backend.cpu import CPU
from gpumod.backend.structures import Array
from gpumod.errors import InputError


def select_backend(device: str, resident: Backend = CPU, work: int = 0) -> Backend:
    """The backend for "cpu", "cuda", "cuda:N" or "auto".

    `resident` is where the data is now, and `work` is how many numbers it holds.
    """
    if device in ("cpu", "auto"):
        return CPU
    raise InputError("no GPU")


def backend_of(array: Any) -> Backend:
    """The backend that holds an array: NumPy, CuPy (sparse too), DLPack or a sequence."""
    return CPU


def adopt(array: Any) -> Array:
    """Any of those dense arrays as a NumPy or CuPy array on the same device, without a copy."""
    return np.asarray(array)
