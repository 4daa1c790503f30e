"""The steps over CSR structure: kernels against twins, and twins against plain oracles."""

import math

import networkx as nx
import numpy as np
import pytest

from gpumod.backend import CPU, select_backend
from gpumod.backend.compiled import COMPILED
from gpumod.backend.cuda import build
from tests.backend.cases import MATRICES, assert_matches_twin, dense, matrix, partition, run


@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_entry_rows(backend, case):
    csr = matrix(*case)
    rows = assert_matches_twin(backend, "entry_rows", csr)
    assert rows.tolist() == dense(csr).nonzero()[0].tolist()


@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_inside_weights(backend, case):
    csr = matrix(*case)
    labels = np.random.default_rng(0).integers(3, size=csr.size, dtype=np.int32)
    inside = assert_matches_twin(backend, "inside_weights", csr, labels, tolerance=1e-14)
    np.testing.assert_allclose(inside, (dense(csr) * (labels[:, None] == labels)).sum(axis=1))


@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_components(backend, case):
    csr = matrix(*case)
    lowest = assert_matches_twin(backend, "components", csr)
    for component in nx.connected_components(nx.from_numpy_array(dense(csr))):
        assert set(lowest[list(component)].tolist()) == {min(component)}


@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_components_inside_clusters(backend, case):
    csr = matrix(*case)
    labels = partition(csr, 5)
    lowest = assert_matches_twin(backend, "components", csr, labels)
    inside = dense(csr) * (labels[:, None] == labels)
    for component in nx.connected_components(nx.from_numpy_array(inside)):
        assert set(lowest[list(component)].tolist()) == {min(component)}


@pytest.mark.parametrize("clusters", ["one", "five", "single nodes"])
@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_inside_clusters(backend, case, clusters):
    csr = matrix(*case)
    labels = partition(csr, 5 if clusters == "five" else 1)
    if clusters == "single nodes":
        labels = np.arange(csr.size, dtype=np.int32)
    inside = assert_matches_twin(backend, "inside_clusters", csr, labels)
    expected = dense(csr) * (labels[:, None] == labels)
    assert np.array_equal(dense(inside), expected) and inside.entries == np.count_nonzero(expected)
    assert (inside.weights is None) == (csr.weights is None)


@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_neighbour_sums(backend, case):
    csr = matrix(*case)
    values = np.random.default_rng(0).normal(size=csr.size)
    sums = assert_matches_twin(backend, "neighbour_sums", csr, values, tolerance=1e-14)
    np.testing.assert_allclose(sums, dense(csr) @ values, atol=1e-11)


@pytest.mark.parametrize("k", [1, 3, 9000])
def test_components_whose_first_joins_leave_many_trees(k):
    """Small cliques are strung together by each one's last node, whose edge is last in its row."""
    cliques = np.arange(60_000, dtype=np.int32).reshape(4, -1)
    source, target = (cliques[ends].ravel() for ends in np.triu_indices(4, 1))
    links = np.random.default_rng(0).permutation(cliques[-1])
    kept = np.arange(len(links) - 1) % 5000 > 0
    csr = CPU.symmetric_csr(
        np.r_[source, links[:-1][kept]], np.r_[target, links[1:][kept]], None, cliques.size
    )
    labels = np.empty(cliques.size, np.int32)
    labels[cliques[:, links - cliques[-1, 0]]] = np.arange(len(links)) * k // len(links)
    for given in (None, labels):
        np.testing.assert_array_equal(COMPILED.components(csr, given), CPU.components(csr, given))


def test_components_of_a_shuffled_path(backend):
    nodes = np.random.default_rng(0).permutation(2000).astype(np.int32)
    path = CPU.symmetric_csr(nodes[:-1], nodes[1:], None, len(nodes))
    assert not run(backend, "components", path).any()


@pytest.mark.parametrize("offset_type", [np.int32, np.int64])
@pytest.mark.parametrize("lengths", [[], [0, 0], [0, 1, 7, 8, 9, 0, 256, 257] * 9, [30_001, 0, 2]])
def test_segment_sums(backend, lengths, offset_type):
    offsets = np.cumsum([0, *lengths]).astype(offset_type)
    values = np.random.default_rng(0).normal(size=offsets[-1] + 3)
    sums = assert_matches_twin(backend, "segment_sums", offsets, values, tolerance=1e-13)
    exact = [math.fsum(run) for run in np.split(values, offsets[1:])[:-1]]
    np.testing.assert_allclose(sums, exact, atol=1e-11)


