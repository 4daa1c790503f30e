"""What a pipeline hands back. Rows are the nodes that have an edge."""

from dataclasses import dataclass
from typing import NamedTuple

from gpumod.backend import Array
from gpumod.choices import Basis, Structure
from gpumod.partition.levels import Partition
from gpumod.partition.search import Search
from gpumod.spectral.solve import Eigenpairs
from gpumod.spectral.verdict import Verdict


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


@dataclass(frozen=True, eq=False)
class Answer:
    start: Labels
    labels: Labels
    basis: Basis
    search: Search | None = None  # which led from the start to the labels
    kind: Structure = Structure.COMMUNITY  # what the clusters are, whatever the verdict says
    # The evidence that the labels needed. A result computes the rest when it is asked for.
    verdict: Verdict | None = None
    solution: Solution | None = None
    converged: bool = True

    @classmethod
    def of(cls, start: Partition, found: Partition, basis: Basis, search: Search) -> "Answer":
        return cls(Labels.of(start), Labels.of(found), basis, search)

    @property
    def objective(self) -> str | None:
        """The field of `Scores` that refinement improved."""
        return self.search.criterion.name if self.search else None
