"""What the verdict decided, and on what grounds."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from gpumod.choices import Structure
from gpumod.spectral.counting import Count


class Shape(Enum):
    CLIQUES = auto()
    MULTIPARTITE = auto()
    EVEN_COMPONENTS = auto()


class PureCase(NamedTuple):
    """A graph whose structure is recognised directly, since it has no noise."""

    shape: Shape
    k: int


@dataclass(frozen=True, eq=False)
class Finding:
    structure: Structure
    top: Count
    bottom: Count  # with its signs turned
    outliers: tuple[int, int]  # eigenvalues above and below the noise; at least, if saturated
    hub_outliers: int  # how many of those only set hubs apart
    k: int = 1
    saturated: bool = False
    borderline: bool = False
    gap_after: int | None = None  # the eigenvalue, if a clear gap there overruled the count
    absent: Structure | None = None  # the structure sought, if only the other end shows any
    hubs: int = 0  # nodes whose links were left out of the count
    pure: PureCase | None = None
