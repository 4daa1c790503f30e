from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.spatial.distance import cdist

import gpumod
from gpumod.report import drawing, layout, plot_graph
from gpumod.report.plots import colour


def drawn(result, **options):
    figure = Figure(drawing.INCHES)
    ax = plot_graph(result, ax=figure.add_axes((0, 0, 1, 1)), **options)
    FigureCanvasAgg(figure).draw()
    return ax


def discs(ax):
    """The centres, radii and colours."""
    shapes = ax.collections[-1]
    boxes = np.array([path.get_extents().get_points() for path in shapes.get_paths()])
    inks = np.array([to_hex(ink) for ink in shapes.get_facecolors()])
    return boxes.mean(axis=1), np.ptp(boxes[:, :, 0], axis=1) / 2, inks


def assert_apart_and_in_sight(ax):
    centres, radii, _ = discs(ax)
    gaps = cdist(centres, centres) - np.add.outer(radii, radii)
    assert gaps[np.triu_indices(len(radii), 1)].min(initial=1) > 0
    assert all(ax.viewLim.contains(*centre) for centre in centres)


def test_every_node_and_edge_is_drawn_and_the_leaders_are_named(device):
    network = nx.les_miserables_graph()
    network.add_node("alone")
    result = gpumod.cluster(network, device=device)
    ax = drawn(result)
    centres, _, inks = discs(ax)
    assert [(inks == colour(rank)).sum() for rank in range(result.k)] == result.sizes.tolist()
    assert sum(len(lines.get_segments()) for lines in ax.collections[:-1]) == network.size()
    assert_apart_and_in_sight(ax)

    bold = [text for text in ax.texts if text.get_fontweight() == "bold"]
    assert [x.get_text() for x in bold] == [names[0] for names in result.describe()["members"]]
    label = dict(zip(result.nodes, result.labels, strict=True))
    for text in ax.texts:
        assert inks[cdist([text.xy], centres).argmin()] == colour(label[text.get_text()])
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) > 20
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_cluster_that_has_a_name_shows_it():
    club = nx.karate_club_graph()
    ax = drawn(gpumod.from_labels(club, dict(club.nodes(data="club"))))
    assert [text.get_text() for text in ax.texts[:2]] == ["Mr. Hi: 0", "Officer: 33"]


def test_the_seed_fixes_the_layout():
    result = gpumod.cluster(nx.karate_club_graph())
    one, again, other = (discs(drawn(result, seed=seed))[0] for seed in (0, 0, 1))
    np.testing.assert_array_equal(one, again)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("whole", [200, 10])
def test_a_nodes_nearest_neighbour_is_in_its_own_cluster(whole, monkeypatch):
    monkeypatch.setattr(layout, "_WHOLE_NODES", whole)
    network = nx.planted_partition_graph(4, 20, 0.5, 0.02, seed=0)
    centres, _, inks = discs(drawn(gpumod.cluster(network, 4)))
    assert (inks[cdist(centres, centres).argsort()[:, 1]] == inks).all()


@pytest.mark.parametrize(
    "network",
    [
        nx.path_graph(2),
        nx.path_graph(9),
        nx.star_graph(30),
        nx.complete_graph(12),
        nx.complete_bipartite_graph(5, 7),
        nx.gnm_random_graph(120, 50, seed=0),
    ],
)
def test_odd_shapes_and_many_components_do_not_overlap(network):
    assert_apart_and_in_sight(drawn(gpumod.cluster(network)))


def test_a_large_graph_is_drawn_as_its_clusters_and_their_links(monkeypatch, device):
    monkeypatch.setattr(drawing, "_MOST_NODES", 10)
    network = nx.disjoint_union_all(map(nx.complete_graph, (16, 9, 4, 4)))
    network.add_edges_from([(0, 16), (1, 17), (2, 25)])
    ax = drawn(gpumod.from_labels(network, [9] * 16 + [5] * 9 + [2] * 4 + [3] * 4, device=device))
    centres, radii, inks = discs(ax)
    np.testing.assert_allclose(np.sort(radii)[::-1], [1, 3 / 4, 1 / 2, 1 / 2])
    lines = ax.collections[0]
    ends = [set(inks[cdist(line, centres).argmin(axis=1)]) for line in lines.get_segments()]
    assert ends == [{colour(0), colour(1)}, {colour(0), colour(2)}]
    assert lines.get_linewidths()[0] > lines.get_linewidths()[1]
    assert {"9", "#0", "5", "#16"} <= {text.get_text() for text in ax.texts}
    assert_apart_and_in_sight(ax)


@pytest.mark.parametrize(("k", "shown"), [(1, 1), (60, 50)])
def test_one_cluster_or_too_many_for_a_disc_each(k, shown, monkeypatch):
    monkeypatch.setattr(drawing, "_MOST_NODES", 10)
    ax = drawn(gpumod.from_labels(nx.cycle_graph(120), np.arange(120) * k // 120))
    assert len(discs(ax)[0]) == shown
    assert ("these 50 of the 60 have 83%" in ax.texts[-1].get_text()) == (k > shown)
