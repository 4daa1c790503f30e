"""A warm start: the earlier clusters, changed until they are about as good as a cold run's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpumod.backend import CPU, Level
from gpumod.choices import Basis, Structure, WarmStep
from gpumod.errors import InputError
from gpumod.partition.levels import Partition
from gpumod.partition.matching import inherited_ids, majority_ids
from gpumod.pipeline import thresholds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.bounds import parts_within_bounds, within_bounds
from gpumod.pipeline.communities import (
    Part,
    at_resolution,
    by_modularity,
    find_communities,
    finished,
    joined,
)
from gpumod.pipeline.given_k import given_k
from gpumod.pipeline.paper import by_spectrum, by_verdict
from gpumod.pipeline.run import Run
from gpumod.pipeline.verdict import find_verdict

# With these, the criterion chose the number of clusters too, so it can judge any other number.
_CHOSEN_BY_CRITERION = (Basis.MODULARITY, Basis.DESCRIPTION, Basis.RESOLUTION, Basis.BOUNDS)

# In the first V-cycles, a group must gain these shares of a node's minimum for each of its nodes.
# So the few repairs that matter are made, and not the many that change ids for next to nothing.
_GROUP_PRICES = (0.3, 0.1, 0.03, 0.01)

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
    cold = _cold_answer(run, k, earlier)
    cold = parts_within_bounds(run, cold)
    with run.phases.phase("refine"):
        targets = _reported(run, joined(run, cold))
        # Parts are judged on capped weights. If the whole falls short on the user's, try harder.
        for margin in (thresholds.NEAR, thresholds.NEAR / 4, 0):
            parts, steps = zip(*(_follow(part, earlier.ids, margin) for part in cold), strict=True)
            answer = within_bounds(run, joined(run, list(parts)))
            shortfalls = (targets - _reported(run, answer)) / np.maximum(abs(targets), _ROUNDING)
            if shortfalls.max() <= thresholds.NEAR:
                break
    with run.phases.phase("match"):
        labels = CPU.asarray(answer.labels.values)
        ids = inherited_ids(earlier.ids, labels)
        born = np.flatnonzero(ids < 0)
        born = born[np.argsort(-np.bincount(labels)[born], kind="stable")]
        ids[born] = earlier.unused_id + np.arange(len(born))
    # What became of a few strays says nothing of the graph.
    least = thresholds.SMALL * cold[0].run.matrix.entries
    large = sum(part.run.matrix.entries >= least for part in cold)
    step = max(steps[:large], key=list(WarmStep).index)
    warm = replace(answer, basis=Basis.INIT, solution=None)
    return WarmStart(warm, earlier, ids, step, float(shortfalls[0]), answer.basis)


def _reported(run: Run, answer: Answer) -> np.ndarray:
    """An answer's criterion as its result gives it, and Q if that must agree. More is better."""
    if answer.search and run.settings.resolution is not None:
        return np.array([answer.search.value(Partition.of(answer.search.level, *answer.labels))])
    scores = run.score(answer.labels)
    figures = [getattr(scores, answer.objective or "modularity")]
    if answer.basis not in _CHOSEN_BY_CRITERION:
        figures.append(scores.modularity)
    return answer.kind.sign * np.array(figures)


def _follow(part: Part, earlier: np.ndarray, margin: float) -> tuple[Part, WarmStep]:
    """The first step whose clusters are within this share of a part's cold answer."""
    cold, search = part.answer, part.answer.search
    if search is None or (earlier := earlier[part.nodes]).max() < 0:
        return part, WarmStep.MOVES
    anchor, labels = Partition.of(search.level, *cold.labels), CPU.asarray(cold.labels.values)
    free, target = cold.basis in _CHOSEN_BY_CRITERION, search.value(anchor)
    least_gain = thresholds.MIN_GAIN * search.edge_value(anchor)

    # Where the two answers agree on a node, it stays.
    start, placed = _placed(search.level, earlier, cold)
    min_gain = np.select([earlier < 0, earlier == placed], [0.0, np.inf], least_gain)
    moves = partial(search.moves, min_gain=search.level.backend.asarray(min_gain))
    priced = [partial(search.priced_cycle, price=share * least_gain) for share in _GROUP_PRICES]

    found = start
    for improve in (moves, *priced, partial(search.cycles)):
        found = improve(found, free)
        if cold.kind is Structure.COMMUNITY and cold.basis not in (Basis.GIVEN, Basis.MAX_K):
            dense = cold.basis not in (Basis.RESOLUTION, Basis.BOUNDS)
            found = finished(part.run, found, search, dense)
        # The cold answer also wins if it earns each id that it would change. That finds the one
        # block among hundreds that has split, which hardly shows in the criterion.
        ours, loss = CPU.asarray(found.labels), target - search.value(found)
        changed = np.count_nonzero(inherited_ids(ours, labels)[labels] != ours)
        is_near = margin > 0 and loss <= min(margin * abs(target), least_gain * changed)
        if not changed or (is_near and (free or _is_comparable(found, anchor, cold, margin))):
            answer = replace(cold, start=Labels.of(start), labels=Labels.of(found))
            step = WarmStep.MOVES if improve is moves else WarmStep.CYCLES
            return part._replace(answer=answer), step
    return part, WarmStep.COLD


