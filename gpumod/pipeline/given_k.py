"""The default with k given: of a few starts, the one that ends with the shortest description."""

from dataclasses import replace

from gpumod.choices import Basis
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import Coarsening, bottom_up, coarsen, refined_top
from gpumod.partition.scales import scale_of
from gpumod.partition.search import Search
from gpumod.partition.starts import count_sizeable, grouped, is_mostly_sizeable, own_clusters
from gpumod.partition.tree import Leaves
from gpumod.pipeline.answer import Answer, Solution
from gpumod.pipeline.eigen import eigenpairs, eigenpairs_at_gap, spectral_clusters
from gpumod.pipeline.parts import by_component
from gpumod.pipeline.planted import accounts_for, following_heavy_edges, misfit, planted_fit, saves
from gpumod.pipeline.problem import (
    BY_DESCRIPTION,
    BY_MODULARITY,
    BY_PENALTY,
    BY_WEIGHED_DESCRIPTION,
    Goal,
    Problem,
    Weights,
)
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate, Outcome
from gpumod.runtime.randomness import Step
from gpumod.spectral.solve import NARROW_BLOCK, WIDE_BLOCK, Eigenpairs

# The level on which the clusters are decided has at least this many nodes for each.
_NODES_A_CLUSTER = 10

Named = dict[str, Partition]


def given_k(run: Run, k: int, pairs: Eigenpairs | None = None) -> Answer:
    """Exactly k communities. Given k − 1 eigenpairs, as in a sweep, it solves no more."""
    if not (pairs := pairs or _solve_if_it_pays(run, k)):
        return _from_a_pass(run, k, {})
    spectral, solution = _from_spectrum(run, pairs)
    is_even = count_sizeable(spectral["k-means"], k, run.thresholds) == k
    if is_even and pairs.gap > run.thresholds.clear_gap:
        answer = _by_moves(run, BY_DESCRIPTION, spectral)
    else:
        answer = _from_a_pass(run, k, spectral)
    is_rough = pairs.tol != run.settings.tol and pairs.converged
    return replace(answer, solution=None if is_rough else solution, converged=pairs.converged)


def _from_spectrum(run: Run, pairs: Eigenpairs) -> tuple[Named, Solution]:
    labels, solution = spectral_clusters(run, pairs)
    return {"k-means": Partition.of(run.level(Weights.COUNTS), *labels)}, solution


def _solve_if_it_pays(run: Run, k: int) -> Eigenpairs | None:
    """At a gap, k-means settles the matter. Elsewhere it gives one more start, if that is cheap."""
    if not run.has_spectrum:
        return None
    if k <= NARROW_BLOCK and (pairs := eigenpairs_at_gap(run, k - 1)):
        return pairs
    return eigenpairs(run, k - 1, rough=True) if _is_cheap(run, k) else None


def _is_cheap(run: Run, k: int) -> bool:
    """Each column costs a pass over the entries, and one over all the columns."""
    return k * (1 + k * run.matrix.size / run.matrix.entries) <= run.context.effort.start_columns


def _survey(run: Run) -> Coarsening | tuple[Partition, Partition]:
    """A pass's levels if the graph is nested, or else that pass's clusters and the planted fit."""
    by_q, rng = run.search(BY_MODULARITY), run.rng(Step.PASS)
    with run.phases.phase("bottom-up"):
        levels = coarsen(by_q.level, by_q.criterion, rng)
        groups, _, is_nested = scale_of(levels, run.search(BY_DESCRIPTION))
        if is_nested:
            return levels
        first = refined_top(levels, by_q.criterion, rng)
        del levels
    return first, planted_fit(run, first, groups)


