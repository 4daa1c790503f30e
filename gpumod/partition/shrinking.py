"""Foreseeing, from a sample, whether contracting small groups would make a graph smaller."""

import numpy as np

from gpumod.backend import Csr
from gpumod.backend.randomness import Rng

_PAIRS = 256

# So many of a node's neighbours stand for them all, so that a hub costs no more than another node.
_NEIGHBOURS = 64


def share_kept_by_pairing(matrix: Csr, rng: Rng) -> float:
    """About the share of its edges that a typical node keeps when it is merged with a neighbour.

    It loses the edge between the two, and one for each neighbour that they share. So the share is
    near 1 only if the degrees are high and the edges close few triangles. No node may be isolated.
    """
    backend = matrix.backend
    xp = backend.xp
    host = np.random.default_rng(rng.seed())
    nodes = backend.asarray(host.integers(matrix.size, size=_PAIRS))
    choices = backend.asarray(host.integers(matrix.size, size=_PAIRS))
    firsts = matrix.offsets[nodes]
    partners = matrix.indices[firsts + choices % (matrix.offsets[nodes + 1] - firsts)]

    # A short row is made up to length with its last entry.
    ends = xp.concatenate([nodes, partners])[:, None]
    entries = xp.minimum(
        matrix.offsets[ends] + xp.arange(_NEIGHBOURS), matrix.offsets[ends + 1] - 1
    )
    own, theirs = np.split(backend.to_host(matrix.indices[entries]), 2)
    shared = _distinct(own) + _distinct(theirs) - _distinct(np.hstack([own, theirs]))
    return float(np.mean(1 - (1 + shared) / _distinct(own)))


def _distinct(rows: np.ndarray) -> np.ndarray:
    """How many different numbers each row has."""
    return 1 + np.count_nonzero(np.diff(np.sort(rows)), axis=1)
