"""Quick checks of a backend's k-means steps against the reference."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.testing import assert_allclose

from gpumod.backend.contract.lloyd import LloydFit, Points, Sample
from gpumod.backend.contract.sparse import Backend
from gpumod.backend.reference import CPU

_Arrays = TypeVar("_Arrays", Points, Sample, LloydFit)

_CLUSTERS = 5


def checks(backend: Backend) -> Iterator[tuple[str, Callable[[], None]]]:
    """Named checks that together launch every k-means kernel. A mismatch is an AssertionError."""
    yield "k-means: frame and sample", partial(_survey, backend)
    yield "k-means: seeds in one block", partial(_seeds, backend, 500, 3)
    yield "k-means: seeds in many blocks", partial(_seeds, backend, 4000, 32)
    yield "k-means: iteration in one block", partial(_lloyd, backend, sampled=True)
    yield "k-means: iteration in many blocks", partial(_lloyd, backend, sampled=False)
    yield "k-means: merging", partial(_merge, backend)


def _blobs(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Point i is in cluster i mod 5. They lie far apart, so rounding decides no label."""
    random = np.random.default_rng(0)
    centres = random.normal(3, 1, (_CLUSTERS, 19))
    rows = centres[np.arange(n) % _CLUSTERS] + random.normal(0, 0.1, (n, 19))
    return rows.astype(np.float32), random.exponential(size=n)


def _on(backend: Backend, value: _Arrays) -> _Arrays:
    return replace(
        value, **{f.name: backend.asarray(getattr(value, f.name)) for f in fields(value)}
    )


def _compare(found: Any, expected: Any, name: str) -> None:
    assert_allclose(CPU.asarray(found), expected, 1e-4, 1e-5, False, name, strict=True)


def _compare_fields(found: _Arrays, expected: _Arrays) -> None:
    for field in fields(expected):
        _compare(getattr(found, field.name), getattr(expected, field.name), field.name)


def _survey(backend: Backend) -> None:
    rows, weights = _blobs(1500)
    for count in (40, len(rows)):
        _, found = backend.survey(backend.asarray(rows), backend.asarray(weights), count, 1)
        _compare_fields(found, CPU.survey(rows, weights, count, 1)[1])


def _seeds(backend: Backend, n: int, trials: int) -> None:
    """On whole numbers every sum is exact, so the same points must be chosen."""
    random = np.random.default_rng(0)
    rows = random.integers(-8, 9, (n, 19)).astype(np.float32)
    frame = np.append(np.zeros(19), [1, 1])
    sample = Sample(rows, random.integers(4, size=n).astype(float), frame, rows.T.copy())
    known = CPU.lloyd(sample, rows[None, :2].astype(float), 0, 0)
    for ours, theirs in ((None, None), (_on(backend, known), known)):
        found = backend.add_seeds(_on(backend, sample), ours, 1, 3, trials, 2)
        _compare(found, CPU.add_seeds(sample, theirs, 1, 3, trials, 2), "seeds")


def _lloyd(backend: Backend, sampled: bool) -> None:
    """Run 0 has two centres in one cluster. Run 1 wins, once its empty cluster has moved."""
    points, sample = CPU.survey(*_blobs(700), 700, 0)
    starts = sample.columns.T[[[0, 1, 2, 3, 5], [0, 1, 2, 3, 4]]].astype(float)
    starts[1, 4] = 100
    given = sample if sampled else points
    found = backend.lloyd(_on(backend, given), backend.asarray(starts), 1e-4, 6)
    _compare_fields(found, CPU.lloyd(given, starts, 1e-4, 6))


def _merge(backend: Backend) -> None:
    rows, masses = _blobs(20)
    centres = rows.astype(float)
    found = backend.merge_centres(backend.asarray(centres), backend.asarray(masses), _CLUSTERS)
    _compare(found, CPU.merge_centres(centres, masses, _CLUSTERS), "centres")
