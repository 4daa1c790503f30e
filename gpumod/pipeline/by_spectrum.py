"""The paper's recipe: solve, embed, k-means, and perhaps moves on the method's own objective.

The default follows it too for anticommunities and general blocks, and when it may not refine.
"""

from dataclasses import replace

from gpumod.choices import Basis, Method, Structure
from gpumod.partition import objectives
from gpumod.partition.levels import Partition, finest_level
from gpumod.partition.multilevel import move_nodes
from gpumod.pipeline.answer import Answer, Labels, Refined
from gpumod.pipeline.run import Run
from gpumod.pipeline.search import refined
from gpumod.pipeline.thresholds import CLEAR_GAP, NO_GAP
from gpumod.spectral.solve import Eigenpairs
from gpumod.spectral.verdict import Verdict


def by_spectrum(
    run: Run, pairs: Eigenpairs, structure: Structure, verdict: Verdict | None = None
) -> Answer:
    """One cluster more than there are pairs. A verdict means that the spectrum chose k."""
    start, solution = run.kmeans(pairs, structure, free=verdict is not None)
    found = Refined(start, start)
    if run.settings.refine and start.k > 1:
        with run.phases.phase("refine"):
            found = _refine(run, start, structure, pairs.gap)
    if verdict is None:
        return Answer(found, solution, structure, Basis.GIVEN)
    clear = start.k > 1 and pairs.gap > CLEAR_GAP
    basis = Basis.MAX_K if verdict.k == run.settings.max_k and verdict.saturated else Basis.COUNT
    return Answer(found, solution, structure, Basis.GAP if clear else basis, verdict)


def _refine(run: Run, labels: Labels, structure: Structure, gap: float) -> Refined:
    start = Partition.of(finest_level(run.solved_matrix), *labels)
    method, total, search = run.settings.method, start.level.total, run.search
    if method is Method.BALANCED:
        objective = objectives.balanced_modularity(total)
    elif method is Method.NORMALIZED or gap > NO_GAP:  # Q would even out unequal clusters
        objective = objectives.normalized_modularity()
    else:
        objective = objectives.modularity(total)
    if structure.sign > 0:
        return refined(start, search.cycles(search.moves(start, objective), objective), objective)
    # A node's best anticommunity holds none of its neighbours, and groups are made along edges.
    found = move_nodes(start, replace(objective, sign=-1.0), search.rng, anywhere=True)
    return refined(start, found, objective)
