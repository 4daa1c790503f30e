"""`cupy.RawModule` for the CPU: g++ compiles a kernel and runtime.cpp runs it."""

import ctypes
import hashlib
import os
import platform
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.emulation.arrays import ndarray
from tests.emulation.machine import machine

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".pytest_cache" / "emulation"

_COMMON = ["-std=c++17", "-fPIC", "-fcf-protection=none", "-U_FORTIFY_SOURCE", f"-I{HERE}"]
_KERNEL = ["-ffp-contract=off", "-fno-strict-aliasing", "-fno-gnu-unique", "-fno-exceptions"]
_QUICK = ["-O2", *(["-march=native"] if platform.machine() == "x86_64" else [])]
_CHECKED = [
    "-O1",
    "-fsanitize=thread,alignment,bounds-strict,shift,signed-integer-overflow,integer-divide-by-zero",
    "-fno-sanitize-recover=all",
    "--param=tsan-instrument-func-entry-exit=0",
]


class KernelError(AssertionError):
    """A kernel did something that a GPU would punish, perhaps silently."""


def _library(code, flags, link):
    """Build a shared library, or find it from an earlier run."""
    headers = [(HERE / name).read_text() for name in ("cuda.h", "runtime.h")]
    key = repr((code, headers, flags, link, platform.node()))
    path = CACHE / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=CACHE) as folder:
            # Linked apart from compiling, so that the sanitizers' own libraries stay out.
            for command in (
                ["g++", *_COMMON, *flags, "-c", "-x", "c++", "-", "-o", "code.o"],
                ["g++", "-shared", "code.o", "-o", "code.so", *link],
            ):
                done = subprocess.run(
                    command, input=code, cwd=folder, text=True, capture_output=True
                )
                assert done.returncode == 0, done.stderr
            Path(folder, "code.so").replace(path)
    return os.fspath(path)


@cache
def _runtime():
    path = _library((HERE / "runtime.cpp").read_text(), ["-O2", "-fno-semantic-interposition"], [])
    launch = ctypes.PyDLL(path).launch  # keeps the GIL, so launches from threads take turns
    pointer, number = ctypes.c_void_p, ctypes.c_int
    launch.argtypes = [pointer, pointer, pointer, number, pointer, pointer, *[number] * 5]
    launch.restype = ctypes.c_char_p
    return path, launch


@cache
def _kernel(code, expression, checked):
    code = f'#include "cuda.h"\n#line 1\n{code}\nEMULATE({expression})\n'
    flags = [*_KERNEL, *(_CHECKED if checked else _QUICK)]
    library = ctypes.PyDLL(_library(code, flags, ["-nostartfiles", _runtime()[0]]))
    library.emulated_shared.restype = ctypes.c_void_p
    sizes = (ctypes.c_int * 64)()
    count = library.emulated_sizes(sizes)
    return library.emulated_entry, [library.emulated_shared(end) for end in (0, 1)], sizes[:count]


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=()):
        assert isinstance(options, tuple), "CuPy takes options as a tuple"
        self._code, self._names = code, tuple(name_expressions)

    def get_function(self, name):
        assert name in self._names, "CuPy finds a C++ kernel only among the name_expressions"
        gpu = machine.current

        def launch(grid, block, arguments):
            assert machine.current == gpu and isinstance(grid, tuple) and isinstance(block, tuple)
            _launch(self._code, name, grid, block, arguments)

        return launch


def _launch(code, name, grid, block, arguments):
    entry, shared, sizes = _kernel(code, name, machine.checked)
    values, regions = [], []
    for argument in arguments:
        if isinstance(argument, ndarray):
            start = argument.data.ptr
            regions.append((start, start + argument.nbytes))
            argument = np.uint64(start)
        values.append(np.array(np.uint64(0) if argument is None else argument))
    if [value.nbytes for value in values] != sizes:
        raise KernelError(f"{name}: its parameters have {sizes} bytes, and the arguments do not")

    addresses = np.array([value.ctypes.data for value in values], np.uint64)
    regions = np.array(regions, np.uint64)
    machine.launches += 1
    machine.operations += 1
    fault = _runtime()[1](
        *(entry, addresses.ctypes.data, regions.ctypes.data, len(regions), *shared),
        *(*(*grid, 1, 1)[:3], *block, machine.schedule),
    )
    if fault:
        raise KernelError(f"{name}: {fault.decode()}")
