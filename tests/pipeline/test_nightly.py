"""A warm start on the inputs that nightly jobs really have: it must never drift from a cold run."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics.pairwise import rbf_kernel

import gpumod
from benchmarks import temporal
from gpumod.datasets import planted_partition
from gpumod.io import write_labels
from tests.data import data_file, public_graph
from tests.oracles import graph_of, same_partition


def test_products_keep_their_ids_though_every_order_is_new():
    first, second = (temporal.orders(night, seed=0) for night in (0, 1))
    monday = gpumod.cluster(first)
    products = {
        node: id for node, id in zip(monday.nodes, monday.labels, strict=True) if "right" in node
    }
    for init in (monday, products):
        tuesday = gpumod.cluster(second, init=init)
        assert tuesday.k == 8 and tuesday.modularity > 0.99 * gpumod.cluster(second).modularity
        assert tuesday.changes.nodes_moved == 0 and not tuesday.changes.kind_changed


BAD_STARTS = {
    "singletons": lambda n: dict(enumerate(range(n))),
    "scattered": lambda n: dict(enumerate(np.arange(n) % 6)),
    "next to no nodes": lambda n: {0: 3, 1: 5, n - 1: 3},
}
GRAPHS = {
    "two cliques": lambda: graph_of(nx.barbell_graph(5, 0)),
    "six cliques": lambda: graph_of(nx.ring_of_cliques(6, 6)),
    "karate": lambda: graph_of(nx.karate_club_graph()),
    "faint blocks": lambda: planted_partition(2000, 4, 10, 0.5)[0],
    "two sides": lambda: graph_of(nx.grid_2d_graph(20, 20)),
    "cora": lambda: public_graph("cora"),
}


@pytest.mark.parametrize("start", BAD_STARTS)
@pytest.mark.parametrize("name", GRAPHS)
def test_a_useless_start_gives_the_cold_answers_quality(name, start):
    matrix = GRAPHS[name]().to_scipy()
    cold, warm = (
        gpumod.cluster(matrix, init=x) for x in (None, BAD_STARTS[start](matrix.shape[0]))
    )
    assert warm.structure == cold.structure and warm.modularity >= 0.97 * cold.modularity
    assert 0.8 * cold.k <= warm.k <= 1.25 * cold.k


def test_a_moving_window_of_real_messages_stays_near_the_cold_answer():
    messages = temporal.read_messages(data_file("temporal/collegemsg.tsv.gz"))
    warm = gpumod.cluster(temporal.window(messages, 40))
    for day in range(42, 81, 2):
        warm = gpumod.cluster(graph := temporal.window(messages, day), init=warm)
        cold, *more = (
            gpumod.cluster(graph, structure=warm.changes.kind, seed=seed) for seed in range(5)
        )
        assert abs(warm.modularity) >= 0.95 * abs(cold.modularity)
        assert warm.k <= 1.25 * max(each.k for each in (cold, *more))
    early, late = gpumod.cluster(temporal.window(messages, 10)), temporal.window(messages, 69)
    warm = gpumod.cluster(late, init=early)
    assert abs(warm.modularity) >= 0.95 * abs(gpumod.cluster(late, structure=warm.kind).modularity)


@pytest.mark.parametrize("as_result", [False, True])
def test_noise_is_called_noise_and_the_change_is_reported(as_result, device):
    planted = gpumod.cluster(planted_partition(1000, 5, exponent=None)[0])
    init = planted if as_result else dict(enumerate(planted.labels))
    warm = gpumod.cluster(
        planted_partition(1000, 1, seed=1, exponent=None)[0], init=init, device=device
    )
    changes = warm.changes
    assert (warm.k, warm.structure, changes.step, changes.kind) == (1, "random", "cold", "random")
    assert changes.kind_changed and "the structure changed" in str(warm)


def test_the_earlier_kind_stays_only_while_the_spectrum_shows_it():
    chances = 0.01 + 0.1 * np.kron(np.ones((2, 2)), 1 - np.eye(2)) * (
        1 + 2 * np.kron(np.eye(2), np.ones((2, 2)))
    )
    both = graph_of(nx.stochastic_block_model([100] * 4, chances, seed=0))
    sides = dict(enumerate(np.arange(400) // 100 % 2))
    assert gpumod.cluster(both).kind == "community"
    kept = gpumod.cluster(both, init=sides)
    assert kept.structure == "anticommunity" and not kept.changes.kind_changed

    lost = gpumod.cluster(
        graph_of(nx.planted_partition_graph(4, 100, 0.2, 0.01, seed=0)), init=kept
    )
    assert same_partition(lost.labels, np.arange(400) // 100)
    assert (lost.changes.earlier_kind, lost.changes.kind_changed) == ("anticommunity", True)


@pytest.mark.parametrize("geometric", [False, True])
def test_an_unchanged_similarity_matrix_keeps_every_id(geometric):
    points, _ = make_blobs(600, 5, centers=6, cluster_std=2.5, random_state=0)
    cold = gpumod.cluster(
        graph := gpumod.as_graph(rbf_kernel(points, gamma=0.02), geometric=geometric)
    )
    assert cold.k > 3 and np.array_equal(gpumod.cluster(graph, init=cold).labels, cold.labels)


def test_each_large_component_is_held_to_its_own_cold_answer():
    parts = [nx.planted_partition_graph(4, 150, 0.08, 0.015, seed=seed) for seed in (0, 1)]
    warm = gpumod.cluster(
        nx.disjoint_union_all(parts), init=dict(enumerate(np.arange(1200) // 600))
    )
    assert adjusted_mutual_info_score(np.arange(1200) // 150, warm.labels) > 0.9


RING, CLIQUE = nx.ring_of_cliques(12, 6), np.arange(72) // 6


@pytest.mark.parametrize("spelling", ["{}", "{}.0", "{:02}", "{:.1e}"])
@pytest.mark.parametrize("form", ["categories", "labels.csv", "labels.parquet"])
def test_whole_numbers_keep_their_ids_however_they_are_spelled(spelling, form, tmp_path):
    init = pd.Series([spelling.format(3 * id) for id in CLIQUE], dtype="category")
    if form != "categories":
        write_labels(tmp_path / form, np.arange(72), init.to_numpy(object))
        init = tmp_path / form
    result = gpumod.cluster(RING, init=init)
    assert np.array_equal(result.labels, 3 * CLIQUE) and not result.changes.names


def test_the_ids_of_names_are_reported():
    names = np.array(["T cell", "B cell", "7", *"abcdefghi"])[CLIQUE]
    result = gpumod.cluster(RING, init=dict(enumerate(names)))
    ids = result.changes.names | {"7": 7}
    assert result.labels.tolist() == [ids[name] for name in names]
    assert f"'B cell' is {ids['B cell']}" in str(result)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("blogcatalog", 0),
        ("retail", 0),
        ("time-collegemsg", 1),
        ("fb100-reed", 0),
        ("two-yelp", 2),  # the earlier run ends in a local optimum that is 8% behind
        ("drugbank-ddi", 0),
        ("retail", 17),  # the earlier run stops with 1.5% still to gain
        ("internet-as", 907),  # only the earlier run chooses the description length
        ("stocks", 500),  # each node has 451 edges
    ],
)
def test_a_few_new_nodes_change_few_ids_whatever_the_luck_of_a_cold_run(name, draw):
    matrix = public_graph(name).to_scipy()
    size = matrix.shape[0]
    known = np.sort(np.random.default_rng(draw).permutation(size)[round(0.002 * size) :])
    earlier = gpumod.cluster(matrix[known][:, known])
    warm = gpumod.cluster(matrix, init=dict(zip(known, earlier.labels, strict=True)))
    assert warm.changes.nodes_moved <= 0.02 * size
    assert gpumod.cluster(matrix, init=warm).changes.nodes_moved == 0


def test_a_growing_graph_keeps_a_criterion_that_the_cold_run_narrowly_rejects():
    matrix = public_graph("word-eat").to_scipy()
    arrivals = np.random.default_rng(0).permutation(matrix.shape[0])
    earlier = None
    for share in np.linspace(0.85, 1, 9)[:4]:
        known = np.sort(arrivals[: round(share * len(arrivals))])
        graph = matrix[known][:, known]
        init = earlier and {at: earlier[x] for at, x in enumerate(known) if x in earlier}
        night = gpumod.cluster(graph, init=init)
        earlier = dict(zip(known, night.labels, strict=True))
    cold = gpumod.cluster(graph)
    assert (cold.basis, night.changes.cold_basis) == ("modularity", "description")
    assert night.changes.nodes_moved <= 0.02 * len(known)
    assert night.modularity >= 0.9 * cold.modularity
    assert gpumod.cluster(graph, init=night).changes.nodes_moved == 0
