"""The checks of the steps on sparse graphs and their levels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.moves import VOLUME, Likelihood, Modularity, Moves, Objective, Sweeps
from gpumod.backend.contract.sparse import Backend, Csr, Level
from gpumod.backend.reference import CPU

# Enough that a hub's neighbours, each in its own cluster, outgrow a GPU block's shared memory.
_NODES = 2400
_CLUSTERS = 12

# Sums of positive numbers in another order.
_ROUNDING = 1e-12


def checks(backend: Backend) -> Iterator[tuple[str, Callable[[], None]]]:
    for check in (
        _uniform,
        _symmetric_csr,
        _row_sums,
        _group_sums,
        _components,
        _tally,
        _grouping,
        _moves_from_singletons,
        _moves_between_clusters,
        _moves_under_a_cap,
        _contract,
    ):
        yield check.__name__[1:].replace("_", " "), partial(check, backend)


def _edges() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Planted clusters of short rows, hubs of every size, and whole weights."""
    rng = np.random.default_rng(0)
    source = rng.integers(_NODES, size=3 * _NODES)
    target = (source + _CLUSTERS * rng.integers(1, 20, size=len(source))) % _NODES
    for hub, degree in enumerate((60, 150, 300, 1100, 2000)):
        source = np.r_[source, np.full(degree, hub)]
        target = np.r_[target, hub + 1 + rng.permutation(_NODES - hub - 1)[:degree]]
    weight = rng.integers(1, 9, size=len(source)).astype(np.float64)
    return source.astype(np.int32), target.astype(np.int32), weight


def _matrix() -> Csr:
    return CPU.symmetric_csr(*_edges(), _NODES)


def planted_level() -> Level:
    links = _matrix()
    return Level(links, np.c_[np.zeros(_NODES), links.degrees, np.ones(_NODES)], links.total)


def planted_labels() -> np.ndarray:
    """The planted clusters, with every seventh node astray."""
    nodes = np.arange(_NODES, dtype=np.int32)
    return (nodes + (nodes % 7 == 0)) % _CLUSTERS


def assert_same(backend: Backend, got: Array, expected: np.ndarray, tolerance: float = 0) -> None:
    got = backend.to_host(got)
    assert_array_equal(got.shape, expected.shape)
    assert_allclose(got, expected, tolerance, equal_nan=False)


def _uniform(backend: Backend) -> None:
    for dtype in (np.float32, np.float64):
        assert_same(
            backend, backend.uniform(1000, 2**63 + 1, dtype), CPU.uniform(1000, 2**63 + 1, dtype)
        )


def _symmetric_csr(backend: Backend) -> None:
    source, target, weight = map(backend.asarray, _edges())
    got, expected = backend.symmetric_csr(source, target, weight, _NODES), _matrix()
    assert_same(backend, got.offsets, expected.offsets)
    assert_same(backend, got.indices, expected.indices)
    assert_same(backend, got.values(), expected.values())
    assert_same(backend, backend.entry_rows(got), expected.rows())


def _row_sums(backend: Backend) -> None:
    matrix, labels, values = _matrix(), planted_labels(), CPU.uniform(_NODES, 1)
    sent = matrix.to(backend)
    assert_same(backend, backend.segment_sums(sent.offsets, sent.weights), matrix.degrees)
    inside = backend.inside_weights(sent, backend.asarray(labels))
    assert_same(backend, inside, CPU.inside_weights(matrix, labels))
    sums = backend.neighbour_sums(sent, backend.asarray(values))
    assert_same(backend, sums, CPU.neighbour_sums(matrix, values), _ROUNDING)


def _group_sums(backend: Backend) -> None:
    values = CPU.uniform(10_000, 2)
    for count in (_CLUSTERS, 9000):
        labels = (CPU.uniform(len(values), 3) * count).astype(np.int32)
        sums = backend.group_sums(backend.asarray(labels), backend.asarray(values), count)
        assert_same(backend, sums, CPU.group_sums(labels, values, count), _ROUNDING)


def _components(backend: Backend) -> None:
    matrix, labels = _matrix(), planted_labels()
    sent = matrix.to(backend)
    assert_same(backend, backend.components(sent), CPU.components(matrix))
    pieces = backend.components(sent, backend.asarray(labels))
    assert_same(backend, pieces, CPU.components(matrix, labels))


def _tally(backend: Backend) -> None:
    level, labels = planted_level(), planted_labels()
    totals = backend.tally(level.to(backend), backend.asarray(labels), _CLUSTERS)
    assert_same(backend, totals, CPU.tally(level, labels, _CLUSTERS))


def _grouping(backend: Backend) -> None:
    level = planted_level()
    nodes = np.arange(_NODES, dtype=np.int32)
    for labels, rules in (
        (nodes, Sweeps(1, 1.0, sweeps=3, full_sweeps=2)),
        (planted_labels(), Sweeps(2, 0.5, sweeps=6, settled=0.02)),
    ):
        volumes = CPU.tally(level, labels, int(labels.max()) + 1)[:, VOLUME]
        sent = backend.asarray(labels), backend.asarray(volumes)
        got = backend.group_nodes(level.to(backend), *sent, rules)
        for one, other in zip(got, CPU.group_nodes(level, labels, volumes, rules), strict=True):
            assert_same(backend, one, other)


def _moves(backend: Backend, labels: np.ndarray, objective: Objective, rules: Moves) -> None:
    level = planted_level()
    start = labels, CPU.tally(level, labels, int(labels.max()) + 1)
    sent = backend.asarray(start[0]), backend.asarray(start[1])
    got = backend.move_nodes(level.to(backend), *sent, objective, rules)
    for one, other in zip(got, CPU.move_nodes(level, *start, objective, rules), strict=True):
        assert_same(backend, one, other)


def _moves_from_singletons(backend: Backend) -> None:
    objective = Modularity("modularity", constant=1.0)
    _moves(backend, np.arange(_NODES, dtype=np.int32), objective, Moves(1, 3, may_empty=True))


def _moves_between_clusters(backend: Backend) -> None:
    rules = Moves(2, 8)
    _moves(backend, planted_labels(), Likelihood(1.0), rules)
    objective = Modularity("penalized_modularity", per_volume=1.0, per_node=2.0)
    _moves(backend, planted_labels(), objective, replace(rules, anywhere=True))


def _moves_under_a_cap(backend: Backend) -> None:
    objective, rules = Modularity("modularity", constant=1.0), Moves(3, 2, may_empty=True, cap=5)
    _moves(backend, np.arange(_NODES, dtype=np.int32), objective, rules)


def _contract(backend: Backend) -> None:
    level = planted_level()
    for labels in (planted_labels(), np.arange(_NODES, dtype=np.int32) // 3 * 2):
        got, groups = backend.contract(level.to(backend), backend.asarray(labels), _NODES)
        expected, expected_groups = CPU.contract(level, labels, _NODES)
        assert_same(backend, groups, expected_groups)
        assert_same(backend, got.totals, expected.totals)
        assert_same(backend, got.links.offsets, expected.links.offsets)
        assert_array_equal(_sorted_entries(got.links.to(CPU)), _sorted_entries(expected.links))


def _sorted_entries(matrix: Csr) -> np.ndarray:
    return np.c_[matrix.indices, matrix.values()][np.lexsort((matrix.indices, matrix.rows()))]
