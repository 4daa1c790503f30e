"""An operator on which a random graph's eigenvalues have a known edge, whatever its degrees.

It is the Bethe Hessian H = G − W′, written as G^-½ W′ G^-½: each eigenvalue above 1 is a negative
eigenvalue of H, and so a direction that noise does not explain.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.memory import require_memory
from gpumod.randomness import Rng
from gpumod.spectral.bounds import spectral_bounds
from gpumod.spectral.operator import SparseOperator, is_dense
from gpumod.spectral.solve import solve

# A node is a hub if it has this many times the mean number of neighbours, and so many that hubs
# must be linked to each other whether there is structure or not: this share of √Σc.
_HUB_TIMES_MEAN = 10
_HUB_SHARE_OF_ROOT = 0.25

# W′ = t/(1 − t²) has a pole at t = 1.
_STRONGEST = 0.95

# The edge of the noise wanders by about n^(−2/3), and is never trusted to within this.
_LEAST_MARGIN = 0.005

_BYTES_AN_ENTRY = 40


@dataclass(frozen=True, eq=False)
class NoiseModel:
    operator: SparseOperator  # without its largest eigenvalue, which every graph has
    upper: float  # θ₊: noise lies between −θ₋ and θ₊
    lower: float  # θ₋


def noise_model(matrix: Csr, rng: Rng) -> NoiseModel:
    """The model of a graph with no isolated node."""
    backend, xp, n = matrix.backend, matrix.backend.xp, matrix.size
    require_memory(backend, _BYTES_AN_ENTRY * matrix.entries)

    def row_sums(values: Array) -> Array:
        return backend.segment_sums(matrix.offsets, values)

    hub = max(_HUB_SHARE_OF_ROOT * math.sqrt(matrix.entries), _HUB_TIMES_MEAN * matrix.entries / n)
    damping = xp.minimum(1.0, hub / matrix.counts)
    t = damping[matrix.rows()] * damping[matrix.indices]
    if matrix.weights is not None:
        t *= matrix.weights / matrix.weights.max()

    # r is how fast noise spreads along non-backtracking walks; t = w/r
    squares = t * t
    spread = row_sums(squares)
    radius = float(((spread * spread).sum() - (squares * squares).sum()) / spread.sum())
    t = xp.minimum(t / math.sqrt(max(radius, 1e-100)), _STRONGEST)
    links = matrix.reweighted(t / (1 - t * t))
    diagonal = 1 + row_sums(t * links.values())

    # φ is the share of W′ that its degrees leave unexplained: near 1 unless the graph is dense
    degrees, total = links.degrees, links.total
    explained = 2 * (degrees * row_sums(links.values() * degrees[matrix.indices])).sum() / total
    explained -= ((degrees * degrees).sum() / total) ** 2
    unexplained = max(0.0, 1 - float(explained / (links.values() ** 2).sum()))
    margin = max(0.5 * n ** (-2 / 3), _LEAST_MARGIN)
    upper = min(1.0, 1.05 * math.sqrt(unexplained)) * (1 + margin)
    lower = upper + total / ((n - 1) * float(diagonal.sum()))  # the zero diagonal shifts it down

    dtype = np.float64 if is_dense(matrix) else np.float32
    whole = SparseOperator.build(links, diagonal**-0.5, xp.zeros(n), dtype)
    bounds = spectral_bounds(whole, rng)
    first = solve(whole, 1, tol=0.01 * upper / bounds.norm, rng=rng, bounds=bounds)
    deflation = backend.asarray(first.vectors[:, 0] * math.sqrt(first.values[0]))
    return NoiseModel(replace(whole, vector=deflation), upper, lower)
