"""Whether clusters have structure between them, and whether a level of their tree stands out."""

from typing import NamedTuple

import numpy as np

from gpumod.backend import Level
from gpumod.backend.contract.moves import INNER, VOLUME
from gpumod.backend.randomness import Rng, Step
from gpumod.context import Thresholds
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, contract, contracted, level_of
from gpumod.partition.multilevel import Coarsening, bottom_up
from gpumod.partition.search import Search
from gpumod.partition.tree import Leaves, Tree

# A search on so many entries takes longer than a few on levels that are so many times smaller.
_LARGE_LEVEL = 1 << 20
_SMALLER = 8


class Scale(NamedTuple):
    """The clusters that the description makes of a pass's groups."""

    groups: Partition
    nats: float  # that grouping those in turn saves on each link between them
    is_nested: bool  # whether that is structure, so that no planted partition fits


def scale_of(coarsening: Coarsening, by_length: Search) -> Scale:
    """From the last level if that already shows nesting, as it mostly does, or else the first.

    Where the first is large, the far smaller ones between them are tried before it.
    """
    last = len(coarsening.groups)
    for depth in range(last, 1, -1):
        first_entries = coarsening.levels[1].links.entries
        is_cheap = first_entries > _LARGE_LEVEL + _SMALLER * coarsening.levels[depth].links.entries
        if depth == last or is_cheap:
            scale = scale_at(coarsening, depth, by_length)
            if scale.is_nested:
                return scale
    return scale_at(coarsening, min(last, 1), by_length)


def scale_at(coarsening: Coarsening, depth: int, by_length: Search) -> Scale:
    """The coarsening may be of copies of the search's level, or of it under other weights."""
    level, description, rng = by_length.level, by_length.criterion, by_length.rng(Step.GROUPING)
    assert isinstance(description, Description)
    coarse, groups = coarsening.levels[depth], coarsening.groups_at(depth)[: level.size]
    if coarsening.levels[0] is not level:
        coarse, groups = contracted(level, groups, coarse.size)
    found = bottom_up(coarse, description, rng)
    nats = nats_between(contract(found)[0], description.edges * level.total, rng)
    is_nested = nats >= by_length.context.thresholds.noise_nats
    return Scale(found.prolonged(level, groups), nats, is_nested)


def nats_between(level: Level, edges: float, rng: Rng) -> float:
    """What grouping a level's nodes saves in describing each link between them.

    The whole graph's weight counts for this many `edges`, each taken from both its ends.
    """
    if not level.links.entries:
        return 0.0
    links = level.links.without_isolated()
    own = Description(links.size, links.total, edges / level.total)
    found = bottom_up(level_of(links), objectives.modularity(own.total), rng)
    return own.saving(found.table) / (own.edges * own.total / 2)


def falls(tree: Tree, edges: float, thresholds: Thresholds) -> np.ndarray:
    """How many times lower each merge's resolution is than that of the loosest cluster before it.

    It is 0 at a level that has too small a share of the best Q.
    """
    total, leaves = tree.totals[-1, VOLUME], tree.totals[: tree.leaves]
    counts = tree.modularities[:-1] >= thresholds.least_share_of_q * tree.modularities.max()
    # Whole components count as joined by one edge.
    by_one_edge = total * total / edges / tree.totals[tree.children, VOLUME].prod(axis=1)
    merges = np.minimum.accumulate(np.where(tree.resolutions > 0, tree.resolutions, by_one_edge))
    # A level's loosest cluster is the last one made, or a leaf that is still to merge. A leaf would
    # part at a fraction of its own density.
    parting = leaves[:, INNER] * total / leaves[:, VOLUME] ** 2 / thresholds.steep_fall
    loosest = np.r_[parting, np.full(len(merges), np.inf)][tree.children].min(axis=1)
    loosest = np.minimum(np.minimum.accumulate(loosest[::-1])[::-1], np.r_[np.inf, merges][:-1])
    return loosest / merges * counts


def shapes_at_a_gap(leaves: Leaves, edges: float, thresholds: Thresholds) -> Partition | None:
    """The finest level of the tree that a steep fall follows, if there is one."""
    steep = np.flatnonzero(falls(leaves.tree, edges, thresholds) >= thresholds.steep_fall)
    if not len(steep):
        return None
    return leaves.prolonged(leaves.grouped(leaves.tree.cut(leaves.tree.leaves - steep[0])))
