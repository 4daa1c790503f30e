"""SplitMix64, whose i-th word needs none of the words before it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike


def word(seed: Any, place: Any) -> Any:
    """The word at a place of a stream, or at an array of them, all in uint64. Numba compiles it."""
    bits = (place + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + seed
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def words(seed: int, places: np.ndarray) -> np.ndarray:
    """The words at these places of the stream with this 64-bit seed."""
    return word(np.uint64(seed), places.astype(np.uint64))


def uniform(count: int, seed: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    bits = 24 if np.dtype(dtype) == np.float32 else 53
    return ((words(seed, np.arange(count)) >> (64 - bits)) * 2.0**-bits).astype(dtype, copy=False)
