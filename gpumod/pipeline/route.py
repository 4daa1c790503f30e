"""Which recipe answers a run."""

from dataclasses import replace

from gpumod.choices import Basis, Structure
from gpumod.partition.levels import Partition
from gpumod.partition.merging import merged_down
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.blocks import blocks_of
from gpumod.pipeline.bounds import within_bounds
from gpumod.pipeline.eigen import eigenpairs
from gpumod.pipeline.equal import in_equal_parts
from gpumod.pipeline.given_k import given_k
from gpumod.pipeline.ladder import by_blocks, by_description, by_shapes, ladder, survey
from gpumod.pipeline.paper import by_spectrum, by_verdict
from gpumod.pipeline.parts import Part, by_component, joined
from gpumod.pipeline.planted import planted_fit
from gpumod.pipeline.problem import BY_MODULARITY, Goal, Problem, at_given_scale
from gpumod.pipeline.run import Run
from gpumod.pipeline.scaled import at_scale
from gpumod.pipeline.trail import Outcome
from gpumod.spectral.pairs import Eigenpairs


def cold_parts(run: Run, k: int | None) -> list[Part]:
    """The answer for each part of a graph, the largest first, or one for all of it."""
    settings = run.settings
    if k is not None:
        return [Part(run, with_k(run, k, sought(run)))]
    if settings.scale:
        return within_limits(run, [Part(run, at_scale(run, at_given_scale(settings)))])
    if settings.is_default:
        return within_limits(run, _communities(run))
    return [Part(run, by_verdict(run, run.diagnose().verdict))]


def sought(run: Run) -> Structure:
    structure = run.settings.structure
    return Structure.COMMUNITY if structure is Structure.AUTO else structure


def with_k(run: Run, k: int, kind: Structure, pairs: Eigenpairs | None = None) -> Answer:
    """Given k − 1 eigenpairs, as in a sweep, it solves no more."""
    if run.settings.is_default and kind is Structure.COMMUNITY and k > 1:
        return given_k(run, k, pairs)
    if k == 1 and not run.has_spectrum:
        labels = Labels(run.matrix.backend.xp.zeros(run.matrix.size, "int32"), 1)
        return Answer(labels, replace(BY_MODULARITY, k=1, is_exact=True), Basis.GIVEN)
    return by_spectrum(run, pairs or eigenpairs(run, k - 1, kind), kind)


def solved(run: Run, problem: Problem) -> Answer:
    """The answer to a problem that was chosen earlier, perhaps on another graph."""
    if problem.shares:
        return in_equal_parts(run, problem.shares)
    if problem.k is not None:
        return with_k(run, problem.k, problem.kind)
    if problem.goal is not Goal.DESCRIPTION:
        return at_scale(run, problem)
    if blocks := blocks_of(run):
        return by_blocks(run, blocks)
    seen = survey(run, finest=True)
    return by_description(run, seen, planted_fit(run, seen.passes[0], seen.scale.groups))


def _communities(run: Run) -> list[Part]:
    graph, seen = run.graph, survey(run, finest=True) if run.graph.geometric else None
    if isinstance(shapes := by_shapes(run, seen) if seen else (), Answer):
        return [Part(run, shapes)]
    parts = []
    components = by_component(run)
    for each in components:
        if not each.is_pool and (blocks := blocks_of(each.run)):
            answer = by_blocks(each.run, blocks)
        else:
            answer = ladder(each, seen if seen and each.run is run else survey(each.run))
        kept = each.run if run.has_spectrum else replace(each.run)  # a client drops its levels
        parts.append(Part(kept, answer, each.nodes, each.is_pool))
    parts[0] = parts[0]._replace(answer=parts[0].answer.after(*shapes))
    # Anticommunities are a finding about the whole graph: any small star would pass for a pair.
    # A geometric graph has none, though a few points that are nearly all neighbours look so.
    main, opposed = parts[0].answer, Structure.ANTICOMMUNITY
    may_oppose = main.basis is Basis.COMPONENTS and not graph.geometric
    if may_oppose and (verdict := main.verdict) and verdict.structure is opposed:
        if components[0].share < 1:
            verdict = run.diagnose().verdict
        if verdict.structure is opposed:
            answer = by_verdict(run, verdict).after(*main.lost(Outcome.OPPOSED))
            return [Part(run, answer)]
    return parts


def within_limits(run: Run, parts: list[Part]) -> list[Part]:
    """The same parts if they meet `max_k` and the size bounds, or else one for the whole graph."""
    max_k = run.settings.max_k
    if max_k and sum(part.answer.labels.k for part in parts) > max_k:
        answer, search = joined(parts), run.search(BY_MODULARITY)
        found = merged_down(Partition.of(search.level, *answer.labels), max_k, search.criterion)
        problem = replace(BY_MODULARITY, k=max_k, is_exact=True)
        return [
            Part(run, run.answer("merged", found, found, problem, Basis.MAX_K).overruling(answer))
        ]
    bounded = run.settings.is_bounded and within_bounds(run, joined(parts))
    return [Part(run, bounded)] if bounded else parts
