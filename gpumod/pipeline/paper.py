"""The paper's recipe: solve, embed, k-means, and perhaps moves on the method's own objective.

The default follows it too for anticommunities and general blocks, and when it may not refine.
"""

from dataclasses import replace

from gpumod.backend.randomness import Step
from gpumod.choices import Basis, Method, Structure
from gpumod.partition.levels import Partition
from gpumod.partition.thin_cut import thin_cut
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.eigen import eigenpairs, solved_weights, spectral_clusters
from gpumod.pipeline.problem import Goal, Problem
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate
from gpumod.spectral.pairs import Eigenpairs
from gpumod.verdict import Verdict


def by_spectrum(run: Run, pairs: Eigenpairs, kind: Structure, free: bool = False) -> Answer:
    """One cluster more than there are pairs. Unless k is `free`, none is lost."""
    labels, solution = spectral_clusters(run, pairs, kind, free)
    goal = _goal(run, pairs.gap if labels.k > 1 else 0)
    problem = Problem(goal, solved_weights(run), kind=kind, k=labels.k, is_exact=not free)
    answer = Answer(labels, problem, Basis.GIVEN, solution=solution)
    if not run.settings.refine or labels.k == 1:
        return answer
    with run.phases.phase("refine"):
        search = run.search(problem)
        ends = [search.cycles(search.moves(Partition.of(search.level, *labels)))]
        if run.settings.method is Method.NORMALIZED and kind.sign > 0:
            tiny, rng = run.tiny(labels.k), run.rng(Step.PASS)
            tries = range(run.context.effort.cycles)
            ends += [thin_cut(search.level, labels.k, tiny, rng) for _ in tries]
        found = search.best(ends)
        trail = (Candidate.of("k-means" if found is ends[0] else "thin cut", found, search),)
    return replace(answer, labels=Labels.of(found), start=labels, trail=trail)


def by_verdict(run: Run, verdict: Verdict) -> Answer:
    """The kind of structure that the verdict found, in as many clusters as it counted."""
    pairs = eigenpairs(run, verdict.k - 1, verdict.structure)
    answer, basis = by_spectrum(run, pairs, verdict.structure, free=True), Basis.COUNT
    if verdict.k > 1 and pairs.gap > run.thresholds.clear_gap:
        basis = Basis.GAP
    elif verdict.k == run.settings.max_k and verdict.saturated:
        basis = Basis.MAX_K
    return replace(answer, basis=basis, verdict=verdict)


def _goal(run: Run, gap: float) -> Goal:
    if run.settings.method is Method.BALANCED:
        return Goal.BALANCED
    # At a gap, Q would even out the clusters' sizes.
    is_normalized = run.settings.method is Method.NORMALIZED or gap > run.thresholds.no_gap
    return Goal.NORMALIZED if is_normalized else Goal.MODULARITY
