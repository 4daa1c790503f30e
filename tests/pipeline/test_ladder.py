"""The default ladder: each kind of graph that once came back wrong, and the rules that it keeps."""

from dataclasses import asdict, replace
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families, spoilers
from benchmarks.quality.tables import Options
from gpumod.choices import Structure
from gpumod.context import LEAST, MOST
from gpumod.datasets import planted_partition
from tests.data import public_graph, public_labels, public_points
from tests.oracles import graph_of, host, nests, same_partition


def agreement(truth, result):
    return adjusted_mutual_info_score(truth, host(result.labels)[: len(truth)])


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_with_a_waist_is_not_cut_at_it(seed):
    result = gpumod.cluster(public_graph("amazon-electronics"), seed=seed)
    assert result.basis == "modularity" and result.modularity > 0.76


def test_only_a_graph_declared_geometric_is_cut_at_a_gap(tmp_path):
    graph, truth = families.rings(0)
    sparse.save_npz(path := tmp_path / "rings.npz", matrix := graph.to_scipy())
    plain = gpumod.cluster(matrix)
    assert plain.basis == "modularity" and plain.modularity > 0.9
    assert 2 in plain.hierarchy.levels
    for declared in (
        gpumod.as_graph(plain.graph, geometric=True),
        gpumod.read_graph(path, geometric=True),
    ):
        result = gpumod.cluster(declared)
        assert result.basis == "gap" and agreement(truth, result) > 0.95
        assert gpumod.as_graph(declared, ignore_weights=True).geometric
        assert result.hierarchy.levels[0] >= plain.k


@pytest.mark.parametrize(
    ("name", "least"),
    [("word-eat", 0.47), ("retail", 0.2), ("collab-geom", 0.76), ("flow-chicago", 0.4)],
)
def test_heavy_tailed_weights_do_not_collapse_into_one_cluster(name, least):
    result = gpumod.cluster(public_graph(name))
    assert result.modularity >= least and result.sizes[0] < 0.5 * result.sizes.sum()


def test_heavy_edges_that_side_with_the_clusters_place_the_nodes():
    result = gpumod.cluster(public_graph("news-2-weighted"), 2)
    assert agreement(public_labels("news-2-weighted"), result) > 0.78


@pytest.mark.parametrize(("name", "k"), [("clinc", 10), ("dna", 3)])
def test_k_clusters_of_real_points_are_not_one_giant_and_some_strays(name, k):
    graph, truth = public_points(name)
    for seed in range(8):
        sizes = gpumod.cluster(graph, k, seed=seed).sizes / len(truth)
        assert sizes.max() < 2 / k and sizes.min() > 0.2 / k


_KNOWN_MISS = pytest.mark.xfail(reason="a miss in benchmarks/targets.md", strict=True)


@pytest.mark.parametrize(("name", "k"), [("clinc", 10), pytest.param("dna", 3, marks=_KNOWN_MISS)])
def test_k_clusters_of_real_points_agree_with_their_classes(name, k):
    graph, truth = public_points(name)
    scores = [agreement(truth, gpumod.cluster(graph, k, seed=seed)) for seed in range(24)]
    assert np.mean(scores) >= 0.43


OTHERS = {
    "a clique": lambda: graph_of(nx.complete_graph(5)),
    "many strays": lambda: graph_of(nx.disjoint_union_all(map(nx.star_graph, range(1, 30)))),
    "another planted graph": lambda: planted_partition(4000, 6, 10, 0.4, seed=1)[0],
    "a larger random graph": lambda: planted_partition(8000, 1, 10)[0],
}


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize(("degree", "mixing"), [(8, 0.55), (10, 0.4)])
def test_a_components_blocks_do_not_depend_on_what_else_is_in_the_file(degree, mixing, other):
    graph, _ = planted_partition(4000, 6, degree, mixing)
    both = sparse.block_diag([graph.to_scipy(), OTHERS[other]().to_scipy()])
    alone, beside = gpumod.cluster(graph), gpumod.cluster(both)
    assert np.count_nonzero(alone.sizes > 300) == 6
    assert same_partition(alone.labels, beside.labels[:4000])
    assert beside.basis in ("count", "description")


def test_planted_graphs_side_by_side_keep_their_blocks(device):
    drawn = [planted_partition(600, 4, 16, 0.2, seed, exponent=None) for seed in range(7)]
    result = gpumod.cluster(
        sparse.block_diag([graph.to_scipy() for graph, _ in drawn]), device=device
    )
    truth = np.concatenate([4 * at + blocks for at, (_, blocks) in enumerate(drawn)])
    assert result.k == 28 and agreement(truth, result) > 0.99


