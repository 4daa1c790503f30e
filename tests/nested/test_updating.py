"""A tree that follows a changing graph."""

from itertools import combinations
from random import Random

import networkx as nx
import pytest

import gpumod
from tests.nested.rules import (
    changed_at_random,
    check_tree,
    check_update,
    depth_of,
    members_of,
    rows_of,
)


def updated(network, earlier, **options):
    tree = gpumod.nest(network, init=earlier, **options)
    check_tree(tree, network, tree.settings["max_size"], tree.settings["max_children"])
    check_update(tree, earlier)
    return tree


def changed_members(tree):
    return sorted(sorted(row.members) for row in rows_of(tree).values() if row.changed)


@pytest.fixture
def cliques():
    """Four cliques of six in a ring, each of them a top-level leaf."""
    network = nx.ring_of_cliques(4, 6)
    return network, gpumod.nest(network)


def test_new_edges_among_old_nodes_change_nothing():
    network = nx.powerlaw_cluster_graph(400, 2, 0.5, seed=0)
    earlier = gpumod.nest(network)
    network.add_edges_from(nx.gnm_random_graph(400, 8, seed=1).edges)
    tree = updated(network, earlier, seed=5)
    assert members_of(tree) == members_of(earlier)


def test_the_order_of_the_nodes_does_not_matter():
    network = nx.les_miserables_graph()
    earlier = gpumod.nest(network)
    backwards = nx.empty_graph(reversed(list(network)))
    backwards.update(network)
    assert changed_members(updated(backwards, earlier)) == []


def test_new_nodes_join_the_leaf_of_their_heaviest_neighbour(cliques):
    network, earlier = cliques
    network.add_weighted_edges_from([(24, 2, 1), (24, 8, 2), (25, 24, 1), (26, 25, 1)])
    tree = updated(network, earlier)
    assert changed_members(tree) == [[*range(6, 12), 24, 25, 26]]
    assert tree.labels[26] == earlier.labels[8]


def test_a_leaf_that_overflows_keeps_its_id_as_a_parent(cliques):
    network, earlier = cliques
    network.remove_node(5)
    network.add_edges_from((new, old) for new in range(24, 31) for old in range(5))
    row = rows_of(updated(network, earlier))[earlier.labels[0]]
    assert (row.size, len(row.children), row.level) == (12, 2, 0)


def test_a_leaf_that_is_cut_passes_its_id_to_its_larger_part():
    network = nx.barbell_graph(8, 0)
    earlier = gpumod.nest(network, max_size=8, resolution=0.01)
    network.add_edges_from([(0, 16), (16, 17)])
    tree = updated(network, earlier, max_size=9, resolution=0.01)
    assert tree.labels[3] == earlier.labels[3]
    assert len(tree.ended) == 0


def test_a_new_dense_group_becomes_a_top_level_community(cliques):
    network, earlier = cliques
    network.add_edges_from([(0, 24), *combinations(range(24, 39), 2), (50, 51)])
    network.add_node(60)
    rows = rows_of(updated(network, earlier)).values()
    new = [row.members for row in rows if row.changed and row.level == 0]
    assert new == [list(range(24, 39)), [50, 51], [60]]


def test_a_small_component_joins_a_community_once_it_is_well_linked(cliques):
    network, _ = cliques
    network.add_node(24)
    network.add_edges_from([(25, 26), (27, 28)])
    earlier = gpumod.nest(network)
    network.add_edges_from([(24, 2), (25, 8), (26, 9), (25, 10), (27, 14)])
    tree = updated(network, earlier)
    assert changed_members(tree) == [[*range(6), 24], [*range(6, 12), 25, 26]]
    assert tree.ended.tolist() == sorted(earlier.labels[[24, 25]])


def test_a_node_that_loses_its_links_to_its_leaf_leaves_it(cliques):
    network, earlier = cliques
    network.remove_edges_from(list(network.edges([3, 4])))
    network.add_edge(4, 14)
    tree = updated(network, earlier)
    assert changed_members(tree) == [[0, 1, 2, 5], [3], [4, *range(12, 18)]]


