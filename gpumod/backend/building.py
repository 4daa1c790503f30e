"""Numbering the ends of edges and building their matrix, in little more memory than it takes.

A long table on the host is given to compiled code. Its results are the plain steps', to the bit.
"""

from dataclasses import dataclass

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Csr
from gpumod.backend.host import COMPILER_WORK, compiled_backend
from gpumod.backend.reference import CPU
from gpumod.backend.reference.sparse import run_starts
from gpumod.backend.selection import backend_of
from gpumod.runtime.threads import parallel_map

# To cluster a graph of this many rows would load Numba, and wait for the compiler, in any case.
LONG_ROWS = COMPILER_WORK // 2


@dataclass(eq=False)
class Edges:
    """Rows whose ends are positions among the nodes. Each array is freed once it has served.

    That takes a caller who keeps no other reference to them. None of them is ever written to.
    """

    source: Array
    target: Array
    weight: Array | None

    def keep(self, mask: Array) -> None:
        backend = backend_of(mask)
        rows = mask if backend.on_host else backend.xp.flatnonzero(mask)  # CuPy counts in 32 bits
        self.source = self.source[rows]
        self.target = self.target[rows]
        self.weight = None if self.weight is None else self.weight[rows]

    def take(self) -> tuple[Array, Array, Array]:
        arrays = self.source, self.target, self.weight
        del self.source, self.target, self.weight
        return arrays


def count_true(mask: Array) -> int:
    """CuPy compiles for seconds to sum booleans, or to sum integers in a wider type."""
    if isinstance(mask, np.ndarray):
        return int(np.count_nonzero(mask))
    most = np.iinfo(np.int32).max
    parts = (mask[start : start + most] for start in range(0, len(mask), most))
    return sum(int(part.astype(np.int32).sum(dtype=np.int32)) for part in parts)


def is_long(rows: int) -> bool:
    """Whether compiled code should work on this many rows on the host. If so, Numba is loaded."""
    return rows >= LONG_ROWS and compiled_backend() is not CPU


def symmetric_csr(edges: Edges, size: int, counted: bool) -> Csr:
    """The step of that name. With no weights, each row weighs 1 if rows are `counted`."""
    backend = backend_of(edges.source)
    if not (backend.on_host and is_long(len(edges.source))):
        source, target, weight = edges.take()
        weight = backend.xp.ones(len(source)) if weight is None and counted else weight
        return backend.symmetric_csr(source, target, weight, size)
    from gpumod.backend.compiled import building

    if edges.weight is None:
        return building.of_keys(building.sorted_keys(*edges.take()[:2], size), size, counted)
    return building.mirrored(*building.upper_triangle(*edges.take(), size))


def sorted_and_placed(ends: tuple[Array, ...], rows: int) -> tuple[Array, ...]:
    """The sorted distinct ids in some arrays, then each array as positions among them.

    They hold the ids of a table with this many rows.
    """
    backend = backend_of(ends[0])
    ids, cuts = backend.xp.concatenate(ends), np.cumsum([0, *map(len, ends)]).tolist()
    if not (backend.on_host and ids.dtype in (np.int64, np.uint64) and is_long(rows)):
        nodes, position = backend.xp.unique(ids, return_inverse=True)
        return nodes, *(position[cuts[at] : cuts[at + 1]] for at in range(len(ends)))
    from gpumod.backend.compiled.numbering import IdTable

    ids.sort()
    ids, table = ids[run_starts(ids)], IdTable()
    table.number(ids.view(np.int64))
    return ids, *parallel_map(lambda end: table.find(end.view(np.int64)), ends)
