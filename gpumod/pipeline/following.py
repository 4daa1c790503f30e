"""Changing one part's earlier clusters, step by step, until they are as good as a cold run's."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.building import count_true
from gpumod.choices import WarmStep
from gpumod.partition.levels import Partition
from gpumod.partition.matching import inherited_ids, majority_ids, regions, resembles
from gpumod.partition.objectives import Potts
from gpumod.partition.search import Search
from gpumod.pipeline.answer import Labels
from gpumod.pipeline.bounds import search_near
from gpumod.pipeline.parts import Part
from gpumod.pipeline.planted import following_heavy_edges
from gpumod.pipeline.problem import BY_DESCRIPTION, Goal
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate, Outcome

# In the first V-cycles, a group must gain these shares of a node's minimum for each of its nodes.
# So the few repairs that matter are made, and not the many that change ids for next to nothing.
_GROUP_PRICES = (0.3, 0.1, 0.03, 0.01)

_MOST_ROUNDS = 32  # of improvement. Each raises the criterion, so a few are enough.

_ROUNDING = 1e-9  # of the heaviest weight


def follow(
    part: Part, earlier: np.ndarray, others: list[np.ndarray], margin: float
) -> tuple[Part, WarmStep]:
    """The earlier clusters, improved until the next night would leave them as they are.

    `part` has a cold answer, and `others` are the whole graph's labels from any more cold runs.
    """
    cold = part.answer
    ids = part.rows(earlier)
    if ids.max() < 0 or cold.problem.k == 1:
        return part, WarmStep.MOVES
    guide = _Guide(part, search_near(part.run, cold), [*map(part.rows, others)], margin)
    placed = _placed(ids, guide.labels)
    start = guide.completed(ids)
    if start.k == cold.labels.k and ((ids == placed) | (ids < 0)).all():
        return part, WarmStep.MOVES  # they are the same clusters

    found, steps = start, []
    ids = np.where(ids < 0, -1, CPU.asarray(start.labels))
    for _ in range(_MOST_ROUNDS):
        before = found
        found, step = _improved(guide, before, ids)
        if step is WarmStep.COLD:
            return part, step
        steps.append(step)
        if np.array_equal(CPU.asarray(found.labels), CPU.asarray(before.labels)):
            break
        found = guide.partition(CPU.asarray(found.labels))
        ids = CPU.asarray(found.labels)
    trail = (*cold.lost(Outcome.OVERRULED), Candidate.of("earlier", found, guide.search))
    answer = replace(cold, start=Labels.of(start), labels=Labels.of(found), trail=trail)
    return part._replace(answer=answer), max(steps, key=list(WarmStep).index)


def resumed(part: Part, earlier: np.ndarray) -> Part:
    """Where the cold run's search ends if it starts from the earlier clusters.

    If it gains as little as it would on a cold answer, they are still a local optimum, at which a
    cold run could have ended too. Otherwise the graph has changed under them, and the part is
    returned as it is.
    """
    run, cold = part.run, part.answer
    ids = part.rows(earlier)
    search = search_near(run, cold)
    # Anticommunities start from eigenvectors, which owe nothing to luck.
    if ids.max() < 0 or cold.problem.k == 1 or search.seeks_anticommunities:
        return part
    guide = _Guide(part, search, others=[], margin=0)
    start = guide.completed(ids)
    found = search.cycles(start, free=cold.problem.k is None)
    if cold.problem == BY_DESCRIPTION:
        found = following_heavy_edges(run, found)
    found = run.finished(found, cold.problem, search)
    settled = run.thresholds.settled
    if cold.problem.goal is Goal.DESCRIPTION:  # its cold run stops with up to this still to gain
        settled = max(settled, run.context.effort.cycle_gain)
    before = search.value(start)
    if abs(search.value(found) - before) > settled * abs(before):
        return part
    return part._replace(answer=replace(cold, labels=Labels.of(found)))


@dataclass(frozen=True, eq=False)
class _Guide:
    """What the cold runs found in one part."""

    part: Part
    search: Search
    others: list[np.ndarray]
    margin: float  # the share by which warm clusters may fall short

    def partition(self, labels: np.ndarray) -> Partition:
        """Numbered by their first nodes, so that no tie depends on the ids that they have."""
        _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
        return Partition.of(self.search.level, firsts.argsort().argsort()[numbers], len(firsts))

    def completed(self, ids: np.ndarray) -> Partition:
        """The earlier clusters, with each new node where the cold run has its companions."""
        return self.partition(np.where(ids < 0, _placed(ids, self.labels), ids))

    @cached_property
    def labels(self) -> np.ndarray:
        return CPU.asarray(self.part.answer.labels.values)

    @cached_property
    def anchor(self) -> Partition:
        return Partition.of(self.search.level, *self.part.answer.labels)

    @cached_property
    def colds(self) -> list[Partition]:
        return [self.anchor, *map(self.partition, self.others)]

    @cached_property
    def least_gain(self) -> float:
        """What must be gained for each id that changes."""
        thresholds, matrix = self.part.run.thresholds, self.part.run.matrix
        edges = max(thresholds.min_gain, thresholds.min_gain_share * matrix.entries / matrix.size)
        return edges * self.search.edge_value(self.anchor)

    def is_near(self, found: Partition, changed: int) -> bool:
        """Whether it may stand, if the cold answer would change so many of its ids.

        The cold answer also wins if it earns each of those. That finds the one block among
        hundreds that has split, which hardly shows in the criterion.
        """
        if not self.margin:
            return False
        target = lowest_by_luck(self.part.run, [*map(self.search.value, self.colds)])
        allowed = min(self.margin * abs(target), self.least_gain * changed)
        if self.search.value(found) < target - allowed:
            return False
        return self.part.answer.problem.k is None or self._is_comparable(found)

    def _is_comparable(self, found: Partition) -> bool:
        """A criterion that cannot choose k may favour more clusters, or whiskers. Q does not."""
        run, problem = self.part.run, self.part.answer.problem
        spare = 0 if problem.is_exact else run.thresholds.near_k
        by_q = run.search(replace(problem, goal=Goal.MODULARITY))
        target = lowest_by_luck(run, [*map(by_q.value, self.colds)])
        is_as_high = by_q.value(found) >= target - self.margin * abs(target)
        return is_as_high and any(abs(found.k - cold.k) <= spare * cold.k for cold in self.colds)


def lowest_by_luck(run: Run, scores: list[float]) -> float:
    """The lowest score of some cold runs, unless that is far below the first one's."""
    return max(min(scores), scores[0] - run.thresholds.most_luck * abs(scores[0]))


