"""How functions are compiled: without the GIL, for our own threads, and cached where possible.

Numba's cache notices a change only to the file that defines a function. After editing a function
or a constant that another file compiles in, touch that file too.
"""

from collections.abc import Callable
from typing import Any

import numba.extending
from llvmlite import ir
from numba.core import cgutils, event, types

from gpumod.runtime.progress import announce

_intrinsic: Any = numba.extending.intrinsic  # what it returns has other arguments than it took

COMPILING = "compiling for this CPU, once"


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, as a decorator with or without options."""
    if function is None:
        return lambda function: jit(function, **options)
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder is writable
        return numba.njit(function, **options)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls, and that is written into its callers."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, error_model="numpy", forceinline=True, **options)


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the number at this flat index of a contiguous array. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, as data
        return context.get_dummy_value()

    return types.void(array, index), emit


@_intrinsic
def pick(_: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other` with no branch, for a condition that cannot be predicted."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return one(types.boolean, one, one), emit


class _Notice(event.Listener):
    """Numba sends this event only when its cache has nothing."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("gpumod."):
            announce(COMPILING)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
