"""Cutting groups of nodes into parts of a bounded size, along a depth-first tree.

It is the last resort of the size bounds: it always meets them, and heeds the weights only a little.
The search is sequential, so it runs on the host.
"""

from collections.abc import Iterator

import numpy as np

from gpumod.backend import Csr
from gpumod.partition.sized.sizes import SizeBounds

# Neighbours this near in closeness are taken in a random order, so each seed gives another tree.
_JITTER = 0.25


def carve(
    links: Csr, groups: np.ndarray, clusters: np.ndarray, bounds: SizeBounds, seed: int
) -> np.ndarray:
    """Each node's part. Each group has a size that can be divided, and no link leaves it.

    A subtree is cut off, as a connected part, once it is large enough and the rest of its group
    can still be divided. What no subtree can take, such as a star's leaves, is shared out evenly.
    """
    draws = links.backend.uniform(links.size, seed)
    search = _DepthFirst(links, clusters, draws)
    parts, count = np.empty(links.size, np.int32), 0
    order = np.lexsort((draws, links.counts, groups))  # a chain is best entered at its end
    for members in np.split(order, 1 + np.flatnonzero(np.diff(groups[order]))):
        for part in _parts(search, members.tolist(), bounds):
            parts[part] = count
            count += 1
    return parts


class _DepthFirst:
    """It stays in a node's earlier cluster while it can, and takes the closest neighbour first."""

    def __init__(self, links: Csr, clusters: np.ndarray, draws: np.ndarray) -> None:
        rows, columns = links.rows(), links.indices
        closeness = links.values() / (links.degrees * (1 + _JITTER * draws))[columns]
        order = np.lexsort(
            (-closeness, 2 * rows.astype(int) + (clusters[rows] != clusters[columns]))
        )
        self._columns, self._offsets = columns[order].data, links.offsets.tolist()
        self.seen = [False] * links.size

    def enter(self, node: int) -> Iterator[int]:
        """Mark a node as seen, and return its neighbours."""
        self.seen[node] = True
        return iter(self._columns[self._offsets[node] : self._offsets[node + 1]])


def _parts(search: _DepthFirst, members: list[int], bounds: SizeBounds) -> Iterator[list[int]]:
    left, seen, loose = len(members), search.seen, []
    for root in (node for node in members if not seen[node]):
        # The nodes of a subtree that are not yet in a part lie together at the end of `uncut`.
        uncut, path = [root], [(0, search.enter(root))]
        while path:
            start, neighbours = path[-1]
            for node in neighbours:
                if not seen[node]:
                    path.append((len(uncut), search.enter(node)))
                    uncut.append(node)
                    break
            else:
                path.pop()
                size = len(uncut) - start
                if size >= bounds.least and bounds.can_divide(left - size):
                    yield uncut[start:]
                    left -= size
                elif not path or len(uncut) - path[-1][0] > bounds.most:  # its parent has no room
                    loose += uncut[start:]
                else:
                    continue
                del uncut[start:]
    count = bounds.fewest_parts(left)
    yield from (loose[at * left // count : (at + 1) * left // count] for at in range(count))
