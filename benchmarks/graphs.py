"""The graphs that are clustered, solved and multiplied."""

import hashlib
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_swiss_roll

import gpumod
from benchmarks import families
from benchmarks.model import Case
from gpumod.backend import CPU, Backend, Csr

GRAPHS = Path(os.environ.get("GPUMOD_DATA", Path(__file__).parents[2] / "shared/data")) / "graphs"

# The least Q accepted at k = 16, with weights ignored.
LEAST_Q = {
    "email-enron": 0.612,
    "astro-ph": 0.717,
    "power-grid": 0.901,
    "com-dblp": 0.799,
    "web-cnr-2000": 0.886,
    "mesh-mdual": 0.900,
    "road-fla": 0.921,
}

# What igraph's Leiden reaches at its own k, as quality-tables.md records.
LEIDEN_Q = {"com-dblp": 0.830, "web-cnr-2000": 0.913, "road-fla": 0.995}

# Every real graph in the data folder with over 100,000 edges.
LEAGUE = (
    "amazon-electronics", "astro-ph", "blogcatalog", "cit-citeb", "com-dblp", "drugbank-ddi",
    "email-enron", "fb100-cornell", "github-musae", "internet-routes", "mesh-mdual", "mesh-wing",
    "p2p-gnutella31", "retail", "road-fla", "stocks", "two-amazon", "two-yelp", "web-cnr-2000",
    "wiki-crocodile", "word-eat",
)  # fmt: skip

# Those with under 140,000.
SMALLEST_IN_THE_LEAGUE = ("amazon-electronics", "astro-ph", "mesh-wing", "stocks")

# Those with over 500,000.
LARGEST = ("cit-citeb", "com-dblp", "fb100-cornell", "mesh-mdual", "road-fla", "web-cnr-2000")

# Every one with 10,000 to 100,000.
MEDIUM = (
    "circuit-ibm01", "cit-zewail", "collab-acm-papers", "collab-dblp-4area", "collab-geom",
    "cora-ai", "cora-prog", "email-eu-core", "fb100-reed", "flow-chicago", "internet-as",
    "mesh-4elt", "news-2-weighted", "news-5", "pgp", "polblogs", "ppi-yeast", "pubmed", "squirrel",
    "time-collegemsg", "two-dblp-4area", "web-california", "web-wiki",
)  # fmt: skip

# And every one with 1,000 to 10,000.
SMALL = (
    "chameleon", "cit-dblpv7", "citeseer", "connectome-fly", "cora", "cora-db", "cora-hci",
    "cora-os", "eurosis", "flow-telegram", "flow-usairports", "news-2", "news-3", "power-grid",
    "school", "time-hospital",
)  # fmt: skip

