"""How sure each node's label is, given the others', under the planted partition.

With ω_a = e_aa·S/vol_a² and ω the rate between clusters, the log odds that a node of degree d and
weight w_a to cluster a belongs there are u·[w_a·ln(ω_a/ω) − d·(vol_a/S)·(ω_a − ω)] + ln |V_a|.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import logit, logsumexp

from gpumod.backend import CPU
from gpumod.partition.weights import CappedWeights
from gpumod.runtime.threads import parallel_map

_BAND_ENTRIES = 1 << 17

# The odds of all clusters for a node with no link to them are smooth in its degree, and are
# interpolated between this many degrees.
_DEGREES = 256

_SUREST = 30.0  # log odds; float64 cannot tell a chance beyond them from 1


def confidence(capped: CappedWeights, labels: np.ndarray, k: int) -> np.ndarray:
    """A neighbour's label is itself in doubt, so a second pass counts it by the first's figure.

    That figure is taken without the node's own edge, or each would only echo the other.
    """
    matrix = capped.matrix.to(CPU)
    edges = capped.edges / matrix.total
    degrees, total, n = edges * matrix.degrees, capped.edges, matrix.size
    backend = capped.matrix.backend
    inside = backend.inside_weights(capped.matrix, backend.asarray(labels, np.int32))
    inner = np.bincount(labels, edges * backend.to_host(inside), k)
    volume, size = np.bincount(labels, degrees, k), np.bincount(labels, minlength=k)

    # Up to one more edge in each count keeps every rate above zero.
    expected = volume * volume / total
    rates = inner / expected + 1 / (expected + 1)
    between = (total - inner.sum() + 1) / (total - expected.sum() + 1)
    pull, cost, prior = np.log(rates / between), volume / total * (rates - between), np.log(size)
    grid = np.unique(np.quantile(degrees, np.linspace(0, 1, _DEGREES), method="nearest"))
    grid = np.union1d(grid, np.geomspace(grid[0], grid[-1], _DEGREES))
    unlinked = np.interp(degrees, grid, [logsumexp(prior - degree * cost) for degree in grid])
    cuts = np.union1d(matrix.offsets.searchsorted(np.arange(0, matrix.entries, _BAND_ENTRIES)), n)

    merged = sparse.eye_array(k, format="csr")  # a product with it sums a row's repeats, unsorted
    is_whole = np.isclose(inner, volume, rtol=1e-9)  # no edge leaves it, so none is in doubt

    def support(rows: slice, first: np.ndarray | None) -> sparse.csr_array:
        """The log odds that each of these rows' edges adds for the cluster at its far end."""
        offsets = matrix.offsets[rows.start : rows.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        neighbours = matrix.indices[entries]
        theirs = labels.take(neighbours)
        odds = (edges * pull).take(theirs)
        if matrix.weights is not None:
            odds *= matrix.weights[entries]
        if first is not None and k > 1:
            echo = odds * (theirs == labels[rows].repeat(np.diff(offsets)))
            against = np.exp(np.minimum(echo - first.take(neighbours), 2 * _SUREST))
            doubt = against / (1 + against) * ~is_whole.take(theirs)
            gain = np.expm1(odds.clip(-_SUREST, _SUREST))
            odds = np.log((1 + (1 - doubt) * gain) / (1 + doubt * gain / (k - 1)))
        return sparse.csr_array((odds, theirs, offsets - offsets[0]), (len(offsets) - 1, k))

    def chances(first: np.ndarray | None) -> np.ndarray:
        def of_band(ends: tuple[int, int]) -> np.ndarray:
            rows = slice(*ends)
            weights = (support(rows, first) @ merged).tocoo()
            node, cluster, count = weights.row, weights.col, ends[1] - ends[0]
            degree, own = degrees[rows], labels[rows]
            bare = prior[cluster] - degree[node] * cost[cluster]
            odds = bare + weights.data
            mine = prior[own] - degree * cost[own]
            at_home = cluster == own[node]
            mine[node[at_home]] = odds[at_home]
            top = unlinked[rows].copy()
            np.maximum.at(top, node, odds)
            rest = np.exp(unlinked[rows] - top) - np.bincount(node, np.exp(bare - top[node]), count)
            whole = np.maximum(rest, 0) + np.bincount(node, np.exp(odds - top[node]), count)
            mine = np.exp(np.minimum(mine - top, 0))
            return np.divide(mine, whole, out=np.ones(count), where=whole > mine)

        return np.concatenate(parallel_map(of_band, list(pairwise(cuts.tolist()))))

    return chances(logit(chances(None)))
