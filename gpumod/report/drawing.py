"""The picture of a graph: node by node if it is small enough, and else as its clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from gpumod.backend import CPU
from gpumod.errors import check_integer, require_extra
from gpumod.report.evidence import main_clusters, shares_between
from gpumod.report.layout import disc_places, node_places
from gpumod.report.naming import (
    PLAIN,
    Name,
    extent,
    inches,
    points_per_unit,
    write_name,
    write_names,
)
from gpumod.report.plots import COLOURS, GREY, INK, SOFT, colour
from gpumod.results.members import leading_rows
from gpumod.results.quoting import shortened
from gpumod.results.result import Result
from gpumod.results.wording import shown_titles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INCHES = (8.6, 6.0)

# Past these, single nodes and edges run together, or laying them out takes many seconds.
_MOST_NODES, _MOST_EDGES = 5_000, 50_000
_MOST_PAIRS = 1_500_000  # of nodes that share a cluster
_MOST_CLUSTERS = 500

_MOST_DISCS = 50  # clusters, when each is drawn as one disc
_SMALLEST_DISC = 0.06  # its radius, as a share of the largest's
_DISC_GAP = 0.8  # as a share of the mean radius, which leaves room to see the links

# Each disc keeps so many of its heaviest links, and any that is nearly as heavy as the last of
# those. So no pattern is picked out from links that are all alike.
_LINKS_A_DISC, _AS_HEAVY = 3, 0.85

_CROWD = 250  # among more nodes than this, a single one is hard to pick out
_MOST_NAMES, _HUBS = 28, 10
_TYPE_SIZE = 10.0  # in points, on a figure of the usual width
_NAME_LENGTH = 24
_LARGEST_NODE = 13.0  # its radius in points, however few the nodes are
_VECTOR_EDGES = 1500  # more are drawn as a bitmap, which keeps an SVG or a PDF small
_HAZE = "#d9dde3"  # for more than that between clusters, or they would hide the grey ones


def plot_graph(result: Result, *, ax: Axes | None = None, seed: int = 0) -> Axes:
    """The graph, coloured by cluster, with the leading members named.

    The 16 largest clusters are coloured. A node's size grows with its weighted degree, nodes with
    no edge are left out, and those of a bipartite graph's right side are diamonds. In a component
    of over 200 nodes, each cluster is laid out in a disc of its own. The layout sets clusters
    apart, so it is no evidence for them. Another `seed` gives another.

    Over 5,000 nodes, 50,000 edges or 500 clusters, or if a few clusters are very large, the 50
    largest clusters are drawn as discs with their heaviest links. To see nodes then, cluster and
    draw one `subgraph`.

    Names are placed for the axes' present size, and one that has no room is left out. For a script
    that Matplotlib's default font lacks, set `font.family`.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod.report import plot_graph
        >>> ax = plot_graph(gpumod.cluster(nx.les_miserables_graph()))
        >>> "Valjean" in [name.get_text() for name in ax.texts]
        True
    """
    seed = check_integer("seed", seed, 0) % 2**32
    result.graph.backend.require_whole("plot_graph")
    if ax is None:
        ax = (
            require_extra("matplotlib.pyplot", "report")
            .figure(figsize=INCHES)
            .add_axes((0, 0, 1, 1))
        )
    (_draw_nodes if shows_nodes(result) else _draw_clusters)(ax, result, seed)
    return ax


def shows_nodes(result: Result) -> bool:
    sizes = result.sizes
    is_small = sizes.sum() <= _MOST_NODES and result.graph.n_edges <= _MOST_EDGES
    return bool(is_small and result.k <= _MOST_CLUSTERS and sizes @ sizes <= _MOST_PAIRS)


def drawn_clusters(result: Result) -> np.ndarray:
    """The ranks of those that get a disc."""
    return main_clusters(result)[:_MOST_DISCS]


def _draw_nodes(ax: Axes, result: Result, seed: int) -> None:
    matrix, linked = result.graph.linked.to(CPU), np.flatnonzero(result.ranks >= 0)
    ranks, count = result.ranks[linked], len(linked)
    links = sparse.csr_array((matrix.values(), matrix.indices, matrix.offsets), (count, count))
    # Nodes with room are kept small, for their names' sake. In a crowd they must be large to show.
    typical = 0.36 if count <= _CROWD else 0.7
    radii = typical * ((matrix.degrees / matrix.degrees.mean()) ** 0.35).clip(0.65, 3.5)
    places = node_places(links, ranks, radii, result.needed.kind.sign > 0, seed)
    scale = _frame(ax, places, radii)
    radii *= min(1, _LARGEST_NODE / (radii.max() * scale))

    inks, edges = np.array([colour(rank) for rank in ranks]), sparse.triu(links).tocoo()
    is_inside = ranks[edges.row] == ranks[edges.col]
    widths = np.sqrt(edges.data / np.median(edges.data)).clip(0.5, 3.5)
    for kept in (~is_inside, is_inside):  # the more there are, the thinner and fainter
        one, other = edges.row[kept], edges.col[kept]
        tints = np.where(is_inside[kept], inks[one], GREY if len(one) <= _VECTOR_EDGES else _HAZE)
        crowding = max(len(one), 1) ** 0.5
        thin, alpha = np.clip(10 / crowding, 0.25, 0.9), min(0.55, 18 / crowding)
        _lines(ax, places[one], places[other], tints, thin * widths[kept], alpha)

    ids, titles, names = CPU.asarray(result.ids), shown_titles(result, result.k), []
    size = float(np.clip(_TYPE_SIZE * inches(ax)[0] / INCHES[0], 8, 11))
    rims, rim_widths = np.full(count, "#ffffff"), np.full(count, min(0.8, 0.08 * scale))
    for row, leads in _named_rows(result):
        disc, text = int(linked.searchsorted(row)), shortened(ids[row], _NAME_LENGTH)
        if leads and result.names:
            text = f"{shortened(titles[ranks[disc]], _NAME_LENGTH)}: {text}"
        names.append(Name(disc, text, size if leads else 0.82 * size, leads, _darker(inks[disc])))
        if leads:
            rims[disc], rim_widths[disc] = INK, min(1.2, 0.5 + 0.08 * scale)
    is_right = False if result.sides is None else result.sides[linked] == "right"
    _discs(ax, places, radii, inks, rims, rim_widths, is_right)
    write_names(ax, names, places, radii)


def _named_rows(result: Result) -> list[tuple[int, bool]]:
    """The nodes to name, and whether each leads its cluster. Larger clusters get more names.

    Where the nodes are too many for one to be picked out, only the leaders are named.
    """
    ranks = main_clusters(result)[: len(COLOURS)]
    top = 1 if result.sizes.sum() > _CROWD else _MOST_NAMES
    leaders = leading_rows(result.graph, result.ranks, int(ranks[-1]) + 1, top)
    turns = [
        (place > 0, (place + 1) / result.sizes[rank], row)
        for rank in ranks
        for place, row in enumerate(leaders[rank].tolist())
    ]
    rows = [row for _, _, row in sorted(turns)]
    if top > 1:  # a hub between clusters may lead none, but it is the first thing that is seen
        degrees = CPU.asarray(result.graph.adjacency.degrees)
        hubs = np.argsort(-degrees, kind="stable")[: min(_HUBS, len(rows))].tolist()
        rows = list(dict.fromkeys(rows[: len(ranks)] + hubs + rows))
    return [(row, at < len(ranks)) for at, row in enumerate(rows[:_MOST_NAMES])]


def _draw_clusters(ax: Axes, result: Result, seed: int) -> None:
    ranks = drawn_clusters(result)
    between = shares_between(result, ranks)[:, :-1]
    np.fill_diagonal(between, 0)
    least = np.sort(between, axis=1)[:, -min(_LINKS_A_DISC, len(ranks))] * _AS_HEAVY
    between *= between >= np.minimum.outer(least, least)
    radii = np.sqrt(result.sizes[ranks] / result.sizes[ranks[0]]).clip(_SMALLEST_DISC)
    places = disc_places(between, radii + _DISC_GAP / 2 * radii.mean(), seed)
    _frame(ax, places, radii)

    one, other = np.nonzero(np.triu(between))
    widths = between[one, other]
    if len(widths):  # in proportion, with room for the heaviest and for the usual one
        widths = 0.2 + widths * min(6 / widths.max(), 8 / len(widths) ** 0.5 / np.median(widths))
    _lines(ax, places[one], places[other], np.full(len(one), GREY), widths, 0.7)
    inks = np.array([colour(rank) for rank in ranks])
    _discs(ax, places, radii, inks, "white", 1.0)
    _name_discs(ax, result, ranks, places, radii)

    key = f"Each disc is a cluster. The largest has {result.sizes[0]:,} nodes"
    if len(ranks) < result.k:
        share = 100 * result.sizes[ranks].sum() / result.sizes.sum()
        key += (
            f", and these {len(ranks)} of the {result.k:,} have {min(share, 99):.2g}% of them all"
        )
    size = min(8, 72 * inches(ax)[0] / extent(Name(0, key, 1)).real)
    ax.text(0.5, 0.02, f"{key}.", transform=ax.transAxes, size=size, color=SOFT, **PLAIN)


def _name_discs(
    ax: Axes, result: Result, ranks: np.ndarray, places: np.ndarray, radii: np.ndarray
) -> None:
    """A cluster's id goes on its disc, above its leading member. What does not fit goes beside."""
    count, ids, scale = int(ranks[-1]) + 1, CPU.asarray(result.ids), points_per_unit(ax)
    leaders = leading_rows(result.graph, result.ranks, count, 1)
    titles, beside = shown_titles(result, count), []
    for disc, rank in enumerate(ranks.tolist()):
        room, ink = 2 * radii[disc] * scale, _legible_on(colour(rank))
        size = float(np.clip(room / 5, 7, 13))
        title = Name(disc, titles[rank], size, True, ink)
        node = ids[leaders[rank][0]]
        text = shortened(node, _NAME_LENGTH)
        text = f"#{text}" if text.isdigit() else text  # or it would be taken for the size
        leader = Name(disc, text, 0.85 * size, False, ink)
        lines = [title] if abs(extent(title)) < 1.2 * room else []
        if rank < len(COLOURS):
            if lines and abs(extent(leader) + 1j * size) < 1.1 * room:
                lines.append(leader)
            else:
                text = leader.text if lines else f"{title.text}: {leader.text}"
                beside.append(Name(disc, text, 7.5, True, _darker(colour(rank))))
        for line, name in enumerate(lines):
            rise = 1.2 * size * ((len(lines) - 1) / 2 - line)
            write_name(ax, name, places[disc], 1j * rise)
    write_names(ax, beside, places, radii)


