"""Clustering a graph again after a few of its edges have changed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import gpumod
from benchmarks.clustering import ours
from benchmarks.graphs import Network
from benchmarks.model import Case, Program, Row, Trial
from gpumod.backend import CPU

_CHANGED = 0.001  # the share of the edges that go, each for a new one between random nodes


@dataclass(frozen=True)
class Nights:
    """Two graphs on the same nodes."""

    before: Network
    after: Network

    @classmethod
    def make(cls, graph: Callable[[Case], Network], case: Case) -> "Nights":
        before, rng = graph(case), np.random.default_rng(0)
        ends, nodes = np.stack(before.ends()), before.graph.n_nodes
        changed = rng.choice(before.edges, round(_CHANGED * before.edges), replace=False)
        ends[:, changed] = rng.integers(nodes, size=(2, len(changed)))
        ends = before.graph.home.asarray(ends)
        after = gpumod.Graph.from_edges(ends[0], ends[1], n_nodes=nodes, ignore_weights=True)
        return cls(before, replace(before, graph=after).to(case.backend))

    @property
    def size(self) -> str:
        return self.after.size

    @property
    def nbytes(self) -> int:
        return self.after.nbytes


def rerun(given: Nights, warm: bool) -> Trial:
    earlier = gpumod.cluster(given.before.graph, device=given.before.backend.name)
    trial = ours(given.after, k_given=False, **({"init": earlier} if warm else {}))

    def assess(result: gpumod.Result) -> Row:
        changed = CPU.asarray(result.labels) != CPU.asarray(earlier.labels)
        return trial.assess(result) | {"ids_changed": float(changed.mean())}

    return replace(trial, assess=assess)


RERUNS = {
    "gpumod": Program(partial(rerun, warm=True)),
    "gpumod-cold": Program(partial(rerun, warm=False)),
}
