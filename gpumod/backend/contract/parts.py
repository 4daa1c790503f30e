"""The rules by which a cut into parts of bounded size is refined."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gpumod.backend.contract.device import Array

# Offers are ranked by their loss over their size, in buckets of half an octave: from 2⁻⁸ to 2⁸
# times that of a mean edge over a mean node, on both sides of zero. A float64's top 13 bits
# count those half octaves.
BUCKETS, BUCKET_SHIFT, LOWEST_BUCKET = 64, 51, 2 * (1023 - 8)

STAYS = -1  # the target of a node that does not move


@dataclass(frozen=True)
class Refining:
    """The rules of one call of `refine_parts`. Sizes are whole numbers."""

    seed: int  # 64 bits
    least: float  # of a part's size
    most: float
    loss: float  # a node proposes a move that loses up to this share of its weight to its part
    patience: int  # it ends after this many rounds in a row that gain under `settled` of the cut
    settled: float


class Transfer(NamedTuple):
    """One round of rebalancing. Each array has a figure for each part."""

    fills: bool  # whether small parts are filled, or else large ones shed
    need: Array  # what a part should take if it is filled, or else give
    spare: Array  # the most that it may give
    room: Array  # the most that it may take
    lots: Array  # int64: the running sum of `room`, from which a node with no link draws a part
    seed: Any  # 64 bits
    scale: float  # the mean size of a node over the mean weight of an edge
