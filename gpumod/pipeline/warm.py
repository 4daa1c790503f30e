"""A warm start: the earlier clusters, changed until they are about as good as a cold run's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpumod.backend import CPU, Array, Level
from gpumod.choices import Basis, Structure, WarmStep
from gpumod.errors import InputError
from gpumod.partition.levels import Partition
from gpumod.partition.matching import inherited_ids, majority_ids
from gpumod.partition.search import Search
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.bounds import search_near
from gpumod.pipeline.copies import with_copies_together
from gpumod.pipeline.paper import by_verdict
from gpumod.pipeline.parts import Part, joined
from gpumod.pipeline.problem import BY_COMPONENTS, BY_MODULARITY, Goal
from gpumod.pipeline.route import cold_parts, solved, with_k, within_limits
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate, Outcome

# In the first V-cycles, a group must gain these shares of a node's minimum for each of its nodes.
# So the few repairs that matter are made, and not the many that change ids for next to nothing.
_GROUP_PRICES = (0.3, 0.1, 0.03, 0.01)

_MOST_ROUNDS = 32  # of improvement. Each raises the criterion, so a few are enough.

_ROUNDING = 1e-9  # a criterion under this is zero


@dataclass(frozen=True, eq=False)
class Earlier:
    """The partition that a warm start begins from, on the host."""

    ids: np.ndarray  # each node's earlier cluster, or −1
    gone: np.ndarray  # that of each node that has left the graph, or has lost its last edge
    unused_id: int  # above every earlier one
    kind: Structure | None = None  # if that was recorded
    names: dict[str, int] | None = None  # the id that stands for each label that was a name


@dataclass(frozen=True, eq=False)
class WarmStart:
    answer: Answer
    earlier: Earlier
    ids: np.ndarray  # of the answer's clusters
    step: WarmStep  # the last that any large component needed
    shortfall: float  # from the cold answer, as a share of its criterion
    cold_basis: Basis


def warm_start(run: Run, earlier: Earlier, k: int | None) -> WarmStart:
    present = np.unique(earlier.ids[earlier.ids >= 0])
    if k is not None and k not in (len(present), had := len(np.union1d(present, earlier.gone))):
        raise InputError(
            f"init has {had:,} clusters, which cannot keep their ids at k={k}: "
            f"give k={had}, or leave out k or init"
        )
    earlier = replace(earlier, kind=earlier.kind or _apparent_kind(run, earlier.ids))
    cold, near = _cold_parts(run, k, earlier), run.thresholds.near
    with run.phases.phase("refine"):
        if (anchor := with_copies_together(run, whole := joined(cold), k)) is not whole:
            cold = [Part(run, anchor)]
        targets = _reported(run, anchor)
        # Parts are judged on capped weights. If the whole falls short on the user's, try harder.
        for margin in (near, near / 4, 0):
            parts, steps = zip(*(_follow(part, earlier.ids, margin) for part in cold), strict=True)
            answer = with_copies_together(run, joined(within_limits(run, list(parts))), k)
            shortfalls = (targets - _reported(run, answer)) / np.maximum(abs(targets), _ROUNDING)
            if shortfalls.max() <= near:
                break
    with run.phases.phase("match"):
        labels = CPU.asarray(answer.labels.values)
        ids = inherited_ids(earlier.ids, labels)
        born = np.flatnonzero(ids < 0)
        born = born[np.argsort(-np.bincount(labels)[born], kind="stable")]
        ids[born] = earlier.unused_id + np.arange(len(born))
    # What became of a few strays says nothing of the graph.
    least = run.thresholds.own_share * cold[0].run.matrix.entries
    large = sum(part.run.matrix.entries >= least for part in cold)
    step = max(steps[:large], key=list(WarmStep).index)
    warm = replace(answer, basis=Basis.INIT, solution=None)
    return WarmStart(warm, earlier, ids, step, float(shortfalls[0]), anchor.basis)


def _reported(run: Run, answer: Answer) -> np.ndarray:
    """An answer's goal as its result gives it, and Q if that must agree. More is better."""
    problem = answer.problem
    if run.settings.scale:
        search = run.search(problem)
        return np.array([search.value(Partition.of(search.level, *answer.labels))])
    scores = run.score(answer.labels)
    figures = [getattr(scores, problem.goal), *[scores.modularity] * (problem.k is not None)]
    return problem.kind.sign * np.array(figures)


