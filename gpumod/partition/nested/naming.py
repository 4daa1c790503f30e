"""Giving communities their ids, so that those of an earlier forest last."""

from dataclasses import replace

import numpy as np

from gpumod.partition.nested.forest import NONE, Forest, best_of_each


def inheriting(forest: Forest, earlier: Forest, rows: np.ndarray) -> tuple[Forest, np.ndarray]:
    """The forest with the earlier ids that last, and the ids whose members are as they were.

    `rows` has each node's place among the earlier nodes, or NONE. A community takes the id of one
    with the same members, or else keeps the id that it has, or else takes that of a leaf that has
    ended, if each is the other's largest overlap.
    """
    twins = _twins(forest, earlier, rows)
    unchanged = earlier.ids[twins[twins != NONE]]
    ids = np.where(np.isin(forest.ids, unchanged), NONE, forest.ids)
    ids[twins != NONE] = unchanged

    nodes = np.flatnonzero(rows != NONE)
    now = forest.leaves[nodes]
    before = earlier.leaves[rows[nodes]]
    is_free = (ids[now] == NONE) & ~np.isin(earlier.ids, ids)[before]
    pairs, overlaps = np.unique((now * earlier.count + before)[is_free], return_counts=True)
    now, before = np.divmod(pairs, earlier.count)
    mutual = np.intersect1d(best_of_each(now, overlaps), best_of_each(before, overlaps))
    ids[now[mutual]] = earlier.ids[before[mutual]]
    return replace(forest, ids=ids), unchanged


def _twins(forest: Forest, earlier: Forest, rows: np.ndarray) -> np.ndarray:
    """For each community, the earlier one with the very same members, or NONE.

    With the earlier nodes in depth-first order, each earlier community is a run of them. A twin has
    the same first and last node, and as many as lie from the one to the other.
    """
    count = len(earlier.leaves)
    positions = np.empty(count, np.int64)
    positions[np.argsort(_depth_first(earlier)[earlier.leaves], kind="stable")] = np.arange(count)
    first, last = _extremes(earlier, positions)
    runs = first * count + last
    order = np.argsort(runs)

    first, last = _extremes(forest, np.where(rows == NONE, NONE, positions[rows]))
    wanted = first * count + last
    found = order[np.searchsorted(runs[order], wanted).clip(max=len(runs) - 1)]
    is_twin = (first != NONE) & (runs[found] == wanted) & (forest.sizes == last - first + 1)
    return np.where(is_twin, found, NONE)


def _depth_first(forest: Forest) -> np.ndarray:
    """Each community's rank in an order that keeps the descendants of any one together."""
    paths = np.full((int(forest.depths.max()) + 1, forest.count), NONE)
    for climbers, reached in forest.ancestry(np.arange(forest.count)):
        paths[forest.depths[reached], climbers] = reached
    return np.argsort(np.lexsort(paths[::-1]))


def _extremes(forest: Forest, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value among each community's nodes."""
    lowest = np.full(forest.count, values.max())
    highest = np.full(forest.count, values.min())
    np.minimum.at(lowest, forest.leaves, values)
    np.maximum.at(highest, forest.leaves, values)
    return forest.gathered(lowest, np.minimum), forest.gathered(highest, np.maximum)


def named(forest: Forest, unused_id: int) -> tuple[Forest, int]:
    """The forest with an id for every community, in order of level and id, and the next unused id.

    New ids go from the top level down, and on each level from the largest community.
    """
    order = np.lexsort((-forest.sizes, forest.depths))
    nameless = order[forest.ids[order] == NONE]
    ids = forest.ids.copy()
    ids[nameless] = unused_id + np.arange(len(nameless))
    ordered = replace(forest, ids=ids).selected(np.lexsort((ids, forest.depths)))
    return ordered, unused_id + len(nameless)