def _from_a_pass(run: Run, k: int, spectral: Named) -> Answer:
    """A graph with clusters at every scale is decided on a coarse level, and any other as it is."""
    seen, effort, rng = run.once("survey", _survey, run), run.context.effort, run.rng(Step.PASS)
    with run.phases.phase("refine"):
        if is_nested := isinstance(seen, Coarsening):
            least = max(effort.coarse_nodes, _NODES_A_CLUSTER * k)
            lower, upper = seen.split(least + seen.levels[-1].size)  # which counts every stray
            first = refined_top(upper, run.search(BY_MODULARITY).criterion, rng)
            # It has evidence to spare, so its weights can count in full.
            top = run.search(problem := BY_WEIGHED_DESCRIPTION).on(first.level)
            fine = bottom_up(top.level, top.criterion, rng)
        else:
            (first, fine), top = seen, run.search(problem := BY_DESCRIPTION)
            lower = Coarsening([top.level], [], [None])
        leaves, are_planted = Leaves(fine if fine.k >= k else first), not is_nested and fine.k >= k
        if own := own_clusters(leaves, k, run.thresholds, are_planted, run.graph.geometric):
            return _by_moves(run, BY_DESCRIPTION, {"own clusters": lower.prolonged(own)})
        is_faint = not is_nested and misfit(run, fine)
        if is_faint and not spectral and k <= WIDE_BLOCK and run.has_spectrum:
            spectral = _from_spectrum(run, eigenpairs(run, k - 1, rough=True))[0]

        # Where a solve was cheap, so are V-cycles from every start. The fit has had its own.
        starts = grouped(top, first, leaves, k)
        if not run.has_spectrum and ((is_faint and k <= WIDE_BLOCK) or _is_cheap(run, k)):
            start = lower.prolonged(next(iter(starts.values())))  # in place of k-means
            spectral = {"cycles on Q": run.search(BY_MODULARITY).cycles(start)}
        search, is_thorough = run.search(problem), effort.all_starts and bool(spectral)
        tried = {name: top.moves(start) for name, start in starts.items()}
        names = sorted(tried, key=lambda name: -top.value(tried[name]))[
            : None if is_thorough else 1
        ]
        ends = {name: tried.pop(name) for name in names}
        if is_nested or effort.all_starts:
            ends = {
                name: lower.refined(top.cycles(x), search.criterion, rng)
                for name, x in ends.items()
            }
        for name, start in spectral.items():
            ends[name] = search.cycles(search.moves(start)) if is_thorough else search.moves(start)
        starts = {name: lower.prolonged(each) for name, each in starts.items()} | spectral

        best, lost = search.best(ends.values()), _outscored(tried, top)
        fault = misfit(run, best)
        if not fault or (saves(run, best) and not (is_faint and _only_peels(run, best, fine))):
            return _best_of(run, problem, starts, ends).after(*lost)
        lost += [Candidate.of(name, x, search, *fault) for name, x in ends.items()]
        return _by_moves(run, BY_PENALTY, starts).after(*lost)


def _outscored(ends: Named, search: Search) -> list[Candidate]:
    return [Candidate.of(name, each, search, Outcome.OUTSCORED) for name, each in ends.items()]


def _only_peels(run: Run, found: Partition, fit: Partition) -> bool:
    """Whether it takes a few groups off one giant cluster, in which the spectrum shows more."""
    if is_mostly_sizeable(found, run.thresholds):
        return False
    if not run.has_spectrum:
        return True
    main = by_component(run)[0].run  # a dense stray would drown the count
    fit = run.search(BY_DESCRIPTION).best([fit, found])
    return not (saves(run, fit) and accounts_for(run, fit, main.diagnose().verdict))


def _by_moves(run: Run, problem: Problem, starts: Named) -> Answer:
    with run.phases.phase("refine"):
        ends = {name: run.search(problem).moves(start) for name, start in starts.items()}
        return _best_of(run, problem, starts, ends)


def _best_of(run: Run, problem: Problem, starts: Named, ends: Named) -> Answer:
    search, is_muted = run.search(problem), problem == BY_DESCRIPTION
    problem = replace(problem, k=next(iter(ends.values())).k, is_exact=True)
    for name, found in ends.items():
        found = following_heavy_edges(run, found) if is_muted else found
        ends[name] = run.finished(found, problem, search)
    # Q_τ keeps a faint cluster together, but as a judge it would favour whiskers.
    judge = run.search(BY_MODULARITY) if problem.goal is Goal.PENALIZED else search
    name = max(ends, key=lambda name: judge.value(ends[name]))
    answer = run.answer(name, starts[name], ends.pop(name), problem, Basis.GIVEN)
    return answer.after(*_outscored(ends, judge))
