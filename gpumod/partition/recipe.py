"""Every choice that refinement makes, in one place. docs/method.md gives the evidence for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.contract.moves import Modularity
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, finest_level
from gpumod.partition.merging import agglomerate, merge_by_description, merge_by_modularity
from gpumod.partition.multilevel import move_nodes, v_cycle
from gpumod.randomness import Rng
from gpumod.spectral.diagnosis import NO_GAP, WEIGHT_CAP
from gpumod.spectral.operator import REGULARIZATION, is_dense

# V-cycles go on while one adds this share of the objective.
CYCLE_GAIN = 0.002
MOST_CYCLES = 6

# To be worth a lower Q, a partition must shorten the graph's description by this much more.
DECISIVE_FACTOR = 1.2
DECISIVE_NATS = 50

# If Q would rather have fewer than this share of k clusters, it only keeps the rest as crumbs.
STARVED = 0.5

# Nearest-neighbour graphs, meshes and images have even neighbour counts and almost no leaves.
# There a cut this much thinner marks real clusters; elsewhere it marks whiskers.
GEOMETRIC_SPREAD = 0.5
GEOMETRIC_LEAVES = 0.01
THIN_CUT = 2 / 3

# Greedy merging can miss the thinnest cut, so it is tried as often as this many entries allow.
THIN_CUT_WORK = 1 << 21
THIN_CUT_TRIES = (2, 10)

# Q is flat near its top: partitions this close are as good, and the description decides.
SAME_MODULARITY = 0.005

Labels = tuple[Array, int]  # and how many clusters they name


def node_penalty(matrix: Csr, regularization: float | None) -> float:
    """What Q_τ charges for a node, by default the mean degree.

    In a dense similarity matrix any charge would drive the faintest nodes to the largest cluster.
    """
    if is_dense(matrix):
        return 0.0
    share = 1.0 if regularization is None else regularization / REGULARIZATION
    return share * matrix.total / matrix.size


def is_geometric(matrix: Csr) -> bool:
    counts = matrix.counts
    even = float(counts.std()) < GEOMETRIC_SPREAD * float(counts.mean())
    return even and float((counts == 1).mean()) < GEOMETRIC_LEAVES


@dataclass(frozen=True, eq=False)
class Refined(Partition):
    objective: Modularity  # the one that it was refined on


def _on(found: Partition, objective: Modularity) -> Refined:
    return Refined(found.level, found.labels, found.totals, objective)


class Refiner:
    """Takes k-means' labels to a partition that is no worse under the objective it names."""

    def __init__(self, matrix: Csr, start: Labels, penalty: float, rng: Rng) -> None:
        self._matrix, self._level, self._rng = matrix, finest_level(matrix), rng
        self._plain = objectives.modularity(self._level.total)
        self._normalized = objectives.normalized_modularity()
        self._penalized = objectives.penalized_modularity(
            penalty * self._level.total / matrix.total
        )
        self._start = self._partition(start, self._plain)

    def by_method(self, method: str, sign: float) -> Refined:
        """The paper's methods raise their own objective, or lower it for anticommunities."""
        balanced = objectives.balanced_modularity(self._level.total)
        own = replace(balanced if method == "balanced" else self._normalized, sign=sign)
        best = self._moves(self._start, own)
        return self._cycles(best) if sign > 0 else best  # groups are made along edges

    def anticommunities(self, gap: float) -> Refined:
        objective = self._normalized if gap > NO_GAP else self._plain
        return self._moves(self._start, replace(objective, sign=-1.0))

    def communities(self, gap: float, second_start: Callable[[], Labels], free: bool) -> Refined:
        """The default. If `free`, clusters may merge."""
        # A gap singles out k clusters, of whatever sizes. Raising Q would then do harm: it cuts
        # up a large block to even out the volumes.
        if gap > NO_GAP:
            return self._polished(second_start())

        best = self._cycles(self._moves(self._start), merging=free)
        if not free and is_geometric(self._matrix) and (thin := self._thin_cut(best)):
            return thin
        # If Q did cut up noise, it may have given up a small community to do so.
        saved = max(0.0, self._saving(self._condensed(best)))
        if saved > self._saving(best):
            rival = self._polished(second_start())
            if self._saving(self._condensed(rival)) > DECISIVE_FACTOR * saved + DECISIVE_NATS:
                return rival
        wanted = merge_by_modularity(self._level, best.labels, best.k, self._rng)[1]
        return self._moves(self._start, self._penalized) if wanted < STARVED * best.k else best

    def recounted(self, best: Refined, too_many: Labels) -> Refined:
        """Merge a partition with too many clusters down, and keep it if it is the better.

        A block can be too small to lift an eigenvalue out of the noise, and yet be plain to see.
        """
        rival = self._moves(self._partition(too_many, self._penalized))
        while (condensed := self._condensed(rival)).k < rival.k:
            rival = self._moves(condensed, best.objective)
        if self._value(rival, self._plain) < self._value(best, self._plain) - SAME_MODULARITY:
            return best
        return self._shorter(best, replace(rival, objective=best.objective))

    def _polished(self, second_start: Labels) -> Refined:
        """Moves on Q_τ, from k-means' labels and from a second start that suits tiny clusters."""
        best = self._moves(self._start, self._penalized)
        second = self._partition(second_start, self._penalized)
        # Q_τ cannot judge them: it rewards a cluster that sweeps up all the weakly linked nodes.
        if self._saving(second) > self._saving(self._start):
            return self._shorter(best, self._moves(second))
        return best

    def _thin_cut(self, best: Refined) -> Refined | None:
        """Geometric graphs have no gap, yet want a small cut more than even volumes."""

        def cut(partition: Refined) -> float:
            totals = self._evidence(partition)
            return float((1 - totals[:, 0] / totals[:, 1]).sum())

        rivals, (fewest, most) = [], THIN_CUT_TRIES
        for _ in range(min(max(THIN_CUT_WORK // self._matrix.entries, fewest), most)):
            if (labels := agglomerate(self._description.level, best.k, self._rng)) is None:
                break
            rivals.append(self._partition((labels, best.k), self._normalized))
            if cut(rivals[0]) > cut(best):
                break  # a mesh with no waist
        rival = min(rivals, key=cut, default=best)
        return rival if cut(rival) < THIN_CUT * cut(best) and self._improves(rival) else None

    def _moves(self, start: Refined, objective: Modularity | None = None) -> Refined:
        objective = objective or start.objective
        anywhere = objective.sign < 0  # a node's best anticommunity holds none of its neighbours
        return _on(move_nodes(start, objective, self._rng, anywhere), objective)

    def _cycles(self, best: Refined, merging: bool = False) -> Refined:
        level, objective, rng = self._level, best.objective, self._rng
        for _ in range(MOST_CYCLES):
            before = self._value(best)
            best = _on(v_cycle(best, objective, rng), objective)
            if merging:
                merged = merge_by_modularity(level, best.labels, best.k, rng)
                best = self._partition(merged, objective)
            if self._value(best) - before <= CYCLE_GAIN * abs(before):
                break
        return best

    def _partition(self, labels: Labels, objective: Modularity) -> Refined:
        return _on(Partition.of(self._level, *labels), objective)

    def _value(self, partition: Refined, objective: Modularity | None = None) -> float:
        return partition.value(objective or partition.objective)

    def _improves(self, rival: Refined) -> bool:
        return self._value(rival) >= self._value(self._start, rival.objective)

    @cached_property
    def _description(self) -> Description:
        """Rivals are judged on capped weights, or one heavy edge would pass for a community."""
        weighted = self._matrix.weights is not None
        return Description(
            finest_level(self._matrix.capped(WEIGHT_CAP)) if weighted else self._level
        )

    def _evidence(self, partition: Refined) -> np.ndarray:
        level = self._description.level
        return (
            partition.table
            if level is self._level
            else Partition.of(level, partition.labels, partition.k).table
        )

    def _saving(self, partition: Refined) -> float:
        return self._description.saving(self._evidence(partition))

    def _condensed(self, partition: Refined) -> Refined:
        """What is left when the clusters that the description has no use for are merged."""
        merged = merge_by_description(self._description, partition.labels, partition.k)
        return (
            self._partition(merged, partition.objective) if merged[1] < partition.k else partition
        )

    def _shorter(self, best: Refined, rival: Refined) -> Refined:
        shorter = self._saving(rival) > self._saving(best)
        return rival if shorter and self._improves(rival) else best