def _darker(fill: str) -> str:
    """A name has its cluster's hue, so that it is not taken for a neighbour's."""
    from matplotlib.colors import to_hex, to_rgb

    return to_hex(tuple(0.55 * np.array(to_rgb(fill)) + 0.3 * np.array(to_rgb(INK))))


def _legible_on(fill: str) -> str:
    from matplotlib.colors import to_rgb

    return INK if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) > 0.6 else "white"


def _frame(ax: Axes, places: np.ndarray, radii: np.ndarray) -> float:
    """Fill the axes with these discs, and leave room for names. Returns the points in a unit."""
    both = np.c_[places.real, places.imag]
    low, high = (both - radii[:, None]).min(axis=0), (both + radii[:, None]).max(axis=0)
    room = inches(ax)
    half = room * ((high - low) * (1.14, 1.12) / room).max() / 2
    middle = (low + high) / 2
    xlim, ylim = zip(middle - half, middle + half, strict=True)
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
    ax.set_axis_off()
    return points_per_unit(ax)


def _lines(
    ax: Axes, one: np.ndarray, other: np.ndarray, inks: np.ndarray, widths: np.ndarray, alpha: float
) -> None:
    from matplotlib.collections import LineCollection

    ends = np.c_[one.real, one.imag, other.real, other.imag].reshape(-1, 2, 2)
    lines = LineCollection(
        list(ends), colors=inks.tolist(), linewidths=widths, alpha=alpha, zorder=1
    )
    lines.set_rasterized(len(ends) > _VECTOR_EDGES)
    ax.add_collection(lines, autolim=False)


def _discs(
    ax: Axes,
    places: np.ndarray,
    radii: np.ndarray,
    inks: np.ndarray,
    rims: np.ndarray | str,
    rim_widths: np.ndarray | float,
    is_diamond: np.ndarray | bool = False,
) -> None:
    """They are sized in the layout's units, so they keep clear of each other at any size."""
    from matplotlib.collections import PathCollection
    from matplotlib.path import Path

    rims, rim_widths, is_diamond, _ = np.broadcast_arrays(rims, rim_widths, is_diamond, radii)
    order, paths = np.lexsort((radii, rim_widths)), []  # leaders and large ones go on top
    for at in order.tolist():
        shape = Path.unit_regular_polygon(4) if is_diamond[at] else Path.unit_circle()
        corners = np.multiply(shape.vertices, radii[at] * (1.2 if is_diamond[at] else 1))
        paths.append(Path(corners + np.array([places[at].real, places[at].imag]), shape.codes))
    discs = PathCollection(
        paths,
        facecolors=inks[order].tolist(),
        edgecolors=rims[order].tolist(),
        linewidths=rim_widths[order],
        zorder=2,
    )
    discs.set_rasterized(len(paths) > _CROWD)
    ax.add_collection(discs, autolim=False)
