"""Splitting the clusters that have too many nodes."""

from dataclasses import replace

from gpumod.backend import Level
from gpumod.backend.contract.moves import SIZE, VOLUME, Modularity
from gpumod.backend.randomness import Rng
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition, contract
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.objectives import modularity, normalized_modularity
from gpumod.partition.sized.capacity import agglomerate, mergeable
from gpumod.partition.sized.joining import join_small
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.partition.subgraphs import edge_draws, region, with_entries, with_region
from gpumod.partition.tree import Tree, forest_labels

# At the resolution n/most, no cluster of `most` nodes holds together. Agglomeration starts a little
# below it. The leaves of a tree are found above it, so that there are many to a cluster.
_FIRST_RESOLUTION = 0.5
_LEAF_RESOLUTION = 2.0

# The tree merges its leaves further, so the last few merges among them are not worth a level each.
_LEAVES_STALLED = 0.7

_SWEEPS = 4  # of the nodes between the parts of one cluster

# Average linkage reads a hub's links at each of its merges, so it gets a sample of about this many.
_MOST_LINKS = 256


def split_by_modularity(found: Partition, objective: Modularity, most: int, rng: Rng) -> Partition:
    """The nodes of all the clusters that are too large, clustered anew for the highest Q that fits.

    It suits clusters that Q chose, whose borders are one good cut of many. So the last moves and
    merges are on the whole graph, where a cluster with room may take what a full one cannot.
    """
    if not (large := found.table[:, SIZE] > most).any():
        return found
    nodes, level = region(found, large)
    resolution = _FIRST_RESOLUTION * found.level.size / most
    singles = Partition.singletons(_with_even_volumes(level, found.level.size))
    start = with_region(found, nodes, agglomerate(singles, objective, most, rng, resolution))
    moved = move_nodes(start, objective, rng, may_empty=True, cap=most)
    return agglomerate(pieces(moved), objective, most, rng)


def split_into_few(found: Partition, bounds: SizeBounds, rng: Rng) -> Partition:
    """Each cluster that is too large, cut into few parts at the top of its own tree.

    It suits clusters that stand out as wholes. Q would peel their outer nodes off one by one.
    """
    if not (large := found.table[:, SIZE] > bounds.most).any():
        return found
    nodes, level = region(found, large, apart=True)
    by_q, most = modularity(level.total), bounds.most
    fine = replace(by_q, resolution=_LEAF_RESOLUTION * found.level.size / most)
    singles = Partition.singletons(_with_even_volumes(level, found.level.size))
    start = _branches(agglomerate(singles, fine, most, rng, stalled=_LEAVES_STALLED), most, rng)

    any_link = replace(by_q, resolution=0.0)
    start = agglomerate(Partition.of(level, start.labels, start.k), any_link, most, rng)
    parts = move_nodes(start, normalized_modularity(), rng, sweeps=_SWEEPS, cap=most)
    parts = agglomerate(pieces(parts), any_link, most, rng)
    return with_region(found, nodes, join_small(parts, any_link, bounds, rng))


def _with_even_volumes(level: Level, nodes: int) -> Level:
    """Each degree halfway to the mean, since a node takes up one place whatever its degree."""
    totals = level.totals.copy()
    totals[:, VOLUME] = level.backend.xp.ceil((totals[:, VOLUME] + level.total / nodes) / 2)
    return replace(level, totals=totals)


def _branches(leaves: Partition, most: int, rng: Rng) -> Partition:
    """The largest branches that fit, in the tree that average linkage makes of these clusters."""
    level, groups = contract(leaves)
    links = mergeable(level, most).links
    longer = level.backend.xp.maximum(links.counts[links.rows()], links.counts[links.indices])
    links = with_entries(links, edge_draws(links, rng.seed()) * longer < _MOST_LINKS)
    tree = Tree.of(replace(level, links=links))
    stands = (tree.totals[tree.leaves :, SIZE] <= most) & (tree.resolutions > 0)
    labels = forest_labels(tree.leaves, tree.ends[stands])
    return Partition.of(level, labels, int(labels.max()) + 1).prolonged(leaves.level, groups)
