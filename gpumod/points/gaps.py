"""Links that a point has only because too few others are like it to fill its list."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gpumod.backend import Array, Backend
from gpumod.backend.building import count_true
from gpumod.points.rows import Rows
from gpumod.runtime.threads import slices

# A gap is a neighbour this many times as far as the one before, after at least so many others. In
# evenly spread points of d dimensions, its chance is 4^(−4d).
_JUMP, _LEAST_INSIDE = 4, 4

# Two points that lie close are no group, and three are. With more groups than this, they are
# replicates of the samples, and the clusters lie among them.
_LEAST_GROUP = 3
_MOST_GROUPS = 50

_NO_COSINE = 1e-6  # as much as float32 rounds a cosine of zero

_BAND_NUMBERS = 1 << 18


def beyond_a_gap(backend: Backend, rows: Rows, nearest: Array) -> Array | None:
    """Whether each of these neighbours, listed nearest first, is past a gap. None if none is.

    A gap counts only if a point's nearest neighbours see one too. The lowest point of each group
    keeps one link across, so that the graph still shows which groups are near each other.
    """
    xp, (size, count) = backend.xp, nearest.shape
    if count <= _LEAST_INSIDE:
        return None
    points = xp.arange(size)
    near, far = (_squares(backend, rows, points, nearest[:, at]) for at in (_LEAST_INSIDE - 1, -1))
    if not count_true(may_have := far > _JUMP**2 * near):
        return None
    points = xp.flatnonzero(may_have)
    lists = nearest[points, _LEAST_INSIDE - 1 :]
    squares = _squares(backend, rows, points.repeat(lists.shape[1]), lists.ravel()).reshape(
        lists.shape
    )
    gaps = xp.zeros(nearest.shape, np.int32)
    gaps[points, _LEAST_INSIDE:] = (squares[:, 1:] > _JUMP**2 * squares[:, :-1]).astype(np.int32)
    gaps *= gaps.max(axis=1)[nearest[:, :_LEAST_INSIDE]].min(axis=1)[:, None]
    if not int(gaps.max()):
        return None
    places, inside = xp.arange(count), xp.where(gaps.max(axis=1) > 0, gaps.argmax(axis=1), count)
    is_lowest = xp.where(places < inside[:, None], nearest, size).min(axis=1) > xp.arange(size)
    return places >= (inside + is_lowest)[:, None]


def far_groups(backend: Backend, rows: Rows, nearest: Array) -> np.ndarray | None:
    """Each point of a small group that lies far from all others, above its group's lowest point.

    A gap parts the group from its neighbours. It is as wide by their own spacing too, and by that
    of the points that have no gap, since the neighbours may be near-duplicates themselves. That
    tells it from near-duplicates inside a cluster. The result is on the host, or None if empty.
    """
    xp, (size, count) = backend.xp, nearest.shape
    inside = _LEAST_GROUP - 1
    if count <= inside:
        return None
    points = xp.arange(size)
    spacing = _squares(backend, rows, points, nearest[:, inside - 1])
    reach = _squares(backend, rows, points, nearest[:, -1])
    spacing_at_reach = spacing[nearest[:, -1]]
    points = xp.flatnonzero(reach > _JUMP**2 * xp.maximum(spacing, spacing_at_reach))
    if not len(points):
        return None

    lists = nearest[points]
    squares = _squares(backend, rows, points.repeat(count), lists.ravel()).reshape(lists.shape)
    points, lists, squares, spacing, reach = backend.download(
        points, lists, squares, spacing, reach
    )
    gapless = spacing[reach <= _JUMP**2 * spacing]
    if len(gapless) > count:
        spacing = np.maximum(spacing, np.median(gapless))
    within = squares[:, inside - 1 : -1]
    scale = np.maximum(within, np.maximum(spacing[lists[:, inside:]], spacing[lists[:, -1:]]))
    gaps = (squares[:, inside:] > _JUMP**2 * scale) & (within > 0)  # equal rows are not a group
    has_gap = gaps.any(axis=1)
    return _closed_groups(points[has_gap], lists[has_gap], inside + gaps[has_gap].argmax(axis=1))


def _closed_groups(points: np.ndarray, lists: np.ndarray, inside: np.ndarray) -> np.ndarray | None:
    """Those of these points whose first so many neighbours all name the same group."""
    is_inside = np.arange(lists.shape[1]) < inside[:, None]
    lowest = np.where(is_inside, lists, points[:, None]).min(axis=1)
    lowest = np.minimum(lowest, points)
    _, group, members = np.unique(
        np.c_[lowest, inside], axis=0, return_inverse=True, return_counts=True
    )
    is_closed = members[group.ravel()] == inside + 1
    if not 0 < len(np.unique(lowest[is_closed])) <= _MOST_GROUPS:
        return None
    return np.stack([points[is_closed], lowest[is_closed]])


def dissimilar(backend: Backend, rows: Rows, queries: Rows, nearest: Array) -> Array | None:
    """Whether each neighbour has no positive cosine with its query. None if all have one.

    Texts that share no term are all equally far apart, so the first rows would be chosen by all.
    """
    xp, (size, count) = backend.xp, nearest.shape

    def are_unlike(asked: Array, found: Array) -> Array:
        return _sums(backend, lambda x, y: x * y, queries, asked, rows, found) <= _NO_COSINE

    if not len(short := xp.flatnonzero(are_unlike(xp.arange(size), nearest[:, -1]))):
        return None
    unlike = xp.zeros(nearest.shape, bool)
    unlike[short] = are_unlike(short.repeat(count), nearest[short].ravel()).reshape(-1, count)
    return unlike


def _squares(backend: Backend, rows: Rows, one: Array, other: Array) -> Array:
    """The squared distance between each pair of these rows."""
    return _sums(backend, lambda x, y: (x - y) ** 2, rows, one, rows, other)


@np.errstate(over="ignore", invalid="ignore")
def _sums(
    backend: Backend, term: Callable[[Rows, Rows], Rows], rows: Rows, one: Array, others: Rows,
    other: Array,
) -> Array:  # fmt: skip
    """For each pair of `rows[one]` and `others[other]`, a term's sum over the columns."""
    width = rows.nnz // rows.shape[0] if sparse.issparse(rows) else rows.shape[1]
    sums = backend.xp.empty(len(one))
    for band in slices(len(one), 1 + _BAND_NUMBERS // (1 + width)):
        sums[band] = term(rows[one[band]].astype(np.float64), others[other[band]]).sum(axis=1)
    return sums