def test_with_no_level_that_stands_out_the_resolution_is_the_whole_graphs():
    grids = nx.disjoint_union_all([nx.triangular_lattice_graph(20, 40)] * 3)
    result, plain = gpumod.cluster(grids), gpumod.cluster(grids, resolution=1)
    assert result.basis == "modularity" and result.modularity > plain.modularity - 0.003


def test_followers_go_with_their_hubs():
    followers, rng = 20 + np.arange(10_000), np.random.default_rng(0)
    ends = np.c_[[np.arange(20).repeat(500), followers], rng.choice(followers, (2, 200))]
    result = gpumod.cluster(gpumod.Graph.from_edges(*ends))
    assert result.k == 20 and len(set(result.labels[:20])) == 20
    assert np.mean(result.labels[20:] == result.labels[:20].repeat(500)) > 0.97


@pytest.mark.parametrize("tree", [nx.random_labeled_tree(2000, seed=0), nx.balanced_tree(3, 6)])
def test_a_tree_gets_a_useful_cut(tree):
    assert gpumod.cluster(tree).modularity > 0.9


@pytest.mark.parametrize("name", ["email-eu-core", "polblogs", "fb100-reed", "drugbank-ddi"])
@pytest.mark.parametrize("seed", range(2))
def test_every_cluster_is_denser_than_chance(name, seed):
    result = gpumod.cluster(public_graph(name), seed=seed)
    shares = result.volumes / result.volumes.sum()
    assert (1 - result.conductances * np.minimum(1, 1 / shares - 1) > shares).all()


WEIGHTS = {
    "uniform": lambda rng, count: rng.random(count),
    "lognormal": lambda rng, count: rng.lognormal(0, 2, count),
    "Zipf": lambda rng, count: rng.zipf(1.5, count),
    "two values": lambda rng, count: 1 + 99 * (rng.random(count) < 0.15),
}


@pytest.mark.parametrize("weights", WEIGHTS)
def test_random_weights_on_a_large_random_graph_make_no_clusters(weights):
    graph, _ = planted_partition(100_000, 1, 10 if weights == "lognormal" else 4, exponent=None)
    edges = sparse.triu(graph.to_scipy()).tocoo()
    drawn = WEIGHTS[weights](np.random.default_rng(1), edges.nnz)
    result = gpumod.cluster(gpumod.Graph.from_edges(edges.row, edges.col, drawn))
    assert result.basis == "components" and not result.conductances.any()


