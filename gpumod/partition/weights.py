"""The two caps on a graph's weights, which keep a few heavy edges from passing for clusters."""

import math
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array, Csr

_SAMPLE = 1 << 15  # entries that a cap is worked out from
_FEW_ODD_WEIGHTS = 1e-3
_SAME = 1e-12  # the share by which rounding may part two equal weights


@dataclass(frozen=True, eq=False)
class CappedWeights:
    matrix: Csr
    edges: float  # the entries that its weight counts for, when the heaviest count as one each


def capped_near_mean(matrix: Csr, times_mean: float, lowest_quantile: float) -> CappedWeights:
    """Cap the weights at a multiple of their own capped mean, but not under a quantile.

    If the edges above the cap make no groups of their own, they count as the heaviest of the rest.
    """
    if matrix.weights is None:
        return CappedWeights(matrix, float(matrix.entries))
    sample = _sorted_sample(matrix)
    if _is_least(matrix, sample, sample[-1]):
        return _alike(matrix)
    # With the i + 1 lightest as they are, cap = times_mean·(their sum + cap·the rest)/n.
    room = len(sample) / times_mean - np.arange(len(sample) - 1, -1, -1)
    caps = np.divide(np.cumsum(sample), room, out=np.full(len(sample), np.inf), where=room > 0)
    cap = max(float(caps.min()), float(np.quantile(sample, lowest_quantile, method="lower")))
    if _are_scattered(matrix, cap):
        cap = float(sample[sample <= cap][-1])
    return _capped(matrix, min(cap, float(sample[-1])))


def as_edge_counts(matrix: Csr, quantile: float) -> CappedWeights:
    """A weight w counts as √(w/cap) edges, and never as more than one. The cap is at this quantile.

    A light edge says less than a heavy one, but that it exists at all is much of the evidence.
    """
    if matrix.weights is None:
        return CappedWeights(matrix, float(matrix.entries))
    sample = _sorted_sample(matrix)
    cap = float(np.quantile(sample, quantile, method="lower"))
    if _is_least(matrix, sample, cap):
        return _alike(matrix)
    xp = matrix.backend.xp
    roots = matrix.reweighted(xp.sqrt(xp.minimum(matrix.weights, cap)))
    return CappedWeights(roots, roots.total / math.sqrt(cap))


def are_uneven(matrix: Csr) -> bool:
    """Whether over one edge in a thousand has another weight than the rest.

    The few rows that a long table repeats give it weights, but no structure that its pattern lacks.
    """
    if matrix.weights is None:
        return False
    sample = _sorted_sample(matrix)
    return bool((sample != sample[len(sample) // 2]).mean() > _FEW_ODD_WEIGHTS)


def _sorted_sample(matrix: Csr) -> np.ndarray:
    return np.sort(matrix.backend.to_host(matrix.values()[:: 1 + matrix.entries // _SAMPLE]))


def _is_least(matrix: Csr, sample: np.ndarray, cap: float) -> bool:
    """Whether this cap would leave all the weights alike, which then need not be copied."""
    weights: Array = matrix.weights
    return bool(cap <= sample[0] * (1 + _SAME)) and cap <= float(weights.min()) * (1 + _SAME)


def _alike(matrix: Csr) -> CappedWeights:
    return CappedWeights(matrix.pattern, float(matrix.entries))


def _capped(matrix: Csr, cap: float) -> CappedWeights:
    capped = matrix.reweighted(matrix.backend.xp.minimum(matrix.weights, cap))
    if math.isclose(capped.total, cap * matrix.entries, rel_tol=_SAME):  # they are all alike
        return _alike(matrix)
    is_unchanged = capped.total == matrix.total  # and then need not be held twice
    return CappedWeights(matrix if is_unchanged else capped, capped.total / cap)


def _are_scattered(matrix: Csr, cap: float) -> bool:
    """Whether the edges above the cap are fewer than the nodes that they touch, as in a forest."""
    heavy = matrix.reweighted((matrix.values() > cap).astype(np.float64)).degrees
    return float((heavy - 2.0 * (heavy > 0)).sum()) < 0
