"""The rules of a nested table, checked with NetworkX and sets alone."""

import networkx as nx

COLUMNS = ["community", "level", "parent", "children", "size", "members", "connected", "changed"]


def rows_of(tree):
    return {row.community: row for row in tree.to_frame().itertuples()}


def members_of(tree):
    return {id: frozenset(row.members) for id, row in rows_of(tree).items()}


def depth_of(tree):
    return int(tree.to_frame()["level"].max())


def check_tree(tree, network, max_size=10, max_children=20):
    assert list(tree.to_frame()) == COLUMNS
    rows = rows_of(tree)
    assert len(rows) == len(tree.to_frame())
    assert min(rows) >= 0 and max(rows) < tree.unused_id
    top = [node for row in rows.values() if row.parent == -1 for node in row.members]
    assert len(top) == len(network) and set(top) == set(network)
    leaf_of = dict(zip(tree.nodes.tolist(), tree.labels.tolist(), strict=True))
    for id, row in rows.items():
        assert row.size == len(row.members) > 0
        assert row.level == (0 if row.parent == -1 else rows[row.parent].level + 1)
        assert row.parent == -1 or id in rows[row.parent].children
        pieces = list(nx.connected_components(network.subgraph(row.members)))
        assert row.connected == (len(pieces) == 1)
        if row.children:
            assert 2 <= len(row.children) <= max_children
            assert {rows[child].parent for child in row.children} == {id}
            below = [node for child in row.children for node in rows[child].members]
            assert len(below) == row.size and set(below) == set(row.members)
        else:
            assert row.size <= max_size
            assert {leaf_of[node] for node in row.members} == {id}
            assert row.connected or hubs_of(pieces, network)


def hubs_of(pieces, network):
    return set.intersection(*(nx.node_boundary(network, piece) for piece in pieces))


def check_update(tree, earlier):
    before = members_of(earlier)
    ids_before = {members: id for id, members in before.items()}
    rows = rows_of(tree)
    for id, row in rows.items():
        assert row.changed == (before.get(id) != frozenset(row.members))
        assert id in before or id >= earlier.unused_id
        assert ids_before.get(frozenset(row.members), id) == id
    assert set(tree.ended.tolist()) == set(before) - set(rows)
    assert tree.unused_id >= earlier.unused_id


def changed_at_random(network, random, share):
    """A copy in which this share of the nodes and of the edges have left, and as many have come."""
    network = network.copy()
    nodes = list(network)
    count = max(1, round(share * len(nodes)))
    network.remove_nodes_from(random.sample(nodes, min(count, len(nodes) - 1)))
    edges = list(network.edges)
    network.remove_edges_from(random.sample(edges, round(share * len(edges))))
    network.add_nodes_from(range(max(nodes) + 1, max(nodes) + 1 + count))
    nodes = list(network)
    network.add_edges_from((node, random.choice(nodes)) for node in nodes[-count:])
    network.add_edges_from(random.sample(nodes, 2) for _ in range(round(share * len(edges))))
    return network
