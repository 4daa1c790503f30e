"""The nearest points to each query, by whichever way suits their number and shape."""

import logging
import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from scipy import sparse

from gpumod.backend import Array, Backend
from gpumod.backend.contract.nearest import Frame
from gpumod.errors import InsufficientMemory
from gpumod.points.exact import by_all_pairs, query_work
from gpumod.points.recipe import RECALL
from gpumod.points.rows import Rows
from gpumod.points.sparse import by_sparse_products, unit_scale
from gpumod.runtime.limits import has_room
from gpumod.runtime.progress import Phases, announce
from gpumod.runtime.threads import parallel_with_progress, pool_size, slices

# In up to this many dimensions a k-d tree is exact, and quicker than any approximate search.
_TREE_DIMENSIONS = 5
_TREE_BAND = 4096

_FRAME_SAMPLE = 1024

# FAISS brings its own OpenBLAS, which crashes or spins if it cannot map a buffer of 128 MiB. It
# maps one for each core as it loads, and one for each calling thread, which also has its own heap.
_FAISS_LIBRARIES, _BLAS_BUFFER, _THREAD_HEAP = 96 << 20, 129 << 20, 72 << 20


@dataclass(frozen=True, eq=False)
class Found:
    rows: Array  # (queries, count) int32, nearest first
    recall: float | None = None  # on a sample, if the search was not exact


def search(
    backend: Backend, rows: Rows, queries: Rows, count: int, seed: int, phases: Phases,
    recall: float = RECALL,
) -> Found:  # fmt: skip
    """The `count` nearest rows to each query. The queries may be the rows themselves."""
    if sparse.issparse(rows):
        return Found(by_sparse_products(rows, queries, count, phases))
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
            _require_room_for_faiss(rows, len(queries) * count)
            from gpumod.points.inverted import by_inverted_lists

            if found := by_inverted_lists(
                backend, rows, queries, count, frame, seed, recall, phases
            ):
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
    return Frame(backend.asarray(origin), unit_scale(spread))


def _require_room_for_faiss(rows: np.ndarray, links: int) -> None:
    """Under a cap such as `ulimit -v`, it would end the process rather than raise."""
    size = pool_size() * (_BLAS_BUFFER + _THREAD_HEAP) + 8 * rows.size + 4 * links
    if "faiss" not in sys.modules:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else pool_size()
        size += _FAISS_LIBRARIES + cores * _BLAS_BUFFER
    if not has_room(size):
        raise InsufficientMemory(
            f"not enough memory on cpu: the search for neighbours needs {size >> 20:,} MiB more "
            "address space. Raise the job's limit, or give it fewer cores."
        )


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
