"""The default with no k, on one large component or on all the small ones.

Modularity's answer stands if the graph has clusters at every scale. Otherwise the description or
the spectrum proposes another, which stands unless it hides clusters that modularity shows.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from gpumod.backend.contract.moves import SIZE
from gpumod.backend.randomness import Step
from gpumod.choices import Basis, Structure
from gpumod.partition.components import pieces
from gpumod.partition.consensus import (
    agreement,
    consensus,
    overlay,
    passes,
    refined_copies,
    regrouped,
)
from gpumod.partition.levels import Partition, level_of, repeated
from gpumod.partition.multilevel import coarsen
from gpumod.partition.objectives import modularity
from gpumod.partition.scales import Scale, scale_at, scale_of, shapes_at_a_gap
from gpumod.partition.starts import is_mostly_sizeable
from gpumod.partition.tree import Leaves
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.blocks import Blocks
from gpumod.pipeline.eigen import Need, eigenpairs, spectral_clusters
from gpumod.pipeline.parts import Component
from gpumod.pipeline.planted import accounts_for, following_heavy_edges, misfit, planted_fit, saves
from gpumod.pipeline.problem import (
    BY_COMPONENTS,
    BY_DESCRIPTION,
    BY_MODULARITY,
    BY_PENALTY,
    Problem,
    Weights,
)
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate, Outcome
from gpumod.verdict import Diagnosis

_NO_COMMUNITIES = (Structure.RANDOM, Structure.ANTICOMMUNITY)


class Survey(NamedTuple):
    passes: list[Partition]  # independent ones, on Q
    scale: Scale


def survey(run: Run, finest: bool = False) -> Survey:
    """Unless the `finest` groups are asked for, those of a nested graph may be coarser."""
    by_q, by_length = run.search(BY_MODULARITY), run.search(BY_DESCRIPTION)
    with run.phases.phase("bottom-up"):
        rng, copies = run.rng(Step.PASS), repeated(by_q.level, run.context.effort.passes)
        levels = coarsen(copies, by_q.criterion, rng)
        found = refined_copies(by_q.level, levels, by_q.modularity, rng)
        scale = scale_at(levels, 1, by_length) if finest else scale_of(levels, by_length)
    return Survey(found, scale)


def ladder(component: Component, seen: Survey) -> Answer:
    """Modularity's resolution is that of the whole graph, as in Leiden."""
    run, _, share, is_pool = component
    thresholds, by_length = run.thresholds, run.search(BY_DESCRIPTION)
    plain, (groups, nats, is_nested) = replace(BY_MODULARITY, resolution=share), seen.scale
    if is_nested:
        nested = Candidate.of("description", groups, by_length, Outcome.NESTED, nats)
        answer = by_modularity(run, plain, seen.passes).after(nested)
        is_near = nats < thresholds.clearly_nested * thresholds.noise_nats
        return replace(answer, rival=BY_DESCRIPTION if is_near else None)

    diagnose = cache(run.diagnose)
    if _is_faint(component, seen) and diagnose().verdict.structure in _NO_COMMUNITIES:
        fit = seen.passes[0]
    else:
        fit = planted_fit(run, seen.passes[0], groups)
    if not (fault := misfit(run, fit)):
        other = by_description(run, seen, fit)
    else:
        unfit = Candidate.of("description", fit, by_length, *fault)
        if is_pool or not run.has_spectrum:  # a pool's would only count its components
            other = (
                by_description(run, seen, fit)
                if saves(run, fit) and (is_pool or is_mostly_sizeable(fit, thresholds))
                else by_modularity(run, plain, seen.passes).after(unfit)
            )
        else:
            other = _by_verdict(run, diagnose(), seen, fit, plain, unfit)
    if other.problem == plain:
        return other

    cuts = _erased(run, other, seen, share, thresholds.hidden_modularity)
    if _hides(cuts, thresholds.agreement):
        lost = other.lost(Outcome.HIDES_CLUSTERS, cuts.figure)
        answer = by_modularity(run, plain, seen.passes).after(*lost)
        is_near = other.problem == BY_DESCRIPTION and not _hides(cuts, thresholds.clear_agreement)
        return replace(answer, verdict=other.verdict, rival=BY_DESCRIPTION if is_near else None)
    is_near = nats >= thresholds.nearly_nested * thresholds.noise_nats
    return replace(other.after(cuts), rival=plain if is_near else None)


def _is_faint(component: Component, seen: Survey) -> bool:
    """Whether moves have found so little in a large graph that the verdict precedes V-cycles."""
    run = component.run
    if component.is_pool or not run.has_spectrum or run.context.effort.all_starts:
        return False
    return not (saves(run, seen.passes[0]) or saves(run, seen.scale.groups))


def _erased(run: Run, answer: Answer, seen: Survey, share: float, margin: float) -> Candidate:
    """Modularity's candidate, with what is known of the cuts that this answer erases."""
    search = run.search(replace(BY_MODULARITY, resolution=share))
    first, found = search.best(seen.passes), Partition.of(search.level, *answer.labels)
    gain = search.value(first) - search.value(found)
    if gain <= margin:
        return Candidate.of("modularity", first, search, Outcome.ADDS_LITTLE, gain)
    several, level = seen.passes, search.level
    # Random weights would pin the same cuts in every pass. But weights are all that a dense matrix
    # has, and in a geometric graph they follow the edges.
    if level.links.weights is not None and not (run.matrix.is_dense or run.graph.geometric):
        several, level = [], level_of(level.links.reweighted(None))
    with run.phases.phase("bottom-up"):
        if more := max(2, run.context.effort.passes) - len(several):
            several = several + passes(
                level, modularity(level.total), more, run.rng(Step.CONSENSUS)
            )
        return Candidate.of(
            "modularity", first, search, Outcome.CUTS_NOISE, agreement(several, found)
        )


