"""k parts of bounded size with a small cut: coarsen, bisect, and refine on each level down."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import Array, Level
from gpumod.backend.contract.moves import INNER, SIZE
from gpumod.backend.contract.parts import Refining
from gpumod.backend.host import host_backend
from gpumod.backend.memory import require_memory
from gpumod.backend.queues import size_ahead
from gpumod.backend.randomness import Rng
from gpumod.partition.levels import Partition, contracted
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.objectives import modularity
from gpumod.partition.sized.sizes import SizeBounds

# Coarsening ends at so many nodes a part. With few parts it ends sooner, since bisection is then
# cheap, and finds a better cut among more nodes. A group may be twice that level's mean size.
_NODES_A_PART, _FEWEST_NODES, _LARGEST_GROUP = 32, 1000, 2

_GROUPING_SWEEPS = 2  # with one, networks are cut 1% worse

# At this resolution Q only breaks ties in weight, for the lighter group, and that cuts 4% less. But
# where no node has more than a few neighbours, nearly every choice is a tie, and groups stay tiny.
_TIE_RESOLUTION, _FEW_NEIGHBOURS = 1e-3, 8

_STALLED = 0.95  # a level that would keep over this share of the nodes is not made

# Random edges between groups stay distinct, so levels can stop shrinking in entries. Lest time grow
# faster than the graph, a huge one gets one sweep, and is dropped if the next keeps this share.
_HUGE_LEVEL, _KEPT_EDGES = 1 << 23, 0.6

# The share of its weight at home that a node may propose to lose. Jet's 0.75 on coarse levels
# takes longer, and cuts 1% more.
_COARSE_LOSS, _FINEST_LOSS = 0.5, 0.25

# Refining ends after so many rounds in a row that gain under this share of the cut. With a third of
# the share it takes a tenth longer, and cuts up to 1% less.
_PATIENCE, _SETTLED = 2, 0.01

# On a coarse level, a part may always differ from the mean by this many mean groups.
_COARSE_SLACK = 0.5

_LITTLE_GAIN = 0.8  # finer levels leave meshes and roads under this share of the first cut

# Uncompiled, one round of bisections takes as long as a whole job in NumPy on so many such levels.
_BISECTION_WORK = 4

# The levels below the finest, and the room to contract it.
_BYTES_AN_ENTRY = 32


class Cut(NamedTuple):
    labels: Array
    sizes: np.ndarray  # of the parts, on the host

    def breach(self, bounds: SizeBounds) -> float:
        """The size that the parts have over the bounds, and lack under them."""
        return float(abs(self.sizes - self.sizes.clip(bounds.least, bounds.most)).sum())


def equal_parts(level: Level, k: int, bounds: SizeBounds, rng: Rng) -> Cut:
    """If every node's size is 1, the bounds hold. Otherwise the nodes may yet need packing."""
    mean = float(level.totals[:, SIZE].sum()) / k
    levels, all_groups = _coarsened(level, k, mean, rng)
    coarsest = levels[-1]
    labels = first = _bisected(coarsest, k, bounds, rng)
    while all_groups:
        coarse = levels.pop()
        loose = _loose(bounds, mean, k, coarse)
        labels = _refined(coarse, labels, k, loose, _COARSE_LOSS, rng).labels
        labels = levels[-1].backend.asarray(labels)[all_groups.pop()]
    found = refined(level, labels, k, bounds, rng)

    # Groups fit tight bounds only in scattered pieces. If finer levels then gain little on a thin
    # graph, such as a path, those pieces are still there, and single nodes are bisected instead.
    if coarsest is level or _loose(bounds, mean, k, coarsest) == bounds:
        return found
    if int(level.links.counts.max()) > _FEW_NEIGHBOURS:
        return found
    if _weight(level, found.labels, k) < _LITTLE_GAIN * _weight(coarsest, first, k):
        return found
    direct = refined(level, _bisected(level, k, bounds, rng), k, bounds, rng)
    return min(found, direct, key=lambda cut: (cut.breach(bounds), _weight(level, cut.labels, k)))


def _loose(bounds: SizeBounds, mean: float, k: int, coarse: Level) -> SizeBounds:
    slack = _COARSE_SLACK * mean * k / coarse.size
    least = min(bounds.least, max(1, math.floor(mean - slack)))
    return SizeBounds(least, max(bounds.most, math.floor(mean + slack)))