def _follow(part: Part, earlier: np.ndarray, margin: float) -> tuple[Part, WarmStep]:
    """The earlier clusters, improved until the next night would leave them as they are."""
    cold, search = part.answer, search_near(part.run, part.answer)
    if (earlier := part.rows(earlier)).max() < 0 or cold.problem.k == 1:
        return part, WarmStep.MOVES
    start, placed = _placed(search.level, earlier, cold)
    if start.k == cold.labels.k and ((earlier == placed) | (earlier < 0)).all():
        return part, WarmStep.MOVES  # they are the same clusters
    found, ids, steps = start, earlier, []
    for _ in range(_MOST_ROUNDS):
        before = found
        found, step = _improved(part, search, before, ids, placed, margin)
        steps.append(step)
        if step is WarmStep.COLD:
            return part, step
        if np.array_equal(ids := CPU.asarray(found.labels), CPU.asarray(before.labels)):
            break
        placed = majority_ids(ids, labels := CPU.asarray(cold.labels.values))[labels]
    trail = (*cold.lost(Outcome.OVERRULED), Candidate.of("earlier", found, search))
    answer = replace(cold, start=Labels.of(start), labels=Labels.of(found), trail=trail)
    return part._replace(answer=answer), max(steps, key=list(WarmStep).index)


def _improved(
    part: Part, search: Search, found: Partition, ids: np.ndarray, placed: np.ndarray, margin: float
) -> tuple[Partition, WarmStep]:
    """The first step whose clusters are within this share of a part's cold answer."""
    run, problem, labels = part.run, part.answer.problem, CPU.asarray(part.answer.labels.values)
    anchor, free = Partition.of(search.level, *part.answer.labels), problem.k is None
    target, least_gain = search.value(anchor), run.thresholds.min_gain * search.edge_value(anchor)

    # Where the two answers agree on a node, it stays.
    min_gain = np.select([ids < 0, ids == placed], [0.0, np.inf], least_gain)
    moves = partial(search.moves, min_gain=search.level.backend.asarray(min_gain))
    priced = [partial(search.priced_cycle, price=share * least_gain) for share in _GROUP_PRICES]
    for improve in (moves, *priced, partial(search.cycles)):
        before, found = found, run.finished(improve(found, free), problem, search)
        if search.value(found) < search.value(before):  # finishing may undo what was gained
            found = search.best([run.finished(before, problem, search), found])
        # The cold answer also wins if it earns each id that it would change. That finds the one
        # block among hundreds that has split, which hardly shows in the criterion.
        ours, loss = CPU.asarray(found.labels), target - search.value(found)
        changed = np.count_nonzero(inherited_ids(ours, labels)[labels] != ours)
        if not changed and not _resembles(labels, ids):
            break
        is_near = margin > 0 and loss <= min(margin * abs(target), least_gain * changed)
        if not changed or (is_near and (free or _is_comparable(part, found, anchor, margin))):
            return found, WarmStep.MOVES if improve is moves else WarmStep.CYCLES
    return anchor, WarmStep.COLD


def _placed(level: Level, earlier: np.ndarray, cold: Answer) -> tuple[Partition, np.ndarray]:
    """The earlier clusters, and the id that most of each node's cold cluster had.

    A new node starts with that id.
    """
    majority = majority_ids(earlier, labels := CPU.asarray(cold.labels.values))
    placed = np.where(majority < 0, -1 - np.arange(cold.labels.k), majority)[labels]
    ids, numbers = np.unique(np.where(earlier < 0, placed, earlier), return_inverse=True)
    return Partition.of(level, numbers, len(ids)), placed