def by_shapes(run: Run, seen: Survey) -> Answer | tuple[Candidate, ...]:
    """The shapes of a geometric graph that a gap sets apart, or else the trail of that attempt."""
    thresholds, fit = run.thresholds, planted_fit(run, seen.passes[0], seen.scale.groups)
    if not (shapes := shapes_at_a_gap(Leaves(fit), run.weigh(Weights.COUNTS).edges, thresholds)):
        return ()
    with run.phases.phase("refine"):
        found = run.search(BY_DESCRIPTION).moves(shapes)
    answer = run.answer("shapes", shapes, found, replace(BY_DESCRIPTION, k=found.k), Basis.GAP)
    cuts = _erased(run, answer, seen, 1.0, thresholds.hidden_in_shapes)
    if _hides(cuts, _bar_for_shapes(run, found)):
        return answer.lost(Outcome.HIDES_CLUSTERS, cuts.figure)
    return answer.after(cuts)


def _bar_for_shapes(run: Run, found: Partition) -> float:
    """Rings and sheets, whose cuts recur by symmetry, are met in few dimensions."""
    thresholds = run.thresholds
    if found.table[:, SIZE].max() <= thresholds.giant * found.level.size:
        return thresholds.agreement_in_shapes
    if (run.graph.dimensions or 0) > thresholds.shape_dimensions:
        return thresholds.agreement
    return thresholds.agreement_in_a_giant


def _hides(cuts: Candidate, bar: float) -> bool:
    return cuts.outcome is Outcome.CUTS_NOISE and (cuts.figure or 0) >= bar


def by_modularity(run: Run, problem: Problem, found: list[Partition] | None = None) -> Answer:
    """The consensus of passes. Those at hand are at resolution 1, whatever the problem's is."""
    search, count = run.search(problem), run.context.effort.passes
    objective, rng = (
        replace(search.modularity, resolution=problem.resolution),
        run.rng(Step.CONSENSUS),
    )
    if found and problem.resolution != 1:
        with run.phases.phase("refine"):
            cores = overlay(*found)
            best = regrouped(cores.level, cores.labels, cores.k, objective, count, rng)
    else:
        with run.phases.phase("bottom-up"):
            found = found or passes(search.level, objective, count, run.rng(Step.PASS))
        with run.phases.phase("refine"):
            best = consensus(found, objective, rng)
    basis = Basis.RESOLUTION if problem.weights is Weights.GIVEN else Basis.MODULARITY
    return run.answer("modularity", found[0], best, problem, basis)


def by_description(run: Run, seen: Survey, fit: Partition) -> Answer:
    found = following_heavy_edges(run, fit)
    return run.answer("description", seen.passes[0], found, BY_DESCRIPTION, Basis.DESCRIPTION)


def by_blocks(run: Run, blocks: Blocks) -> Answer:
    found = following_heavy_edges(run, blocks.found)
    answer = run.answer("k-means", blocks.start, found, BY_DESCRIPTION, Basis.DESCRIPTION)
    return replace(answer, verdict=blocks.verdict)


def _by_verdict(
    run: Run, diagnosis: Diagnosis, seen: Survey, fit: Partition, plain: Problem, unfit: Candidate
) -> Answer:
    """Where moves have found too little, the spectrum says what there is to find."""
    verdict = diagnosis.verdict
    if verdict.structure in _NO_COMMUNITIES:
        level = run.level(Weights.CAPPED)
        found = pieces(Partition.of(level, np.zeros(level.size, np.int32), 1))
        trail = unfit, Candidate.of("components", found, run.search(BY_MODULARITY))
        answer = Answer(Labels.of(found), BY_COMPONENTS, Basis.COMPONENTS, trail)
    elif verdict.saturated:
        answer = by_modularity(run, plain, seen.passes).after(unfit)
    elif accounts_for(run, fit, verdict):
        answer = by_description(run, seen, fit)
    else:
        answer = _by_count(run, diagnosis).after(unfit)
    return replace(answer, verdict=verdict)


def _by_count(run: Run, diagnosis: Diagnosis) -> Answer:
    """The description may undo a start that saves no nats, so then Q_τ is tried as well."""
    k = diagnosis.verdict.k
    by_q = run.search(BY_MODULARITY)
    need = Need.ROUGH if k > run.context.effort.columns else Need.START
    pairs = eigenpairs(run, k - 1, need=need, start=diagnosis.vectors)
    labels, solution = spectral_clusters(run, pairs, free=True)
    start = Partition.of(by_q.level, *labels)
    with run.phases.phase("refine"):
        problems = [BY_DESCRIPTION] if saves(run, start) else [BY_PENALTY, BY_DESCRIPTION]
        ends = {problem: run.search(problem).moves(start) for problem in problems}
    problem = max(ends, key=lambda problem: by_q.value(ends[problem]))
    answer = run.answer("k-means", start, ends[problem], replace(problem, k=start.k), Basis.COUNT)
    describes = answer.labels.k == k and pairs.settled and pairs.tol == run.settings.tol
    return replace(answer, solution=solution if describes else None, converged=pairs.meets_tol)
