"""What a recipe hands back. Rows are the nodes that have an edge."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import Array
from gpumod.choices import Basis
from gpumod.partition.levels import Partition
from gpumod.partition.sized.shares import Balance
from gpumod.pipeline.problem import Problem
from gpumod.pipeline.trail import Candidate, Outcome
from gpumod.spectral.pairs import Eigenpairs
from gpumod.verdict import Verdict


class Labels(NamedTuple):
    values: Array  # int32, 0..k − 1, on any device
    k: int

    @classmethod
    def of(cls, found: Partition) -> "Labels":
        return cls(found.labels, found.k)


@dataclass(frozen=True, eq=False)
class Solution:
    """The eigenpairs that describe an answer, and the points that they give."""

    pairs: Eigenpairs
    points: Array  # one a node; or, if `contracted`, one a cluster of the answer
    k_variance: float
    contracted: bool = False


class Plan(NamedTuple):
    """The problem that was solved on some whole components, before any limit was applied."""

    nodes: np.ndarray | None  # on the host; None for all
    problem: Problem


@dataclass(frozen=True, eq=False)
class Answer:
    labels: Labels
    problem: Problem
    basis: Basis  # which is only reported
    trail: tuple[Candidate, ...] = ()
    start: Labels | None = None  # of the search, if there was one
    rival: Problem | None = None  # that another seed might have chosen
    plans: tuple[Plan, ...] = ()  # unless they are just its own problem
    # The evidence that the labels needed. A result computes the rest when it is asked for.
    verdict: Verdict | None = None
    solution: Solution | None = None
    converged: bool = True
    is_at_gap: bool = False  # whether a given k is known to lie at a gap in the spectrum
    balance: Balance | None = None  # of equal parts, whose labels have a row for every node

    def after(self, *losers: Candidate) -> "Answer":
        return replace(self, trail=(*losers, *self.trail))

    def lost(self, outcome: Outcome, figure: float | None = None) -> tuple[Candidate, ...]:
        """Its trail, once something else has been chosen."""
        return tuple(
            replace(each, outcome=outcome, figure=figure)
            if each.outcome is Outcome.CHOSEN
            else each
            for each in self.trail
        )

    def overruling(self, earlier: "Answer") -> "Answer":
        """This answer as a change to an earlier one, whose plans it keeps."""
        plans = earlier.plans or (Plan(None, earlier.problem),)
        changed = replace(self, plans=plans, converged=earlier.converged)
        return changed.after(*earlier.lost(Outcome.OVERRULED))
