"""Bringing a forest within its bounds: the leaves first, and then the levels above them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Level
from gpumod.backend.randomness import Rng
from gpumod.partition.levels import contracted
from gpumod.partition.nested.cutting import cut
from gpumod.partition.nested.forest import NONE, Forest, best_of_each, owners_of
from gpumod.partition.nested.links import inside

# An updated tree may be this many levels deeper than its leaves need, since to regroup them would
# change every community in between.
_SPARE_LEVELS = 1


@dataclass(frozen=True)
class Bounds:
    max_size: int  # the nodes in a leaf
    max_children: int


def with_small_leaves(level: Level, forest: Forest, most: int, rng: Rng) -> Forest:
    """Cut each overfull leaf, pooled with its siblings that are under half full.

    A top-level leaf stays, as the parent of its parts.
    """
    is_leaf = forest.children == 0
    overfull = is_leaf & (forest.sizes > most)
    if not overfull.any():
        return forest
    homes = np.where(forest.parents == NONE, np.arange(forest.count), forest.parents)
    pooled = overfull | (is_leaf & (2 * forest.sizes < most) & np.isin(homes, homes[overfull]))
    pools = np.where(pooled, homes, NONE)[forest.leaves]
    groups = cut(level, pools, most, rng, packs_unlinked=False)

    nodes = np.flatnonzero(pools != NONE)
    grown = forest.extended(owners_of(groups[nodes], pools[nodes]))
    grown.leaves[nodes] = forest.count + groups[nodes]
    return grown.tidied()


def with_few_children(level: Level, forest: Forest, most: int, rng: Rng) -> Forest:
    """Group the children of each parent that has too many, the deepest parents first.

    As in a B-tree, a parent splits into siblings, so a tree grows deeper only at its top.
    """
    if forest.children.max() <= most:
        return forest
    coarse, _ = contracted(level, forest.leaves, forest.count)
    while (crowded := forest.children > most).any():
        crowded &= forest.depths == forest.depths[crowded].max()
        forest = _regrouped(coarse, forest, crowded, most, rng)
    return forest


def _regrouped(leaves: Level, forest: Forest, crowded: np.ndarray, most: int, rng: Rng) -> Forest:
    """`leaves` has a node for each leaf, in their order, which no regrouping changes."""
    is_child = (forest.parents != NONE) & crowded[forest.parents]
    children = np.flatnonzero(is_child)
    parents = forest.parents[children]
    # The leaves under no crowded parent make one last node, which is in no cluster.
    above = forest.nearest(is_child)[forest.children == 0]
    places = np.where(above == NONE, len(children), np.searchsorted(children, above))
    level, _ = contracted(leaves, places, len(children) + 1)
    clusters = np.r_[parents, NONE][: level.size]
    groups = cut(inside(level, clusters), clusters, most, rng, packs_unlinked=True)
    groups = groups[: len(children)]

    owners = owners_of(groups, parents)
    is_top = forest.parents[owners] == NONE
    homes = np.where(is_top, owners, forest.parents[owners])
    has_several = np.bincount(groups) > 1
    new_parents = np.where(has_several, forest.count + np.arange(len(owners)), homes)
    largest = best_of_each(owners, has_several * np.bincount(groups, forest.sizes[children]))
    heirs = largest[~is_top[largest]]  # each stays in the parent that was split
    new_parents[heirs] = owners[heirs]

    grown = forest.extended(homes)
    grown.parents[children] = new_parents[groups]
    return grown.selected(np.flatnonzero(grown.sizes))


def made_shallow(level: Level, forest: Forest, bounds: Bounds, rng: Rng) -> Forest:
    """Regroup the leaves of each tree that is much deeper than any needs to be."""
    is_leaf = forest.children == 0
    most_leaves = np.bincount(forest.roots[is_leaf]).max()
    if forest.depths.max() <= math.ceil(math.log(most_leaves, bounds.max_children)) + _SPARE_LEVELS:
        return forest
    afresh = _regrown(level, forest, np.ones(forest.count, bool), bounds, rng)
    heights = forest.gathered(forest.depths, np.maximum)
    too_deep = heights[forest.roots] > afresh.depths.max() + _SPARE_LEVELS
    return _regrown(level, forest, too_deep, bounds, rng)


def _regrown(level: Level, forest: Forest, chosen: np.ndarray, bounds: Bounds, rng: Rng) -> Forest:
    """With new communities between the chosen leaves and their top-level ones."""
    moved = chosen & (forest.children == 0) & (forest.parents != NONE)
    flat = replace(forest, parents=np.where(moved, forest.roots, forest.parents)).tidied()
    return with_few_children(level, flat, bounds.max_children, rng)
