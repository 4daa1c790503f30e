"""The rule for a pair that is listed in both directions.

Its two directions are one edge if they weigh the same in every such pair. Rows with no weights
must also list every pair both ways, since two messages between friends are not one. Otherwise
the directions add.
"""

from dataclasses import dataclass
from typing import Any

from gpumod.backend.contract.device import Array

# A similarity that was computed in float32, once from each end, differs by less than this share.
_SAME = 1e-6


@dataclass(frozen=True)
class Listing:
    """How some pairs are listed."""

    has_one_way: bool = False
    both_ways: int = 0  # the pairs; where all are, a pair may count again for each repeat
    has_unequal: bool = False

    def __add__(self, other: "Listing") -> "Listing":
        return Listing(
            self.has_one_way or other.has_one_way,
            self.both_ways + other.both_ways,
            self.has_unequal or other.has_unequal,
        )

    def adds(self, weighted: bool) -> bool:
        """Whether the two directions of a pair add up."""
        return self.has_unequal or (self.has_one_way and not weighted)


def mirror_images(xp: Any, keys: Array, sums: Array) -> tuple[Array, Listing]:
    """The places of the keys that repeat the pair before them, and how the pairs are listed.

    The keys ascend and are distinct. The lowest bit of each is its direction.
    """
    images = 1 + xp.flatnonzero(are_mirrored(keys))
    there = sums[images - 1]
    unequal = xp.flatnonzero(abs(sums[images] - there) > _SAME * there)
    return images, Listing(len(keys) > 2 * len(images), len(images), len(unequal) > 0)


def are_mirrored(keys: Array) -> Array:
    """Whether each key and the next differ only in direction."""
    return (keys[1:] ^ keys[:-1]) == 1
