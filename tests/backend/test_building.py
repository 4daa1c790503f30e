"""The compiled code for long tables, against the plain steps and Python's dict."""

import tracemalloc

import numpy as np
import pytest

from gpumod.backend import CPU, building
from gpumod.backend.building import Edges


@pytest.fixture(autouse=True)
def all_are_long(monkeypatch):
    monkeypatch.setattr(building, "LONG_ROWS", 1)


def drawn(rows, size, weighted):
    """Low nodes are hubs whose pairs repeat, and the last has no edge."""
    random = np.random.default_rng(rows)
    source, target = ((size - 1) * random.random((2, rows)) ** 3).astype(np.int32)
    target[source == target] = (target[source == target] + 1) % (size - 1)
    return source.copy(), target.copy(), random.random(rows) + 0.1 if weighted else None


@pytest.mark.parametrize(("rows", "size"), [(1, 3), (5000, 12), (20_000, 3000), (40, 70_000)])
@pytest.mark.parametrize("weights", ["given", "counted", "none"])
def test_the_matrix_is_the_reference_s_to_the_bit(rows, size, weights):
    source, target, weight = drawn(rows, size, weights == "given")
    expected = CPU.symmetric_csr(
        source, target, np.ones(rows) if weights == "counted" else weight, size
    )
    built = building.symmetric_csr(Edges(source, target, weight), size, weights == "counted")
    np.testing.assert_array_equal(built.offsets, expected.offsets, strict=True)
    np.testing.assert_array_equal(built.indices, expected.indices, strict=True)
    np.testing.assert_array_equal(built.values(), expected.values(), strict=True)


@pytest.mark.parametrize(("weighted", "most"), [(False, 27), (True, 31)])
def test_the_edges_make_room_for_their_matrix(weighted, most):
    rows, size = 400_000, 20_000
    building.symmetric_csr(Edges(*drawn(9, 9, weighted)), 9, True)  # compiling takes memory too
    tracemalloc.start()
    try:
        edges = Edges(*drawn(rows, size, weighted))
        tracemalloc.reset_peak()
        building.symmetric_csr(edges, size, True)
        assert tracemalloc.get_traced_memory()[1] < most * rows
    finally:
        tracemalloc.stop()


def in_order_of_arrival(values):
    numbers = {}
    return [numbers.setdefault(value, len(numbers)) for value in values], list(numbers)


def test_ids_keep_their_numbers_as_the_table_grows():
    from gpumod.backend.compiled.numbering import IdTable

    ids = np.random.default_rng(0).integers(-(2**17), 2**17, 300_000) << 46
    table = IdTable()
    numbers = np.concatenate([table.number(part) for part in np.array_split(ids, 3)])
    assert (numbers.tolist(), table.ids.tolist()) == in_order_of_arrival(ids.tolist())


def spelled(names):
    return np.cumsum([0, *map(len, names)]), np.frombuffer(b"".join(names), np.uint8)


def test_names_of_any_length_keep_their_numbers():
    from gpumod.backend.compiled.numbering import NameTable

    random, table = np.random.default_rng(0), NameTable()
    names = [bytes(random.integers(2, size=n).tolist()) for n in random.integers(20, size=3000)]
    numbers = [
        x for at in range(0, 3000, 500) for x in table.number(*spelled(names[at : at + 500]))
    ]
    expected, distinct = in_order_of_arrival(names)
    assert numbers == expected
    assert [x.tolist() for x in table.names] == [x.tolist() for x in spelled(distinct)]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_ids_are_sorted_in_their_own_type(dtype):
    ends = np.random.default_rng(0).integers(-8, 8, 90).astype(dtype) << dtype(60)
    nodes, *places = building.sorted_and_placed((ends[:50], ends[50:]), 50)
    assert nodes.tolist() == sorted({*ends.tolist()})
    np.testing.assert_array_equal(nodes[np.concatenate(places)], ends, strict=True)