_LEAST_BLOCK = 100  # scaling down leaves a block at least this many nodes
_LEAST_LFR = 1000  # nodes; with fewer, the largest communities leave no room for edges between them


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
    def edges(self) -> int:
        return self.graph.n_edges

    @property
    def size(self) -> str:
        return f"{self.graph.n_nodes:,} nodes, {self.graph.n_edges:,} edges"

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Each edge once, on the host."""
        edges = sparse.triu(self.graph.to_scipy(), format="coo")
        return edges.row.astype(np.int64), edges.col.astype(np.int64)

    def weights(self) -> np.ndarray | None:
        """In the order of `ends`."""
        edges = sparse.triu(self.graph.to_scipy(), format="coo")
        return edges.data if self.graph.weighted else None

    def to(self, backend: Backend) -> "Network":
        return replace(self, graph=self.graph.to(backend.name))

    def fresh(self) -> gpumod.Graph:
        """The same arrays, without what an earlier call derived from them and kept."""
        return replace(self.graph, adjacency=replace(self.matrix))


def stored(make: Callable[[Any, Case], Network]) -> Callable[[Any, Case], Network]:
    """A graph is made once a run, unless a GPU makes it: that is quicker than loading it."""

    @wraps(make)
    def load(recipe: Any, case: Case) -> Network:
        if case.store is None:
            return make(recipe, case).to(case.backend)
        file = case.store / hashlib.sha256(repr((recipe, case.scale)).encode()).hexdigest()
        if file.exists():
            return pickle.loads(file.read_bytes()).to(case.backend)
        network = make(recipe, case)
        if network.backend.on_host:
            file.with_suffix(".part").write_bytes(pickle.dumps(network))
            file.with_suffix(".part").replace(file)  # the process may be killed at any time
        return network.to(case.backend)

    return load


@dataclass(frozen=True)
class Planted:
    nodes: int
    edges: int
    k: int
    mixing: float = 0.3
    seed: int = 0

    def scaled(self, scale: float) -> "Planted":
        """Smaller blocks; or fewer, if they are tiny already."""
        k, block = self.k, self.nodes / self.k
        if block < _LEAST_BLOCK:
            k = max(2, round(k * scale))
        else:
            block = max(block * scale, _LEAST_BLOCK)
        nodes = round(k * block)
        return replace(self, nodes=nodes, edges=round(self.edges * nodes / self.nodes), k=k)

    @stored
    def __call__(self, case: Case) -> Network:
        size = self.scaled(case.scale)
        degree = 2 * self.edges / self.nodes
        graph, truth = gpumod.datasets.planted_partition(
            size.nodes, size.k, degree, self.mixing, self.seed, device=case.backend.name
        )
        return Network.of(graph, size.k, CPU.asarray(truth))


@dataclass(frozen=True)
class Lfr:
    """NetworKit's LFR graph: mean degree 20, at most 100; communities of 20 to 100; μ = 0.4."""

    nodes: int

    def scaled(self, scale: float) -> "Lfr":
        return Lfr(max(round(self.nodes * scale), _LEAST_LFR))

    @stored
    def __call__(self, case: Case) -> Network:
        graph, truth = families.lfr(self.scaled(case.scale).nodes, (20, 100), 0.4, 100, seed=0)
        return Network.of(graph, len(np.unique(truth)), truth)


@dataclass(frozen=True)
class Public:
    """A real graph, whole at any scale."""

    file: Path
    k: int = 16

    @classmethod
    def named(cls, name: str) -> "Public":
        return cls(GRAPHS / f"{name}.edges.tsv.gz")

    @stored
    def __call__(self, case: Case) -> Network:
        return Network.of(gpumod.read_graph(self.file), self.k)


@dataclass(frozen=True)
class Neighbours:
    """The graph that `neighbors` makes of a public set of points, whole at any scale."""

    file: Path
    metric: str = "euclidean"

    @stored
    def __call__(self, case: Case) -> Network:
        with np.load(self.file) as data:
            graph = gpumod.neighbors(data["X"], metric=self.metric, device="cpu")
            return Network.of(graph, len(np.unique(data["y"])))


@dataclass(frozen=True)
class SwissRoll:
    """The graph that `neighbors` makes of points on scikit-learn's rolled-up sheet."""

    points: int

    @stored
    def __call__(self, case: Case) -> Network:
        count = max(round(self.points * case.scale), _LEAST_BLOCK)
        points, _ = make_swiss_roll(count, random_state=0)
        return Network.of(gpumod.neighbors(points, device="cpu"), 1)


@dataclass(frozen=True)
class HubOfCliques:
    """Cliques of five nodes, each with one edge to the same hub."""

    cliques: int

    def scaled(self, scale: float) -> "HubOfCliques":
        return HubOfCliques(max(round(self.cliques * scale), 10))

    @stored
    def __call__(self, case: Case) -> Network:
        firsts = 1 + 5 * np.arange(self.scaled(case.scale).cliques)
        inside = (firsts[:, None, None] + np.transpose(np.triu_indices(5, 1))).reshape(-1, 2)
        edges = np.r_[inside, np.c_[0 * firsts, firsts]]
        return Network.of(gpumod.Graph.from_edges(*edges.T), len(firsts))
