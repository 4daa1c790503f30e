"""The report's plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumod.errors import require_extra
from gpumod.report.branches import Branches, branches
from gpumod.report.evidence import MOST_CELLS, density, main_clusters, verdict_of, view_embedding
from gpumod.results.result import Result
from gpumod.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# The largest clusters have a colour each, the same in every plot. More could not be told apart.
COLOURS = (
    "#2f6fb5", "#e8862a", "#2e9e6b", "#d1465a", "#8a63c4", "#8c6239", "#e07fc0", "#b0ad22",
    "#27b4c8", "#1d3a6b", "#f2c14e", "#1d5c3c", "#8f1d3f", "#9cc3ee", "#8fd18b", "#f5a99a",
)  # fmt: skip
GREY = "#aab1bb"
INK, SOFT, _TOP, _BOTTOM = "#1c2430", "#5b6675", "#b5472f", "#2f6fb5"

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


def colour(rank: int) -> str:
    return COLOURS[rank] if rank < len(COLOURS) else GREY


def plot_hierarchy(result: Result, *, ax: Axes | None = None) -> Axes:
    """The tree against the resolution, with a line at each level and a dark one at the result's.

    Small components are left out, and a tree of many leaves is pruned to its larger branches.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> report.plot_hierarchy(result).get_ylabel()
        'resolution'
    """
    ax, tree = _axes(ax), result.hierarchy
    from matplotlib.ticker import LogLocator, NullLocator

    if not len(tree.resolutions):
        return _only_say(ax, "One cluster with no parts has no tree.")
    drawn, resolutions = branches(result), 1 / tree.linkage[:, 2]
    # Level k lies between its own last merge and the next, which are entries k and k − 1.
    steps = np.r_[resolutions[-1] / 2, resolutions[::-1], 2 * resolutions[0]]
    heights = {k: float(np.sqrt(steps[k - 1] * steps[k])) for k in tree.levels}
    floor = max(2 * resolutions[drawn.merges].max(initial=0), 1.2 * heights.get(result.k, 0), 1.0)
    top = min(resolutions[drawn.merges].min(initial=floor), *heights.values()) / 1.2
    _draw_branches(ax, drawn, resolutions, tree.resolutions > 0, floor)
    ax.set(yscale="log", ylim=(floor, top), ylabel="resolution", xlabel="cluster")
    ax.yaxis.set_major_locator(LogLocator(subs=(1,) if floor > 300 * top else (1, 2, 5)))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter("{x:g}")

    taken: list[float] = []
    for k in sorted(heights, key=lambda k: k != result.k):
        height, returned = min(heights[k], floor), k == result.k
        if all(abs(np.log(height / y)) > 1.5 * _LABEL_ROOM * np.log(floor / top) for y in taken):
            taken.append(height)
            ink, width, dashes = (INK, 1.2, "--") if returned else (SOFT, 0.7, ":")
            ax.axhline(height, color=ink, lw=width, ls=dashes)
            name, beside = f"k = {k:,}", ax.get_yaxis_transform()
            ax.text(1.02, height, name, transform=beside, va="center", size="small", color=ink)
    _name_branches(ax, drawn.ranks, result.clusters)
    return ax


def _draw_branches(
    ax: Axes, drawn: Branches, resolutions: np.ndarray, linked: np.ndarray, floor: float
) -> None:
    """Join neighbouring runs of tips, in the order of the merges."""
    from matplotlib.collections import LineCollection

    count = len(drawn.ranks)
    other_end = list(range(count))  # kept true at both ends of each run, as is its root
    roots = [(float(tip), floor, colour(rank)) for tip, rank in enumerate(drawn.ranks)]
    lines, inks, styles = [], [], []
    for left in drawn.merges.argsort().tolist():
        first, last, merge = other_end[left], other_end[left + 1], drawn.merges[left]
        one, other, height = roots[first], roots[last], resolutions[merge]
        ink = one[2] if drawn.ranks[first] == drawn.ranks[last] else SOFT
        lines += [[(x, y), (x, height)] for x, y, _ in (one, other)]
        lines.append([(one[0], height), (other[0], height)])
        inks += [one[2], other[2], ink]
        styles += ["-", "-", "-" if linked[merge] else ":"]
        roots[first] = roots[last] = ((one[0] + other[0]) / 2, height, ink)
        other_end[first], other_end[last] = last, first
    width = float(np.clip(60 / count, 0.9, 2))
    ax.add_collection(LineCollection(lines, colors=inks, linestyles=styles, linewidths=width))
    ax.set_xlim(-0.5 - count / 100, count - 0.5 + count / 100)


def _name_branches(ax: Axes, ranks: np.ndarray, ids: np.ndarray) -> None:
    """Write a cluster's id under its tips, unless a larger one's is in the way."""
    names: dict[float, str] = {}
    for rank in np.unique(ranks).tolist():
        middle, name = float(np.flatnonzero(ranks == rank).mean()), str(ids[rank])
        room = len(ranks) * _LABEL_ROOM / 3.5  # for half of a digit
        if all(abs(middle - x) > room * (1 + len(name + text)) for x, text in names.items()):
            names[middle] = name
    ax.set_xticks(list(names), list(names.values()), fontsize="small")


def plot_spectrum(source: Result | Verdict, *, ax: Axes | None = None) -> Axes:
    """Both ends of the spectrum that the verdict reads, and the band that noise explains.

    If the result has no verdict, as when k was given, its graph is diagnosed first.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> report.plot_spectrum(result).get_ylabel()
        'eigenvalue'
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
    """The weight between each two clusters, as a multiple of what their degrees predict.

    Only the largest are drawn, and no small component.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> report.plot_density(result).images[0].get_array().shape
        (4, 4)
    """
    ax = _axes(ax)
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    ranks = main_clusters(result)[:MOST_CELLS]
    ratios = density(result, ranks)
    reach = float(np.clip(max(ratios.max(), 1 / ratios[ratios > 0].min(initial=1)), 2, 1000))
    image = ax.imshow(
        np.maximum(ratios, 1 / reach),
        norm=LogNorm(1 / reach, reach),
        cmap=LinearSegmentedColormap.from_list("density", _DENSITY_COLOURS),
        interpolation="none",
        origin="upper",
    )
    if len(ranks) <= _NUMBERED_CELLS:
        size = "medium" if len(ranks) <= _NUMBERED_CELLS // 2 else "x-small"
        for (row, column), ratio in np.ndenumerate(ratios):
            ink = INK if ratio < reach**0.7 else "white"
            text = f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    powers = 10.0 ** np.arange(-3, 4) if reach >= 10 else 2.0 ** np.arange(-3, 4)
    ticks = powers[(powers >= 1 / reach) & (powers <= reach)]
    bar = ax.figure.colorbar(image, ax=ax, label="observed ÷ expected weight", fraction=0.046)
    bar.set_ticks(ticks.tolist(), labels=[f"{tick:g}" for tick in ticks])
    bar.minorticks_off()
    ax.set(xlabel="cluster", ylabel="cluster")
    for axis in (ax.xaxis, ax.yaxis):
        _name_clusters(axis, result.clusters[ranks], 30)
    return ax


