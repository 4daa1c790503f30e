"""The benchmark of nested levels, on one small graph."""

import numpy as np

from benchmarks import nested
from tests.data import data_file
from tests.optional import optional


def test_it_prints_the_tree_beside_the_peer_s(capsys):
    optional("graspologic_native")
    data_file("graphs/cora-hci.edges.tsv.gz")
    assert nested.main(["trees", "lasting", "--graphs", "cora-hci"]) == 0
    assert capsys.readouterr().out.count("\nMet: ") == 6


def test_each_night_adds_and_removes_both_nodes_and_edges():
    random = np.random.default_rng(0)
    edges = nested.Edges(np.array(np.triu_indices(800, 1))[:, ::40], np.ones(7990))
    nights = nested._nights(edges, random)
    first = next(nights)
    *_, last = nights

    def pairs(graph):
        return set(map(tuple, graph.nodes[np.array(graph.to_scipy().nonzero())].T.tolist()))

    stayed = set(first.nodes) & set(last.nodes)
    assert len(stayed) < min(first.n_nodes, last.n_nodes)
    for differing in (pairs(first) - pairs(last), pairs(last) - pairs(first)):
        assert any(set(pair) <= stayed for pair in differing)
