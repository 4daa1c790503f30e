"""Every choice that refinement makes, in one place. docs/method.md gives the evidence for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from gpumod.backend import Array, Csr
from gpumod.backend.structures import Level, Objective
from gpumod.partition import objectives
from gpumod.partition.agglomerate import agglomerate
from gpumod.partition.levels import evaluate, tally
from gpumod.partition.moves import move_nodes
from gpumod.partition.multilevel import v_cycle
from gpumod.partition.regroup import merge_clusters, split_clusters
from gpumod.randomness import Draws

# Above this gap the spectrum has singled out k clusters, of whatever sizes. Raising Q would then
# do harm: it cuts up a large block to even out the volumes.
GAP = 0.1

# Above this one nothing lies near the noise either, so no block can be hiding inside a cluster.
CLEAR_GAP = 0.3

# Q_τ charges a node four times what the embedding does: the mean degree, by default.
PENALTY = 4.0

V_CYCLES = 2

# A second start must beat the first by this factor; within it, the first is the more accurate.
SECOND_START = 1.02

# Nearest-neighbour graphs, meshes and images have even neighbour counts and almost no leaves.
# There a far smaller cut marks real clusters; elsewhere it marks whiskers.
GEOMETRIC_SPREAD = 0.5
GEOMETRIC_LEAVES = 0.01
THIN_CUT = 2 / 3


@dataclass(frozen=True, eq=False)
class Partition:
    """Labels, and the objective under which they are no worse than those they came from."""

    labels: Array
    k: int
    objective: Objective
    value: float


@dataclass(frozen=True, eq=False)
class Refiner:
    level: Level
    penalty: float  # of Q_τ
    draws: Draws

    def for_method(self, labels: Array, k: int, method: str, sign: float) -> Partition:
        """The paper's methods raise their own objective, or lower it for anticommunities."""
        own = objectives.balanced_modularity
        if method == "normalized":
            own = objectives.normalized_modularity
        return self._cycles(self._moves(labels, k, replace(own(self.level), sign=sign)))

    def anticommunities(self, labels: Array, k: int) -> Partition:
        objective = replace(objectives.modularity(self.level), sign=-1.0)
        start = self._scored(labels, k, objective)
        if float(tally(self.level, labels, k).inner.max()) == 0:
            return start  # no edge inside any cluster: a lower Q could only come of adding some
        return self._moves(labels, k, objective)

    def communities(
        self,
        labels: Array,
        k: int,
        gap: float,
        second_start: Callable[[], Array],
        max_k: int | None,
    ) -> Partition:
        """Refine k-means' labels. With `max_k`, the number of clusters may change."""
        penalized = objectives.penalized_modularity(self.level, self.penalty)
        if gap > GAP:
            best = self._moves(labels, k, penalized)
            rival = self._moves(second_start(), k, penalized)
            if rival.value > max(best.value, SECOND_START * best.value):
                best = rival
            return self._split(best, max_k) if max_k and gap <= CLEAR_GAP else best

        best = self._moves(labels, k, objectives.modularity(self.level))
        if max_k:
            return self._split(self._cycles(best, merging=True), max_k)
        best = self._cycles(best)
        if is_geometric(self.level.links):
            merged = agglomerate(self.level, k, self.draws)
            if merged is not None:
                rival = self._moves(merged, k, penalized)
                thinner = self._cut(rival) < THIN_CUT * self._cut(best)
                if thinner and rival.value >= self._scored(labels, k, penalized).value:
                    return rival
        return best

    def _scored(self, labels: Array, k: int, objective: Objective) -> Partition:
        value = evaluate(objective, tally(self.level, labels, k), self.level.total)
        return Partition(labels, k, objective, value)

    def _cut(self, partition: Partition) -> float:
        """The normalized cut."""
        objective = objectives.normalized_modularity(self.level)
        return partition.k - 1 - self._scored(partition.labels, partition.k, objective).value

    def _moves(self, labels: Array, k: int, objective: Objective) -> Partition:
        anywhere = objective.sign < 0  # a node's best anticommunity holds none of its neighbours
        labels, totals = move_nodes(self.level, labels, k, objective, self.draws, anywhere=anywhere)
        return Partition(labels, k, objective, evaluate(objective, totals, self.level.total))

    def _cycles(self, start: Partition, merging: bool = False) -> Partition:
        labels, k, objective = start.labels, start.k, start.objective
        if objective.sign < 0:
            return start  # groups are made along edges, which an anticommunity lacks
        for _ in range(V_CYCLES):
            labels, _ = v_cycle(self.level, labels, k, objective, self.draws)
            if merging:
                labels, k = merge_clusters(self.level, labels, k, self.draws)
        return self._scored(labels, k, objective)

    def _split(self, start: Partition, max_k: int) -> Partition:
        labels, k = split_clusters(self.level, start.labels, start.k, max_k, self.draws)
        if k == start.k:
            return start
        return max(start, self._moves(labels, k, start.objective), key=lambda found: found.value)


def is_geometric(matrix: Csr) -> bool:
    counts = matrix.counts
    even = float(counts.std()) < GEOMETRIC_SPREAD * float(counts.mean())
    return even and float((counts == 1).mean()) < GEOMETRIC_LEAVES
