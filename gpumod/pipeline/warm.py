"""A warm start: the earlier clusters, changed until they are about as good as a cold run's.

One cold run is enough on a quiet night. If it would move many nodes, that may be its luck and no
change in the graph, so more cold runs are asked, and only what they agree on counts.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU
from gpumod.choices import Basis, WarmStep
from gpumod.errors import InputError
from gpumod.partition.levels import Partition
from gpumod.partition.matching import inherited_ids, moved_share
from gpumod.pipeline.answer import Answer
from gpumod.pipeline.copies import with_copies_together
from gpumod.pipeline.earlier import Earlier, apparent_kind, cold_parts_of_its_kind
from gpumod.pipeline.far_groups import with_far_groups_apart
from gpumod.pipeline.following import follow, lowest_by_luck, resumed
from gpumod.pipeline.parts import Part, joined
from gpumod.pipeline.route import solved, within_limits
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Outcome

_MORE_RUNS = 4
_MOST_RERUNS = 4  # of a night on its own labels. The first mostly moves no node.

_ROUNDING = 1e-9  # a criterion under this is zero


@dataclass(frozen=True, eq=False)
class WarmStart:
    answer: Answer
    earlier: Earlier
    ids: np.ndarray  # of the answer's clusters
    step: WarmStep  # the last that any large component needed
    shortfall: float  # from the cold answer, as a share of its criterion
    cold_basis: Basis


class _Cold(NamedTuple):
    """One cold run."""

    parts: list[Part]
    answer: Answer  # for the whole graph

    @property
    def labels(self) -> np.ndarray:
        return CPU.asarray(self.answer.labels.values)


class _Night(NamedTuple):
    """The earlier clusters after they have followed one cold run."""

    answer: Answer
    step: WarmStep
    shortfall: float
    cold: _Cold
    moved: float  # the share of the earlier nodes that change their id


def warm_start(run: Run, earlier: Earlier, k: int | None) -> WarmStart:
    _check_k(earlier, k)
    earlier = replace(earlier, kind=earlier.kind or apparent_kind(run, earlier.ids))
    first = _cold(run, k, cold_parts_of_its_kind(run, k, earlier))
    night = _night(run, k, earlier.ids, first, [])
    if night.moved > run.thresholds.quiet_night:
        night = _reconsidered(run, k, earlier, night)
    with run.phases.phase("match"):
        ids = _ids(earlier, CPU.asarray(night.answer.labels.values))
    answer = replace(night.answer, basis=Basis.INIT, solution=None)
    return WarmStart(answer, earlier, ids, night.step, night.shortfall, night.cold.answer.basis)


def _reconsidered(run: Run, k: int | None, earlier: Earlier, first: _Night) -> _Night:
    """The quietest night by more cold runs, with what a rerun would change done at once."""
    colds = [first.cold, *_rival(run, k, first.cold), *_more_runs(run, k, earlier, first.cold)]
    night = _quietest(run, k, earlier.ids, first, colds)
    if night is first:
        return first
    colds = [cold for cold in colds if cold.answer.problem == night.cold.answer.problem]
    for _ in range(_MOST_RERUNS):
        ids = CPU.asarray(night.answer.labels.values)
        again = _night(run, k, ids, first.cold, [])
        if again.moved > run.thresholds.quiet_night:
            again = _quietest(run, k, ids, again, colds)
        if not again.moved:
            break
        night = again._replace(step=max(night.step, again.step, key=list(WarmStep).index))
    return night


def _quietest(
    run: Run, k: int | None, ids: np.ndarray, first: _Night, colds: list[_Cold]
) -> _Night:
    """The night that moves the fewest nodes, by any criterion of these cold runs."""
    nights = [first]
    for problem in dict.fromkeys(cold.answer.problem for cold in colds):
        cold, *others = (each for each in colds if each.answer.problem == problem)
        others.append(_cold(run, k, [resumed(part, ids) for part in cold.parts]))
        night = _night(run, k, ids, cold, others)
        behind = _behind(run, night.answer, first.cold)
        if problem.goal is first.answer.problem.goal:
            night = night._replace(shortfall=behind)
        if behind <= run.thresholds.most_luck + run.thresholds.near:
            nights.append(night)
    return min(nights, key=lambda night: night.moved)


def _behind(run: Run, answer: Answer, cold: _Cold) -> float:
    """As a share of the answer's own criterion, which the cold run need not have chosen."""
    theirs = _reported(run, replace(answer, labels=cold.answer.labels))
    return float(_shortfall(_reported(run, answer), theirs)[0])


