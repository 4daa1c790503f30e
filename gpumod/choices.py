"""The choices that users name. Each member is equal to its name as a string."""

from enum import StrEnum


class _Choice(StrEnum):
    def __repr__(self) -> str:
        return repr(self.value)


class Method(_Choice):
    REGULARIZED = "regularized"
    NORMALIZED = "normalized"
    BALANCED = "balanced"


class Structure(_Choice):
    """What is looked for, or what a verdict finds."""

    AUTO = "auto"
    COMMUNITY = "community"
    ANTICOMMUNITY = "anticommunity"
    BLOCKS = "blocks"
    MIXED = "mixed"
    RANDOM = "random"

    @property
    def sign(self) -> int:
        """The side of zero where its eigenvalues lie, or 0 for both."""
        if self is Structure.BLOCKS:
            return 0
        return -1 if self is Structure.ANTICOMMUNITY else 1


SOUGHT = (Structure.AUTO, Structure.COMMUNITY, Structure.ANTICOMMUNITY, Structure.BLOCKS)


class Basis(_Choice):
    """What decided the number of clusters. Only a gap says that the graph has just so many."""

    GIVEN = "given"  # the user's k
    RESOLUTION = "resolution"  # the user's γ
    DENSITY = "density"  # the user's least mean weight between members
    MAX_K = "max_k"  # there were more, and they were merged down
    BOUNDS = "bounds"  # some clusters were split or joined to meet min_size and max_size
    INIT = "init"  # an earlier partition
    LABELS = "labels"  # a partition that was given to `from_labels`, and left as it was
    GAP = "gap"  # in the spectrum or in the hierarchy
    DESCRIPTION = "description"  # the shortest, with only noise between its clusters
    MODULARITY = "modularity"  # there is structure at every scale, and this is Q's
    COUNT = "count"  # of the eigenvalues outside the noise
    COMPONENTS = "components"  # nothing but the connected components shows


class WarmStep(_Choice):
    """Which step of a warm start answered. Each changes more of the earlier labels."""

    MOVES = "moves"  # single nodes moved, for a clear gain
    CYCLES = "cycles"  # whole groups moved too
    COLD = "cold"  # the cold answer itself, with the earlier ids matched to it
