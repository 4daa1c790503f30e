"""Fill CuPy's and Numba's caches on disk, so that later processes need not compile.

python -m benchmarks warming
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from gpumod.backend import select_backend
from gpumod.backend.cuda.catalogue import kernels
from gpumod.backend.precompile import compile_steps
from gpumod.runtime.resources import usable_cores

# Each process that compiles kernels opens the GPU, which takes some hundreds of MB of its memory.
_MOST_PROCESSES = 8


def compile_kernel(name: str) -> int:
    """Compile every instantiation of a kernel, and return their number."""
    gpu, kernel = select_backend("cuda"), kernels()[name]
    with gpu.active():
        return len([gpu.launch.compiled(kernel, choices) for choices in kernel.instantiations()])


def main(arguments: Sequence[str]) -> int:
    """Numba has one process, since two that write one function's cache lose each other's work."""
    argparse.ArgumentParser("python -m benchmarks warming", description=__doc__).parse_args(
        arguments
    )
    processes = min(_MOST_PROCESSES, max(1, usable_cores() - 1))
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        counts = pool.map(compile_kernel, kernels())
        compile_steps()
        print("Numba's steps are compiled.")
        print(f"{sum(counts)} instantiations of {len(kernels())} kernels are compiled.")
    return 0
