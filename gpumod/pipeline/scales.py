"""Reading a tree of clusters: whether one of its levels stands out, and which."""

import numpy as np

from gpumod.backend import Level
from gpumod.backend.contract.moves import INNER, VOLUME
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import level_of
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.tree import Tree
from gpumod.pipeline.thresholds import LONG_LIFE, STEEP_FALL
from gpumod.randomness import Rng


def falls(tree: Tree, description: Description, share: float) -> np.ndarray:
    """How far each merge lies below the loosest cluster before it.

    It is 0 for a level with under this `share` of the best Q, or its square of the leaves' saving.
    """
    total, counts = description.total, np.arange(tree.leaves, 0, -1)
    modularities = tree.running_sums(objectives.modularity(total).terms(tree.totals, total))
    savings = description.saving_of_sums(tree.running_sums(description.terms(tree.totals)), counts)
    weighty = (modularities >= share * modularities.max()) & (savings >= share**2 * savings[0])
    # A level's loosest cluster is the last one made, or a leaf that is still to merge.
    cohesions = _cohesions(tree, description)[tree.children]
    leaves = np.where(tree.children < tree.leaves, cohesions, np.inf).min(axis=1, initial=np.inf)
    resolutions = _resolutions(tree, description)
    before = np.minimum(np.minimum.accumulate(leaves[::-1])[::-1], np.r_[np.inf, resolutions][:-1])
    return before / resolutions * weighty[:-1]


def level_at_a_gap(tree: Tree, description: Description, share: float) -> np.ndarray | None:
    """Each leaf's cluster at the finest level that a steep fall follows, if there is one."""
    steep = np.flatnonzero(falls(tree, description, share) >= STEEP_FALL)
    if not len(steep):
        return None
    # A small shape comes loose at a higher resolution than a large one, so it may have merged
    # already. It shows by the long life of its own branch.
    lives = _cohesions(tree, description)[tree.children] / _resolutions(tree, description)[:, None]
    apart = (np.arange(len(lives)) >= steep[0]) | (lives.max(axis=1) >= LONG_LIFE)
    return tree.without(np.flatnonzero(apart))


def nats_between(level: Level, description: Description, rng: Rng) -> float:
    """What grouping a level's nodes saves for each link between them, as a graph of their own."""
    if not level.links.entries:
        return 0.0
    links = level.links.without_isolated()
    between, own = level_of(links), Description(links.size, links.total, description.edges)
    found = bottom_up(between, objectives.modularity(between.total), rng)
    return own.saving(found.table) / (own.edges * own.total / 2)


def _resolutions(tree: Tree, description: Description) -> np.ndarray:
    """Those of the merges, with a whole component joined as if by one edge."""
    volumes = tree.totals[tree.children, VOLUME].prod(axis=1)
    by_one_edge = description.total / description.edges / volumes
    return np.minimum.accumulate(np.where(tree.resolutions > 0, tree.resolutions, by_one_edge))


def _cohesions(tree: Tree, description: Description) -> np.ndarray:
    """The resolution at which each branch was made. A leaf would part at a fraction of its own."""
    leaves = tree.totals[: tree.leaves]
    own = leaves[:, INNER] * description.total / leaves[:, VOLUME] ** 2
    return np.r_[own / STEEP_FALL, _resolutions(tree, description)]
