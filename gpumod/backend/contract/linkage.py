"""Average linkage on a graph, by the nearest-neighbour chain.

Each merge depends on the last, so it runs on the host. The reference runs these loops as they are
written, and the compiled backend compiles them.
"""

from typing import Any

import numpy as np

# The chain's last link wins a tie, by this factor, or the chain might never end.
_FAVOUR = 1 + 1e-12


def chain_merges(offsets: Any, columns: Any, weights: Any, volumes: Any, merges: Any) -> int:
    """Fill `merges` with rows (kept, absorbed, w/(vol·vol)), and return how many there are.

    A pair merges once each is the other's closest. That finds the merges of the greedy method,
    though in another order. `columns`, `weights` and `volumes` are used up.
    """
    n = len(volumes)
    # A cluster is named by one of its nodes, and its links are a chain of that level's rows.
    owner, following, last = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    ends, places, chain = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for node in range(n):
        owner[node], last[node], ends[node] = node, node, offsets[node + 1]
        following[node] = places[node] = -1

    count = 0
    for first in range(n):
        chain[0], depth = first, int(owner[first] == first)
        while depth:
            # Close the cluster's rows up, so that each neighbour stands in them once.
            top = row = tail = chain[depth - 1]
            while row >= 0:
                filled = offsets[row]
                for entry in range(offsets[row], ends[row]):
                    other = np.int64(columns[entry])
                    while owner[other] != other:
                        owner[other] = owner[owner[other]]
                        other = owner[other]
                    if places[other] >= 0:
                        weights[places[other]] += weights[entry]
                    elif other != top:
                        columns[filled], weights[filled], places[other] = (
                            other,
                            weights[entry],
                            filled,
                        )
                        filled += 1
                ends[row] = filled
                if row != top and filled > offsets[row]:
                    following[tail], tail = row, row
                row = following[row]
            following[tail], last[top] = -1, tail

            below = chain[depth - 2] if depth > 1 else -1
            closest, best, row = -1, 0.0, top
            while row >= 0:
                for entry in range(offsets[row], ends[row]):
                    other = np.int64(columns[entry])
                    places[other] = -1
                    closeness = weights[entry] / (volumes[top] * volumes[other])
                    if other == below:
                        closeness *= _FAVOUR
                    if closeness > best or (closeness == best and other < closest):
                        closest, best = int(other), closeness
                row = following[row]

            if closest < 0:
                depth = 0  # a whole component
            elif closest != below:
                chain[depth] = closest
                depth += 1
            else:
                merges[count, 0], merges[count, 1], merges[count, 2] = below, top, best / _FAVOUR
                owner[top], following[last[below]], last[below] = below, top, last[top]
                volumes[below] += volumes[top]
                count += 1
                depth = max(depth - 2, 1)
    return count
