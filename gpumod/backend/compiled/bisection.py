"""The loops of `reference/bisection.py`, compiled."""

from functools import partial

from numba.extending import register_jitable

from gpumod.backend.compiled.jit import jit
from gpumod.backend.reference import bisection

for _loop in (bisection.merged, bisection.grouped, bisection.improve):
    register_jitable(error_model="numpy")(_loop)
for _step in (bisection.draw, bisection.sift, bisection.flip):  # which count no references
    register_jitable(error_model="numpy", forceinline=True, _nrt=False)(_step)

bisect_recursively = partial(
    bisection.bisect_recursively, bisect=jit(bisection.bisect), half=jit(bisection.half)
)
