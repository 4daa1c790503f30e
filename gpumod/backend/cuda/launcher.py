"""The one way to a kernel. CuPy checks nothing at a launch, so everything is checked here."""

import operator
from numbers import Real
from threading import Lock
from typing import Any

import numpy as np

from gpumod.backend.cuda.catalogue import CHOICES, DTYPES, OPTIONS, Kernel, kernels, source

_GRID_LIMITS = (2**31 - 1, 2**16 - 1, 2**16 - 1)
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


class Launcher:
    """Compiles each instantiation for one GPU when it is first called, and launches it."""

    def __init__(self, cupy: Any, gpu: int) -> None:
        self._cupy = cupy
        self._gpu = gpu
        self._compiled: dict[tuple[str, tuple[str, ...]], Any] = {}
        self._compiling = Lock()

    def __call__(self, name: str, grid: tuple[int, ...], *arguments: Any, **flags: bool) -> None:
        """Queue a grid of blocks on the caller's current stream.

        The arrays decide the template's types, and `flags` give its other parameters.
        """
        kernel = kernels()[name]
        if len(arguments) != len(kernel.parameters):
            raise TypeError(
                f"{name} takes {len(kernel.parameters)} arguments, not {len(arguments)}"
            )
        if self._cupy.cuda.runtime.getDevice() != self._gpu:
            raise RuntimeError(f"{name} was launched while GPU {self._gpu} was not current")
        if any(not 0 <= size <= most for size, most in zip(grid, _GRID_LIMITS, strict=False)):
            raise ValueError(f"{name} cannot run on a grid of {grid}")

        chosen = self._check_arrays(kernel, arguments)
        chosen.update((flag, str(bool(value)).lower()) for flag, value in flags.items())
        if chosen.keys() != set(kernel.template):
            raise TypeError(f"{name} is a template of {kernel.template}, not of {tuple(chosen)}")
        values = tuple(
            value if p.pointer else _scalar(name, p.name, DTYPES[chosen.get(p.type, p.type)], value)
            for p, value in zip(kernel.parameters, arguments, strict=True)
        )
        if all(grid):
            function = self._function(kernel, tuple(chosen[key] for key in kernel.template))
            function(grid, (kernel.threads,), values)

    def each(self, name: str, threads: int, *arguments: Any, **flags: bool) -> None:
        """Queue a kernel on enough blocks for this many threads."""
        self(name, (ceil_div(threads, kernels()[name].threads),), *arguments, **flags)

    def _check_arrays(self, kernel: Kernel, arguments: tuple[Any, ...]) -> dict[str, str]:
        """Refuse any array that the kernel would misread. Returns the template's types."""
        chosen: dict[str, str] = {}
        for parameter, array in zip(kernel.parameters, arguments, strict=True):
            if not parameter.pointer or (array is None and parameter.nullable):
                continue
            if not isinstance(array, self._cupy.ndarray):
                fault = f"a CuPy array, not {type(array).__name__}"
            elif not array.flags.c_contiguous:
                fault = "C-contiguous"
            elif array.data.device_id != self._gpu:
                fault = f"on GPU {self._gpu}, not on GPU {array.data.device_id}"
            else:
                wanted, found = parameter.type, _TYPE_NAMES.get(array.dtype, "")
                if found in CHOICES.get(wanted, ()):
                    wanted = chosen.setdefault(wanted, found)
                if found == wanted:
                    continue
                fault = (
                    f"an array of {' or '.join(CHOICES.get(wanted, [wanted]))}, not {array.dtype}"
                )
            raise TypeError(f"{kernel.name}: {parameter.name} must be {fault}")
        return chosen

    def _function(self, kernel: Kernel, choices: tuple[str, ...]) -> Any:
        key = (kernel.name, choices)
        if key not in self._compiled:
            with self._compiling:
                if key not in self._compiled:
                    expression = kernel.expression(choices)
                    module = self._cupy.RawModule(
                        code=source(kernel.file), options=OPTIONS, name_expressions=[expression]
                    )
                    self._compiled[key] = module.get_function(expression)
        return self._compiled[key]


def _scalar(kernel: str, name: str, dtype: np.dtype, value: Any) -> np.generic:
    """A number in exactly the declared type: CuPy would pass any Python int as 8 bytes."""
    if dtype.kind == "b":
        fits = isinstance(value, bool | np.bool_)
    elif dtype.kind == "f":
        fits = isinstance(value, float | Real)
    else:
        fits = isinstance(value, int | np.integer)
    if not fits:
        raise TypeError(f"{kernel}: {name} must be a host {dtype}, not {type(value).__name__}")
    # NumPy raises OverflowError for a Python int that does not fit, but wraps one of its own.
    return dtype.type(operator.index(value) if dtype.kind in "iu" else value)
