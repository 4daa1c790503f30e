"""The graphs that are clustered, solved and multiplied."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import gpumod
from benchmarks.model import Case
from gpumod.backend import CPU, Backend, Csr

GRAPHS = Path(os.environ.get("GPUMOD_DATA", Path(__file__).parents[2] / "shared/data")) / "graphs"

# The least Q accepted at k = 16, with weights ignored.
LEAST_Q = {
    "email-enron": 0.622,
    "astro-ph": 0.727,
    "power-grid": 0.911,
    "com-dblp": 0.809,
    "web-cnr-2000": 0.896,
    "mesh-mdual": 0.910,
    "road-fla": 0.931,
}

_LEAST_BLOCK = 100  # nodes, however small the scale


@dataclass(frozen=True)
class Network:
    """A graph on its device. Nodes with no edge are gone, since some peers cannot take them."""

    graph: gpumod.Graph
    k: int
    truth: np.ndarray | None = None

    @classmethod
    def of(cls, graph: gpumod.Graph, k: int, truth: np.ndarray | None = None) -> "Network":
        linked = CPU.asarray(graph.adjacency.counts > 0)
        graph = replace(
            graph, adjacency=graph.linked, nodes=graph.home.xp.arange(graph.linked.size)
        )
        return cls(graph, k, None if truth is None else truth[linked])

    @property
    def matrix(self) -> Csr:
        return self.graph.adjacency

    @property
    def backend(self) -> Backend:
        return self.graph.backend

    @property
    def size(self) -> str:
        return f"{self.graph.n_nodes:,} nodes, {self.graph.n_edges:,} edges"

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes

    def fresh(self) -> gpumod.Graph:
        """The same arrays, without what an earlier call derived from them and kept."""
        return replace(self.graph, adjacency=replace(self.matrix))


@dataclass(frozen=True)
class Planted:
    nodes: int
    edges: int
    k: int
    mixing: float = 0.3

    def __call__(self, case: Case) -> Network:
        nodes = max(round(self.nodes * case.scale), _LEAST_BLOCK * self.k)
        graph, truth = gpumod.datasets.planted_partition(
            nodes, self.k, 2 * self.edges / self.nodes, self.mixing, device=case.backend.name
        )
        return Network.of(graph, self.k, CPU.asarray(truth))


@dataclass(frozen=True)
class Public:
    """A real graph, whole at any scale."""

    file: Path
    k: int = 16

    def __call__(self, case: Case) -> Network:
        graph = gpumod.read_graph(self.file, ignore_weights=True)
        return Network.of(graph.to(case.backend.name), self.k)
