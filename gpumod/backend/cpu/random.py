"""The twin of kernels/random.cu."""

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.cpu.threads import parallel_map, slices

_SLICE = 1 << 16  # words that stay in cache through the mixing passes


def uniform(count: int, seed: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    numbers = np.empty(count, dtype)
    bits = np.finfo(numbers.dtype).nmant + 1

    def fill(part: slice) -> None:
        word = np.arange(part.start + 1, part.stop + 1, dtype=np.uint64)
        word *= np.uint64(0x9E3779B97F4A7C15)
        word += np.uint64(seed)
        word ^= word >> 30
        word *= np.uint64(0xBF58476D1CE4E5B9)
        word ^= word >> 27
        word *= np.uint64(0x94D049BB133111EB)
        word ^= word >> 31
        word >>= 64 - bits
        numbers[part] = word.view(np.int64) * 2.0**-bits

    parallel_map(fill, slices(count, _SLICE))
    return numbers
