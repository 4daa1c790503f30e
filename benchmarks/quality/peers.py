"""Other programs' labels, at their defaults."""

import random
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

import numpy as np
from scipy import sparse
from sklearn.cluster import SpectralClustering

import gpumod

# Past this many clusters scikit-learn takes minutes, and is left out.
_MOST_SPECTRAL = 200


def scikit_learn(graph: gpumod.Graph, k: int, seed: int) -> np.ndarray | None:
    """Its default solver factorises the matrix, which only smaller graphs allow."""
    if k > _MOST_SPECTRAL:
        return None
    solver = "arpack" if graph.n_edges < 50_000 or graph.n_nodes < 3000 else "lobpcg"
    model = SpectralClustering(k, affinity="precomputed", eigen_solver=solver, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return model.fit_predict(graph.to_scipy())


def leiden(graph: gpumod.Graph, seed: int) -> np.ndarray:
    import igraph

    edges = sparse.triu(graph.to_scipy()).tocoo()
    random.seed(seed)
    network = igraph.Graph(graph.n_nodes, np.c_[edges.row, edges.col])
    passes = -1 if graph.n_edges < 100_000 else 2  # until it settles, or its default
    found = network.community_leiden("modularity", weights=edges.data, n_iterations=passes)
    return np.array(found.membership)


def infomap(graph: gpumod.Graph, seed: int) -> np.ndarray:
    """Its two-level partition."""
    return _infomap_process().submit(_infomap, graph, seed).result()


@cache
def _infomap_process() -> ProcessPoolExecutor:
    """Infomap and FAISS share SWIG's table of types, and crash if one process loads both."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def _infomap(graph: gpumod.Graph, seed: int) -> np.ndarray:
    from infomap import Infomap

    edges = sparse.triu(graph.to_scipy()).tocoo()
    program = Infomap(two_level=True, silent=True, seed=seed + 1)
    program.add_links(np.c_[edges.row, edges.col, edges.data])
    modules = program.run().modules()
    return np.array([modules.get(node, 0) for node in range(graph.n_nodes)])
