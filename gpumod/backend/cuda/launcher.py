"""The one way to a kernel. CuPy checks nothing at a launch, so everything is checked here."""

import operator
from collections.abc import Callable
from functools import cache
from numbers import Real
from threading import Lock
from typing import Any, TypeAlias

import numpy as np

from gpumod.backend.cuda.catalogue import CHOICES, DTYPES, OPTIONS, Kernel, kernels, source

_GRID_LIMITS = (2**31 - 1, 2**16 - 1, 2**16 - 1)
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

# A kernel with its first arguments: call it with a grid and the remaining scalars.
Bound: TypeAlias = Callable[..., None]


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
        _check_count(kernel, len(arguments))
        self._launch(kernel, grid, *self._checked(kernel, arguments, flags))

    def bind(self, name: str, *leading: Any, **flags: bool) -> Bound:
        """Check a kernel's first arguments once, for many launches that differ in the rest."""
        kernel = kernels()[name]
        rest = kernel.parameters[len(leading) :]
        if len(leading) > len(kernel.parameters) or any(p.pointer for p in rest):
            raise TypeError(f"{name} must be bound to all its arrays, and to no more than it takes")
        choices, values = self._checked(kernel, leading, flags)
        types = dict(zip(kernel.template, choices, strict=True))
        converters = [_converter(name, p.name, types.get(p.type, p.type)) for p in rest]

        def launch(grid: tuple[int, ...], *scalars: Any) -> None:
            _check_count(kernel, len(values) + len(scalars))
            more = [convert(value) for convert, value in zip(converters, scalars, strict=True)]
            self._launch(kernel, grid, choices, (*values, *more))

        return launch

    def each(self, name: str, threads: int, *arguments: Any, **flags: bool) -> None:
        """Queue a kernel on enough blocks for this many threads."""
        self(name, (ceil_div(threads, kernels()[name].threads),), *arguments, **flags)

    def _launch(
        self, kernel: Kernel, grid: tuple[int, ...], choices: tuple[str, ...], values: tuple
    ) -> None:
        if self._cupy.cuda.runtime.getDevice() != self._gpu:
            raise RuntimeError(f"{kernel.name} was launched while GPU {self._gpu} was not current")
        for size, most in zip(grid, _GRID_LIMITS, strict=False):
            if not 0 <= size <= most:
                raise ValueError(f"{kernel.name} cannot run on a grid of {grid}")
        if all(grid):
            self.compiled(kernel, choices)(grid, (kernel.threads,), values)

    def _checked(
        self, kernel: Kernel, arguments: tuple[Any, ...], flags: dict[str, bool]
    ) -> tuple[tuple[str, ...], tuple[Any, ...]]:
        """The template's choices, and the arguments as the kernel takes them."""
        chosen = {flag: "true" if value else "false" for flag, value in flags.items()}
        pairs = list(zip(kernel.parameters, arguments, strict=False))
        for parameter, array in pairs:
            if not parameter.pointer or (array is None and parameter.nullable):
                continue
            if fault := self._fault(parameter.type, array, chosen):
                raise TypeError(f"{kernel.name}: {parameter.name} must be {fault}")
        if chosen.keys() != set(kernel.template):
            raise TypeError(
                f"{kernel.name} is a template of {kernel.template}, not of {tuple(chosen)}"
            )
        values = [
            x if p.pointer else _converter(kernel.name, p.name, chosen.get(p.type, p.type))(x)
            for p, x in pairs
        ]
        return tuple([chosen[key] for key in kernel.template]), tuple(values)

    def _fault(self, wanted: str, array: Any, chosen: dict[str, str]) -> str:
        """Why a kernel would misread this array, if it would. A template's type joins `chosen`."""
        if not isinstance(array, self._cupy.ndarray):
            return f"a CuPy array, not {type(array).__name__}"
        if not array.flags.c_contiguous:
            return "C-contiguous"
        if array.data.device_id != self._gpu:
            return f"on GPU {self._gpu}, not on GPU {array.data.device_id}"
        found = _TYPE_NAMES.get(array.dtype, "")
        if found in CHOICES.get(wanted, ()):
            wanted = chosen.setdefault(wanted, found)
        if found == wanted:
            return ""
        return f"an array of {' or '.join(CHOICES.get(wanted, [wanted]))}, not {array.dtype}"

    def compiled(self, kernel: Kernel, choices: tuple[str, ...]) -> Any:
        """One instantiation. CuPy keeps its code on disk, where other processes find it."""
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


def _check_count(kernel: Kernel, given: int) -> None:
    if given != len(kernel.parameters):
        raise TypeError(f"{kernel.name} takes {len(kernel.parameters)} arguments, not {given}")


@cache
def _converter(kernel: str, name: str, declared: str) -> Callable[[Any], np.generic]:
    """Gives a number exactly the declared type: CuPy would pass any Python int as 8 bytes."""
    dtype = DTYPES[declared]
    cast, whole = dtype.type, dtype.kind in "iu"
    fitting: Any = {"b": (bool, np.bool_), "f": (float, Real)}.get(dtype.kind, (int, np.integer))

    def convert(value: Any) -> np.generic:
        if not isinstance(value, fitting):
            raise TypeError(f"{kernel}: {name} must be a host {dtype}, not {type(value).__name__}")
        # NumPy raises OverflowError for a Python int that does not fit, but wraps one of its own.
        return cast(operator.index(value) if whole else value)

    return convert
