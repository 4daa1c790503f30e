"""Seeded random numbers that are the same on every device."""

from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import Array, Backend

_PAGE = 64  # words that are drawn at once


class Step(IntEnum):
    """Each step of a run has a stream of its own, so none depends on what another drew."""

    GENERATOR = 0  # of a planted graph, which is often made and clustered with one seed
    SOLVE = 1
    KMEANS = 2
    PASS = 3
    LANCZOS = 4
    CONSENSUS = 5
    MOVES = 6
    CYCLES = 7
    GROUPING = 8
    SPLITTING = 9
    STABILITY = 10
    SAMPLE = 11
    VERDICT = 12


@lru_cache(maxsize=256)
def _words(step: int, seed: int, page: int) -> list[int]:
    """Seeding a generator takes longer than moves on a small level, and a run seeds it often."""
    return np.random.PCG64([step, seed]).advance(page * _PAGE).random_raw(_PAGE).tolist()


class Rng:
    """A repeatable source of uniform numbers on one backend."""

    def __init__(self, backend: Backend, seed: int, step: int = Step.GENERATOR) -> None:
        self._backend = backend
        self._key, self._drawn = (step, seed), 0

    def seed(self) -> int:
        """64 fresh bits, for a step that draws its own numbers."""
        page, place = divmod(self._drawn, _PAGE)
        self._drawn += 1
        return _words(*self._key, page)[place]

    def uniform(self, count: int, dtype: DTypeLike = np.float64) -> Array:
        """`count` fresh numbers in [0, 1)."""
        return self._backend.uniform(count, self.seed(), dtype)

    def block(self, rows: int, width: int, dtype: DTypeLike) -> Array:
        """A fresh block with zero mean, whose columns have about unit length."""
        return self._backend.random_block(rows, width, self.seed(), dtype)
