"""The origins from which an exact search screens its queries.

The screen of backend/screen.py has a slack that grows with the square of a query's distance from
the origin. Where groups of points lie far apart, no one origin is near them all, and a far group's
pairs nearly all pass and are measured. So such a group gets an origin of its own. The origins
decide only how long a search takes, and never what it finds.
"""

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.backend.contract.nearest import Frame
from gpumod.backend.screen import slack

# The choice is made on a sample of one query in so many, which keeps it cheap beside the search.
_QUERIES_A_DRAW = 32
_LEAST_SAMPLE, _MOST_SAMPLE = 32, 512

# Measuring a pair costs as much as screening this many.
_MEASURING_COST = 50

# Sketching the points from a new origin costs as much as screening them for this many queries.
_SKETCHING_COST = 1000

# Scaled coordinates are clipped here, so that their squares are finite.
_FARTHEST = 1e150


@np.errstate(over="ignore")
def choose_origins(backend: Backend, rows: Array, queries: Array, frame: Frame) -> np.ndarray:
    """The frame's origin, and then each query that spares more work as an origin than it costs."""
    origins = [backend.to_host(frame.origin)]
    size = min(len(queries) // _QUERIES_A_DRAW, _MOST_SAMPLE)
    if size < _LEAST_SAMPLE:
        return np.array(origins)
    from scipy.spatial.distance import cdist

    def distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
        scaled = ((x * frame.scale).clip(-_FARTHEST, _FARTHEST) for x in (some, others))
        return cdist(*scaled, "sqeuclidean")

    random = np.random.default_rng(0)
    ours, theirs = (_sample(backend, points, size, random) for points in (queries, rows))
    margins = _margins(distances(ours, theirs))

    def needless(origins: list[np.ndarray]) -> np.ndarray:
        """Each query's count of points that pass only by the slack. They lie as far out as it."""
        slacks = 2 * slack(rows.shape[1]) * distances(ours, np.array(origins)).min(axis=1)
        return (margins < slacks[:, None]).sum(axis=1)

    # Each origin's last call may leave most of the device idle.
    cost = (_SKETCHING_COST + backend.query_wave()) / len(queries)
    counts = needless(origins)
    while True:
        more = [*origins, ours[counts.argmax()]]
        fewer = needless(more)
        if (counts - fewer).sum() / margins.size * _MEASURING_COST <= cost:
            return np.array(origins)
        origins, counts = more, fewer


def _sample(backend: Backend, points: Array, size: int, random: np.random.Generator) -> np.ndarray:
    """At random, since the groups may take turns in the rows."""
    drawn = random.choice(len(points), min(size, len(points)), replace=False)
    return backend.to_host(points[backend.asarray(drawn)]).astype(np.float64)


def _margins(distances: np.ndarray) -> np.ndarray:
    """How much farther each point is than a query's nearest, leaving out the query's own copies.

    The margin is infinite for a point that is no farther, since no origin would rule it out.
    """
    nearest = distances.min(axis=1, keepdims=True, initial=np.inf, where=distances > 0)
    margins = np.full_like(distances, np.inf)
    return np.subtract(distances, nearest, out=margins, where=distances > nearest)