def _placed(level: Level, earlier: np.ndarray, cold: Answer) -> tuple[Partition, np.ndarray]:
    """The earlier clusters, and the id that most of each node's cold cluster had.

    A new node starts with that id.
    """
    majority = majority_ids(earlier, labels := CPU.asarray(cold.labels.values))
    placed = np.where(majority < 0, -1 - np.arange(cold.labels.k), majority)[labels]
    ids, numbers = np.unique(np.where(earlier < 0, placed, earlier), return_inverse=True)
    return Partition.of(level, numbers, len(ids)), placed


def _on_the_earlier_rung(part: Part, earlier: np.ndarray) -> Part:
    """Near the border between two rungs, chance picks one, and ids would change each night.

    There Q stays the criterion, if the earlier clusters are nearer to its answer.
    """
    if part.answer.basis is not Basis.DESCRIPTION or (earlier := earlier[part.nodes]).max() < 0:
        return part
    if part.run.candidates.nats_between < thresholds.SMALL**2 * thresholds.NOISE_NATS:
        return part

    def shortfall(cold: Answer) -> float:
        search = cold.search
        assert search
        value = search.value(_placed(search.level, earlier, cold)[0])
        return 1 - value / search.value(Partition.of(search.level, *cold.labels))

    if (own := shortfall(part.answer)) <= thresholds.NEAR:
        return part
    other = by_modularity(part.run)
    return part._replace(answer=other) if shortfall(other) < min(own, thresholds.SMALL) else part


def _is_comparable(found: Partition, anchor: Partition, cold: Answer, margin: float) -> bool:
    """A criterion that cannot choose k may favour more clusters, or whiskers. Q does not."""
    assert cold.search
    spare = 0 if cold.basis in (Basis.GIVEN, Basis.MAX_K) else thresholds.SMALL * anchor.k
    by_q = cold.search.by(replace(cold.search.modularity, sign=float(cold.kind.sign)))
    is_as_high = by_q.value(found) >= by_q.value(anchor) - margin * abs(by_q.value(anchor))
    return abs(found.k - anchor.k) <= spare and is_as_high


def _cold_answer(run: Run, k: int | None, earlier: Earlier) -> list[Part]:
    """What a cold run finds. The earlier kind of structure stays while the spectrum shows it."""
    settings, opposed = run.settings, Structure.ANTICOMMUNITY
    if settings.resolution is not None:
        return [Part.whole(run, at_resolution(run, settings.resolution))]
    is_asked = settings.structure is opposed
    if is_asked or (settings.structure is Structure.AUTO and earlier.kind is opposed):
        verdict = find_verdict(_seeking(run, opposed)).verdict
        if is_asked or verdict.structure is opposed:
            given = by_spectrum(run, run.solve(k - 1, opposed), opposed) if k else None
            answer = given or by_verdict(run, verdict)
            if is_asked or _resembles(answer, earlier):
                return [Part.whole(run, answer)]
    if k is not None:
        return [Part.whole(run, given_k(run, k))]
    parts = find_communities(run)
    if parts[0].answer.kind is opposed and earlier.kind is Structure.COMMUNITY:
        answer = joined(run, others := find_communities(_seeking(run, earlier.kind)))
        if answer.basis is not Basis.COMPONENTS and _resembles(answer, earlier):
            parts = others
    return [_on_the_earlier_rung(part, earlier.ids) for part in parts]


def _resembles(answer: Answer, earlier: Earlier) -> bool:
    """Whether most earlier nodes would keep their ids. Scattered labels can look like a kind."""
    labels = CPU.asarray(answer.labels.values)
    kept = inherited_ids(earlier.ids, labels)[labels] == earlier.ids
    return bool(kept[earlier.ids >= 0].mean() > 1 / 2)


def _seeking(run: Run, kind: Structure) -> Run:
    return replace(run, settings=replace(run.settings, structure=kind))


def _apparent_kind(run: Run, ids: np.ndarray) -> Structure | None:
    """What the earlier clusters are in this graph, by the edges among their nodes, if it is clear.

    Single nodes have no edge inside them, but are no anticommunities.
    """
    search, known = run.candidates.modularity, ids >= 0
    present, numbers = np.unique(ids, return_inverse=True)
    if len(present) > np.count_nonzero(known) / 2:
        return None
    inner, volume, _ = Partition.of(search.level, numbers, len(present)).table.T
    if not known.all():  # the new nodes are the first cluster, and their edges do not count
        backend = search.level.backend
        to_new = backend.neighbour_sums(search.level.links, backend.asarray(~known, np.float64))
        inner, volume = inner[1:], (volume - np.bincount(numbers, CPU.asarray(to_new)))[1:]
    total = volume.sum()
    if abs(excess := inner.sum() * total - volume @ volume) <= thresholds.CLEAR_KIND * total**2:
        return Structure.RANDOM if inner.sum() == total > 0 and known.mean() > 1 / 2 else None
    return Structure.COMMUNITY if excess > 0 else Structure.ANTICOMMUNITY
