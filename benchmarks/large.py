"""Large graphs that are neither planted nor clustered alike at every scale. Ids are shuffled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import gpumod
from benchmarks.graphs import Network, stored
from benchmarks.model import Case

Ends = tuple[np.ndarray, np.ndarray]

_LEAST_EDGES = 20_000

_QUADRANTS = (0.57, 0.19, 0.19, 0.05)  # Graph500's
_ROWS_A_NODE = 20

_TOPICS = 200
_ON_TOPIC = 0.6

# The mean members of a group, a town and a region, and the share of the edges drawn within each.
_CIRCLES = ((40, 0.5), (2_000, 0.2), (50_000, 0.12))


def r_mat(edges: int, random: np.random.Generator) -> Ends:
    """Each bit of an edge's two ends comes from the choice of one quadrant of the matrix."""
    source = np.zeros(edges, np.int64)
    target = np.zeros(edges, np.int64)
    for _ in range(round(math.log2(edges / _ROWS_A_NODE))):
        quadrants = np.cumsum(_QUADRANTS).searchsorted(random.random(edges))
        source = 2 * source + quadrants // 2
        target = 2 * target + quadrants % 2
    return source, target


def users_by_items(edges: int, random: np.random.Generator) -> Ends:
    """Ten rows for each user and a hundred for each item. A user mostly chooses from one topic."""
    users = edges // 10
    items_a_topic = max(edges // 100 // _TOPICS, 2)
    user = _drawn(random.lognormal(size=users), edges, random)
    is_on_topic = random.random(edges) < _ON_TOPIC
    topic = np.where(is_on_topic, user % _TOPICS, random.integers(_TOPICS, size=edges))
    rank = _drawn(np.arange(1, items_a_topic + 1) ** -0.8, edges, random)
    return user, users + topic * items_a_topic + rank


def social(edges: int, random: np.random.Generator) -> Ends:
    """Power-law degrees of mean 20, in groups within towns within regions."""
    nodes = edges // 10
    reach = np.r_[0, np.cumsum(np.minimum(1 + random.pareto(1.8, nodes), 200))]
    source = _drawn(np.diff(reach), edges, random)
    low = np.zeros(edges)
    high = np.full(edges, reach[-1])
    circles = np.cumsum([share for _, share in _CIRCLES]).searchsorted(random.random(edges))
    firsts = np.arange(nodes)
    for circle, (members, _) in enumerate(_CIRCLES):
        firsts = np.union1d(0, random.choice(firsts, max(nodes // members, 1), replace=False))
        bounds = np.r_[firsts, nodes]
        rows = np.flatnonzero(circles == circle)
        own = np.repeat(np.arange(len(firsts)), np.diff(bounds))[source[rows]]
        low[rows] = reach[bounds[own]]
        high[rows] = reach[bounds[own + 1]]
    return source, reach.searchsorted(random.uniform(low, high), "right") - 1


def _drawn(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """So many indices in no order, each as likely as its weight."""
    times = random.multinomial(count, weights / weights.sum())
    return random.permutation(np.repeat(np.arange(len(weights)), times))


@dataclass(frozen=True)
class Large:
    kind: str  # a key of KINDS
    edges: int

    def scaled(self, scale: float) -> "Large":
        return replace(self, edges=max(round(self.edges * scale), _LEAST_EDGES))

    @stored
    def __call__(self, case: Case) -> Network:
        random = np.random.default_rng(0)
        source, target = KINDS[self.kind](self.scaled(case.scale).edges, random)
        ids = random.permutation(max(source.max(), target.max()) + 1)
        graph = gpumod.Graph.from_edges(ids[source], ids[target], ignore_weights=True)
        return Network.of(graph, 16)


KINDS: dict[str, Callable[[int, np.random.Generator], Ends]] = {
    "r-mat": r_mat,
    "users-by-items": users_by_items,
    "social": social,
}
