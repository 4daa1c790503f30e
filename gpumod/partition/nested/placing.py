"""Fitting an earlier forest to a changed graph: which nodes lose their leaf, and where they go."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from gpumod.backend import Level
from gpumod.backend.contract.moves import INNER, VOLUME
from gpumod.partition.levels import Partition
from gpumod.partition.nested.forest import NONE, Forest, best_of_each, owners_of
from gpumod.partition.nested.links import heaviest, links_from, piece_labels


def without_absorbed(level: Level, forest: Forest, fresh: np.ndarray) -> Forest:
    """Dissolve each top-level leaf that is no community any more, as a linked node is not.

    At least half of its weight leaves it, and the `fresh` top level has it in much larger clusters.
    """
    table = Partition.of(level, forest.leaves + 1, forest.count + 1).table[1:]
    is_open = (2 * table[:, INNER] <= table[:, VOLUME]) & (table[:, VOLUME] > 0)
    nodes = np.flatnonzero(forest.leaves != NONE)
    around = np.full(forest.count, level.size)
    np.minimum.at(around, forest.leaves[nodes], np.bincount(fresh)[fresh[nodes]])
    absorbed = (forest.parents == NONE) & is_open & (around >= 2 * forest.sizes)
    return _without(forest, absorbed[forest.leaves])


def without_strays(level: Level, forest: Forest, most: int) -> Forest:
    """Let go of the small pieces that have broken off a top-level community."""
    roots = np.r_[forest.roots, NONE][forest.leaves]
    pieces = piece_labels(level, roots)
    sizes = np.bincount(pieces)
    is_stray = sizes <= most
    is_stray[best_of_each(owners_of(pieces, roots), sizes)] = False
    return _without(forest, is_stray[pieces])


def without_fragments(level: Level, forest: Forest, was_connected: np.ndarray) -> Forest:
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


def with_founders(level: Level, forest: Forest, fresh: np.ndarray, most: int) -> Forest:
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


def with_newcomers(level: Level, forest: Forest) -> Forest:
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
        near = links[front].tocoo()
        is_placed = leaves[near.col] != NONE
        ends = (near.row[is_placed], leaves[near.col[is_placed]])
        weights = sparse.coo_array((near.data[is_placed], ends), (len(front), forest.count))
        chosen = heaviest(weights.tocsr(), room)
        leaves[nodes[front]] = chosen
        reached = near.col[(chosen[near.row] != NONE) & (leaves[near.col] == NONE)]
        front = np.unique(rows[reached])
    return replace(forest, leaves=leaves)