@pytest.mark.parametrize(
    ("length", "count"), [(0, 3), (1, 1), (9001, 1), (20_003, 17), (9000, 513), (700, 8193)]
)
def test_group_sums(backend, length, count):
    random = np.random.default_rng(0)
    labels = random.integers(count, size=length, dtype=np.int32)
    values = random.random(length) * 10.0 ** -(labels % 100)  # a faint group keeps its digits
    sums = run(backend, "group_sums", labels, values, count)
    np.testing.assert_allclose(sums, CPU.group_sums(labels, values, count), 1e-13, strict=True)


@pytest.mark.parametrize("count", [16, 100_000])
def test_group_sums_take_few_operations_and_no_wait(stand_in, count):
    cuda = select_backend("cuda")
    arguments = cuda.xp.arange(9000, dtype=np.int32) % 16, cuda.xp.ones(9000)
    stand_in.reset()
    cuda.group_sums(*arguments, count)
    assert stand_in.operations <= 3 and stand_in.syncs == 0


@pytest.mark.parametrize("band_edges", [build.BAND_EDGES, 100], ids=["whole", "in bands"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("rows", "size"), [(0, 1), (0, 5), (1, 2), (900, 7), (900, 300)])
def test_symmetric_csr(cuda, monkeypatch, rows, size, weighted, band_edges):
    monkeypatch.setattr(build, "BAND_EDGES", band_edges)
    random = np.random.default_rng(0)
    source = (random.random(rows) ** 4 * (size - 1)).astype(np.int32)
    target = random.integers(source + 1, size, dtype=np.int32)
    source[::2], target[::2] = target[::2], source[::2].copy()
    weight = random.lognormal(size=rows) if weighted else None
    built = assert_matches_twin(
        cuda, "symmetric_csr", source, target, weight, size, tolerance=1e-14
    )

    expected = np.zeros((size, size))
    np.add.at(expected, (source, target), weight if weighted else 1)
    expected += expected.T
    np.testing.assert_allclose(dense(built), expected if weighted else expected > 0)
    np.testing.assert_array_equal(dense(built), dense(built).T)


def test_bands_bound_the_workspace(stand_in, monkeypatch):
    cuda, edges = select_backend("cuda"), 60_000
    monkeypatch.setattr(build, "BAND_EDGES", edges // 8)  # as for a billion edges
    ends = np.random.default_rng(0).integers(1500, size=(2, edges), dtype=np.int32)
    arguments = cuda.asarray(ends[0]), cuda.asarray(ends[1] + 1500), cuda.xp.ones(edges)
    before = stand_in.peak_bytes = stand_in.live_bytes
    cuda.symmetric_csr(*arguments, 3000)
    assert stand_in.peak_bytes - before < 40 * edges  # of which the matrix is 24


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("count", "seed"), [(0, 1), (257, 0), (70_001, 2**64 - 1)])
def test_uniform(cuda, count, seed, dtype):
    assert_matches_twin(cuda, "uniform", count, seed, dtype)


def test_uniform_is_splitmix64():
    words = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]  # published, for seed 0
    assert CPU.uniform(3, 0).tolist() == [(word >> 11) / 2**53 for word in words]
    assert CPU.uniform(3, 0, np.float32).tolist() == [(word >> 40) / 2**24 for word in words]


@pytest.mark.parametrize("case", MATRICES, ids=lambda case: case[0])
def test_chosen_rows(backend, case):
    csr = matrix(*case)
    nodes, places = np.arange(0, csr.size, 2), np.arange(csr.size, dtype=np.int32)[::-1].copy()
    rows = assert_matches_twin(backend, "chosen_rows", csr, nodes, places)
    assert np.array_equal(rows.counts, csr.counts[nodes])
    assert np.array_equal(rows.indices, places[csr.indices[csr.rows() % 2 == 0]])
