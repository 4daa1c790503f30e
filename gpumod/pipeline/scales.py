"""Whether clusters have structure between them, and whether a level of their tree stands out."""

import numpy as np

from gpumod.backend import Level
from gpumod.backend.contract.moves import INNER, VOLUME
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, level_of
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.tree import Leaves, Tree
from gpumod.pipeline import thresholds
from gpumod.runtime.randomness import Rng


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


def falls(tree: Tree, edges: float) -> np.ndarray:
    """How many times lower each merge's resolution is than that of the loosest cluster before it.

    It is 0 at a level that has too small a share of the best Q.
    """
    total, leaves = tree.totals[-1, VOLUME], tree.totals[: tree.leaves]
    counts = tree.modularities[:-1] >= thresholds.LEAST_SHARE_OF_Q * tree.modularities.max()
    # Whole components count as joined by one edge.
    by_one_edge = total * total / edges / tree.totals[tree.children, VOLUME].prod(axis=1)
    merges = np.minimum.accumulate(np.where(tree.resolutions > 0, tree.resolutions, by_one_edge))
    # A level's loosest cluster is the last one made, or a leaf that is still to merge. A leaf would
    # part at a fraction of its own density.
    parting = leaves[:, INNER] * total / leaves[:, VOLUME] ** 2 / thresholds.STEEP_FALL
    loosest = np.r_[parting, np.full(len(merges), np.inf)][tree.children].min(axis=1)
    loosest = np.minimum(np.minimum.accumulate(loosest[::-1])[::-1], np.r_[np.inf, merges][:-1])
    return loosest / merges * counts


def shapes_at_a_gap(leaves: Leaves, edges: float) -> Partition | None:
    """The finest level of the tree that a steep fall follows, if there is one."""
    steep = np.flatnonzero(falls(leaves.tree, edges) >= thresholds.STEEP_FALL)
    if not len(steep):
        return None
    return leaves.prolonged(leaves.grouped(leaves.tree.cut(leaves.tree.leaves - steep[0])))
