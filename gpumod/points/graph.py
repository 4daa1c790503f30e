"""`neighbors`: the graph that links each point to its nearest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend import Array, Backend, Csr
from gpumod.backend.building import count_true
from gpumod.backend.memory import frees_on_shortage, memory_guard
from gpumod.errors import InputError
from gpumod.graph import Graph, Reading, graph_of
from gpumod.graph.nodes import check_node_count
from gpumod.io.arguments import Column
from gpumod.points.copies import Copies
from gpumod.points.gaps import beyond_a_gap, dissimilar, far_groups
from gpumod.points.recipe import NEIGHBORS, Recipe
from gpumod.points.rows import Form, Rows
from gpumod.points.search import search
from gpumod.runtime.progress import Listener, Phases, listening
from gpumod.samples.data import REMEDY, as_data
from gpumod.samples.rectangular import Rectangular

# The copies of one row may fill this share of a point's places, or two. With no limit, a row that
# is repeated often would link only to itself, and the graph would fall to pieces.
_COPIES = 0.2

# Where each point chooses this share of all the others, its links run beyond its own cluster, and
# only their ranks can tell the clusters apart.
_RANKED_SHARE = 0.25

# Building the symmetric matrix holds up to this much for each link, the result included.
_BYTES_A_LINK = 80


def neighbors(
    X: Any,
    n_neighbors: int = NEIGHBORS,
    metric: str = "euclidean",
    *,
    id_column: Column | None = None,
    drop: Column | Sequence[Column] = (),
    device: str = "auto",
    seed: int = 0,
    progress: bool | Listener = False,
) -> Graph:
    """The geometric graph that links each row of X to its nearest, ready for `cluster`.

    Two points are linked if either chose the other. Every edge weighs 1, unless the points are so
    few that each chooses a quarter of the others: then nearer ranks weigh more.
    `graph.changes.notes` says whether the search was exact, or else what recall it had.

    Args:
        X: A row for each point: a NumPy, CuPy or DLPack array, a sparse matrix, a pandas, Polars or
            Arrow table, a Dask array or frame, or a file. A table's column may hold lists. It is
            never changed.
        n_neighbors: The neighbours of a point, not counting itself.
        metric: "euclidean" or "cosine". Rows whose cosine is not positive are never linked, so one
            that shares no term with any other gets no edge, and the label −1.
        id_column: The column of node ids. Left out, they come from a column called `id`, a pandas
            index or the one column beside a column of lists that can hold them. Or else they are
            the row numbers from 0.
        drop: The columns of a table that are not coordinates.
        device: "auto", "cpu", "cuda" or "cuda:N". The graph stays there.
        seed: The same seed gives the same graph. An exact search makes no use of it.
        progress: True to show progress on standard error, or a function of (phase, detail).

    Raises:
        InputError: X or a setting cannot be used.
        InsufficientMemory: The search would not fit the device.

    Examples:
        >>> import gpumod
        >>> points = [[0, 0], [0, 1], [1, 0], [1, 1], [8, 8], [8, 9], [9, 8]]
        >>> graph = gpumod.neighbors(points, n_neighbors=2)
        >>> gpumod.cluster(graph).labels.tolist()
        [0, 0, 0, 0, 1, 1, 1]
    """
    recipe = Recipe(n_neighbors, metric, device, seed)
    with listening(progress) as listener:
        return neighbour_graph(X, recipe, Phases(listener), id_column, drop)


@frees_on_shortage
def neighbour_graph(
    points: Any,
    recipe: Recipe,
    phases: Phases,
    id_column: Column | None = None,
    drop: Column | Sequence[Column] = (),
) -> Graph:
    with phases.phase("neighbors"):
        data = as_data(points, id_column, drop)
        size, home = data.matrix.shape[0], data.matrix.backend
        check_node_count(size)
        backend = recipe.backend_for(data.matrix)
        with memory_guard(backend, _BYTES_A_LINK * size * min(recipe.count, size), REMEDY):
            form = Form.of(data.matrix, backend, recipe.metric)
            links = _links(form, data.matrix, recipe, phases)
            adjacency = _symmetric(backend, links, size, recipe.halves)
            with home.active():
                nodes = home.xp.arange(size) if data.ids is None else data.ids
            graph = graph_of(adjacency, nodes, 1.0, Reading(size, notes=data.notes + links.notes))
    graph = replace(graph, geometric=True, dimensions=data.matrix.shape[1])
    return replace(graph, home=home, copies=links.copies, far_groups=links.far_groups)


class _Links(NamedTuple):
    sources: Array  # int32 row numbers
    targets: Array  # a line of neighbours for each, nearest first
    beyond: Array | None  # which of those are dropped, as they lie past a gap or are dissimilar
    share: float  # of the other points, that each one chose
    copies: np.ndarray | None  # as `Graph` has them
    far_groups: np.ndarray | None  # likewise
    notes: tuple[str, ...]


def _links(form: Form, matrix: Rectangular, recipe: Recipe, phases: Phases) -> _Links:
    backend, xp = form.backend, form.backend.xp
    rows, numbers = form.rows(matrix, min(recipe.count, matrix.shape[0]))
    zeros = matrix.shape[0] - len(numbers)
    if len(numbers) < 2:
        what = "rows that are not all zeros" if zeros else "rows"
        raise InputError(f"a graph needs at least 2 {what}; the data has {len(numbers)}")

    copies, most = Copies.of(backend, rows), max(2, math.ceil(_COPIES * recipe.count))
    searched, repeated = xp.flatnonzero(copies.earlier < most), xp.flatnonzero(copies.sizes > most)
    rows, count = form.chosen(rows, copies.earlier < most), min(recipe.count, len(searched) - 1)
    found = search(backend, rows, rows, count + 1, recipe.seed, phases, recipe.recall)
    nearest = _without_self(backend, found.rows)
    sources, targets = searched, searched.astype(np.int32)[nearest]
    beyond, dropped = _dropped(form, rows, nearest)
    far = far_groups(backend, rows, nearest)
    if far is not None:
        far = backend.to_host(numbers[searched])[far]
    if len(repeated):
        sources, targets, beyond = _with_copies(copies, repeated, most, sources, targets, beyond)

    how = "exactly" if found.recall is None else f"with a recall of {found.recall:.3f} on a sample"
    notes = [f"{count:,} nearest by {recipe.metric} distance, found {how}"]
    notes += [f"rows that occur over {most} times: {len(repeated):,}"] * bool(len(repeated))
    notes += [f"zero vectors, which get no edge: {zeros:,}"] * bool(zeros)
    if beyond is not None and count_true(beyond.ravel()) == beyond.size:
        raise InputError("no two rows have a positive cosine: use the metric euclidean")
    share, equal = count / (len(searched) - 1), copies.pairs(numbers)
    ends = numbers[sources], numbers[targets]
    return _Links(*ends, beyond, share, equal, far, (*notes, *dropped))


def _dropped(form: Form, rows: Rows, nearest: Array) -> tuple[Array | None, list[str]]:
    """Which of the neighbours get no link, and a note for each reason."""
    reasons = {"past a gap": beyond_a_gap(form.backend, rows, nearest)}
    if form.metric == "cosine":
        reasons["for want of any similarity"] = dissimilar(form.backend, rows, rows, nearest)
    masks = {reason: mask for reason, mask in reasons.items() if mask is not None}
    notes = [f"links dropped {why}: {count_true(mask.ravel()):,}" for why, mask in masks.items()]
    return reduce(or_, masks.values()) if masks else None, notes


def _with_copies(
    copies: Copies, repeated: Array, most: int, sources: Array, targets: Array, beyond: Array | None
) -> tuple[Array, Array, Array | None]:
    """Give each row that occurs over `most` times its first copy's list, and a list of its copies.

    Which copy a link goes to is drawn at random. Else a few would be hubs, and part from the rest.
    """
    xp, count = copies.backend.xp, targets.shape[1]
    shared = targets[firsts := xp.searchsorted(sources, copies.first(repeated))]
    own, twice = repeated.repeat(count).reshape(-1, count), xp.tile(repeated, 2)
    drawn = copies.drawn(xp.concatenate([shared, own]), twice)
    rare = xp.flatnonzero(copies.sizes[sources] <= most)
    if beyond is not None:
        beyond = xp.concatenate([beyond[rare], beyond[firsts], xp.zeros(own.shape, bool)])
    return xp.concatenate([sources[rare], twice]), xp.concatenate([targets[rare], drawn]), beyond


def _without_self(backend: Backend, found: Array) -> Array:
    """Each point's list less that point, or less its last if a search has missed the point."""
    xp, (size, length) = backend.xp, found.shape
    is_self = (found == xp.arange(size, dtype=np.int32)[:, None]).astype(np.int32)
    is_self[:, -1] = 1
    is_after = xp.arange(length - 1) >= is_self.argmax(axis=1)[:, None]
    return xp.where(is_after, found[:, 1:], found[:, :-1])


def _symmetric(backend: Backend, links: _Links, size: int, halves: bool) -> Csr:
    """With `halves`, the weights are scikit-learn's unless those would all be equal."""
    xp, (lines, count) = backend.xp, links.targets.shape
    weights = xp.full(lines * count, 0.5) if halves else None
    if links.share >= (1 if halves else _RANKED_SHARE):
        weights = xp.tile(0.5 / xp.arange(1.0, count + 1), lines)
    ends = backend.asarray(links.sources).repeat(count), backend.asarray(links.targets).ravel()
    if links.beyond is not None:
        kept = xp.flatnonzero(~backend.asarray(links.beyond).ravel())
        ends, weights = (ends[0][kept], ends[1][kept]), None if weights is None else weights[kept]
    return backend.symmetric_csr(*ends, weights, size)
