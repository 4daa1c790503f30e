"""Fitting an earlier forest to a changed graph: which nodes lose their leaf, and where they go."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from gpumod.backend import Level
from gpumod.backend.contract.moves import INNER, VOLUME
from gpumod.partition.levels import Partition
from gpumod.partition.nested.forest import NONE, Forest, best_of_each, owners_of
from gpumod.partition.nested.links import heaviest, links_from, piece_labels, weights_to

# Placing nodes can tie a small community to a large one, so it is repeated. Few graphs need a third
# round, and what the last one leaves undone is left to the next update.
_ROUNDS = 4


def fitted(
    level: Level, forest: Forest, was_connected: np.ndarray, fresh: np.ndarray, most: int
) -> Forest:
    """The forest with every node in a leaf, which may be overfull. `fresh` is a cold top level."""
    forest = _without_strays(level, _without_absorbed(level, forest, fresh, most), most)
    forest = _without_fragments(level, forest, was_connected)
    for _ in range(_ROUNDS - 1):
        forest = _filled(level, forest, fresh, most)
        forest = _without_strays(level, _without_absorbed(level, forest, fresh, most), most)
        if (forest.leaves != NONE).all():
            return forest
    return _filled(level, forest, fresh, most)


def _filled(level: Level, forest: Forest, fresh: np.ndarray, most: int) -> Forest:
    if (forest.leaves == NONE).any():
        forest = _with_newcomers(level, _with_founders(level, forest, fresh, most))
    return forest.tidied()


def _without_absorbed(level: Level, forest: Forest, fresh: np.ndarray, most: int) -> Forest:
    """Dissolve each top-level leaf that has become part of a larger community.

    The `fresh` top level must have all its nodes in larger clusters. Unless it is a single node,
    its weight to one other top-level community must also exceed chance by its own inner weight.
    """
    nodes = np.flatnonzero(forest.leaves != NONE)
    around = np.full(forest.count, level.size)
    np.minimum.at(around, forest.leaves[nodes], np.bincount(fresh)[fresh[nodes]])
    is_top_leaf = (forest.parents == NONE) & (forest.children == 0) & (forest.sizes <= most)
    doubted = is_top_leaf & (around > forest.sizes)
    absorbed = doubted & (forest.sizes == 1)

    if (doubted & ~absorbed).any():
        absorbed |= _are_drawn_away(level, forest, doubted)
    return _without(forest, absorbed[forest.leaves])


def _are_drawn_away(level: Level, forest: Forest, chosen: np.ndarray) -> np.ndarray:
    roots = np.r_[forest.roots, NONE][forest.leaves]
    table = Partition.of(level, roots + 1, forest.count + 1).table[1:]
    links = links_from(level, np.where(chosen[roots], roots, NONE))
    between = weights_to(links, roots, forest.count).tocoo()
    chance = table[between.row, VOLUME] * table[between.col, VOLUME] / level.total
    drawn = between.row[2 * (between.data - chance) > table[between.row, INNER]]
    return np.isin(np.arange(forest.count), drawn)


def _without_strays(level: Level, forest: Forest, most: int) -> Forest:
    """Let go of the small pieces that have broken off a top-level community."""
    roots = np.r_[forest.roots, NONE][forest.leaves]
    pieces = piece_labels(level, roots)
    sizes = np.bincount(pieces)
    is_stray = sizes <= most
    is_stray[best_of_each(owners_of(pieces, roots), sizes)] = False
    return _without(forest, is_stray[pieces])


def _without_fragments(level: Level, forest: Forest, was_connected: np.ndarray) -> Forest:
    """Let go of all but the largest piece of each leaf.

    A leaf that was packed around a hub keeps instead the pieces that still share a neighbour.
    """
    pieces = piece_labels(level, forest.leaves)
    leaves = owners_of(pieces, forest.leaves)
    stays = np.zeros(len(leaves), bool)
    stays[best_of_each(leaves, np.bincount(pieces))] = True

    is_packed = (leaves != NONE) & ~was_connected[leaves]
    if is_packed.any():
        piece, neighbour = links_from(level, np.where(is_packed[pieces], pieces, NONE)).nonzero()
        shape = (forest.count, level.size)
        shared = sparse.coo_array((np.ones(len(piece)), (leaves[piece], neighbour)), shape).tocsr()
        hubs = heaviest(shared, np.zeros(level.size))
        beside_hub = piece[neighbour == hubs[leaves[piece]]]
        still_packed = np.bincount(leaves[beside_hub], minlength=forest.count) > 1
        stays[is_packed & still_packed[leaves]] = False
        stays[beside_hub[still_packed[leaves[beside_hub]]]] = True
    return _without(forest, ~stays[pieces])


def _without(forest: Forest, leaving: np.ndarray) -> Forest:
    return replace(forest, leaves=np.where(leaving, NONE, forest.leaves))


def _with_founders(level: Level, forest: Forest, fresh: np.ndarray, most: int) -> Forest:
    """Make a top-level leaf of each connected set of nodes with no place that stands on its own.

    It does if it is a whole cluster of the `fresh` top level, or is most of one and overfills a
    leaf. Those clusters are connected, so every other set is linked to a node that has a place.
    """
    clusters = np.where(forest.leaves == NONE, fresh, NONE)
    pieces = piece_labels(level, clusters)
    sizes = np.bincount(pieces)
    owners = owners_of(pieces, clusters)
    whole = np.bincount(fresh)[owners]
    founds = (owners != NONE) & ((sizes == whole) | ((2 * sizes > whole) & (sizes > most)))

    nodes = np.flatnonzero(founds[pieces])
    grown = forest.extended(np.full(np.count_nonzero(founds), NONE))
    grown.leaves[nodes] = forest.count + np.cumsum(founds)[pieces[nodes]] - 1
    return grown


def _with_newcomers(level: Level, forest: Forest) -> Forest:
    """In rounds, each node with no place joins the leaf that it has most weight to.

    A tie goes to the leaf with the most room.
    """
    nodes = np.flatnonzero(forest.leaves == NONE)
    if not len(nodes):
        return forest
    rows = np.full(level.size, NONE)
    rows[nodes] = np.arange(len(nodes))
    links = links_from(level, rows)
    room = forest.sizes.max() - forest.sizes
    leaves = forest.leaves.copy()
    front = np.arange(len(nodes))
    while len(front):
        near = links[front]
        chosen = heaviest(weights_to(near, leaves, forest.count), room)
        leaves[nodes[front]] = chosen
        reached = near.indices[(chosen != NONE).repeat(np.diff(near.indptr))]
        reached = reached[leaves[reached] == NONE]
        front = np.unique(rows[reached])
    return replace(forest, leaves=leaves)