def _improved(guide: _Guide, found: Partition, ids: np.ndarray) -> tuple[Partition, WarmStep]:
    """The first step whose clusters are near enough to the cold answer."""
    run, problem, search = guide.part.run, guide.part.answer.problem, guide.search
    placed = _placed(ids, guide.labels)
    is_firm = np.ones(len(ids), bool)  # whether the cold runs agree on a node's place
    for other in guide.others:
        is_firm &= majority_ids(ids, other)[other] == placed.clip(-1)
    if isinstance(search.criterion, Potts):
        found = _with_better_regions(guide, search.criterion, found, is_firm)

    stays = (ids == placed) | ~is_firm
    min_gain = np.select([ids < 0, stays], [0.0, np.inf], guide.least_gain)
    moves = partial(search.moves, min_gain=search.level.backend.asarray(min_gain))
    priced = [partial(search.priced_cycle, price=x * guide.least_gain) for x in _GROUP_PRICES]
    for improve in (moves, *priced, partial(search.cycles)):
        before = found
        found = run.finished(improve(before, problem.k is None), problem, search)
        if search.value(found) < search.value(before):  # finishing may undo what was gained
            found = search.best([run.finished(before, problem, search), found])
        ours = CPU.asarray(found.labels)
        changed = count_true(inherited_ids(ours, guide.labels)[guide.labels] != ours)
        if not changed and not resembles(guide.labels, ids):
            break
        if not changed or guide.is_near(found, changed):
            return found, WarmStep.MOVES if improve is moves else WarmStep.CYCLES
    return guide.anchor, WarmStep.COLD


def _placed(ids: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The id that most of each node's cold cluster had, or else a negative one of its own."""
    majority = majority_ids(ids, labels)
    return np.where(majority < 0, -1 - np.arange(len(majority)), majority)[labels]


def _with_better_regions(
    guide: _Guide, potts: Potts, found: Partition, is_firm: np.ndarray
) -> Partition:
    """The cold clusters, wherever they do better on the same nodes.

    Each group of records is a question of its own, however little it adds to the whole.
    """
    labels, total = CPU.asarray(found.labels), found.level.total
    of_ours, of_theirs = regions(labels, guide.labels)
    ours = np.bincount(of_ours, potts.terms(found.table, total))
    theirs = np.bincount(of_theirs, potts.terms(guide.anchor.table, total))
    is_better = theirs - ours > guide.part.run.thresholds.near * abs(theirs) + _ROUNDING / total
    is_better[of_ours[labels[~is_firm]]] = False
    if not is_better.any():
        return found
    return guide.partition(np.where(is_better[of_ours[labels]], found.k + guide.labels, labels))
