"""Each step on shards gives the bits of one machine."""

import pickle

import networkx as nx
import numpy as np
import pytest

from gpumod import InputError
from gpumod.backend import CPU, select_for_graph
from gpumod.backend.contract.moves import Likelihood, Modularity, Moves, Sweeps
from gpumod.backend.host import compiled_backend
from tests.backend.cases import level_of, matrix
from tests.sharded.cases import gathered, listed


@pytest.fixture
def dask(client, on_workers):
    return select_for_graph("dask", entries=1)


def labels_of(links, k):
    return np.random.default_rng(6).integers(k, size=links.size, dtype=np.int32)


@pytest.mark.parametrize(("name", "weights"), [("one edge", None), ("ragged", "whole")])
def test_sparse_steps(dask, name, weights):
    host = matrix(name, weights)
    shards, labels = host.to(dask), labels_of(host, 3)
    assert np.array_equal(shards.degrees, host.degrees)
    for step in ("inside_weights", "neighbour_sums", "components"):
        assert np.array_equal(getattr(dask, step)(shards, labels), getattr(CPU, step)(host, labels))
    assert np.array_equal(dask.components(shards), CPU.components(host))
    assert gathered(linked := shards.without_isolated()) == listed(host.without_isolated())
    assert np.array_equal(linked.degrees, host.without_isolated().degrees)
    twice, expected = dask.repeated(shards, 2), CPU.repeated(host, 2)
    assert gathered(twice) == listed(expected)
    assert np.array_equal(dask.components(twice), CPU.components(expected))
    nodes, places = np.arange(1, host.size, 2), labels_of(host, 50)
    rows = dask.chosen_rows(shards, nodes, places)
    assert gathered(rows) == listed(CPU.chosen_rows(host, nodes, places))


def test_a_shard_reads_the_rows_of_its_largest_tree():
    """The other end of the last edge is another shard's row, and may be skipped there."""
    from gpumod.backend.sharded.shard import Shard, forest

    source, target = np.array([*nx.complete_graph(40).edges, (10, 40)], np.int32).T
    whole = CPU.symmetric_csr(source, target, None, 41)
    offsets = whole.offsets[:-1].astype(np.int64)
    assert not forest(Shard(41, 0, offsets, whole.indices[: offsets[-1]], None), None).any()


@pytest.mark.parametrize(("weights", "k"), [(None, 1), (None, 40), ("whole", 2000)])
def test_contraction_keeps_even_the_order_of_the_columns(dask, weights, k):
    level = level_of(matrix("hubs", weights))
    labels = labels_of(level, k)
    expected, places = compiled_backend().contract(level, labels, k)
    coarse, groups = dask.contract(level.to(dask), labels, k)
    assert gathered(coarse.links) == listed(expected.links)
    assert np.array_equal(groups, places) and np.array_equal(coarse.totals, expected.totals)


@pytest.mark.parametrize("kind", ["linear", "likelihood", "anywhere"])
def test_moves_are_the_references(dask, kind):
    level = level_of(matrix("hubs", "whole"))
    blocks, labels = labels_of(level, 40) % 2, labels_of(level, 40)
    min_gain = np.where(np.arange(level.size) % 5, 0, np.inf)
    objective, rules = {
        "linear": (Modularity("", level.total), Moves(1, 3, may_empty=True, within=blocks)),
        "likelihood": (Likelihood(2.0**-30, 0.3, 1.0), Moves(2, 2, min_gain=min_gain)),
        "anywhere": (Modularity("", level.total, sign=-1), Moves(3, 2, anywhere=True)),
    }[kind]
    arguments = labels, CPU.tally(level, labels, 40), objective, rules
    expected, found = CPU.move_nodes(level, *arguments), dask.move_nodes(level.to(dask), *arguments)
    assert (expected[0] != labels).mean() > 0.2
    assert all(map(np.array_equal, found, expected))


@pytest.mark.parametrize("is_constrained", [False, True])
def test_sweeps_on_q_are_the_references(dask, is_constrained):
    level = level_of(matrix("hubs", "whole"))
    labels = labels_of(level, 40)
    within = labels % 2 if is_constrained else None
    rules = Sweeps(1, 1.0, 3, within=within, active=np.arange(level.size) % 3 > 0)
    arguments = labels, CPU.tally(level, labels, 40)[:, 1], rules
    expected = CPU.group_nodes(level, *arguments)
    assert (expected[0] != labels).mean() > 0.2
    assert all(map(np.array_equal, dask.group_nodes(level.to(dask), *arguments), expected))


def test_a_batch_of_linear_moves_is_one_round_trip(dask):
    level = level_of(matrix("hubs")).to(dask)
    labels, before = np.arange(level.size, dtype=np.int32), dask.workers.trips
    rules = Moves(1, 1, may_empty=True)
    dask.move_nodes(level, labels, level.totals, Modularity("", level.total), rules)
    assert dask.workers.trips - before == 4 + 1  # and one for the sweep's weights


def test_entries_allow_arithmetic_and_samples_but_are_never_gathered_in_silence(dask, caplog):
    host = matrix("hubs", "real")
    shards = host.to(dask)
    assert np.array_equal(np.sqrt(shards.weights * 3)[::97], np.sqrt(host.weights * 3)[::97])
    assert (shards.weights.min(), shards.weights.max()) == (host.weights.min(), host.weights.max())
    for gather in (
        shards.rows,
        shards.reweighted(None).values,
        lambda: shards.to(CPU),
        lambda: host.degrees[shards.indices],
        lambda: pickle.dumps(shards),
    ):
        with pytest.raises(InputError, match="needs all the edges in one place"):
            gather()
    level = level_of(matrix("hubs")).to(dask)
    coarse = dask.contract(level, labels_of(level, 3), 3)[0].to(CPU)
    assert coarse.links.entries == 6 and "the client takes the 3 links" in caplog.text
