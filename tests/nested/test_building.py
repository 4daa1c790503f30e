"""A tree from nothing."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import gpumod
from tests.data import public_graph
from tests.nested.rules import check_tree, depth_of, hubs_of, members_of, rows_of

SHAPES = {
    "one node": nx.empty_graph(1),
    "no edge": nx.empty_graph(25),
    "one edge": nx.path_graph(2),
    "path": nx.path_graph(300),
    "star": nx.star_graph(700),
    "clique": nx.complete_graph(45),
    "two hubs": nx.complete_bipartite_graph(2, 150),
    "components": nx.disjoint_union_all([nx.star_graph(30), nx.empty_graph(3), nx.cycle_graph(4)]),
    "text and weights": nx.les_miserables_graph(),
    "tuples": nx.grid_2d_graph(9, 9),
}


@pytest.mark.parametrize("bounds", [(10, 20), (3, 2), (1, 4)], ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_meets_the_rules(shape, bounds):
    tree = gpumod.nest(SHAPES[shape], *bounds)
    check_tree(tree, SHAPES[shape], *bounds)
    assert tree.to_frame()["changed"].all()
    assert tree.to_frame()["community"].tolist() == list(range(tree.unused_id))


def test_cliques_of_the_leaf_size_become_the_leaves():
    tree = gpumod.nest(nx.ring_of_cliques(40, 6), max_size=6, resolution=0.05)
    leaves = [sorted(row.members) for row in rows_of(tree).values() if not row.children]
    assert sorted(leaves) == np.arange(240).reshape(40, 6).tolist()
    assert depth_of(tree) == 1


def test_a_star_takes_the_fewest_leaves_and_levels():
    tree = gpumod.nest(nx.star_graph(999))
    assert tree.summary()["levels"] == [1, 5, 100]
    assert tree.summary()["leaves_in_pieces"] == 99


def test_a_leaf_is_in_pieces_only_if_their_hub_has_no_room():
    network = nx.barabasi_albert_graph(1500, 1, seed=0)
    tree = gpumod.nest(network, resolution=0.3)
    rows = rows_of(tree)
    packed = [row for row in rows.values() if not (row.connected or row.children)]
    assert len(packed) > 10
    for row in packed:
        pieces = list(nx.connected_components(network.subgraph(row.members)))
        fullest = max(rows[tree.labels[hub]].size for hub in hubs_of(pieces, network))
        assert fullest + min(map(len, pieces)) > 10


@pytest.mark.parametrize("heavy", [5.0, 1e18])
def test_leaves_follow_the_heavy_edges(heavy):
    network = nx.complete_graph(8)
    network.add_weighted_edges_from((node, 7 - node, heavy) for node in range(4))
    members = members_of(gpumod.nest(network, max_size=2, resolution=0.01)).values()
    assert {each for each in members if len(each) <= 2} == {frozenset({x, 7 - x}) for x in range(4)}


@pytest.mark.parametrize("resolution", [0.5, 2.0])
def test_the_top_level_is_the_answer_at_that_resolution(resolution):
    network = nx.les_miserables_graph()
    tree = gpumod.nest(network, resolution=resolution, seed=3)
    top = {frozenset(row.members) for row in rows_of(tree).values() if row.level == 0}
    result = gpumod.cluster(network, resolution=resolution, seed=3)
    assert top == set(map(frozenset, result.communities()))
    expected = nx.community.modularity(network, top, resolution=resolution)
    assert tree.modularity == pytest.approx(expected)


def test_a_matrix_or_a_graph_with_no_edge_has_a_leaf_for_each_node():
    assert gpumod.nest(sparse.csr_array((3, 3))).labels.tolist() == [0, 1, 2]
    single = gpumod.from_labels(nx.path_graph(3), [0, 1, 0]).subgraph(0)
    assert gpumod.nest(single).to_frame()["members"].tolist() == [[0], [2]]
    with pytest.raises(gpumod.InputError, match="no edges"):
        gpumod.nest(nx.Graph())


def test_an_edge_index_with_no_edge_has_a_leaf_for_each_node():
    data = SimpleNamespace(edge_index=np.zeros((2, 0), int), num_nodes=5)
    assert gpumod.nest(data).to_frame()["size"].tolist() == [1] * 5


def test_cora_has_few_communities_that_hold_much_weight():
    """graspologic-native 1.3.1 makes 694, with 0.546 of the weight inside its leaves."""
    graph = public_graph("cora")
    tree = gpumod.nest(graph)
    sources, targets = tree.labels[np.array(graph.to_scipy().nonzero())]
    assert len(tree.to_frame()) < 0.65 * 694
    assert (sources == targets).mean() > 0.546


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 0}, "max_size must be a whole number of at least 1"),
        ({"max_size": 2.5}, "max_size must be a whole number"),
        ({"max_children": 1}, "max_children must be a whole number of at least 2"),
        ({"resolution": 0}, "resolution must be a finite number above 0"),
        ({"seed": -1}, "seed must be"),
        ({"device": "dask"}, "nest needs all the edges in one place"),
    ],
)
def test_a_bad_setting_is_refused_before_the_graph_is_read(options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.nest("no such file.csv", **options)


def test_progress_names_each_phase():
    heard = []
    gpumod.nest(nx.karate_club_graph(), progress=lambda phase, _: heard.append(phase))
    assert heard[0] == "read"
    assert heard[-2:] == ["leaves", "levels"]
