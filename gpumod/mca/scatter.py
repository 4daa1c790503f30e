"""The samples on their first two modularity components, beside the features that make those up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumod.backend import CPU, adopt, backend_of
from gpumod.errors import InputError, require_extra
from gpumod.mca.decomposition import Analysis

# More points than this only darken the picture, and more names or clusters could not be read.
_POINTS = 20_000
_NAMED_SAMPLES = 50
_FEATURES = 12
_LEGEND = 20
_NAME_LENGTH = 28

# Matplotlib would take what lies between two dollar signs as a formula.
_LITERAL = {"parse_math": False, "usetex": False}

_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def plot_scores(
    analysis: Analysis,
    labels: Any = None,
    *,
    feature_names: Sequence[Any] | None = None,
    sample_names: Sequence[Any] | None = None,
) -> Any:
    """A Matplotlib Figure that pyplot knows nothing of. `labels` gives the samples' colours.

    Examples:
        >>> from gpumod import mca
        >>> found = mca.analyze([[9, 1, 0], [8, 2, 1], [1, 9, 0], [2, 7, 1], [0, 8, 2]])
        >>> figure = mca.plot_scores(found, found.cluster(2), feature_names=["a", "b", "c"])
        >>> figure.axes[0].get_title()
        '5 samples'
    """
    figure = require_extra("matplotlib.figure", "report").Figure((12, 5.5), layout="constrained")
    samples, features = len(analysis.scores), analysis.components.shape[1]
    for name, given, size in (
        ("labels", labels, samples),
        ("sample_names", sample_names, samples),
        ("feature_names", feature_names, features),
    ):
        if given is not None and len(given) != size:
            raise InputError(f"{name} must have {size:,} entries; got {len(given):,}")
    left, right = figure.subplots(1, 2, width_ratios=(5, 2))
    kind = "Principal" if analysis.is_pca else "Modularity"
    _draw_samples(left, analysis, labels, sample_names, kind)
    names = range(features) if feature_names is None else feature_names
    _draw_features(right, analysis.components[:2], list(names))
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_samples(
    axes: Any, analysis: Analysis, labels: Any, names: Sequence[Any] | None, kind: str
) -> None:
    samples, home = len(analysis.scores), backend_of(analysis.scores)
    shown = np.sort(np.random.default_rng(0).choice(samples, min(samples, _POINTS), replace=False))
    with home.active():
        x, *rest = home.to_host(analysis.scores[:, :2][home.asarray(shown)]).T
    y = rest[0] if rest else shown

    labels = np.zeros(samples) if labels is None else CPU.asarray(adopt(labels))
    groups, members = np.unique(labels[shown], return_inverse=True)
    paired = require_extra("matplotlib", "report").colormaps["tab20"].colors
    colours = np.array(paired[::2] + paired[1::2])  # the ten strong ones first
    size = float(np.clip(20_000 / len(shown), 3, 30))
    axes.scatter(x, y, size, colours[members % len(colours)], linewidths=0, rasterized=True)
    if 1 < len(groups) <= _LEGEND:
        marks = [axes.plot([], [], "o", color=colour)[0] for colour in colours[: len(groups)]]
        legend = axes.legend(marks, map(_short, groups), title="Cluster", **_BESIDE)
        for text in legend.get_texts():
            text.set(**_LITERAL)
    if names is not None and samples <= _NAMED_SAMPLES:
        for name, *place in zip(names, x, y, strict=True):
            axes.annotate(
                _short(name), place, (4, 3), textcoords="offset points", fontsize=8, **_LITERAL
            )
    share = f"{len(shown):,} of " * (len(shown) < samples)
    axes.set(
        title=f"{share}{samples:,} samples",
        xlabel=f"{kind} component 1",
        ylabel=f"{kind} component 2" if rest else "Sample",
    )


def _draw_features(axes: Any, components: np.ndarray, names: list[Any]) -> None:
    heaviest = np.argsort(-np.abs(components).max(axis=0), kind="stable")[:_FEATURES]
    places, height = np.arange(len(heaviest)), 0.8 / len(components)
    for at, (component, shade) in enumerate(zip(components, ("0.2", "0.7"), strict=False)):
        tops = places - 0.4 + at * height
        axes.barh(tops, component[heaviest], height, align="edge", color=shade, label=str(at + 1))
    axes.set_yticks(places, [_short(names[at]) for at in heaviest], **_LITERAL)
    axes.invert_yaxis()
    axes.set(title="Heaviest features", xlabel="Entry in the component")
    axes.legend(title="Component", **_BESIDE)


def _short(name: Any) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= _NAME_LENGTH else text[: _NAME_LENGTH - 1] + "…"
