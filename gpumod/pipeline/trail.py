"""The record of a decision: each candidate, its score, and why it lost."""

from dataclasses import dataclass
from enum import StrEnum, auto

from gpumod.backend.contract.moves import SIZE
from gpumod.partition.levels import Partition
from gpumod.partition.search import Search


class Outcome(StrEnum):
    CHOSEN = auto()
    NESTED = auto()
    SAVES_NOTHING = auto()
    GIANT = auto()
    HIDES_CLUSTERS = auto()
    CUTS_NOISE = auto()
    ADDS_LITTLE = auto()
    OUTSCORED = auto()
    OPPOSED = auto()
    OVERRULED = auto()


@dataclass(frozen=True)
class Candidate:
    """A partition that a run weighed.

    Attributes:
        name: How it was found.
        nodes, k: The nodes of the components that it divides, and its number of clusters.
        criterion, score: A field of `Scores`, and its value on the weights that the search had.
        outcome, figure: It was "chosen", or else it lost for one of these reasons.

            - "nested": Its clusters form clusters of their own, which saves `figure` nats a link.
            - "saves_nothing": It does not shorten the description length.
            - "giant": It only peels a few groups off a cluster with this share of the nodes.
            - "hides_clusters": It pools clusters on which passes agree, to this index.
            - "cuts_noise": Passes agree on the cuts that it adds only to this index.
            - "adds_little": Its further cuts add only this to Q.
            - "outscored": Another start ended with a higher score.
            - "opposed": The verdict found anticommunities.
            - "overruled": `max_k`, a size bound or `init` changed it.
    """

    name: str
    nodes: int
    k: int
    criterion: str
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
