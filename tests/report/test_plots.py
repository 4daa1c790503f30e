import networkx as nx
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import gpumod
from gpumod.report import plot_density, plot_embedding, plot_hierarchy, plot_sizes, plot_spectrum
from gpumod.report.plots import colour


@pytest.fixture(scope="module")
def result():
    return gpumod.cluster(nx.planted_partition_graph(4, 30, 0.5, 0.02, seed=0))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_spectrum_fills_only_the_points_outside_the_band(result, ax):
    verdict = result.verdict
    assert plot_spectrum(result, ax=ax) is ax
    top, top_noise, bottom, bottom_noise = (line.get_ydata() for line in ax.lines)
    assert (len(top), len(bottom)) == (3, 0)
    np.testing.assert_array_equal([*top, *top_noise], verdict.positive)
    np.testing.assert_array_equal(bottom_noise, verdict.negative)
    band = ax.patches[0].get_bbox().intervaly
    np.testing.assert_allclose(band, [verdict.lower_threshold, verdict.upper_threshold])


def test_the_density_map_is_centred_on_the_expected_weight(result, ax):
    (image,) = plot_density(result, ax=ax).images
    np.testing.assert_array_equal(image.get_array() > 1, np.eye(4, dtype=bool))
    assert image.norm(1.0) == pytest.approx(0.5)


def test_every_node_of_a_small_graph_is_drawn_in_its_clusters_colour(result, ax):
    (points,) = plot_embedding(result, ax=ax).collections
    assert sorted(map(to_hex, points.get_facecolors())) == sorted(map(colour, result.labels))


def test_sizes_past_the_palette_are_drawn_too(ax):
    network = nx.disjoint_union_all(nx.complete_graph(size) for size in range(3, 23))
    *bars, rest = plot_sizes(gpumod.cluster(network, 20), ax=ax).patches
    assert [*(bar.get_height() for bar in bars), *rest.get_data().values] == [*range(22, 2, -1)]


@pytest.mark.parametrize("k", [2, 3, 6])
def test_the_line_of_the_level_returned_crosses_one_branch_of_each_cluster(k, ax):
    network = nx.disjoint_union_all(map(nx.complete_graph, range(6, 12)))
    network.add_edges_from((node, node + 12) for node in range(0, 36, 3))
    result = gpumod.cluster(network, k)
    (tree,) = plot_hierarchy(result, ax=ax).collections
    (height,) = {line.get_ydata()[0] for line in ax.lines if line.get_linestyle() == "--"}
    lines = zip(tree.get_segments(), tree.get_colors(), strict=True)
    crossed = [to_hex(ink) for ends, ink in lines if min(ends[:, 1]) < height < max(ends[:, 1])]
    assert sorted(crossed) == sorted(map(colour, range(k)))
    np.testing.assert_array_equal(result.hierarchy.cut(resolution=height), result.labels)
    assert min(ax.get_ylim()) < height < max(ax.get_ylim())
    assert f"k = {k}" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("plot", [plot_hierarchy, plot_density, plot_sizes])
def test_clusters_go_by_their_ids(plot, ax):
    earlier = {node: (70, 5, 12)[node // 8] for node in range(24)}
    plot(gpumod.cluster(nx.ring_of_cliques(3, 8), init=earlier), ax=ax)
    assert sorted(label.get_text() for label in ax.get_xticklabels()) == ["12", "5", "70"]


def test_a_contracted_graphs_points_are_not_drawn(ax):
    result = gpumod.cluster(nx.ring_of_cliques(70, 5))
    assert result.contracted
    assert not plot_embedding(result, ax=ax).has_data()
    assert "contracted" in ax.texts[0].get_text()


@pytest.mark.parametrize(
    "plot", [plot_hierarchy, plot_spectrum, plot_density, plot_embedding, plot_sizes]
)
def test_one_cluster_is_drawn_on_a_new_pyplot_figure(plot):
    pyplot.switch_backend("agg")
    ax = plot(gpumod.cluster(nx.path_graph(2), 1))
    ax.figure.canvas.draw()
    assert ax.figure is pyplot.gcf()
    assert ax.has_data() or ax.texts
    pyplot.close(ax.figure)
