"""The shape of nested communities. It is small beside the graph, so it stays on the host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The parent of a top-level community, the leaf of a node with no place, or an id not yet given.
NONE = -1


@dataclass(frozen=True, eq=False)
class Forest:
    """Communities are numbered by their place in these arrays, which is not their id."""

    parents: np.ndarray  # of each community
    ids: np.ndarray  # of each community
    leaves: np.ndarray  # of each node

    @classmethod
    def flat(cls, labels: np.ndarray) -> Forest:
        """Each of the clusters 0..k − 1 as a top-level leaf."""
        count = int(labels.max()) + 1
        return cls(np.full(count, NONE), np.full(count, NONE), labels.astype(np.int64))

    @property
    def count(self) -> int:
        return len(self.parents)

    @cached_property
    def children(self) -> np.ndarray:
        """How many each community has."""
        return np.bincount(self.parents[self.parents != NONE], minlength=self.count)

    @cached_property
    def depths(self) -> np.ndarray:
        depths = np.zeros(self.count, np.int64)
        for below, _ in self.ancestry(self.parents):
            depths[below] += 1
        return depths

    @cached_property
    def roots(self) -> np.ndarray:
        """The top-level community of each community."""
        return self.nearest(self.parents == NONE)

    @cached_property
    def sizes(self) -> np.ndarray:
        own = np.bincount(self.leaves[self.leaves != NONE], minlength=self.count)
        return self.gathered(own, np.add)

    def ancestry(self, starts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Climb from some communities. Each step yields who is still climbing, and where it is."""
        climbers = np.flatnonzero(starts != NONE)
        reached = starts[climbers]
        while len(climbers):
            yield climbers, reached
            reached = self.parents[reached]
            climbers = climbers[reached != NONE]
            reached = reached[reached != NONE]

    def nearest(self, marked: np.ndarray) -> np.ndarray:
        """Each community if it is marked, or else its nearest marked ancestor, or NONE."""
        found = np.full(self.count, NONE)
        for climbers, reached in self.ancestry(np.arange(self.count)):
            arrived = marked[reached] & (found[climbers] == NONE)
            found[climbers[arrived]] = reached[arrived]
        return found

    def gathered(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """Each community's value, combined with those of all its descendants."""
        totals = values.copy()
        for below, above in self.ancestry(self.parents):
            combine.at(totals, above, values[below])
        return totals

    def extended(self, parents: np.ndarray) -> Forest:
        """With a new, empty community under each of these parents, and arrays of its own."""
        ids = np.r_[self.ids, np.full(len(parents), NONE)]
        return Forest(np.r_[self.parents, parents], ids, self.leaves.copy())

    def selected(self, kept: np.ndarray) -> Forest:
        """Only these communities, in this order. No other may be a parent or hold a node."""
        places = np.full(self.count + 1, NONE)  # the last one takes NONE to itself
        places[kept] = np.arange(len(kept))
        return Forest(places[self.parents[kept]], self.ids[kept], places[self.leaves])

    def tidied(self) -> Forest:
        """Without the empty communities, and with each only child merged into its parent."""
        filled = self.selected(np.flatnonzero(self.sizes))
        stays = (filled.parents == NONE) | (filled.children[filled.parents] > 1)
        heirs = np.r_[filled.nearest(stays), NONE]
        merged = Forest(heirs[filled.parents], filled.ids, heirs[filled.leaves])
        return merged.selected(np.flatnonzero(stays))


def best_of_each(keys: np.ndarray, *merits: np.ndarray) -> np.ndarray:
    """Where each distinct key has its highest merit. Later merits break ties, and then order."""
    order = np.lexsort([*(-merit for merit in reversed(merits)), keys])
    is_first = np.diff(keys[order], prepend=NONE - 1) != 0
    return order[is_first]


def owners_of(groups: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each of the groups 0..k − 1, the owner that all its items have."""
    found = np.full(int(groups.max(initial=NONE)) + 1, NONE)
    found[groups] = owners
    return found
