"""How much a graph's weights are believed."""

import math
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Csr

_SAMPLE = 1 << 18  # entries that the cap is worked out from


@dataclass(frozen=True, eq=False)
class Evidence:
    matrix: Csr  # with its weights capped
    edges: float  # the unweighted entries that would say as much as all its weight does


def weigh_evidence(matrix: Csr, times_mean: float, lowest_quantile: float) -> Evidence:
    """Cap the weights at a multiple of their own capped mean, but not under a quantile.

    If the edges above the cap make no groups of their own, they count as the heaviest of the rest.
    """
    if matrix.weights is None:
        return Evidence(matrix, float(matrix.entries))
    sample = matrix.backend.to_host(matrix.weights[:: 1 + matrix.entries // _SAMPLE])
    sample = np.sort(sample)
    below, lowest = np.cumsum(sample), float(np.quantile(sample, lowest_quantile, method="lower"))
    # With the i + 1 lightest as they are, cap = times_mean·(their sum + cap·the rest)/n.
    room = len(sample) / times_mean - np.arange(len(sample) - 1, -1, -1)
    caps = np.divide(below, room, out=np.full(len(sample), np.inf), where=room > 0)
    cap = max(float(caps.min()), lowest)
    if _are_scattered(matrix, cap):
        cap = float(sample[sample <= cap][-1])
    capped = matrix.reweighted(matrix.backend.xp.minimum(matrix.weights, cap))
    if math.isclose(capped.total, sample[0] * matrix.entries, rel_tol=1e-12):  # they are all alike
        return Evidence(matrix.reweighted(None), float(matrix.entries))
    # One edge stands for a weight near the heaviest that are common. With a lighter unit, chance
    # runs of heavy edges would pass for clusters; with the very heaviest, one edge would mute all.
    shares = np.minimum(sample, cap) / min(cap, sample[-1])
    unit = min(cap, sample[-1]) * (shares**4).sum() / (shares**3).sum()
    return Evidence(capped, capped.total / unit)


def _are_scattered(matrix: Csr, cap: float) -> bool:
    """Whether the edges above the cap are fewer than the nodes that they touch, as in a forest."""
    assert matrix.weights is not None
    heavy = matrix.reweighted((matrix.weights > cap).astype(np.float64)).degrees
    return float((heavy - 2.0 * (heavy > 0)).sum()) < 0