def plot_embedding(result: Result, *, ax: Axes | None = None) -> Axes:
    """A sample of the points that k-means clustered, coloured by their final cluster.

    One column is drawn in sorted order and two as they are. More are projected on the plane that
    best spreads the largest clusters around a circle. If the eigenpairs are the contracted
    graph's, nothing is drawn: any clusters at all would look perfectly tight.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> len(report.plot_embedding(result).collections[0].get_offsets())
        32
    """
    ax = _axes(ax)
    if result.points.shape[1] == 0:
        return _only_say(ax, "One cluster has no embedding.")
    if result.contracted:
        return _only_say(ax, "The graph was contracted,\nso nodes have no points of their own.")
    view = view_embedding(result, len(COLOURS))
    points, labels = view.points, view.ranks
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
    _number_clusters(ax, points, labels, result.clusters)
    return ax


def _number_clusters(ax: Axes, points: np.ndarray, labels: np.ndarray, ids: np.ndarray) -> None:
    """Write each coloured cluster's id beside its middle, unless a larger one's is there."""
    span = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    taken: list[np.ndarray] = []
    for cluster in np.unique(labels[labels < len(COLOURS)]).tolist():
        middle = np.median(points[labels == cluster], axis=0)
        if all((np.abs(middle - other) > _LABEL_ROOM * span).any() for other in taken):
            taken.append(middle)
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour(cluster), "lw": 1}
            ax.annotate(
                str(ids[cluster]),
                tuple(middle),
                (0, 9),
                textcoords="offset points",
                ha="center",
                color=INK,
                fontsize="small",
                bbox=box,
            )


def plot_sizes(result: Result, *, ax: Axes | None = None) -> Axes:
    """The number of nodes in each cluster.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> [int(bar.get_height()) for bar in report.plot_sizes(result).patches]
        [8, 8, 8, 8]
    """
    ax = _axes(ax)
    sizes, first = result.sizes, min(result.k, len(COLOURS))
    ax.bar(
        np.arange(first) + 1, sizes[:first], 0.8 if result.k == first else 1, color=COLOURS[:first]
    )
    if result.k > first:
        steps = first + np.flatnonzero(np.diff(sizes[first:], prepend=0))
        ax.stairs(sizes[steps], np.r_[steps, result.k] + 0.5, fill=True, color=GREY)
    if sizes.max() > _WIDE_RANGE * sizes.min():
        ax.set_yscale("log")
        ax.set_ylim(bottom=sizes.min() / 2)
    else:
        ax.locator_params(axis="y", integer=True)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    if result.k > MOST_CELLS:
        ax.set(xscale="log", xlabel="clusters, by rank of size", xlim=(0.5, result.k + 0.5))
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.set(xlabel="cluster", xlim=(0.3, result.k + 0.7))
        _name_clusters(ax.xaxis, result.clusters, 40, start=1)
    ax.set_ylabel("nodes")
    return ax


def _name_clusters(axis: Axis, ids: np.ndarray, letters: int, start: int = 0) -> None:
    """Tick evenly spaced clusters with their ids, on an axis with room for so many letters."""
    step = -(-len(ids) * (len(str(ids.max())) + 1) // letters)
    axis.set_ticks(range(start, start + len(ids), step), list(map(str, ids[::step])))


def _only_say(ax: Axes, text: str) -> Axes:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = require_extra("matplotlib.pyplot", "report").subplots(layout="constrained")
    return ax
