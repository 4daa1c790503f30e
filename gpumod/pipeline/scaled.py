"""Clusters at a scale that the user has set, by a resolution or by a density."""

from dataclasses import replace

from gpumod.backend.randomness import Step
from gpumod.choices import Basis
from gpumod.partition.consensus import consensus, passes
from gpumod.partition.objectives import Potts
from gpumod.pipeline.answer import Answer
from gpumod.pipeline.ladder import by_modularity
from gpumod.pipeline.problem import Goal, Problem
from gpumod.pipeline.run import Run

# The Potts model's clusters are small and many, so a pass leaves more for V-cycles to find.
_CYCLE_GAIN = 0.015


def at_scale(run: Run, problem: Problem) -> Answer:
    return _by_potts(run, problem) if problem.goal is Goal.POTTS else by_modularity(run, problem)


def _by_potts(run: Run, problem: Problem) -> Answer:
    """Merging is surer than splitting, so V-cycles start from the clusters of twice the density."""
    effort = replace(run.context.effort, cycle_gain=_CYCLE_GAIN)
    search = replace(run.search(problem), context=replace(run.context, effort=effort))
    potts = search.criterion
    assert isinstance(potts, Potts)
    finer, rng = replace(potts, resolution=2 * potts.resolution), run.rng(Step.PASS)
    with run.phases.phase("bottom-up"):
        found = passes(search.level, finer, effort.passes, rng)
        if effort.all_starts:
            found += passes(search.level, potts, effort.passes, rng)
    with run.phases.phase("refine"):
        best = search.cycles(consensus(found, potts, run.rng(Step.CONSENSUS)), free=True)
    return run.answer("potts", found[0], best, problem, Basis.DENSITY)
