import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from gpumod.backend import CPU
from gpumod.datasets import planted_partition
from gpumod.partition import confidence as module
from gpumod.partition.confidence import confidence
from gpumod.partition.weights import CappedWeights
from tests.oracles import cliques
from tests.partition.cases import matrix_of, weighted_at_random


def sureness(network, labels, backend=CPU):
    matrix = matrix_of(network, backend)
    labels = np.asarray(labels, np.int32)
    return confidence(CappedWeights(matrix, matrix.entries), labels, int(labels.max()) + 1)


def dense_posterior(counts, labels):
    """Bayes' rule over an n × k table, with a Poisson count between each two nodes."""
    members, degrees = np.eye(labels.max() + 1)[labels], counts.sum(axis=1)
    volumes, inner = degrees @ members, (members.T @ counts @ members).diagonal()
    expected, total = volumes**2 / counts.sum(), counts.sum()
    rates = np.full((len(inner),) * 2, (total - inner.sum()) / (total - expected.sum()))
    np.fill_diagonal(rates, inner / expected)
    bare = np.log(members.sum(axis=0)) - np.outer(degrees, rates @ volumes / total)
    ratios = (rates.diagonal() / rates[0, 1])[labels] ** counts  # of node i's edge to node j
    first = softmax(bare + np.log(ratios) @ members, axis=1)[members > 0]
    echo = np.where(labels[:, None] == labels, ratios, 1)
    trust = first / (first + (1 - first) * echo)
    with_j, elsewhere = (t * ratios + 1 - t for t in (trust, (1 - trust) / (len(inner) - 1)))
    return softmax(bare + np.log(with_j / elsewhere) @ members, axis=1)[members > 0]


@pytest.mark.parametrize("weighted", [False, True])
def test_it_is_the_posterior_of_the_planted_partition(backend, weighted):
    sizes = [150, 100, 100, 70, 60]
    network = nx.stochastic_block_model(sizes, 0.02 + 0.07 * np.eye(5), seed=0)
    counts = nx.to_numpy_array(weighted_at_random(network) if weighted else network)
    labels = np.repeat(range(5), sizes)
    expected = dense_posterior(counts * np.count_nonzero(counts) / counts.sum(), labels)
    assert expected.min() < 0.1 and expected.max() > 0.99
    assert sureness(network, labels, backend) == approx(expected, abs=0.01)


def test_bands_of_rows_change_nothing(monkeypatch):
    network, labels = nx.les_miserables_graph(), np.arange(77) // 10
    whole = sureness(network, labels)
    monkeypatch.setattr(module, "_BAND_ENTRIES", 20)  # less than the longest row
    assert np.array_equal(sureness(network, labels), whole)


def test_a_node_between_two_cliques_is_a_coin_toss():
    network = cliques(20, 20)
    network.add_edges_from([(40, 0), (40, 20)])
    sure = sureness(network, np.arange(41) >= 20)
    assert sure[40] == approx(0.5, abs=0.03) and sure[:40].min() > 0.999


def test_a_lone_pair_beside_large_clusters_is_sure_of_itself():
    network = nx.disjoint_union(nx.planted_partition_graph(4, 250, 0.03, 0.002, seed=0), cliques(2))
    network.add_edges_from(nx.path_graph(1000).edges)  # so that every node has an edge
    assert sureness(network, np.arange(1002) // 250)[-2:].min() > 0.9


def test_a_misplaced_node_has_no_chance():
    labels = np.repeat([0, 1, 2], 10)
    labels[4] = 2
    sure = sureness(nx.ring_of_cliques(3, 10), labels)
    assert sure[4] < 1e-3 and np.delete(sure, 4).min() > 0.99


@pytest.mark.parametrize(
    ("network", "labels", "least"),
    [
        (nx.path_graph(9), [0] * 9, 0.999),
        (cliques(300, 2), [0] * 300 + [1] * 2, 0.9),
        (nx.complete_bipartite_graph(8, 12), [0] * 8 + [1] * 12, 0.999),
        (nx.star_graph(6), range(7), 0),
    ],
    ids=["one cluster", "no edge between", "no edge inside", "single nodes"],
)
def test_a_rate_of_zero_still_gives_a_chance(network, labels, least):
    sure = sureness(network, labels)
    assert least <= sure.min() <= sure.max() <= 1


def test_nodes_given_a_wrong_label_are_picked_out():
    graph, truth = planted_partition(3000, 6, 12, 0.4)
    matrix, truth = graph.linked, truth[graph.adjacency.counts > 0]
    wrong = np.random.default_rng(0).random(matrix.size) < 0.1
    sure = confidence(CappedWeights(matrix, matrix.entries), (truth + wrong) % 6, 6)
    assert roc_auc_score(~wrong, sure) > 0.95
