import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumod import as_graph
from gpumod.io.networks import networkx_rows
from tests.io.helpers import edges_of

NODES = st.sampled_from([3, 1, 2, 0, "a", (0, 1), 2.5])


@settings(max_examples=30)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@given(pairs=st.lists(st.tuples(NODES, NODES), max_size=20), hidden=st.sets(NODES, max_size=3))
def test_the_rows_are_the_edges_of_a_graph_or_a_view(kind, pairs, hidden):
    whole = kind([(*pair, {"id": number}) for number, pair in enumerate(pairs)])
    for network in (whole, nx.restricted_view(whole, hidden, [])):
        nodes = list(network)
        rows = zip(*networkx_rows(network, with_attributes=True), strict=True)
        named = [(nodes[source], nodes[target], each) for source, target, each in rows]
        assert named == list(network.edges(data=True))


def test_weights_may_be_text_none_or_a_default():
    network = nx.Graph([(0, 1, {"weight": "2.5"}), (1, 2, {"weight": None}), (2, 3)])
    network.graph["edge_default"] = {"weight": 4}
    assert edges_of(as_graph(network)) == {(0, 1): 2.5, (1, 2): 1, (2, 3): 4}
    assert network.edges[2, 3] == {}