def test_a_resolution_takes_the_weights_as_they_are():
    network = nx.ring_of_cliques(8, 6)
    one, other = next(edge for edge in network.edges if edge[0] // 6 != edge[1] // 6)
    network[one][other]["weight"] = 40
    weighed, capped = gpumod.cluster(network, resolution=1), gpumod.cluster(network)
    assert weighed.labels[one] == weighed.labels[other] and capped.k == 8
    assert weighed.modularity > capped.modularity


EVIDENCE = ("verdict", "eigenvalues", "embedding", "hierarchy")


def test_evidence_that_the_labels_did_not_need_waits_until_it_is_read(monkeypatch):
    graph = public_graph("cora-ai")
    with monkeypatch.context() as patch:
        for name in ("pipeline.eigen.solve", "verdict.ends.noise_model"):
            patch.setattr(f"gpumod.{name}", None)
        result = gpumod.cluster(graph)
        assert result.modularity > 0.8 and result.hierarchy.levels
    assert result.verdict.summary() == replace(gpumod.diagnose(graph), largest_gap=None).summary()
    assert result.converged and len(result.eigenvalues) == result.k - 1


def test_the_order_of_reading_changes_nothing(device):
    graph, seen = spoilers.four_blocks(0)[0], set()
    for order in list(permutations(EVIDENCE))[::11]:
        result = gpumod.cluster(graph, device=device)
        for name in order:
            getattr(result, name)
        arrays = result.labels, result.embedding, result.residuals, result.hierarchy.linkage
        seen.add((*(host(x).tobytes() for x in arrays), str(result.verdict), result.gap))
    assert len(seen) == 1


def test_communities_in_a_graph_whose_verdict_is_anticommunity_are_mixed():
    """Two communities, each of which is four parts that avoid themselves."""
    chances = 0.002 + np.kron(np.eye(2), 0.3 * (1 - np.eye(4)))
    result = gpumod.cluster(graph_of(nx.stochastic_block_model([100] * 8, chances, seed=0)))
    assert same_partition(result.labels, np.arange(800) // 400) and result.structure == "mixed"
    opposed = replace(result.verdict, structure=Structure.ANTICOMMUNITY)
    assert replace(result, needed=replace(result.needed, verdict=opposed)).structure == "mixed"


@pytest.mark.parametrize("name", ["polbooks", "polblogs", "news-2-weighted", "school"])
def test_a_plain_fit_hides_nothing_that_modularity_would_show(name):
    result = gpumod.cluster(graph := public_graph(name))
    assert result.basis != "modularity" and nests(result.hierarchy.finest, result.labels)
    assert result.hierarchy.levels[0] >= gpumod.cluster(graph, resolution=1).k


@pytest.mark.parametrize("k", [None, 19])
def test_effort_moves_an_answer_only_between_near_equals(k):
    graph, truth = families.overlapping_blocks(0)
    efforts = (Options(effort=asdict(each)) for each in (LEAST, MOST))
    scores = [agreement(truth, each.cluster(graph, k)) for each in efforts]
    assert min(scores) > 0.93 and np.ptp(scores) < 0.03


def test_a_geometric_graph_has_no_anticommunities():
    network = nx.complete_graph(17)
    network.remove_edges_from([(0, 1), (2, 3)])  # which leaves it complete 15-partite
    assert gpumod.cluster(network).kind == "anticommunity"
    assert gpumod.cluster(gpumod.as_graph(network, geometric=True)).k == 1


def test_k_clusters_of_a_faint_real_graph_are_not_one_giant_and_some_strays():
    result = gpumod.cluster(public_graph("p2p-gnutella31"), 16)
    assert result.modularity > 0.45 and result.sizes[0] < 0.3 * result.sizes.sum()


def test_a_dense_stray_does_not_hide_faint_blocks_at_a_given_k():
    graph, truth = planted_partition(4000, 6, 8, 0.55, seed=1)
    both = sparse.block_diag([graph.to_scipy(), 1 - np.eye(30)], format="csr")
    assert adjusted_mutual_info_score(truth, gpumod.cluster(both, 6).labels[:4000]) > 0.3


def test_a_true_giant_block_stays_whole_if_the_spectrum_counts_no_more():
    graph, truth = planted_partition(20_000, 11, 16, 0.3, seed=1, sizes=[19_000] + [100] * 10)
    assert adjusted_mutual_info_score(truth, gpumod.cluster(graph).labels) > 0.9


@pytest.mark.parametrize("seed", [2, 3])
def test_heavy_edges_that_barely_span_a_random_graph_are_no_community(seed):
    rng, n = np.random.default_rng(seed), 30_000
    graph = gpumod.Graph.from_edges(rng.integers(0, n, 5 * n), rng.integers(0, n, 5 * n))
    edges = sparse.triu(graph.to_scipy()).tocoo()
    weights = np.where(rng.random(edges.nnz) < 0.15, 1000, 1)
    result = gpumod.cluster(gpumod.Graph.from_edges(*edges.coords, weights))
    assert result.basis == "components"


def test_three_hubs_are_parted_though_their_modularity_cannot_be_high():
    rng, followers = np.random.default_rng(0), np.arange(3, 3000)
    ends = np.c_[[followers % 3, followers], rng.choice(followers, (2, 30))]
    labels = gpumod.cluster(gpumod.Graph.from_edges(*ends)).labels
    assert adjusted_mutual_info_score(np.arange(3000) % 3, labels) > 0.9


@pytest.mark.parametrize("k", [4, 300])
def test_a_long_path_is_cut_into_even_stretches(k):
    result = gpumod.cluster(nx.path_graph(6000), k)
    assert result.converged and result.disconnected == 0
    assert result.modularity > 1 - 1 / k - k / 6000 - 0.01


def test_a_hub_of_many_cliques_joins_enough_of_them_to_be_denser_than_chance():
    network = nx.disjoint_union_all([nx.complete_graph(5)] * 2000)
    network.add_edges_from((10_000, first) for first in range(0, 10_000, 5))
    result = gpumod.cluster(network)
    assert (1 - result.conductances > result.volumes / result.volumes.sum()).all()
    assert result.k > 1950 and result.disconnected == 0


def test_a_clique_in_a_large_random_graph_is_a_cluster_of_its_own():
    ends = np.random.default_rng(0).integers(30_000, size=(2, 150_000))
    ends = np.c_[np.triu_indices(40, 1), ends]
    labels = gpumod.cluster(gpumod.Graph.from_edges(*ends, ignore_weights=True)).labels
    assert len(set(labels[:40])) == 1 and (labels == labels[0]).sum() < 45


def test_a_dense_graph_at_a_high_resolution_does_no_worse_than_single_nodes():
    network = nx.gnp_random_graph(500, 0.5, seed=0)
    clusters = gpumod.cluster(network, resolution=2).communities()
    singles = nx.community.modularity(network, [{node} for node in network], resolution=2)
    assert nx.community.modularity(network, clusters, resolution=2) >= singles
