"""Size bounds: the answer that a run would give without them, changed where it breaks them."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.contract.moves import SIZE
from gpumod.backend.randomness import Step
from gpumod.choices import Basis, Structure
from gpumod.errors import InputError
from gpumod.partition.components import pieces
from gpumod.partition.consensus import consensus, passes
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import v_cycle
from gpumod.partition.search import Search
from gpumod.partition.sized.bounded import BoundedSearch, EvenSearch, Fitter
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import BY_DESCRIPTION, Goal, Problem, Weights
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Candidate


def check_divisible(run: Run) -> None:
    """Refuse bounds that no partition can meet. A component under `min_size` does not count."""
    bounds = _bounds_of(run)
    if not bounds.are_close:
        return
    sizes = np.bincount(CPU.asarray(run.matrix.backend.components(run.matrix)))
    nodes = int(sizes[sizes >= bounds.least].sum())
    if not bounds.can_divide(nodes):
        parts = bounds.fewest_parts(nodes)
        raise InputError(
            f"min_size={bounds.least} and max_size={bounds.most} cannot both be met: {nodes:,} "
            f"nodes are too many for {parts - 1:,} cluster{'s' * (parts != 2)} and too few for "
            f"{parts:,}. Lower min_size to {nodes // parts}, or raise max_size to "
            f"{-(-nodes // (parts - 1))}"
        )


def narrowed(run: Run) -> Run:
    """With bounds, a run seeks only communities: its clusters are to be connected."""
    if not run.settings.is_bounded:
        return run
    return replace(run, settings=replace(run.settings, structure=Structure.COMMUNITY))


def within_bounds(run: Run, answer: Answer) -> Answer | None:
    """None if the answer already meets the run's size bounds."""
    with run.phases.phase("bounds"):
        bounds, problem = _bounds_of(run), answer.problem
        fitter = _fitter(run, replace(problem, bounds=bounds))
        search, objective = fitter.search, fitter.objective
        if bounds.are_met((found := Partition.of(search.level, *answer.labels)).table):
            return None
        is_capped = run.level(problem.weights) is not search.level
        is_split = not bounds.are_close and found.table[:, SIZE].max() > bounds.most
        if is_capped and fitter.chosen_by_q and is_split:
            # The clusters that fit follow the same weights as those that are cut.
            rng = search.rng(Step.CONSENSUS)
            found = consensus([found, *passes(search.level, objective, 1, rng)], objective, rng)
            found = pieces(v_cycle(found, objective, search.rng(Step.CYCLES), free=True))
        found = fitter.fitted(found)
    is_kept = problem == BY_DESCRIPTION or problem.goal is Goal.POTTS
    problem = replace(problem if is_kept else _cutting(run), bounds=bounds)
    trail = (Candidate.of("bounded", found, run.search(problem)),)
    return Answer(Labels.of(found), problem, Basis.BOUNDS, trail, answer.labels).overruling(answer)


def search_near(run: Run, answer: Answer) -> Search:
    """The search on an answer's problem, which keeps to its bounds if it has any."""
    search = run.search(problem := answer.problem)
    if not problem.bounds:
        return search
    if problem.bounds.are_close:
        return EvenSearch(**vars(search), fitter=_fitter(run, problem))
    spare = pieces(Partition.of(search.level, *answer.labels)).k - answer.labels.k
    return BoundedSearch(**vars(search), fitter=_fitter(run, problem), spare_pieces=spare)


def _cutting(run: Run) -> Problem:
    """A forced cut claims no finding, so it spares the user's weights and not the capped ones."""
    return Problem(Goal.MODULARITY, Weights.GIVEN, run.settings.resolution or 1.0)


def _fitter(run: Run, problem: Problem) -> Fitter:
    chosen_by_q = problem.goal is Goal.MODULARITY and problem.resolution > 0
    return Fitter(run.search(_cutting(run)), _bounds_of(run), chosen_by_q)


def _bounds_of(run: Run) -> SizeBounds:
    """A bound that is left out, or is past the number of nodes, is one that every cluster meets."""
    settings, nodes = run.settings, run.matrix.size
    most = settings.max_size if (settings.max_size or nodes) < nodes else None
    return SizeBounds(min(settings.min_size or 1, nodes), most or 2 * nodes)
