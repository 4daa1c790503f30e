"""An approximate search on the CPU, by FAISS's inverted lists.

k-means parts the points into lists, and a query probes those whose centres are nearest. How many it
needs depends on the data, so that is measured, against an exact search for a sample of the queries.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from gpumod.backend import Backend
from gpumod.backend.contract.nearest import Frame
from gpumod.backend.screen import framed
from gpumod.runtime.progress import Phases
from gpumod.runtime.threads import parallel_map, parallel_with_progress, slices

# The sample's recall must be this many standard errors above the least, so that the whole has it.
_ERRORS = 3
_SAMPLE = 512

# 2√n lists balance the cost of choosing lists with that of scanning them.
_LISTS = 2

# The lists need not be the best: any fault in them is made up by probes.
_TRAINING_POINTS_A_LIST = 32
_TRAINING_ITERATIONS = 5

# A pair in a list costs several times one in a tile, so past this share all pairs are quicker.
_MOST_PROBED = 1 / 8

# Matrix products in float32 cannot place a point whose neighbours are nearer than this share of
# its distance from the origin, as in tight groups that lie far apart. A few such points do no harm.
_RESOLUTION = 1e-3
_FEW = 0.02

_BAND = 4096  # rows of one task


def by_inverted_lists(
    backend: Backend, rows: np.ndarray, queries: np.ndarray, count: int, frame: Frame, seed: int,
    recall: float, phases: Phases,
) -> tuple[np.ndarray, float] | None:  # fmt: skip
    """Each query's nearest rows, and the recall; or None if this is no quicker than all pairs."""

    def exactly(some: np.ndarray) -> np.ndarray:
        return backend.nearest(backend.prepare_search(rows, frame), some, count)

    random = np.random.default_rng(seed)
    sample = queries[random.choice(len(queries), min(_SAMPLE, len(queries)), replace=False)]
    judge = _Judge(rows, sample, exactly(sample), frame, own=queries is rows)
    index = _Index(backend, rows, frame, random, precise=judge.share_unresolved() > _FEW)
    for probes in _probe_counts(index.lists):
        recalls = judge.recalls(index.search(sample, count, probes))
        if recalls.mean() - _ERRORS * recalls.std() / math.sqrt(len(recalls)) >= recall:
            break
    else:
        return None

    # Queries of one list probe much the same others, which then stay in the cache.
    order = index.order if queries is rows else np.arange(len(queries))
    found, tasks = np.empty((len(queries), count), np.int32), slices(len(queries), _BAND)

    def fill(band: slice) -> None:
        found[order[band]] = index.search(queries[order[band]], count, probes)

    parallel_with_progress(fill, tasks, phases)
    if len(short := np.flatnonzero(found[:, -1] < 0)):  # their lists held too few points
        found[short] = exactly(queries[short])
    return found, float(recalls.mean())


def _probe_counts(lists: int) -> Iterator[int]:
    probes = 2
    while probes <= _MOST_PROBED * lists:
        yield probes
        probes += 1 + probes // 8


class _Judge:
    """Knows how far each query of a sample is from the last of its true neighbours."""

    def __init__(
        self, rows: np.ndarray, sample: np.ndarray, truth: np.ndarray, frame: Frame, own: bool
    ) -> None:
        self._rows, self._sample = rows, sample.astype(np.float64)
        self._frame, self._own = frame, own
        self._reach = self._distances(rows[truth[:, -1]])

    def share_unresolved(self) -> float:
        """Neighbours that are very near the origin too would be lost in float16."""
        sizes = np.maximum(self._distances(self._frame.origin), 1)
        return float(np.mean(self._reach < _RESOLUTION**2 * sizes))

    def recalls(self, found: np.ndarray) -> np.ndarray:
        """Each query's share of true neighbours. One that ties counts, and the query itself not."""
        hits = sum((at >= 0) & (self._distances(self._rows[at]) <= self._reach) for at in found.T)
        return np.maximum(hits - self._own, 0) / (found.shape[1] - self._own)

    @np.errstate(over="ignore")
    def _distances(self, others: np.ndarray) -> np.ndarray:
        return (((self._sample - others) * self._frame.scale) ** 2).sum(axis=1)


class _Index:
    """The points in their lists."""

    def __init__(
        self, backend: Backend, rows: np.ndarray, frame: Frame, random: np.random.Generator,
        precise: bool,
    ) -> None:  # fmt: skip
        self._backend, self._frame = backend, frame
        self.lists = min(math.ceil(_LISTS * math.sqrt(len(rows))), len(rows))
        size = min(_TRAINING_POINTS_A_LIST * self.lists, len(rows))
        training = self._framed(rows[random.choice(len(rows), size, replace=False)])
        self._index = _empty_index(training.shape[1], self.lists, precise)
        self._index.cp.niter, self._index.cp.min_points_per_centroid = _TRAINING_ITERATIONS, 1

        def assign(band: slice) -> np.ndarray:
            with _one_thread():
                return self._index.quantizer.search(self._framed(rows[band]), 1)[1][:, 0]

        with _one_thread():
            self._index.train(training)
            tasks = slices(len(rows), _BAND)
            homes = parallel_map(assign, tasks)
            for band, home in zip(tasks, homes, strict=True):
                add_preassigned(self._index, self._framed(rows[band]), home)
        self.order = np.concatenate(homes).argsort(kind="stable")

    def search(self, queries: np.ndarray, count: int, probes: int) -> np.ndarray:
        """A list that falls short ends in −1."""
        effort = faiss.SearchParametersIVF()
        effort.nprobe = probes
        with _one_thread():
            return self._index.search(self._framed(queries), count, params=effort)[1]

    def _framed(self, rows: np.ndarray) -> np.ndarray:
        return framed(self._backend, rows, self._frame)


def _empty_index(width: int, lists: int, precise: bool) -> Any:
    if precise:  # an index of one list takes differences, where a flat one would take products
        return faiss.IndexIVFFlat(faiss.index_factory(width, "IVF1,Flat"), width, lists)
    return faiss.index_factory(width, f"IVF{lists},SQfp16")  # offsets from the centres, in float16


@contextmanager
def _one_thread() -> Iterator[None]:
    """FAISS runs on our own pool, which obeys a job's limits, survives a fork, and stops on Ctrl-C.

    The number of cores then plays no part in the result. OpenMP keeps this setting for each thread.
    """
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
