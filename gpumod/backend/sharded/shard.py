"""What a worker does with its rows: the compiled steps, on a matrix whose other rows are empty."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.compiled import COMPILED, sparse
from gpumod.backend.contract.sparse import Csr, Level


class Shard(NamedTuple):
    size: int  # the rows of the whole matrix
    first: int  # of its own
    offsets: Any
    indices: Any
    weights: Any

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.offsets) - 1)

    def matrix(self) -> Csr:
        offsets = np.pad(self.offsets, (self.first, self.size - self.rows.stop), "edge")
        return Csr(COMPILED, offsets, usable(self.indices), usable(self.weights))


def usable(array: Any) -> Any:
    """An array may arrive read-only or misaligned, and Numba would then compile another step."""
    return np.require(array, None, ("C", "A", "W")) if isinstance(array, np.ndarray) else array


def by_row(shard: Shard, step: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    return step(shard.matrix(), usable(values))[shard.rows].copy()


def forest(shard: Shard, labels: np.ndarray | None) -> np.ndarray:
    """The lowest node that the shard's entries join each node to."""
    return sparse.components(shard.matrix(), usable(labels), is_symmetric=False)


def united(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The same for the entries of two forests."""
    offsets = 2 * np.arange(len(one) + 1)
    both = Csr(COMPILED, offsets, np.c_[one, other].ravel(), None)
    return sparse.components(both, is_symmetric=False)


def chosen_rows(shard: Shard, nodes: np.ndarray, places: np.ndarray) -> tuple[Any, Any]:
    own = Csr(COMPILED, *map(usable, (shard.offsets, shard.indices, shard.weights)))
    rows = COMPILED.chosen_rows(own, nodes - shard.first, usable(places))
    return rows.indices, rows.weights


def contracted(shard: Shard, groups: np.ndarray) -> Csr:
    """The links between groups that the shard's entries make."""
    level = Level(shard.matrix(), np.zeros((shard.size, 3)), 0.0)
    return COMPILED.contract(level, usable(groups), int(groups.max()) + 1)[0].links
