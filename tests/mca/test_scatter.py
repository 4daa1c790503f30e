import io

import matplotlib
import pytest
from matplotlib._pylab_helpers import Gcf
from numpy.testing import assert_allclose

from gpumod import InputError
from gpumod.mca import analyze, plot_scores
from tests.mca.dense import blobs, placed


def test_points_are_the_scores_coloured_by_cluster(device):
    data = blobs()[0]
    found = analyze(placed(data, device), 3)
    labels = found.cluster(4)
    points = plot_scores(found, labels).axes[0].collections[0]
    assert_allclose(points.get_offsets(), data @ found.components[:2].T)
    colours = list(map(tuple, points.get_facecolors()))
    assert len(set(colours)) == len(set(zip(colours, labels.tolist(), strict=True))) == 4
    assert not Gcf.get_all_fig_managers()


@pytest.mark.parametrize("count", [1, 2])
def test_names_are_drawn_as_written(count):
    features, samples = [r"$\nope$", "_a", "$5 to $9"], [f"${at}^^$" for at in range(8)]
    found = analyze(blobs(8, 3)[0], count)
    figure = plot_scores(found, ["$a$", "_b"] * 4, feature_names=features, sample_names=samples)
    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg")
    for name in (*features, *samples, "$a$", "_b"):
        assert f">{name}</text>" in drawing.getvalue()


def test_a_large_table_is_sampled():
    axes = plot_scores(analyze(blobs(30_000, 4)[0])).axes[0]
    assert len(axes.collections[0].get_offsets()) == 20_000
    assert axes.get_title() == "20,000 of 30,000 samples"


def test_labels_must_match_the_samples():
    with pytest.raises(InputError, match="labels must have 150 entries"):
        plot_scores(analyze(blobs()[0]), [0, 1])