def test_the_tips_of_a_star_stay_packed_until_their_hub_goes():
    network = nx.star_graph(39)
    earlier = gpumod.nest(network)
    network.remove_node(39)
    tree = updated(network, earlier)
    assert len(changed_members(tree)) == 2  # the tip's leaf, and the whole
    network.remove_node(0)
    assert updated(network, tree).summary()["levels"] == [38]


def test_an_ended_id_does_not_come_back_with_its_members(cliques):
    network, first = cliques
    second = updated(network.subgraph(range(18)), first)
    third = updated(network, second)
    assert second.ended.tolist() == [first.labels[20]]
    assert third.labels[20] == first.unused_id


def test_tighter_bounds_are_met_and_looser_ones_change_nothing():
    network = nx.powerlaw_cluster_graph(300, 2, 0.5, seed=0)
    earlier = gpumod.nest(network)
    tighter = updated(network, earlier, max_size=4, max_children=3)
    assert "init was made with max_size=10, max_children=20" in repr(tighter)
    assert changed_members(updated(network, tighter, max_size=50, max_children=50)) == []


def test_an_update_keeps_the_earlier_bounds_and_resolution(tmp_path):
    network = nx.ring_of_cliques(8, 15)
    first = gpumod.nest(network, 20, 5, resolution=0.5)
    first.write(tmp_path / "tree.parquet")
    for init in (first, tmp_path / "tree.parquet"):
        again = gpumod.nest(network, init=init)
        assert again.settings == first.settings and not again.to_frame()["changed"].any()


def test_the_drift_is_the_lead_of_a_cold_run_and_says_when_to_rebuild():
    network = nx.ring_of_cliques(8, 6)
    earlier = gpumod.nest(network)
    same = updated(network, earlier)
    assert (same.drift, same.should_rebuild) == (0, False)
    assert "no need to rebuild" in repr(same)

    network.add_edges_from(
        ((u, v) for u, v in combinations(range(48), 2) if u % 6 == v % 6), weight=5
    )
    tree = updated(network, earlier)
    top = [row.members for row in rows_of(tree).values() if row.level == 0]
    best = [range(start, 48, 6) for start in range(6)]
    lead = nx.community.modularity(network, best) - nx.community.modularity(network, top)
    assert tree.drift == pytest.approx(lead)
    assert tree.should_rebuild
    assert "rebuild without init" in repr(tree)


def test_thirty_updates_keep_the_rules_and_the_depth():
    network = nx.powerlaw_cluster_graph(200, 2, 0.3, seed=0)
    bounds = {"max_size": 4, "max_children": 3}
    tree = gpumod.nest(network, **bounds)
    random = Random(0)
    for _ in range(30):
        network = changed_at_random(network, random, 0.03)
        tree = updated(network, tree, **bounds)
    assert depth_of(tree) <= depth_of(gpumod.nest(network, **bounds)) + 2


def test_a_tree_that_grows_in_one_place_stays_shallow():
    bounds = {"max_size": 2, "max_children": 3}
    tree = gpumod.nest(nx.star_graph(3), **bounds)
    for tips in range(8, 160, 5):
        tree = gpumod.nest(nx.star_graph(tips), init=tree, **bounds)
    check_tree(tree, nx.star_graph(tips), **bounds)
    assert depth_of(tree) <= depth_of(gpumod.nest(nx.star_graph(tips), **bounds)) + 1


def test_an_init_of_another_graph_or_kind_is_refused(cliques):
    network, earlier = cliques
    with pytest.raises(gpumod.InputError, match="shares no node"):
        gpumod.nest(nx.les_miserables_graph(), init=earlier)
    for other in (earlier.to_frame(), gpumod.cluster(network)):
        with pytest.raises(gpumod.InputError, match="has no counter of community ids"):
            gpumod.nest(network, init=other)
