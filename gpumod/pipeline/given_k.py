"""The default with k given: of a few starts, the one that ends with the shortest description."""

from dataclasses import replace
from typing import NamedTuple

from gpumod.backend.randomness import Step
from gpumod.choices import Basis
from gpumod.partition.levels import Partition
from gpumod.partition.misfits import with_thin_parts_apart
from gpumod.partition.search import Search
from gpumod.partition.singles import with_small_clusters
from gpumod.partition.starts import count_sizeable, grouped, is_mostly_sizeable
from gpumod.pipeline.answer import Answer, Solution
from gpumod.pipeline.blocks import Blocks, are_planted, blocks_of, resists_contraction
from gpumod.pipeline.deciding_level import DecidingLevel, from_a_pass, from_blocks
from gpumod.pipeline.eigen import Need, eigenpairs, eigenpairs_at_gap, spectral_clusters
from gpumod.pipeline.parts import by_component
from gpumod.pipeline.planted import accounts_for, following_heavy_edges, misfit, saves
from gpumod.pipeline.problem import (
    BY_DESCRIPTION,
    BY_MODULARITY,
    BY_PENALTY,
    Goal,
    Problem,
    Weights,
)
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate, Outcome
from gpumod.spectral.pairs import Eigenpairs
from gpumod.spectral.solve import NARROW_BLOCK, WIDE_BLOCK

Named = dict[str, Partition]


class _Contest(NamedTuple):
    """Partitions of the graph's own nodes, by the name of their start."""

    starts: Named
    ends: Named  # of the starts that were refined to the end
    lost: list[Candidate]  # the others


def given_k(run: Run, k: int, pairs: Eigenpairs | None = None) -> Answer:
    """Exactly k communities. Given k − 1 eigenpairs, as in a sweep, it solves no more."""
    pairs = pairs or _solve_if_it_pays(run, k)
    if not pairs:
        return _without_a_gap(run, k, {})
    spectral, solution = _from_spectrum(run, pairs)
    answer = _at_a_gap(run, pairs, spectral) or _without_a_gap(run, k, spectral)
    if pairs.meets_tol and not (pairs.settled and pairs.tol == run.settings.tol):
        return answer  # they served as a start, but are no evidence
    return replace(answer, solution=solution, converged=pairs.meets_tol)


def around_blocks(run: Run, k: int, blocks: Blocks) -> Answer:
    """The planted blocks themselves, or some of them merged, or with small groups split off."""
    if k < blocks.found.k:
        return _merged_blocks(run, k, blocks)
    with run.phases.phase("refine"):
        search = run.search(BY_DESCRIPTION)
        found = with_small_clusters(blocks.found, k, search, run.rng(Step.SPLITTING))
    if found.k < k:
        return _from_a_pass(run, k, {})
    if k > blocks.found.k:
        return _best_of(run, BY_DESCRIPTION, {"split blocks": found}, {"split blocks": found})
    answer = _best_of(run, BY_DESCRIPTION, {"k-means": blocks.start}, {"k-means": found})
    return replace(answer, is_at_gap=k == blocks.verdict.k)


def _merged_blocks(run: Run, k: int, blocks: Blocks) -> Answer:
    """Those past the spectrum's count may be pieces of a sparse part, which a pass keeps whole."""
    merged = _decided_on(run, from_blocks(run, blocks), k, {})
    if k <= blocks.verdict.k:
        return merged
    start = Partition.of(run.level(Weights.COUNTS), *merged.labels)
    return _from_a_pass(run, k, {"merged blocks": start})


def _solve_if_it_pays(run: Run, k: int) -> Eigenpairs | None:
    """At a gap, k-means settles the matter. Elsewhere it gives one more start, if that is cheap."""
    if not run.has_spectrum:
        return None
    need = Need.ROUGH if resists_contraction(run) else Need.START
    if k <= NARROW_BLOCK and (pairs := eigenpairs_at_gap(run, k - 1, need)):
        return pairs
    return eigenpairs(run, k - 1, need=Need.ROUGH) if _is_cheap(run, k) else None


def _is_cheap(run: Run, k: int) -> bool:
    """Each column costs a pass over the entries, and one over all the columns."""
    return k * (1 + k * run.matrix.size / run.matrix.entries) <= run.context.effort.start_columns


def _from_spectrum(run: Run, pairs: Eigenpairs) -> tuple[Named, Solution]:
    labels, solution = spectral_clusters(run, pairs)
    return {"k-means": Partition.of(run.level(Weights.COUNTS), *labels)}, solution


def _at_a_gap(run: Run, pairs: Eigenpairs, spectral: Named) -> Answer | None:
    """Moves from k-means' clusters, if none is small and the spectrum has a clear gap after them.

    Where a pass would cost much and find less, any gap will do if the clusters prove to be planted.
    """
    start = spectral["k-means"]
    is_clear = pairs.gap > run.thresholds.clear_gap
    is_worth_judging = pairs.gap > run.thresholds.no_gap and resists_contraction(run)
    if count_sizeable(start, start.k, run.thresholds) < start.k:
        return None
    if not (is_clear or is_worth_judging):
        return None
    with run.phases.phase("refine"):
        search = run.search(BY_DESCRIPTION)
        found = search.moves(start)
        if not is_clear and (with_thin_parts_apart(found, search) or not are_planted(run, found)):
            return None
    return replace(_best_of(run, BY_DESCRIPTION, spectral, {"k-means": found}), is_at_gap=True)


