"""Clustering a graph again with some of its edges dropped, at the level of an earlier answer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpumod.backend import CPU, Csr
from gpumod.backend.randomness import Step
from gpumod.partition.subgraphs import edge_draws, induced, with_entries
from gpumod.pipeline.answer import Plan
from gpumod.pipeline.bounds import narrowed
from gpumod.pipeline.parts import Part, joined
from gpumod.pipeline.problem import Goal
from gpumod.pipeline.route import solved, within_limits
from gpumod.pipeline.run import Run
from gpumod.runtime.progress import Phases

DROPPED = 0.1  # of the edges


def reruns(run: Run, plans: tuple[Plan, ...], count: int) -> Iterator[np.ndarray]:
    """The labels of each rerun, on the host. Nothing else of one is kept while the next is made.

    Left to itself, a rerun could choose another problem, and firm clusters would seem to fail.
    """
    rng, whole = run.rng(Step.STABILITY), replace(narrowed(run), phases=Phases())
    for number in range(1, count + 1):
        run.phases.note(f"run {number} of {count}")
        context = replace(run.context, seed=rng.seed())
        yield _labels(
            replace(whole, context=context, matrix=thinned(run.matrix, rng.seed())), plans
        )


def _labels(run: Run, plans: tuple[Plan, ...]) -> np.ndarray:
    parts, backend = [], run.matrix.backend
    for nodes, problem in plans:
        part = (
            run
            if nodes is None
            else replace(run, matrix=induced(run.matrix, backend.asarray(nodes)))
        )
        if problem.goal is Goal.POTTS:  # every density has fallen by the share that was dropped
            problem = replace(problem, resolution=(1 - DROPPED) * problem.resolution)
        parts.append(Part(part, solved(part, problem), nodes))
    return CPU.asarray(joined(within_limits(run, parts)).labels.values)


def thinned(matrix: Csr, seed: int) -> Csr:
    """Without a random share of the edges. A node that would lose all of its edges keeps them."""
    keep = edge_draws(matrix, seed) >= DROPPED
    bare = matrix.reweighted(keep.astype(np.float64)).degrees == 0
    keep |= bare[matrix.rows()] | bare[matrix.indices]
    return with_entries(matrix, keep)
