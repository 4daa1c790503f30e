"""What a search is to raise. A problem names no matrix, so it can be posed on a changed graph."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from gpumod.choices import Structure
from gpumod.partition.sized.shares import Shares
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.settings import Settings


class Goal(StrEnum):
    """Each is named as its field of `Scores`."""

    MODULARITY = "modularity"
    BALANCED = "balanced_modularity"
    NORMALIZED = "normalized_modularity"
    PENALIZED = "penalized_modularity"  # which serves where a graph is too faint to compress
    DESCRIPTION = "nats_saved"
    POTTS = "potts"


class Weights(Enum):
    GIVEN = auto()
    CAPPED = auto()  # for Q and the spectrum
    COUNTS = auto()  # for the description


@dataclass(frozen=True)
class Problem:
    goal: Goal
    weights: Weights
    resolution: float = 1.0  # for the Potts model, the density in the user's weights
    kind: Structure = Structure.COMMUNITY
    k: int | None = None  # unless the goal chooses the number of clusters too
    is_exact: bool = False  # whether the user fixed k, which then outranks connectedness
    bounds: SizeBounds | None = None
    shares: Shares | None = None  # of equal parts, which lower their cut whatever the goal

    @property
    def wants_connected(self) -> bool:
        return self.kind is Structure.COMMUNITY and not self.is_exact

    @property
    def shuns_single_nodes(self) -> bool:
        """The default's own goals would spend a spare cluster on one."""
        return self.is_exact and self.goal in (Goal.DESCRIPTION, Goal.PENALIZED)

    @property
    def wants_dense(self) -> bool:
        """Whether each cluster must be denser than chance, unless the user set their scale."""
        return self.wants_connected and self.weights is not Weights.GIVEN and not self.bounds


def at_given_scale(settings: Settings) -> Problem:
    """The problem that `density` or `resolution` sets."""
    if settings.density is not None:
        return Problem(Goal.POTTS, Weights.GIVEN, settings.density)
    return Problem(Goal.MODULARITY, Weights.GIVEN, settings.resolution or 1.0)


BY_MODULARITY = Problem(Goal.MODULARITY, Weights.CAPPED)
BY_DESCRIPTION = Problem(Goal.DESCRIPTION, Weights.COUNTS)
BY_PENALTY = Problem(Goal.PENALIZED, Weights.CAPPED)
# It would find clusters in random weights, so it never decides how many there are.
BY_WEIGHED_DESCRIPTION = Problem(Goal.DESCRIPTION, Weights.CAPPED)
# With no cost for chance edges, the best connected clusters are the components.
BY_COMPONENTS = Problem(Goal.MODULARITY, Weights.CAPPED, resolution=0.0)
