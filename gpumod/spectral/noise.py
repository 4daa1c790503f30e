"""An operator on which a random graph's eigenvalues have a known edge, whatever its degrees.

It is the Bethe Hessian H = G − W′, written as G^-½ W′ G^-½: each eigenvalue above 1 is a negative
eigenvalue of H, and so a direction that noise does not explain.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.memory import require_memory
from gpumod.backend.randomness import Rng
from gpumod.runtime.threads import slices
from gpumod.spectral.bounds import SpectralBounds
from gpumod.spectral.operator import SparseOperator
from gpumod.spectral.solve import HUB_TIMES_MEAN, solve

# A hub is damped if it has so many neighbours that hubs must be linked to each other whether there
# is structure or not: this share of √Σc.
_HUB_SHARE_OF_ROOT = 0.25

# W′ = t/(1 − t²) has a pole at t = 1.
_STRONGEST = 0.95

# The edge of the noise wanders by about n^(−2/3), and is never trusted to within this.
_LEAST_MARGIN = 0.005

_BYTES_AN_ENTRY = 16

# Entries are worked on in bands of this many, so that only one array is as long as the matrix.
_BAND = 1 << 20


@dataclass(frozen=True, eq=False)
class NoiseModel:
    operator: SparseOperator
    guess: Array  # the first eigenvector, if a node's neighbours are alike whatever its degree
    upper: float  # θ₊: noise lies between −θ₋ and θ₊
    lower: float  # θ₋
    margin: float  # the share by which that edge is uncertain

    def deflated(self, bounds: SpectralBounds, rng: Rng) -> "NoiseModel":
        """Without its largest eigenvalue, which every graph has. The bounds are its operator's."""
        whole = self.operator
        # In a very sparse graph it barely leaves the noise, and a rough vector would not remove it.
        error = np.clip((bounds.highest - self.upper) / 4, self.margin / 4, 0.01 * self.upper)
        start = self.guess[:, None]
        tol = error / bounds.norm
        first = solve(whole, 1, tol=tol, rng=rng, bounds=bounds, start=start, overtime=0)
        deflation = whole.backend.asarray(first.vectors[:, 0] * math.sqrt(first.values[0]))
        return replace(self, operator=replace(whole, vector=deflation))


def noise_model(matrix: Csr) -> NoiseModel:
    """The model of a graph with no isolated node."""
    backend, xp, n = matrix.backend, matrix.backend.xp, matrix.size
    links, diagonal = _bethe_hessian(matrix)

    # φ is the share of W′ that its degrees leave unexplained: near 1 unless the graph is dense
    degrees, total = links.degrees, links.total
    explained = 2 * (degrees * backend.neighbour_sums(links, degrees)).sum() / total
    explained -= ((degrees * degrees).sum() / total) ** 2
    explained /= links.entries if links.weights is None else _sum_of_squares(links.weights)
    share, trace = backend.to_host(xp.stack([explained, diagonal.sum()])).tolist()
    margin = max(0.5 * n ** (-2 / 3), _LEAST_MARGIN)
    upper = min(1.0, 1.05 * math.sqrt(max(0.0, 1 - share))) * (1 + margin)
    lower = upper + total / ((n - 1) * trace)  # the zero diagonal shifts it down

    dtype = np.float64 if matrix.is_dense else np.float32
    scale = diagonal**-0.5
    whole = SparseOperator.build(links, scale, xp.zeros(n), dtype)
    return NoiseModel(whole, (degrees * scale).astype(dtype), upper, lower, margin)


def _bethe_hessian(matrix: Csr) -> tuple[Csr, Array]:
    """W′ = t/(1 − t²) and G = 1 + Σ t·W′, up to one factor.

    Here t is a damped weight over r, and r² is how fast noise spreads along non-backtracking walks.
    """
    backend, xp, entries = matrix.backend, matrix.backend.xp, matrix.entries
    hub = max(_HUB_SHARE_OF_ROOT * math.sqrt(entries), HUB_TIMES_MEAN * entries / matrix.size)
    if matrix.weights is None and matrix.degree_range[1] <= hub:  # one t serves every entry
        counts = matrix.degrees
        radius = float((counts * counts).sum()) / entries - 1
        same = min(1 / math.sqrt(max(radius, 1e-100)), _STRONGEST)
        return matrix, (1 - same * same) / same + same * counts

    require_memory(backend, _BYTES_AN_ENTRY * entries)
    bands = slices(entries, _BAND)
    damping = xp.minimum(1.0, hub / matrix.counts) ** 2
    values = damping[matrix.rows()]  # t², up to r²
    heaviest = None if matrix.weights is None else matrix.weights.max()
    for band in bands:
        values[band] *= damping[matrix.indices[band]]
        if matrix.weights is not None:
            values[band] *= (matrix.weights[band] / heaviest) ** 2
    spread = backend.segment_sums(matrix.offsets, values)
    radius = float(((spread * spread).sum() - _sum_of_squares(values)) / spread.sum())

    for band in bands:
        squares = xp.minimum(values[band] / max(radius, 1e-100), _STRONGEST**2)
        values[band] = squares / (1 - squares)  # t·W′
    diagonal = 1 + backend.segment_sums(matrix.offsets, values)
    for band in bands:
        values[band] = xp.sqrt(values[band] * (1 + values[band]))  # W′
    return matrix.reweighted(values), diagonal


def _sum_of_squares(values: Array) -> Array:
    return sum((values[band] ** 2).sum() for band in slices(len(values), _BAND))