def _weight(level: Level, labels: Array, k: int) -> float:
    """Of the links between parts."""
    return level.total - float(Partition.of(level, labels, k).table[:, INNER].sum())


def refined(level: Level, labels: Array, k: int, bounds: SizeBounds, rng: Rng) -> Cut:
    """These parts after moves of single nodes, as near to the bounds as those can bring them."""
    found, before = _refined(level, labels, k, bounds, _FINEST_LOSS, rng), math.inf
    while 0 < (breach := found.breach(bounds)) < before:
        found, before = _refined(level, found.labels, k, bounds, _FINEST_LOSS, rng), breach
    return found


def _refined(level: Level, labels: Array, k: int, bounds: SizeBounds, loss: float, rng: Rng) -> Cut:
    rules = Refining(rng.seed(), bounds.least, bounds.most, loss, _PATIENCE, _SETTLED)
    return Cut(
        *level.backend.refine_parts(level, level.backend.asarray(labels, np.int32), k, rules)
    )


def _bisected(level: Level, k: int, bounds: SizeBounds, rng: Rng) -> np.ndarray:
    host = host_backend(_BISECTION_WORK * (level.links.entries + level.size) * (k - 1).bit_length())
    return host.bisect_recursively(level.to(host), k, bounds.least, bounds.most, rng.seed())


def _coarsened(level: Level, k: int, mean: float, rng: Rng) -> tuple[list[Level], list[Array]]:
    """The levels, the finest first, and the places of each one's nodes in the next."""
    require_memory(level.backend, _BYTES_AN_ENTRY * level.links.entries)
    levels, wanted = [level], max(_NODES_A_PART * k, _FEWEST_NODES)
    all_groups: list[Array] = []
    while level.size > wanted:
        coarse, groups = contracted(level, *_groups(level, _LARGEST_GROUP * mean * k / wanted, rng))
        if coarse.size > _STALLED * level.size:
            break
        entries = level.links.entries
        if all_groups and entries > _HUGE_LEVEL and coarse.links.entries > _KEPT_EDGES * entries:
            del levels[-1]
            groups = levels[-1].backend.asarray(groups)[all_groups.pop()]
        levels.append(level := coarse)
        all_groups.append(groups)
    return levels, all_groups


def _groups(level: Level, cap: float, rng: Rng) -> tuple[Array, int]:
    """Labels by label propagation under a cap, and a number above them all."""
    xp, counts, start = level.backend.xp, level.links.counts, Partition.singletons(level)
    resolution = _TIE_RESOLUTION if int(counts.max()) > _FEW_NEIGHBOURS else 0.0
    by_weight = replace(modularity(level.total), resolution=resolution)
    sweeps = 1 if level.links.entries > _HUGE_LEVEL else _GROUPING_SWEEPS
    found = move_nodes(start, by_weight, rng, sweeps=sweeps, may_empty=True, cap=cap)
    if 2 * float(xp.minimum(found.totals[:, SIZE], 1).sum()) <= level.size:
        return found.labels, found.k

    # Around a hub, most nodes find its group full. Those with the same favourite are packed
    # together, and so are the nodes with no edge. A pack starts at each multiple of half the cap.
    own = level.totals[:, SIZE]
    is_lone = (found.totals[:, SIZE][found.labels] == own) & (2 * own <= cap)
    min_gain, lone = xp.where(is_lone, 0.0, np.inf), xp.flatnonzero(is_lone)
    favourites = move_nodes(found, by_weight, rng, sweeps=1, may_empty=True, min_gain=min_gain)
    queues = xp.where(counts > 0, favourites.labels, -1)[lone]
    order = queues.argsort(kind="stable")
    packs = xp.floor(size_ahead(xp, queues, order, own[lone])[order] / (cap / 2))
    queues, begins, labels = queues[order], xp.zeros(len(lone), np.int32), found.labels.copy()
    begins[1:] = (queues[1:] != queues[:-1]) | (packs[1:] != packs[:-1])
    labels[lone[order]] = found.k + xp.cumsum(begins, dtype=np.int32)
    return labels, found.k + len(lone)
