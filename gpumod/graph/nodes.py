"""The ids of the nodes, and their numbering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from gpumod.backend import CPU, Array, backend_of
from gpumod.backend.building import count_true, sorted_and_placed
from gpumod.errors import InputError
from gpumod.runtime.limits import MAX_NODES


@dataclass(frozen=True, eq=False)
class Sides:
    """The ids of a bipartite graph's two kinds of node, on the host. The left ones come first."""

    left: np.ndarray
    right: np.ndarray

    @cached_property
    def nodes(self) -> np.ndarray:
        """Names that keep user 1 apart from movie 1: "left:1" and "right:1"."""
        names = [f"left:{name}" for name in self.left.tolist()]
        return np.array(names + [f"right:{name}" for name in self.right.tolist()], object)


# The id of each node, or those of each side.
Nodes: TypeAlias = Array | Sides


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise InputError(f"{count:,} nodes is over the limit of {MAX_NODES:,}")


def check_exact_ids(ids: Array) -> None:
    """Refuse floats so large that the next whole number would be rounded to the same one."""
    if ids.dtype.kind != "f" or not len(ids):
        return
    bits = np.finfo(ids.dtype).nmant + 1
    if (largest := float(abs(ids).max())) >= 2**bits:
        raise InputError(
            f"the id {largest:.17g} is a {ids.dtype}, which holds whole numbers only up to "
            f"2^{bits}, so distinct ids may have merged: export the ids again as integers or "
            "text, as CAST(id AS VARCHAR) does in SQL"
        )


def number_nodes(*ends: Array, rows: int = 0) -> tuple[Array, ...]:
    """The sorted distinct ids in some arrays, then each array as positions among them.

    If they hold only the distinct ids of a table's columns, `rows` is its length.
    """
    xp, rows = backend_of(ends[0]).xp, rows or len(ends[0])
    whole = [end for end in ends if end.dtype.kind in "iu"]
    lowest = min((int(end.min()) for end in whole), default=0)
    highest = max((int(end.max()) for end in whole), default=0)
    if len(whole) == len(ends):
        if lowest >= 0 and highest < 8 * max(map(len, ends)):  # a table is then quicker than a sort
            seen = xp.zeros(highest + 1, bool)
            for end in ends:
                seen[end] = True
            position = xp.cumsum(seen, dtype=np.int32) - 1
            return xp.flatnonzero(seen), *(position[end] for end in ends)
        # NumPy would join signed and unsigned ids as floats, and round the large ones.
        if lowest < 0 and highest >= 2**63:
            raise InputError("node ids must fit one 64-bit integer type; pass them as strings")
        ends = tuple(
            end.astype(np.int64 if highest < 2**63 else np.uint64, copy=False) for end in ends
        )
    if any(end.dtype.kind == "f" for end in ends) and max(highest, -lowest) > 2**53:
        raise InputError("ids this large would be rounded to floats: make both ends integers")
    if any(end.dtype.kind not in "iu" and count_true(end != end) for end in ends):
        raise InputError("a node id is NaN: drop the rows that lack an id")
    for end in ends:
        check_exact_ids(end)
    try:
        return sorted_and_placed(ends, rows)
    except TypeError:
        raise InputError("node ids must be all numbers or all strings, with none missing") from None


def declared_nodes(source: Array, target: Array, count: int) -> Array:
    check_node_count(count)
    for ends in (source, target):
        if ends.dtype.kind not in "iu" or int(ends.min()) < 0 or int(ends.max()) >= count:
            raise InputError(f"with n_nodes={count}, ids must be integers from 0 to {count - 1}")
    return backend_of(source).xp.arange(count)


def pair_namer(source: Array, target: Array, nodes: Nodes) -> Callable[[int], str]:
    """A way to name a row in an error, by the ids of its ends."""

    def name(row: int) -> str:
        names = nodes.nodes if isinstance(nodes, Sides) else CPU.asarray(nodes)
        ends = names[[int(source[row]), int(target[row])]]
        return "the pair ({!r}, {!r})".format(*ends.tolist())

    return name
