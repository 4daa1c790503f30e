"""The report's plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumod.errors import require_extra
from gpumod.report.evidence import density, verdict_of, view_embedding
from gpumod.result import Result
from gpumod.spectral.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The largest clusters have a colour each, the same in every plot. More could not be told apart.
COLOURS = (
    "#2f6fb5", "#e8862a", "#2e9e6b", "#d1465a", "#8a63c4", "#8c6239", "#e07fc0", "#b0ad22",
    "#27b4c8", "#1d3a6b", "#f2c14e", "#1d5c3c", "#8f1d3f", "#9cc3ee", "#8fd18b", "#f5a99a",
)  # fmt: skip
GREY = "#aab1bb"
_INK, _TOP, _BOTTOM = "#1c2430", "#b5472f", "#2f6fb5"

# From less than expected to more. Most cells are on the blue side, so that side is kept quiet.
_DENSITY_COLOURS = ("#7fa9d6", "#c3d7ec", "#ffffff", "#eb9a76", "#9e2a1c")

# A projection is framed on all but this share of the points at each side, so that a few far ones
# do not shrink the rest to a dot.
_STRAYS = 0.005

# Two numbers closer than this share of the axes would overlap.
_LABEL_ROOM = 0.05

# Values that span more than this factor get a logarithmic axis.
_WIDE_RANGE = 30

# Up to this many clusters a cell of the density map has room for its number.
_NUMBERED_CELLS = 8


def colour(cluster: int) -> str:
    return COLOURS[cluster] if cluster < len(COLOURS) else GREY


def plot_spectrum(source: Result | Verdict, *, ax: Axes | None = None) -> Axes:
    """Both ends of the spectrum that the verdict reads, and the band that noise explains.

    A result whose k was given has no verdict, so its graph is diagnosed first.
    """
    ax = _axes(ax)
    verdict = source if isinstance(source, Verdict) else verdict_of(source)
    low, high = verdict.lower_threshold, verdict.upper_threshold
    longest = max(len(verdict.positive), len(verdict.negative))
    size = float(np.clip(200 / longest, 2.5, 6))
    for values, outside, ink, name in (
        (verdict.positive, verdict.positive > high, _TOP, "top end"),
        (verdict.negative, verdict.negative < low, _BOTTOM, "bottom end"),
    ):
        ranks = np.arange(1, len(values) + 1)
        ax.plot(ranks[outside], values[outside], "o", color=ink, ms=size, label=name)
        ax.plot(ranks[~outside], values[~outside], "o", color=ink, ms=size, mfc="white", mew=0.8)
    ax.axhspan(low, high, color=GREY, alpha=0.25, lw=0, label="noise band")
    ax.use_sticky_edges = False
    ax.margins(y=0.08)
    ax.set(xlabel="rank from its end", ylabel="eigenvalue", xlim=(0.3, 1.02 * longest + 0.7))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, borderpad=0)
    return ax


def plot_density(result: Result, *, ax: Axes | None = None) -> Axes:
    """The weight between each two clusters, as a multiple of what their degrees predict."""
    ax = _axes(ax)
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    ratios, pooled = density(result)
    reach = float(np.clip(max(ratios.max(), 1 / ratios[ratios > 0].min()), 2, 1000))
    edge = len(ratios) * pooled - 0.5
    image = ax.imshow(
        np.maximum(ratios, 1 / reach),
        norm=LogNorm(1 / reach, reach),
        cmap=LinearSegmentedColormap.from_list("density", _DENSITY_COLOURS),
        interpolation="none",
        origin="upper",
        extent=(-0.5, edge, edge, -0.5),
    )
    if result.k <= _NUMBERED_CELLS:
        size = "medium" if result.k <= _NUMBERED_CELLS // 2 else "x-small"
        for (row, column), ratio in np.ndenumerate(ratios):
            ink = _INK if ratio < reach**0.7 else "white"
            text = f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    powers = 10.0 ** np.arange(-3, 4) if reach >= 10 else 2.0 ** np.arange(-3, 4)
    ticks = powers[(powers >= 1 / reach) & (powers <= reach)]
    bar = ax.figure.colorbar(image, ax=ax, label="observed ÷ expected weight", fraction=0.046)
    bar.set_ticks(ticks.tolist(), labels=[f"{tick:g}" for tick in ticks])
    bar.minorticks_off()
    ax.set(xlabel="cluster", ylabel="cluster")
    ax.locator_params(integer=True, min_n_ticks=1)
    return ax


def plot_embedding(result: Result, *, ax: Axes | None = None) -> Axes:
    """A sample of the points that k-means clustered, coloured by their final cluster.

    One column is drawn in sorted order and two as they are. More are projected on the plane that
    best spreads the largest clusters around a circle.
    """
    ax = _axes(ax)
    view = view_embedding(result, len(COLOURS))
    points, labels = view.points, view.labels
    if points.shape[1] == 0:
        ax.text(0.5, 0.5, "One cluster has no embedding.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    if points.shape[1] == 1:
        column = points[:, 0]
        points = np.column_stack([column.argsort(kind="stable").argsort(), column])
        typical = float(np.median(np.abs(column)))
        if 0 < _WIDE_RANGE * typical < np.abs(column).max():
            ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(typical)))
        ax.axhline(0, color=GREY, lw=0.8, zorder=0)
        ax.set(xlabel="nodes, in order of their coordinate", ylabel="eigenvector 1", xticks=[])
    elif view.projected:
        low, high = np.quantile(points, [_STRAYS, 1 - _STRAYS], axis=0)
        margin = 0.12 * (high - low).max() or 1.0
        ax.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
        ax.set_axis_off()
    else:
        ax.set(xlabel="eigenvector 1", ylabel="eigenvector 2")
        ax.locator_params(nbins=5)

    order = np.argsort(labels < len(COLOURS), kind="stable")  # grey goes underneath
    ax.scatter(
        points[order, 0],
        points[order, 1],
        c=[colour(label) for label in labels[order]],
        s=float(np.clip(6000 / len(points), 4, 36)),
        lw=0,
        alpha=0.8,
        rasterized=len(points) > 500,
    )
    _number_clusters(ax, points, labels)
    return ax


def _number_clusters(ax: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """Write each coloured cluster's number beside its middle, unless a larger one's is there."""
    span = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    taken: list[np.ndarray] = []
    for cluster in np.unique(labels[labels < len(COLOURS)]).tolist():
        middle = np.median(points[labels == cluster], axis=0)
        if all((np.abs(middle - other) > _LABEL_ROOM * span).any() for other in taken):
            taken.append(middle)
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour(cluster), "lw": 1}
            ax.annotate(
                str(cluster),
                tuple(middle),
                (0, 9),
                textcoords="offset points",
                ha="center",
                color=_INK,
                fontsize="small",
                bbox=box,
            )


def plot_sizes(result: Result, *, ax: Axes | None = None) -> Axes:
    """The number of nodes in each cluster."""
    ax = _axes(ax)
    sizes, first = result.sizes, min(result.k, len(COLOURS))
    width = 0.8 if result.k == first else 1.0
    ax.bar(range(first), sizes[:first], width, color=COLOURS[:first])
    if result.k > first:
        ax.stairs(sizes[first:], np.arange(first, result.k + 1) - 0.5, fill=True, color=GREY)
    if sizes.max() > _WIDE_RANGE * sizes.min():
        ax.set_yscale("log")
        ax.set_ylim(bottom=sizes.min() / 2)
    else:
        ax.locator_params(axis="y", integer=True)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=12 if result.k == first else 6)
    ax.set(xlabel="cluster", ylabel="nodes", xlim=(-0.7, result.k - 0.3))
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = require_extra("matplotlib.pyplot", "report").subplots(layout="constrained")
    return ax
