"""The record of a decision: each candidate, its score, and why it lost."""

from dataclasses import dataclass
from enum import StrEnum, auto

from gpumod.backend.contract.moves import SIZE
from gpumod.partition.levels import Partition
from gpumod.partition.search import Search


class Outcome(StrEnum):
    CHOSEN = auto()
    NESTED = auto()  # its figure is the nats that grouping its clusters saves on a link
    SAVES_NOTHING = auto()
    GIANT = auto()  # its figure is the largest cluster's share of the nodes
    HIDES_CLUSTERS = auto()  # its figure is the passes' agreement on the cuts that it erases
    CUTS_NOISE = auto()  # its figure is the same, on the cuts that it adds
    ADDS_LITTLE = auto()  # its figure is what those cuts add to Q
    OUTSCORED = auto()
    OPPOSED = auto()  # the verdict found anticommunities
    OVERRULED = auto()  # by a limit that the user set, or by earlier labels


@dataclass(frozen=True)
class Candidate:
    name: str
    nodes: int  # of the components that it divides
    k: int
    criterion: str  # a field of `Scores`, though on the weights that the search had
    score: float
    outcome: Outcome
    figure: float | None = None

    @classmethod
    def of(
        cls,
        name: str,
        found: Partition,
        search: Search,
        outcome: Outcome = Outcome.CHOSEN,
        figure: float | None = None,
    ) -> "Candidate":
        nodes, score = int(found.table[:, SIZE].sum()), search.value(found)
        return cls(name, nodes, found.k, search.criterion.name, score, outcome, figure)
