"""A tile: adjacent numbers of one row of a block, which compiled code keeps in vector registers.

A tile has a fixed number of lanes, but covers any `span` from one part's length up to all lanes.
It is moved in parts, and those that would pass the end of the span overlap the ones before. So a
few sizes serve every width, with no mask and no access outside the row.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its annotations count the typing context as an argument

# The lanes of each size of tile, and of its parts.
_PARTS = {1: 1, 8: 4, 16: 8, 32: 8}
_WORD = ir.IntType(32)


def tiling(width: int) -> tuple[int, np.ndarray]:
    """The lanes of the tiles for a block this wide, and the columns at which they meet."""
    fitting = [lanes for lanes, part in _PARTS.items() if part <= width]
    lanes = next((lanes for lanes in fitting if lanes >= width), fitting[-1])
    count = -(-width // lanes)
    return lanes, np.arange(count + 1) * width // count


class Tile(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Tile({dtype}, {lanes})")


@register_model(Tile)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        number = manager.lookup(tile.dtype).get_value_type()
        super().__init__(manager, tile, ir.VectorType(number, tile.lanes))


def _pick(builder: Any, vector: Any, other: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_WORD, len(lanes)), lanes)
    return builder.shuffle_vector(vector, other, mask)


def _parts(context: Any, builder: Any, tile: Tile, array: Any, arguments: Any) -> Iterator[Any]:
    """The address of each part, from the arguments array, place and span."""
    data = context.make_array(array)(context, builder, arguments[0]).data
    place, span, part = arguments[1], arguments[2], _PARTS[tile.lanes]
    pointer = ir.VectorType(context.get_value_type(tile.dtype), part).as_pointer()
    start, last = builder.gep(data, [place]), builder.sub(span, span.type(part))
    yield builder.bitcast(start, pointer)
    for first in map(span.type, range(part, tile.lanes, part)):
        offset = builder.select(builder.icmp_signed("<", first, last), first, last)
        yield builder.bitcast(builder.gep(start, [offset]), pointer)


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, lanes: Any) -> Any:
    """A tile of the array's type. `lanes` must be known to the compiler."""
    tile = Tile(array.dtype, lanes.literal_value)
    return tile(array, lanes), lambda context, *_: ir.Constant(context.get_value_type(tile), None)


@intrinsic
def load(_: Any, array: Any, place: Any, span: Any, like: Any) -> Any:
    """The `span` numbers from this flat index of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _parts(context, builder, like, array, arguments)
        parts = [builder.load(address, align=like.dtype.bitwidth // 8) for address in addresses]
        while len(parts) > 1:
            both = list(range(2 * parts[0].type.count))
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_pick(builder, low, high, both) for low, high in pairs]
        return parts[0]

    return like(array, types.intp, types.intp, like), emit


@intrinsic
def store(_: Any, array: Any, place: Any, span: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part, whole = _PARTS[tile.lanes], arguments[3]
        for at, address in enumerate(_parts(context, builder, tile, array, arguments)):
            numbers = _pick(builder, whole, whole, list(range(at * part, (at + 1) * part)))
            builder.store(numbers, address, align=tile.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, tile), emit


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, tile: Any) -> Any:
    """total + factor·tile, fused where the CPU can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        first = builder.insert_element(ir.Constant(kind, None), arguments[1], _WORD(0))
        factors = _pick(builder, first, first, [0] * tile.lanes)
        name = f"llvm.fmuladd.v{tile.lanes}f{tile.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * 3), name
        )
        return builder.call(function, [factors, arguments[2], arguments[0]])

    return tile(tile, tile.dtype, tile), emit
