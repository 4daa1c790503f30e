"""The search that compares all pairs of dense points, a band of queries at a time."""

from dataclasses import replace

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.backend.contract.nearest import Frame
from gpumod.points.origins import choose_origins
from gpumod.runtime.progress import Countdown, Phases
from gpumod.runtime.threads import slices

# Screening a pair costs as much as this many more columns would.
_PAIR_COST = 24

# A band has as many waves of queries as make up this much work for one query of each. That takes
# a second or two, after which the search can report its progress and heed Ctrl-C.
_BAND_WORK = 4 * 10**8

# A band's memory grows with its queries, so it has no more than this many, or else one wave.
_BAND_QUERIES = 1 << 18


def query_work(rows: Array) -> int:
    """What one query costs, in multiplications."""
    return len(rows) * (rows.shape[1] + _PAIR_COST)


def by_all_pairs(
    backend: Backend, rows: Array, queries: Array, count: int, frame: Frame, phases: Phases
) -> Array:
    """The `count` nearest rows to each query. Each query is screened from its nearest origin."""
    origins = choose_origins(backend, rows, queries, frame)
    groups = _groups(backend, origins, queries, frame)
    found = backend.xp.empty((len(queries), count), np.int32)
    countdown = Countdown(phases, len(queries))

    def search(members: Array, origin: np.ndarray) -> None:
        """One origin's sketch of the points is freed before the next is made."""
        prepared = backend.prepare_search(rows, replace(frame, origin=backend.asarray(origin)))
        for band in _bands(backend, rows, len(members)):
            found[members[band]] = backend.nearest(prepared, queries[members[band]], count)
            backend.synchronize()
            countdown.advance(band.stop - band.start)

    for members, origin in zip(groups, origins, strict=True):
        if len(members):
            search(members, origin)
    return found


def _groups(backend: Backend, origins: np.ndarray, queries: Array, frame: Frame) -> list[Array]:
    """For each origin, the numbers of the queries that are nearest to it."""
    xp = backend.xp
    if len(origins) == 1:
        return [xp.arange(len(queries))]
    prepared = backend.prepare_search(backend.asarray(origins, queries.dtype), frame)
    bands = _bands(backend, origins, len(queries))
    homes = xp.concatenate([backend.nearest(prepared, queries[band], 1)[:, 0] for band in bands])
    return [xp.flatnonzero(homes == home) for home in range(len(origins))]


def _bands(backend: Backend, rows: Array, queries: int) -> list[slice]:
    wave = backend.query_wave()
    waves = min(_BAND_WORK // query_work(rows), _BAND_QUERIES // wave)
    return slices(queries, wave * max(waves, 1))
