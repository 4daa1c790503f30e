"""What local moving raises, and the rules that it follows."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.special import gammaln

from gpumod.backend.contract.device import Array

# Nodes that choose together do not see each other's moves. With four batches that costs nothing
# against moving one node at a time; with two it does.
BATCHES = 4

# A gain must be more than this share of the terms that it changes; less is rounding.
MOVE_MARGIN = 1e-13

# The columns of a table of totals, which has a float64 row for each node of a level or each
# cluster: twice the weight inside it, the sum of its members' degrees, and their number.
INNER, VOLUME, SIZE = range(3)


@dataclass(frozen=True)
class Modularity:
    """sign · Σ_a (e_aa − resolution·vol_a²/S) / penalty_a, with sign ±1.

    penalty_a = constant + per_volume·vol_a + per_node·|V_a| covers Q, Q_B, Q_N and Q_τ.
    """

    name: str
    constant: float = 0.0
    per_volume: float = 0.0
    per_node: float = 0.0
    sign: float = 1.0
    resolution: float = 1.0

    @property
    def slope(self) -> float:
        """If the penalty is constant, what a unit of weight that joins a cluster adds; else 0.

        A node of volume v and weight w to a cluster gains slope·(w − resolution·v·vol/S) there.
        """
        return 0.0 if self.per_volume or self.per_node else 2 * self.sign / self.constant

    def terms(self, totals: np.ndarray, total: float) -> np.ndarray:
        """Each cluster's share of the objective. An empty cluster's is zero."""
        inner, volume, size = totals[..., INNER], totals[..., VOLUME], totals[..., SIZE]
        penalty = self.constant + self.per_volume * volume + self.per_node * size
        excess = inner - self.resolution / total * volume * volume
        return self.sign * excess / (penalty + (penalty == 0))


@dataclass(frozen=True)
class Likelihood:
    """The nats that clusters save as a degree-corrected planted partition, at fixed rates.

    With x = background·vol²/S, a cluster adds (edges/2)·[e·ln(e/x) − e + x] + ln |V|! − cost.
    The bracket counts as 0 unless e > x.
    """

    edges: float  # to a unit of weight
    background: float = 1.0  # the rate of edges between clusters, over that of a random graph
    cost: float = 0.0  # of describing one more cluster
    slope: ClassVar = 0.0  # it is not linear in the weight

    def terms(self, totals: np.ndarray, total: float) -> np.ndarray:
        """Each cluster's share of the objective. An empty cluster's is zero."""
        inner, volume, size = totals[..., INNER], totals[..., VOLUME], totals[..., SIZE]
        expected = self.background / total * volume * volume
        dense = inner > expected
        ratio = np.divide(inner, expected, out=np.ones(dense.shape), where=dense)
        surprise = dense * (inner * np.log(ratio) - inner + expected)
        return (size > 0) * (self.edges / 2 * surprise + gammaln(size + 1) - self.cost)


Objective: TypeAlias = Modularity | Likelihood


@dataclass(frozen=True, eq=False)
class Moves:
    """The rules of one call of `move_nodes`."""

    seed: int  # 64 bits
    sweeps: int  # at most
    settled: float = 0.0  # a full sweep that adds only this share of the gain so far is the last
    anywhere: bool = False  # a node tries every cluster, and not only its neighbours'
    may_empty: bool = False
    # int32, and the same throughout each cluster: a node sees only the neighbours with its value.
    # Not with `anywhere`, which would mix the values in a cluster.
    within: Array | None = None
    min_gain: Array | None = None  # float64: what a move of each node must gain
    # No move takes a cluster's size past this. A node tries only the clusters that have room for it
    # as its batch begins, and one with too many applicants admits those that gain most.
    cap: float = np.inf


@dataclass(frozen=True, eq=False)
class Sweeps:
    """The rules of one call of `group_nodes`."""

    seed: int  # 64 bits
    resolution: float
    sweeps: int  # at most
    full_sweeps: int = 1  # the first so many are of all the nodes, whatever their leads
    settled: float = 0.0  # a sweep with at most this share of the first one's moves is the last
    within: Array | None = None  # as in `Moves`
    active: Array | None = None  # bool: the first sweep is of these nodes alone
