"""What compiled threads need to share an array of integers, and Numba lacks."""

import sys
from typing import Any

import numba.extending
from llvmlite import ir
from numba.core import cgutils, types

_intrinsic: Any = numba.extending.intrinsic  # what it returns has other arguments than it took

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


@_intrinsic
def atomic_load(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load_atomic(address, "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, types.intp), emit


@_intrinsic
def atomic_add(_: Any, array: Any, at: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return array.dtype(array, types.intp, array.dtype), emit


@_intrinsic
def exchange_if(_: Any, array: Any, at: Any, old: Any, new: Any) -> Any:
    """Write `new` if the array still holds `old` there, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        outcome = builder.cmpxchg(address, *arguments[2:], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.intp, array.dtype, array.dtype), emit


@_intrinsic
def offer_core(_: Any) -> Any:
    """Let another thread run, if one is waiting for this core."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])

    return types.int32(), emit
