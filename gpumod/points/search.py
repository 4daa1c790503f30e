"""The nearest points to each query, by whichever way suits their number and shape."""

import logging
import math
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from scipy import sparse

from gpumod.backend import Array, Backend
from gpumod.backend.contract.nearest import Frame
from gpumod.points.exact import by_all_pairs, query_work
from gpumod.points.rows import Rows
from gpumod.runtime.progress import Phases, announce
from gpumod.runtime.threads import parallel_with_progress, slices

# In up to this many dimensions a k-d tree is exact, and quicker than any approximate search.
_TREE_DIMENSIONS = 5
_TREE_BAND = 4096

_FRAME_SAMPLE = 1024
_SPARSE_PAIRS = 1 << 20  # of one task


@dataclass(frozen=True, eq=False)
class Found:
    rows: Array  # (queries, count) int32, nearest first
    recall: float | None = None  # on a sample, if the search was not exact


def search(
    backend: Backend, rows: Rows, queries: Rows, count: int, seed: int, phases: Phases
) -> Found:
    """The `count` nearest rows to each query. The queries may be the rows themselves."""
    if sparse.issparse(rows):
        return Found(_by_sparse_products(rows, queries, count, phases))
    frame, (size, width) = frame_of(backend, rows), rows.shape
    # An index must first be built, so it does not pay for a few queries.
    if len(queries) * query_work(rows) > backend.quick_search and len(queries) ** 2 > 100 * size:
        if width <= _TREE_DIMENSIONS:
            return Found(_by_tree(rows, queries, count, frame, phases))
        if find_spec("faiss") is None:
            logging.getLogger("gpumod").warning(
                f"comparing all {size * len(queries):,} pairs of points, which is slow: "
                'for a quicker search, run pip install ".[neighbors]" in the gpumod checkout'
            )
        else:
            from gpumod.points.inverted import by_inverted_lists

            if found := by_inverted_lists(backend, rows, queries, count, frame, seed, phases):
                return Found(*found)
            announce("comparing all pairs, as an index would miss too many neighbours")
    return Found(by_all_pairs(backend, rows, queries, count, frame, phases))


@np.errstate(over="ignore")
def frame_of(backend: Backend, rows: Array) -> Frame:
    """By medians, so that a few wild values cost the other rows no precision."""
    sample = backend.to_host(rows[:: 1 + len(rows) // _FRAME_SAMPLE]).astype(np.float64)
    origin = np.quantile(sample, 0.5, axis=0, method="lower")
    reaches = abs(sample - origin).max(axis=1)
    spread = np.quantile(reaches[reaches > 0], 0.5, method="lower") if reaches.any() else 1
    return Frame(backend.asarray(origin), _unit_scale(spread))


def _unit_scale(size: float) -> float:
    """The power of two that brings this size near 1."""
    return math.ldexp(1, -math.frexp(min(max(size, 1e-300), 1e300))[1])


@np.errstate(over="ignore")
def _by_tree(
    rows: np.ndarray, queries: np.ndarray, count: int, frame: Frame, phases: Phases
) -> np.ndarray:
    from scipy.spatial import KDTree

    def scaled(points: np.ndarray) -> np.ndarray:
        return (points.astype(np.float64) * frame.scale).clip(-1e150, 1e150)

    tree, found = KDTree(scaled(rows)), np.empty((len(queries), count), np.int32)
    order = tree.indices if queries is rows else np.arange(len(queries))  # by leaf, for the cache

    def fill(band: slice) -> None:
        found[order[band]] = tree.query(scaled(queries[order[band]]), [*range(1, count + 1)])[1]

    parallel_with_progress(fill, slices(len(queries), _TREE_BAND), phases)
    return found


def _by_sparse_products(
    rows: sparse.csr_array, queries: sparse.csr_array, count: int, phases: Phases
) -> np.ndarray:
    """By ‖y‖²/2 − x·y in float64, which ranks the points as their distances from x do."""
    scale = _unit_scale(abs(rows.data).max(initial=0))
    columns = (rows * scale).T.tocsr()
    halves = columns.power(2).sum(axis=0) / 2
    found = np.empty((queries.shape[0], count), np.int32)

    def fill(band: slice) -> None:
        products = ((queries[band] * scale) @ columns).toarray()
        for query, ranks in enumerate(np.subtract(halves, products, out=products), band.start):
            near = np.flatnonzero(ranks <= np.partition(ranks, count - 1)[count - 1])
            found[query] = near[ranks[near].argsort(kind="stable")[:count]]

    parallel_with_progress(fill, slices(len(found), 1 + _SPARSE_PAIRS // len(halves)), phases)
    return found
