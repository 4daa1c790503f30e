"""The steps on one float32 column, which is what estimates of a spectrum take."""

from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import jit, prefetch

_STRETCH = 4096  # entries, whose running sums stay in the first cache
_AHEAD = 64  # entries between a prefetch and its use


@jit
def multiply_column(
    first: int, last: int, offsets: Any, indices: Any, values: Any, vector: Any, along: Any,
    block: Any, previous: Any, result: Any, scale: float, shift: float, carry: float,
) -> None:  # fmt: skip
    """result = scale·(N·block − vector·alongᵀ) + shift·block + carry·previous, for these rows.

    A loop over a short row spends most of its time on the mispredicted branch that ends it. So a
    stretch of entries is summed in one loop, whatever rows it spans, and a row's sum is the
    difference of two running sums. Those are in float64, so a row has float32's precision unless
    one just before it is 10⁹ times as large. The error is always far below that of the norm.
    """
    final = np.uint64(len(indices) - 1)
    running = np.zeros(_STRETCH + 1)
    row = first
    start = offsets[first]
    before = 0.0  # the running sum where the row began, which may be in an earlier stretch
    while row < last:
        stop = min(start + _STRETCH, offsets[last])
        total = 0.0
        for at in range(np.uint64(stop - start)):
            entry = np.uint64(start) + at
            prefetch(block, indices[min(entry + np.uint64(_AHEAD), final)])
            total += values[entry] * block[np.uint32(indices[entry]), 0]
            running[at + np.uint64(1)] = total

        while row < last and offsets[np.uint64(row + 1)] <= stop:
            place = np.uint64(row)
            after = running[np.uint64(offsets[np.uint64(row + 1)] - start)]
            value = after - before
            if len(vector):
                value -= vector[place] * along[0]
            value *= scale
            if shift:
                value += shift * block[place, 0]
            if carry:
                value += carry * previous[place, 0]
            result[place, 0] = value
            before = after
            row += 1
        before -= total
        start = stop


@jit(fastmath={"reassoc"})  # which lets the sums use vector registers
def lanczos_step(vector: Any, image: Any, previous: Any, beta: float) -> tuple[float, float]:
    """Write the next vector over the previous one, and return α and β."""
    alpha = 0.0
    for row in range(len(vector)):
        alpha += np.float64(vector[row]) * image[row]
    square = 0.0
    for row in range(len(vector)):
        rest = image[row] - alpha * vector[row] - beta * previous[row]
        previous[row] = rest
        square += rest * rest
    length = np.sqrt(square)
    factor = 1 / length if length else 1.0
    for row in range(len(vector)):
        previous[row] *= factor
    return alpha, length
