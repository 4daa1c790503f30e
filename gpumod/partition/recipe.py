"""Every choice that refinement makes, in one place. docs/method.md gives the evidence for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from gpumod.backend import CPU, Array, Csr
from gpumod.backend.structures import Level, Objective, Totals
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.levels import evaluate, tally
from gpumod.partition.merging import agglomerate, merge_by_description, merge_by_modularity
from gpumod.partition.moves import move_nodes
from gpumod.partition.multilevel import v_cycle
from gpumod.randomness import Draws
from gpumod.spectral.operator import REGULARIZATION, is_dense

# Above this gap the spectrum has singled out k clusters, of whatever sizes. Raising Q would then
# do harm: it cuts up a large block to even out the volumes.
GAP = 0.1

# V-cycles go on while one adds this share of the objective.
CYCLE_GAIN = 0.002
MOST_CYCLES = 6

# If Q would rather have fewer than this share of k clusters, it only keeps the rest as crumbs.
STARVED = 0.5

# Nearest-neighbour graphs, meshes and images have even neighbour counts and almost no leaves.
# There a cut this much thinner marks real clusters; elsewhere it marks whiskers.
GEOMETRIC_SPREAD = 0.5
GEOMETRIC_LEAVES = 0.01
THIN_CUT = 2 / 3
THIN_CUT_TRIES = 3

# Q is flat near its top: partitions this close are as good, and the description decides.
SAME_MODULARITY = 0.01


def node_penalty(matrix: Csr, regularization: float | None) -> float:
    """What Q_τ charges for a node, in mean degrees: 1 by default.

    In a dense similarity matrix any charge would drive the faintest nodes to the largest cluster.
    """
    if is_dense(matrix):
        return 0.0
    return 1.0 if regularization is None else regularization / REGULARIZATION


def is_geometric(matrix: Csr) -> bool:
    counts = matrix.counts
    even = float(counts.std()) < GEOMETRIC_SPREAD * float(counts.mean())
    return even and float((counts == 1).mean()) < GEOMETRIC_LEAVES


@dataclass(frozen=True, eq=False)
class Partition:
    labels: Array
    totals: Totals
    objective: Objective  # the one that it was refined on

    @property
    def k(self) -> int:
        return len(self.totals.size)

    @property
    def least_leak(self) -> float:
        """The share of its volume that leaves the best-separated cluster."""
        return 1 - float((self.totals.inner / self.totals.volume).max())


class Refiner:
    """Takes k-means' labels to a partition that is no worse under the objective it names."""

    def __init__(self, level: Level, start: Array, k: int, penalty: float, draws: Draws) -> None:
        self._level, self._draws = level, draws
        self._description = Description(level)
        self._plain = objectives.modularity(level)
        self._normalized = objectives.normalized_modularity(level)
        self._penalized = objectives.penalized_modularity(level, penalty)
        self._start = self._partition(start, k, self._plain)

    def by_method(self, method: str, sign: float) -> Partition:
        """The paper's methods raise their own objective, or lower it for anticommunities."""
        balanced = objectives.balanced_modularity(self._level)
        own = replace(balanced if method == "balanced" else self._normalized, sign=sign)
        best = self._moves(self._start, own)
        return self._cycles(best) if sign > 0 else best  # groups are made along edges

    def anticommunities(self) -> Partition:
        start = replace(self._start, objective=replace(self._plain, sign=-1.0))
        # With no edge inside any cluster, a lower Q could only come of adding some.
        return self._moves(start) if float(start.totals.inner.max()) > 0 else start

    def communities(self, gap: float, second_start: Callable[[], Array], free: bool) -> Partition:
        """The default. If `free`, clusters may merge."""
        if gap > GAP:
            return self._polished(second_start())

        best, k = self._cycles(self._moves(self._start), merging=free), self._start.k
        # A partition that describes the graph worse than none does has mostly cut up noise, and
        # may have lost a small community to do so.
        if self._length(best) > self._length(self._partition(0 * best.labels, 1, self._plain)):
            rival = self._polished(second_start())
            if rival.least_leak < THIN_CUT * best.least_leak:
                return self._shorter(best, rival)
        if free:
            return best
        if merge_by_modularity(self._level, best.labels, k, self._draws)[1] < STARVED * k:
            return self._moves(self._start, self._penalized)
        return self._thin_cut(best) if is_geometric(self._level.links) else best

    def recounted(self, best: Partition, labels: Array, k: int) -> Partition:
        """Merge a partition with too many clusters down, and keep it if it is the better.

        A block can be too small to lift an eigenvalue out of the noise, and yet be plain to see.
        """
        level, description = self._level, self._description
        rival = self._moves(self._partition(labels, k, self._penalized))
        while (merged := merge_by_description(level, rival.labels, k, description))[1] < k:
            labels, k = merged
            rival = self._moves(self._partition(labels, k, best.objective))
        if self._value(rival, self._plain) < self._value(best, self._plain) - SAME_MODULARITY:
            return best
        return self._shorter(best, replace(rival, objective=best.objective))

    def _polished(self, second_start: Array) -> Partition:
        """Moves on Q_τ, from k-means' labels and from a second start that suits tiny clusters."""
        best = self._moves(self._start, self._penalized)
        second = self._partition(second_start, best.k, self._penalized)
        # Q_τ cannot judge them: it rewards a cluster that sweeps up all the weakly linked nodes.
        if self._length(second) < self._length(self._start):
            return self._shorter(best, self._moves(second))
        return best

    def _thin_cut(self, best: Partition) -> Partition:
        """Geometric graphs have no gap, yet want a small cut more than even volumes."""

        def cut(partition: Partition) -> float:
            return partition.k - 1 - self._value(partition, self._normalized)

        rivals = []
        for _ in range(THIN_CUT_TRIES):
            if (labels := agglomerate(self._level, best.k, self._draws)) is None:
                break
            rivals.append(self._partition(labels, best.k, self._penalized))
            if cut(rivals[0]) > cut(best):
                break  # a mesh with no waist
        thinnest = min(rivals, key=cut, default=best)
        if cut(thinnest) >= THIN_CUT * cut(best):
            return best
        rival = self._moves(thinnest)
        return rival if self._improves(rival) else best

    def _moves(self, start: Partition, objective: Objective | None = None) -> Partition:
        objective = objective or start.objective
        anywhere = objective.sign < 0  # a node's best anticommunity holds none of its neighbours
        moved = move_nodes(
            self._level, start.labels, start.totals, objective, self._draws, anywhere=anywhere
        )
        return Partition(*moved, objective)

    def _cycles(self, best: Partition, merging: bool = False) -> Partition:
        level, objective = self._level, best.objective
        for _ in range(MOST_CYCLES):
            before = self._value(best)
            best = Partition(
                *v_cycle(level, best.labels, best.k, objective, self._draws), objective
            )
            if merging:
                merged = merge_by_modularity(level, best.labels, best.k, self._draws)
                best = self._partition(*merged, objective)
            if self._value(best) - before <= CYCLE_GAIN * abs(before):
                break
        return best

    def _partition(self, labels: Array, k: int, objective: Objective) -> Partition:
        return Partition(labels, tally(self._level, labels, k), objective)

    def _value(self, partition: Partition, objective: Objective | None = None) -> float:
        return evaluate(objective or partition.objective, partition.totals, self._level.total)

    def _length(self, partition: Partition) -> float:
        totals = (CPU.asarray(x) for x in vars(partition.totals).values())
        sums = self._description.terms(*totals).sum(axis=1)
        return float(self._description.length(sums, partition.k))

    def _shorter(self, best: Partition, rival: Partition) -> Partition:
        shorter = self._length(rival) < self._length(best)
        return rival if shorter and self._improves(rival) else best

    def _improves(self, rival: Partition) -> bool:
        return self._value(rival) >= self._value(self._start, rival.objective)