def _nearer_rival(part: Part, earlier: np.ndarray) -> Part:
    """Where chance picks between two problems, ids would change each night, so the nearer stays."""
    run, own = part.run, part.answer
    if not own.rival or (earlier := part.rows(earlier)).max() < 0:
        return part

    def shortfall(cold: Answer) -> float:
        search = run.search(cold.problem)
        value = search.value(_placed(search.level, earlier, cold)[0])
        return 1 - value / search.value(Partition.of(search.level, *cold.labels))

    if (behind := shortfall(own)) <= run.thresholds.near:
        return part
    other = solved(run, own.rival).after(*own.lost(Outcome.OVERRULED))
    is_nearer = shortfall(other) < min(behind, run.thresholds.near_rival)
    return part._replace(answer=other) if is_nearer else part


def _is_comparable(part: Part, found: Partition, anchor: Partition, margin: float) -> bool:
    """A criterion that cannot choose k may favour more clusters, or whiskers. Q does not."""
    problem = part.answer.problem
    spare = 0 if problem.is_exact else part.run.thresholds.near_k * anchor.k
    by_q = part.run.search(replace(problem, goal=Goal.MODULARITY))
    is_as_high = by_q.value(found) >= by_q.value(anchor) - margin * abs(by_q.value(anchor))
    return abs(found.k - anchor.k) <= spare and is_as_high


def _cold_parts(run: Run, k: int | None, earlier: Earlier) -> list[Part]:
    """What a cold run finds. The earlier kind of structure stays while the spectrum shows it."""
    settings, opposed = run.settings, Structure.ANTICOMMUNITY
    is_open = settings.structure is Structure.AUTO and not settings.scale and run.has_spectrum
    was_opposed = is_open and earlier.kind is opposed and not run.graph.bipartite
    if was_opposed and (verdict := run.diagnose(opposed).verdict).structure is opposed:
        answer = with_k(run, k, opposed) if k else by_verdict(run, verdict)
        if _resembles(answer.labels.values, earlier.ids):
            return [Part(run, answer)]
    parts = cold_parts(run, k)
    if is_open and parts[0].answer.problem.kind is opposed and earlier.kind is Structure.COMMUNITY:
        others = cold_parts(replace(run, settings=replace(settings, structure=earlier.kind)), k)
        if (answer := joined(others)).problem != BY_COMPONENTS and _resembles(
            answer.labels.values, earlier.ids
        ):
            parts = others
    return within_limits(run, [_nearer_rival(part, earlier.ids) for part in parts])


def _resembles(labels: Array, earlier: np.ndarray) -> bool:
    """Whether most earlier nodes would keep their ids. Scattered labels can look like a kind."""
    labels = CPU.asarray(labels)
    kept = inherited_ids(earlier, labels)[labels] == earlier
    return bool(kept[earlier >= 0].mean() > 1 / 2)


def _apparent_kind(run: Run, ids: np.ndarray) -> Structure | None:
    """What the earlier clusters are in this graph, by the edges among their nodes, if it is clear.

    Single nodes have no edge inside them, but are no anticommunities.
    """
    search, known = run.search(BY_MODULARITY), ids >= 0
    present, numbers = np.unique(ids, return_inverse=True)
    if len(present) > np.count_nonzero(known) / 2:
        return None
    inner, volume, _ = Partition.of(search.level, numbers, len(present)).table.T
    if not known.all():  # the new nodes are the first cluster, and their edges do not count
        backend = search.level.backend
        to_new = backend.neighbour_sums(search.level.links, backend.asarray(~known, np.float64))
        inner, volume = inner[1:], (volume - np.bincount(numbers, CPU.asarray(to_new)))[1:]
    total = volume.sum()
    if abs(excess := inner.sum() * total - volume @ volume) <= run.thresholds.clear_kind * total**2:
        return Structure.RANDOM if inner.sum() == total > 0 and known.mean() > 1 / 2 else None
    return Structure.COMMUNITY if excess > 0 else Structure.ANTICOMMUNITY