def _rival(run: Run, k: int | None, cold: _Cold) -> list[_Cold]:
    """The answer by the other problem, where chance picks between two."""
    if not any(part.answer.rival for part in cold.parts):
        return []
    parts = []
    for part in cold.parts:
        if problem := part.answer.rival:
            answer = solved(part.run, problem).after(*part.answer.lost(Outcome.OVERRULED))
            part = part._replace(answer=answer)
        parts.append(part)
    return [_cold(run, k, within_limits(run, parts))]


def _more_runs(run: Run, k: int | None, earlier: Earlier, first: _Cold) -> list[_Cold]:
    """With other seeds. If the next finds the same clusters, luck has no part in them."""
    colds = []
    for turn in range(1, _MORE_RUNS + 1):
        rerun = replace(run, context=replace(run.context, seed=run.context.seed + turn))
        colds.append(_cold(rerun, k, cold_parts_of_its_kind(rerun, k, earlier)))
        if turn == 1 and moved_share(colds[0].labels, first.labels) <= run.thresholds.quiet_night:
            break
    return colds


def _cold(run: Run, k: int | None, parts: list[Part]) -> _Cold:
    whole = joined(parts)
    with run.phases.phase("refine"):
        answer = with_copies_together(run, with_far_groups_apart(run, whole, k), k)
    return _Cold(parts if answer is whole else [Part(run, answer)], answer)


def _night(run: Run, k: int | None, ids: np.ndarray, cold: _Cold, others: list[_Cold]) -> _Night:
    near, labels = run.thresholds.near, [other.labels for other in others]
    with run.phases.phase("refine"):
        answers = (replace(cold.answer, labels=each.answer.labels) for each in (cold, *others))
        scores = np.array([_reported(run, answer) for answer in answers])
        targets = np.array([lowest_by_luck(run, each) for each in scores.T.tolist()])
        # Parts are judged on capped weights. If the whole falls short on the user's, try harder.
        for margin in (near, near / 4, 0):
            parts, steps = zip(*(follow(x, ids, labels, margin) for x in cold.parts), strict=True)
            answer = joined(within_limits(run, list(parts)))
            answer = with_copies_together(run, with_far_groups_apart(run, answer, k), k)
            reached = _reported(run, answer)
            if _shortfall(reached, targets).max() <= near:
                break
        moved = moved_share(answer.labels.values, ids)
    # What became of a few strays says nothing of the graph.
    least = run.thresholds.own_share * cold.parts[0].run.matrix.entries
    large = sum(part.run.matrix.entries >= least for part in cold.parts)
    step = max(steps[:large], key=list(WarmStep).index)
    return _Night(answer, step, float(_shortfall(reached, scores[0])[0]), cold, moved)


def _reported(run: Run, answer: Answer) -> np.ndarray:
    """An answer's goal as its result gives it, and Q if that must agree. More is better."""
    problem = answer.problem
    if run.settings.scale:
        search = run.search(problem)
        return np.array([search.value(Partition.of(search.level, *answer.labels))])
    scores = run.score(answer.labels)
    figures = [getattr(scores, problem.goal), *[scores.modularity] * (problem.k is not None)]
    return problem.kind.sign * np.array(figures)


def _shortfall(reached: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (targets - reached) / np.maximum(abs(targets), _ROUNDING)


def _ids(earlier: Earlier, labels: np.ndarray) -> np.ndarray:
    """Each cluster's id. Those that inherit none get new ones, the largest first."""
    ids = inherited_ids(earlier.ids, labels)
    born = np.flatnonzero(ids < 0)
    born = born[np.argsort(-np.bincount(labels)[born], kind="stable")]
    ids[born] = earlier.unused_id + np.arange(len(born))
    return ids


def _check_k(earlier: Earlier, k: int | None) -> None:
    present = np.unique(earlier.ids[earlier.ids >= 0])
    had = len(np.union1d(present, earlier.gone))
    if k not in (None, len(present), had):
        raise InputError(
            f"init has {had:,} clusters, which cannot keep their ids at k={k}: "
            f"give k={had}, or leave out k or init"
        )