def _without_a_gap(run: Run, k: int, spectral: Named) -> Answer:
    blocks = blocks_of(run)
    return around_blocks(run, k, blocks) if blocks else _from_a_pass(run, k, spectral)


def _from_a_pass(run: Run, k: int, spectral: Named) -> Answer:
    return _decided_on(run, from_a_pass(run, k), k, spectral)


def _decided_on(run: Run, level: DecidingLevel, k: int, spectral: Named) -> Answer:
    """Make k clusters on this level in a few ways, refine them, and choose."""
    with run.phases.phase("refine"):
        if own := level.own_clusters(k):
            return _by_moves(run, BY_DESCRIPTION, {"own clusters": own})
        coarse = grouped(level.search, level.first, level.leaves, k)
        spectral = spectral or _further_start(run, level, k, coarse)
        return _chosen(run, level, _refined(run, level, coarse, spectral))


def _further_start(run: Run, level: DecidingLevel, k: int, coarse: Named) -> Named:
    """Where moves have found too little, k-means; and on shards, what takes its place."""
    is_needed = level.faint_fit is not None and k <= WIDE_BLOCK
    if run.has_spectrum and is_needed:
        return _from_spectrum(run, eigenpairs(run, k - 1, need=Need.ROUGH))[0]
    if not run.has_spectrum and (is_needed or _is_cheap(run, k)):
        start = level.lower.prolonged(next(iter(coarse.values())))
        return {"cycles on Q": run.search(BY_MODULARITY).cycles(start)}
    return {}


def _refined(run: Run, level: DecidingLevel, coarse: Named, spectral: Named) -> _Contest:
    """Where a solve was cheap, so are V-cycles from every start. Otherwise the best one goes on."""
    search = run.search(level.problem)
    moved = {name: level.search.moves(start) for name, start in coarse.items()}
    names = sorted(moved, key=lambda name: -level.search.value(moved[name]))
    others = {name: search.moves(start) for name, start in spectral.items()}
    if run.context.effort.all_starts and spectral:
        others = {name: search.cycles(found) for name, found in others.items()}
    else:
        names = names[:1]
    ends = {name: level.uncoarsened(moved.pop(name)) for name in names}
    starts = {name: level.lower.prolonged(start) for name, start in coarse.items()}
    return _Contest(starts | spectral, ends | others, _outscored(moved, level.search))


def _chosen(run: Run, level: DecidingLevel, contest: _Contest) -> Answer:
    """The end with the shortest description or, if that is of no use, the best start by Q_τ."""
    search = run.search(level.problem)
    best = search.best(contest.ends.values())
    fault = misfit(run, best)
    if not fault or (saves(run, best) and not _only_peels(run, best, level.faint_fit)):
        return _best_of(run, level.problem, contest.starts, contest.ends).after(*contest.lost)
    unfit = [Candidate.of(name, found, search, *fault) for name, found in contest.ends.items()]
    return _by_moves(run, BY_PENALTY, contest.starts).after(*contest.lost, *unfit)


def _only_peels(run: Run, found: Partition, faint_fit: Partition | None) -> bool:
    """Whether it takes a few groups off one giant cluster, in which the spectrum shows more."""
    if faint_fit is None or is_mostly_sizeable(found, run.thresholds):
        return False
    if not run.has_spectrum:
        return True
    main = by_component(run)[0].run  # a small, dense component would drown the count
    fit = run.search(BY_DESCRIPTION).best([faint_fit, found])
    return not (saves(run, fit) and accounts_for(run, fit, main.diagnose().verdict))


def _outscored(ends: Named, search: Search) -> list[Candidate]:
    return [Candidate.of(name, each, search, Outcome.OUTSCORED) for name, each in ends.items()]


def _by_moves(run: Run, problem: Problem, starts: Named) -> Answer:
    with run.phases.phase("refine"):
        ends = {name: run.search(problem).moves(start) for name, start in starts.items()}
    return _best_of(run, problem, starts, ends)


def _best_of(run: Run, problem: Problem, starts: Named, ends: Named) -> Answer:
    search = run.search(problem)
    exact = replace(problem, k=next(iter(ends.values())).k, is_exact=True)
    with run.phases.phase("refine"):
        if problem == BY_DESCRIPTION:
            ends = {name: following_heavy_edges(run, found) for name, found in ends.items()}
        ends = {name: run.finished(found, exact, search) for name, found in ends.items()}
        # Q_τ keeps a faint cluster together, but as a judge it would favour whiskers.
        judge = run.search(BY_MODULARITY) if problem.goal is Goal.PENALIZED else search
        name = max(ends, key=lambda name: judge.value(ends[name]))
        answer = run.answer(name, starts[name], ends.pop(name), exact, Basis.GIVEN)
        return answer.after(*_outscored(ends, judge))
