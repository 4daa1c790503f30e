"""What a pipeline hands back. Rows are the nodes that have an edge."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpumod.backend import Array
from gpumod.choices import Basis, Structure
from gpumod.spectral.solve import Eigenpairs
from gpumod.spectral.verdict import Verdict


class Labels(NamedTuple):
    values: Array  # int32, 0..k − 1, on any device
    k: int


@dataclass(frozen=True, eq=False)
class Solution:
    """The eigenpairs that describe an answer, and the points that they give."""

    pairs: Eigenpairs
    points: Array  # one a node; or, if `contracted`, one a cluster of the answer
    k_variance: float
    contracted: bool = False


@dataclass(frozen=True, eq=False)
class Refined:
    start: Labels
    labels: Labels
    objective: str | None = None  # the field of `Scores` that went from the one to the other


@dataclass(frozen=True, eq=False)
class Answer:
    refined: Refined
    solution: Solution
    structure: Structure
    basis: Basis
    verdict: Verdict | None = None
    ids: np.ndarray | None = None  # of the clusters, if they are not to be numbered by size


@dataclass(frozen=True, eq=False)
class Earlier:
    """The partition that a warm start begins from, on the host."""

    ids: np.ndarray  # each node's earlier cluster, or −1
    gone: np.ndarray  # that of each node that has left the graph, or has lost its last edge
    unused_id: int  # above every earlier one
