"""The checks of the step that refines parts of bounded size."""

from collections.abc import Callable, Iterator
from functools import partial

from numpy.testing import assert_array_equal

from gpumod.backend.checks.sparse import assert_same, planted_labels, planted_level
from gpumod.backend.contract.parts import Refining
from gpumod.backend.contract.sparse import Backend
from gpumod.backend.reference import CPU


def checks(backend: Backend) -> Iterator[tuple[str, Callable[[], None]]]:
    yield "refine parts", partial(_refine_parts, backend)


def _refine_parts(backend: Backend) -> None:
    """One more part than the start has, so that the others shed and it is filled."""
    level, labels = planted_level(), planted_labels()
    k = int(labels.max()) + 2
    rules = Refining(2**63 + 1, level.size // k - 2, level.size // k + 6, 0.75, 1, 0.1)
    got = backend.refine_parts(level.to(backend), backend.asarray(labels), k, rules)
    expected = CPU.refine_parts(level, labels, k, rules)
    assert_same(backend, got[0], expected[0])
    assert_array_equal(got[1], expected[1])
