"""From a graph and dense features to labels."""

from dataclasses import dataclass, replace

import numpy as np

import gpumod
from benchmarks.clustering import quality
from benchmarks.graphs import Network, Planted
from benchmarks.model import Case, Program, Trial
from gpumod.backend import Backend
from gpumod.runtime.progress import Phases


@dataclass(frozen=True, eq=False)
class Attributed:
    network: Network
    features: np.ndarray

    @property
    def backend(self) -> Backend:
        return self.network.backend

    @property
    def size(self) -> str:
        return f"{self.network.size}, {self.features.shape[1]} features"

    @property
    def nbytes(self) -> int:
        return self.network.nbytes + self.features.nbytes


@dataclass(frozen=True)
class WithFeatures:
    """Each block has a centre, and a node's features are that plus noise of twice its size."""

    graph: Planted
    width: int

    def scaled(self, scale: float) -> "WithFeatures":
        return replace(self, graph=self.graph.scaled(scale))

    def __call__(self, case: Case) -> Attributed:
        network, rng = self.graph(case), np.random.default_rng(0)
        features = 2 * rng.standard_normal((len(network.truth), self.width), np.float32)
        features += rng.standard_normal((network.k, self.width), np.float32)[network.truth]
        return Attributed(network, features)


def ours(given: Attributed) -> Trial:
    device = given.backend.name

    def call(phases: Phases) -> gpumod.Result:
        with phases.phase("features"):
            graph = gpumod.with_features(given.network.fresh(), given.features, device=device)
        with phases.phase("cluster"):
            return gpumod.cluster(graph, device=device)

    return Trial(call, lambda result: quality(given.network, result.labels))


COMBINING = {"gpumod": Program(ours)}
