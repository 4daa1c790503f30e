"""The paper's recipe: solve, embed, k-means, and perhaps moves on the method's own objective.

The default follows it too for anticommunities and general blocks, and when it may not refine.
"""

from dataclasses import replace

from gpumod.choices import Basis, Method, Structure
from gpumod.partition import objectives
from gpumod.partition.levels import Partition
from gpumod.partition.search import Search
from gpumod.partition.thin_cut import thin_cut
from gpumod.pipeline import thresholds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.run import Run
from gpumod.runtime.randomness import Step
from gpumod.spectral.solve import Eigenpairs
from gpumod.spectral.verdict import Verdict


def by_spectrum(run: Run, pairs: Eigenpairs, kind: Structure, free: bool = False) -> Answer:
    """One cluster more than there are pairs. Unless k is `free`, none is lost."""
    labels, solution = run.kmeans(pairs, kind, free)
    answer = Answer(labels, labels, Basis.GIVEN, kind=kind, solution=solution)
    if not run.settings.refine or labels.k == 1:
        return answer
    with run.phases.phase("refine"):
        search = _search(run, kind, pairs.gap)
        start = Partition.of(search.level, *labels)
        ends = [search.cycles(search.moves(start))]
        if run.settings.method is Method.NORMALIZED and kind.sign > 0:
            tiny, rng = run.tiny(labels.k), run.rng(Step.PASS)
            ends += [thin_cut(search.level, labels.k, tiny, rng) for _ in range(run.effort.cycles)]
        return replace(answer, labels=Labels.of(search.best(ends)), search=search)


def by_verdict(run: Run, verdict: Verdict) -> Answer:
    """The kind of structure that the verdict found, in as many clusters as it counted."""
    pairs = run.solve(verdict.k - 1, verdict.structure)
    answer, basis = by_spectrum(run, pairs, verdict.structure, free=True), Basis.COUNT
    if verdict.k > 1 and pairs.gap > thresholds.CLEAR_GAP:
        basis = Basis.GAP
    elif verdict.k == run.settings.max_k and verdict.saturated:
        basis = Basis.MAX_K
    return replace(answer, basis=basis, verdict=verdict)


def _search(run: Run, kind: Structure, gap: float) -> Search:
    search, method = run.search_on(run.solved_matrix), run.settings.method
    objective = search.modularity
    if method is Method.BALANCED:
        objective = objectives.balanced_modularity(search.level.total)
    elif method is Method.NORMALIZED or gap > thresholds.NO_GAP:  # Q would even out their sizes
        objective = objectives.normalized_modularity()
    return search.by(replace(objective, sign=float(kind.sign)))
