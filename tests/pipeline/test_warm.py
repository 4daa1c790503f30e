"""Warm starts: what stays, what changes, and the forms that `init` takes."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families, spoilers
from gpumod import InputError
from tests.data import public_graph
from tests.oracles import graph_of, host

KINDS = {
    "too small to compress": lambda: graph_of(nx.karate_club_graph()),
    "planted": lambda: spoilers.four_blocks(0)[0],
    "unequal": lambda: families.unequal_blocks(8, 0)[0],
    "shapes": lambda: families.rings(0)[0],
    "mesh": lambda: graph_of(nx.random_geometric_graph(1500, 0.05, seed=0)),
    "anticommunities": lambda: graph_of(nx.planted_partition_graph(3, 80, 0.02, 0.3, seed=0)),
    "random": lambda: graph_of(nx.gnm_random_graph(400, 3000, seed=0)),
    "cora": lambda: public_graph("cora"),
    "pubmed": lambda: public_graph("pubmed"),
}


@pytest.fixture(scope="module")
def blocks():
    graph = graph_of(nx.planted_partition_graph(3, 40, 0.5, 0.02, seed=0))
    return graph, np.arange(120) // 40


@pytest.mark.parametrize("kind", KINDS)
def test_an_unchanged_graph_keeps_every_id(kind):
    cold = gpumod.cluster(graph := KINDS[kind]())
    warm = gpumod.cluster(graph, init=cold, seed=1)
    assert np.array_equal(warm.labels, cold.labels)
    assert (warm.basis, warm.changes.nodes_moved) == ("init", 0)


@pytest.mark.parametrize(("kind", "k"), [("planted", 4), ("shapes", 2), ("cora", 7), ("cora", 40)])
def test_so_it_does_with_k_given(kind, k):
    cold = gpumod.cluster(graph := KINDS[kind](), k)
    assert np.array_equal(gpumod.cluster(graph, k, init=cold, seed=1).labels, cold.labels)


@pytest.mark.parametrize("name", ["email-eu-core", "flow-usairports"])
@pytest.mark.parametrize(
    "options",
    [
        {"min_size": 30},
        {"max_size": 50},
        {"min_size": 10, "max_size": 60},
        {"k": 40},
        {"max_k": 4},
        {"resolution": 2},
        {"structure": "anticommunity", "k": 3},
    ],
    ids=str,
)
def test_so_it_does_under_any_options_and_on_any_later_night(name, options):
    earlier = gpumod.cluster(graph := public_graph(name), **options)
    assert gpumod.cluster(graph, init=earlier, **options).changes.nodes_moved == 0
    changed = spoilers.rewired(graph, 0.02, np.random.default_rng(0))
    warm = gpumod.cluster(changed, init=earlier, **options)
    assert gpumod.cluster(changed, init=warm, **options).changes.nodes_moved == 0


@pytest.mark.parametrize("name", ["cora", "pubmed"])
def test_a_few_changed_edges_move_few_nodes(name):
    cold = gpumod.cluster(graph := public_graph(name))
    changed = spoilers.rewired(graph, 0.001, np.random.default_rng(0))
    assert (gpumod.cluster(changed, init=cold).labels != cold.labels).mean() <= 0.01


def test_every_night_is_within_two_percent_of_one_of_five_cold_runs():
    graph, rng = public_graph("cora-ai"), np.random.default_rng(0)
    warm, steps = gpumod.cluster(graph), set()
    for _ in range(20):
        warm = gpumod.cluster(graph := spoilers.rewired(graph, 0.03, rng), init=warm)
        fresh, *more = (gpumod.cluster(graph, seed=seed) for seed in range(5))
        ours, cold, *rest = (
            getattr(x.scores, warm.changes.criterion) for x in (warm, fresh, *more)
        )
        assert ours >= 0.98 * min(cold, *rest)
        assert warm.changes.shortfall <= 0.1
        if warm.changes.cold_basis == fresh.basis:
            assert warm.changes.shortfall == pytest.approx(1 - ours / cold, abs=1e-9)
            steps.add(warm.changes.step)
    assert "moves" in steps and len(steps) > 1


def test_ids_stay_on_a_graph_whose_rung_the_seed_decides():
    graph = public_graph("blogcatalog")
    cold = [gpumod.cluster(graph, seed=seed) for seed in range(6)]
    assert {result.basis for result in cold} == {"modularity", "description"}
    first = next(result for result in cold if result.basis == "modularity")
    for seed, fresh in enumerate(cold):
        warm = gpumod.cluster(graph, init=first, seed=seed)
        assert warm.changes.nodes_moved <= 0.01 * graph.n_nodes
        assert warm.modularity >= 0.98 * fresh.modularity


@pytest.mark.parametrize("event", spoilers.EVENTS)
@pytest.mark.parametrize("k", [3, 100])
def test_a_block_that_splits_arrives_or_merges_is_the_only_change(event, k):
    before, after, others = spoilers.EVENTS[event](k, 7)
    cold = gpumod.cluster(before)
    warm = gpumod.cluster(after, init=cold)
    changes = warm.changes
    assert (len(changes.split), changes.born, len(changes.merged), changes.ended) == (
        event == "splits", [k] * (event == "arrives"), event == "merges", [],
    )  # fmt: skip
    assert warm.clusters.max() == k or event == "merges"
    assert np.array_equal(warm.labels[others], cold.labels[others])


def test_two_tidy_halves_of_one_block_are_merged():
    graph, truth = families.block_model([1200, 600], np.array([[14, 0], [3, 14]]), 0)
    halved = gpumod.cluster(graph, 3, method="normalized", refine=True)
    assert halved.modularity > gpumod.score(graph, truth).modularity
    assert adjusted_mutual_info_score(truth, gpumod.cluster(graph, init=halved).labels) > 0.95


@pytest.mark.parametrize(("parts", "inside", "outside"), [((1900, 100), 12, 4), ((500, 500), 6, 6)])
def test_an_uneven_or_faint_split_is_found(parts, inside, outside):
    sizes = np.array([*parts] + [sum(parts)] * 7)
    degrees = np.diag([inside] * 9) + outside * sizes / sizes.sum()
    graph, truth = families.block_model(sizes.tolist(), degrees, 0)
    result = gpumod.cluster(graph, init=dict(enumerate(np.maximum(truth, 1))))
    assert result.changes.split == {1: [9]}


def test_with_k_given_a_new_clique_takes_no_earlier_clusters_place():
    graph, truth = spoilers.four_blocks(0)
    graph = spoilers.with_cliques(graph, np.random.default_rng(0), [50])
    changes = gpumod.cluster(graph, 4, init=dict(enumerate(truth))).changes
    assert not changes.merged and changes.nodes_moved < 5


def test_a_split_is_found_on_both_devices(device):
    whole = nx.random_partition_graph([80, 40, 40], 0.4, 0.02, seed=0)
    parted = nx.random_partition_graph([40] * 4, 0.4, 0.02, seed=1)
    cold = gpumod.cluster(whole, device=device)
    warm = gpumod.cluster(parted, init=cold, device=device)
    assert warm.changes.split == {0: [3]}
    assert np.array_equal(host(warm.labels)[80:], host(cold.labels)[80:])


@pytest.mark.parametrize("k", [None, 3])
def test_nodes_come_and_go(blocks, k, device):
    graph, truth = blocks
    ids = np.array([70, 5, 12])[truth]
    init = {node: ids[node] for node in range(120) if node % 10} | {-1: 5, -2: 70}
    result = gpumod.cluster(graph, k, init=init, device=device)
    assert np.array_equal(host(result.labels), ids)
    assert (result.changes.nodes_new, result.changes.nodes_gone) == (12, 2)
    assert sorted(result.clusters) == [5, 12, 70]


def test_a_few_new_nodes_on_a_stalk_are_not_yet_a_cluster(blocks):
    network = nx.from_scipy_sparse_array(blocks[0].to_scipy())
    network.add_edges_from([(120, 121), (121, 122), (122, 0), (123, 50)])
    labels = gpumod.cluster(network, init=dict(enumerate(blocks[1]))).labels
    assert labels[120:].tolist() == [0, 0, 0, 1]


def test_a_new_id_is_above_every_earlier_one_even_of_a_cluster_that_has_ended(blocks):
    graph, truth = blocks
    first = gpumod.cluster(graph, init=dict(enumerate(truth)) | {-1: 40})
    assert first.changes.ended == [40]
    network = nx.disjoint_union(nx.from_scipy_sparse_array(graph.to_scipy()), nx.complete_graph(9))
    assert gpumod.cluster(network, init=first).changes.born == [41]


@pytest.mark.parametrize("start", ["one cluster", "noise"])
def test_a_start_that_says_nothing_still_ends_well(start):
    graph, truth = spoilers.four_blocks(0)
    labels = np.random.default_rng(0).integers(4 if start == "noise" else 1, size=len(truth))
    result = gpumod.cluster(graph, init=dict(enumerate(labels)))
    assert adjusted_mutual_info_score(truth, result.labels) > 0.95


def test_a_resolution_is_followed_from_clusters_of_another():
    coarse = gpumod.cluster(graph := KINDS["mesh"](), resolution=0.2)
    warm, cold = (gpumod.cluster(graph, resolution=4, init=init) for init in (coarse, None))
    assert 0.85 * cold.k < warm.k < 1.15 * cold.k


@pytest.mark.parametrize("form", ["mapping", "text keys", "series", "file"])
def test_init_is_matched_by_node_id(blocks, form, tmp_path):
    graph, truth = blocks
    series = pd.Series(3 * truth + 1, name="cluster").sample(frac=1, random_state=0)
    series.to_frame().assign(note="x").to_csv(tmp_path / "labels.csv", index_label="node")
    init = {
        "mapping": series.to_dict(),
        "text keys": series.rename(str).to_dict(),
        "series": series,
        "file": tmp_path / "labels.csv",
    }[form]
    assert np.array_equal(gpumod.cluster(graph, init=init).labels, 3 * truth + 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": {"a": 0, "b": 1}}, "shares no"),
        ({"init": {0: 0, 50: 1}, "k": 3}, "init has 2 clusters.*k=3"),
        ({"init": [0] * 119}, "one label for each of 120 nodes"),
        ({"init": {0: 2**31}}, "number them below"),
    ],
)
def test_an_init_that_cannot_be_used(blocks, options, message):
    with pytest.raises(InputError, match=message):
        gpumod.cluster(blocks[0], **options)


def test_an_init_of_a_few_nodes_claims_no_change_of_kind():
    graph, truth = gpumod.datasets.planted_partition(20_000, 8, 14, 0.3, seed=1)
    assert not gpumod.cluster(graph, init=pd.Series(truth[:50])).changes.kind_changed
