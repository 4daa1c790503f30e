"""From a resident graph to labels, or to eigenvectors: gpumod and its peers."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

import gpumod
from benchmarks import stock
from benchmarks.graphs import Network
from benchmarks.model import Program, Row, Trial
from benchmarks.shares import keep_to_one_core
from gpumod.backend import CPU, Array
from gpumod.backend.host import COMPILED_WORK, host_backend
from gpumod.backend.randomness import Rng
from gpumod.runtime.progress import Phases
from gpumod.spectral.operator import modularity_operator
from gpumod.spectral.solve import solve

# A peer must reach ‖Mu − βu‖ ≤ TOLERANCE. gpumod stops at TOLERANCE·‖M‖, and ‖M‖ ≤ 1.
TOLERANCE = 1e-4

# Single-vector Lanczos often ends well inside its own tolerance, so it is first asked for less.
_LANCZOS = [
    [{"tol": share * TOLERANCE, "basis": basis} for share in (64, 16, 4, 2, 1, 0.25)]
    for basis in (4, 2, 8)
]
_LOBPCG = [
    [
        {"tol": share * TOLERANCE, "dtype": dtype}
        for dtype in ("float32", "float64")
        for share in (1, 0.5)
    ]
]


def quality(network: Network, labels: Array) -> Row:
    labels = CPU.asarray(labels)
    figures = {"k": len(np.unique(labels)), "q": gpumod.score(network.graph, labels).modularity}
    if network.truth is not None:
        figures["nmi"] = normalized_mutual_info_score(network.truth, labels)
    return figures


def ours(network: Network, k_given: bool = True, **options: Any) -> Trial:
    """The default chooses its own eigenproblem, so the residual is the one that it reports."""

    def call(phases: Phases) -> gpumod.Result:
        k = network.k if k_given else None
        result = gpumod.cluster(network.fresh(), k, device=network.backend.name, **options)
        phases.timings = result.timings
        return result

    def assess(result: gpumod.Result) -> Row:
        figures = quality(network, result.labels) | {"converged": bool(result.converged)}
        if len(result.residuals):
            figures["residual"] = float(result.residuals.max())
        return figures

    return Trial(call, assess)


def on_one_core(network: Network) -> Trial:
    keep_to_one_core()
    return ours(network, k_given=False)


def once_loaded(network: Network) -> Trial:
    """As after a larger graph in the same process."""
    host_backend(COMPILED_WORK)
    return ours(network, k_given=False)


def with_hierarchy(network: Network) -> Trial:
    def call(phases: Phases) -> gpumod.Hierarchy:
        return gpumod.cluster(network.fresh(), device=network.backend.name).hierarchy

    return Trial(call, lambda hierarchy: {"k": max(hierarchy.levels)})


def sweep(network: Network) -> Trial:
    """At half the true k, at it and at twice it. The figures are those of the second."""

    def call(phases: Phases) -> list[gpumod.Result]:
        ks = [network.k // 2, network.k, 2 * network.k]
        return gpumod.sweep(network.fresh(), ks, device=network.backend.name)

    return Trial(call, lambda results: quality(network, results[1].labels))


def diagnose(network: Network) -> Trial:
    def call(phases: Phases) -> gpumod.Verdict:
        return gpumod.diagnose(network.fresh(), device=network.backend.name)

    return Trial(call, lambda verdict: {"k": verdict.k})


def stock_pipeline(solver: Callable[..., Any], ladders: list[Any], network: Network) -> Trial:
    """Our default operator and embedding, a library's solver, and k-means. Nothing is refined."""
    backend, matrix = network.backend, network.matrix

    def call(phases: Phases, dtype: str = "float32", **setting: Any) -> tuple[Array, Array]:
        with phases.phase("prepare"):
            weights = stock.node_weights(matrix, "regularized")
            operator = stock.operator(matrix, weights, dtype)
        with phases.phase("solve"):
            values, vectors = solver(backend, operator, network.k - 1, **setting)
        with phases.phase("k-means"):
            points = (vectors * abs(values) ** 0.5).astype(np.float32)
            points /= backend.xp.linalg.norm(points, axis=1, keepdims=True) + 1e-30
            return stock.kmeans(backend, points, weights.astype(np.float32), network.k), vectors

    def assess(output: tuple[Array, Array]) -> Row:
        return stock.judge(matrix, "regularized", output[1]) | quality(network, output[0])

    return Trial(call, assess, ladders, TOLERANCE)


def scikit_learn(network: Network, tuned: bool = False) -> Trial:
    """SpectralClustering with lobpcg and cluster_qr, as its two halves so that the vectors show.

    As shipped its tolerance grows with the graph. Tuned, it gets float32 and our residual.
    """
    from sklearn.cluster._spectral import cluster_qr
    from sklearn.manifold import spectral_embedding

    adjacency = network.graph.to_scipy()
    matrices = {"float64": adjacency, "float32": adjacency.astype(np.float32)}

    def call(phases: Phases, tol: Any = "auto", dtype: str = "float64") -> tuple[Array, Array]:
        fixed = {"eigen_solver": "lobpcg", "drop_first": False, "random_state": 0}
        with phases.phase("solve"):
            maps = spectral_embedding(
                matrices[dtype], n_components=network.k, eigen_tol=tol, **fixed
            )
        with phases.phase("cluster_qr"):
            return cluster_qr(maps), maps

    def assess(output: tuple[Array, Array]) -> Row:
        vectors = output[1] * adjacency.sum(axis=1)[:, None] ** 0.5
        residual = stock.judge(network.matrix, "normalized", vectors, modularity=False)["residual"]
        return {"residual": residual} | quality(network, output[0])

    return Trial(call, assess, _LOBPCG, TOLERANCE) if tuned else Trial(call, assess)


def leiden(network: Network) -> Trial:
    import igraph

    graph = igraph.Graph(network.graph.n_nodes, np.column_stack(network.ends()))
    weights = network.weights().tolist() if network.graph.weighted else None

    def call(phases: Phases) -> list[int]:
        random.seed(0)
        return graph.community_leiden("modularity", weights).membership

    return Trial(call, partial(quality, network))


def plm(network: Network) -> Trial:
    import networkit

    weighted, ends = network.graph.weighted, network.ends()
    edges = (network.weights(), ends) if weighted else ends
    graph = networkit.GraphFromCoo(edges, n=network.graph.n_nodes, weighted=weighted)

    def call(phases: Phases) -> Any:
        return networkit.community.PLM(graph).run().getPartition()

    return Trial(call, lambda partition: quality(network, partition.getVector()))


def louvain(network: Network) -> Trial:
    import networkx

    graph = networkx.from_scipy_sparse_array(network.graph.to_scipy())

    def call(phases: Phases) -> list[set[int]]:
        return networkx.community.louvain_communities(graph, seed=0)

    def assess(clusters: list[set[int]]) -> Row:
        return {"k": len(clusters), "q": gpumod.score(network.graph, clusters).modularity}

    return Trial(call, assess)


def our_solver(solver: str, network: Network) -> Trial:
    def call(phases: Phases) -> Array:
        matrix = network.fresh().adjacency
        operator = modularity_operator(matrix, matrix.degrees, np.float32)
        rng = Rng(matrix.backend, 0)
        # RAFT stops at a residual, so the values get no time to settle.
        pairs = solve(operator, network.k - 1, solver=solver, tol=TOLERANCE, rng=rng, overtime=0)
        return pairs.vectors

    return Trial(call, partial(stock.judge, network.matrix, "normalized"), tolerance=TOLERANCE)


def raft(network: Network) -> Trial:
    """It takes an explicit matrix, which it is given ready made, and a memory pool."""
    import rmm
    from pylibraft.common import DeviceResources
    from pylibraft.sparse.linalg import eigsh
    from rmm import statistics

    pool = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), initial_pool_size=1 << 30)
    rmm.mr.set_current_device_resource(pool)
    matrix, k, handle = network.matrix, network.k, DeviceResources()
    csr = stock.scaled(matrix, matrix.degrees, np.float32)

    def call(phases: Phases, tol: float, basis: int) -> Array:
        ncv = stock.basis_size(basis * k, k, matrix.size)
        _, vectors = eigsh(csr, k, which="LA", ncv=ncv, tol=tol, seed=0, handle=handle)
        handle.sync()
        return vectors

    @contextmanager
    def meter() -> Iterator[Callable[[], int]]:
        with statistics.statistics():
            yield lambda: statistics.get_statistics().peak_bytes

    assess = partial(stock.judge, matrix, "normalized", modularity=False)
    return Trial(call, assess, _LANCZOS, TOLERANCE, meter)


OURS = {"gpumod": Program(ours)}
OURS_WITHOUT_K = {"gpumod": Program(partial(ours, k_given=False))}
OURS_LOADED = {"gpumod": Program(once_loaded)}
OURS_BOTH_WAYS = OURS_WITHOUT_K | {"gpumod-k-16": Program(ours)}
OURS_IN_THE_LEAGUE = OURS_BOTH_WAYS | {
    "gpumod-resolution": Program(partial(ours, k_given=False, resolution=1.0)),
    "gpumod-1-core": Program(on_one_core, only_on_cpu=True),
}
SWEEPING = OURS | {"gpumod-sweep": Program(sweep)}
DIAGNOSING = {"gpumod": Program(diagnose)}
HIERARCHY = {"gpumod": Program(with_hierarchy)}
NETWORKX = {"networkx": Program(louvain, "networkx", "cpu")}
STOCK = {
    "stock-eigsh": Program(partial(stock_pipeline, stock.eigsh, _LANCZOS)),
    "stock-lobpcg": Program(partial(stock_pipeline, stock.lobpcg, _LOBPCG)),
}
SCIKIT_LEARN = {
    "sklearn": Program(scikit_learn, runs_on="cpu"),
    "sklearn-tuned": Program(partial(scikit_learn, tuned=True), runs_on="cpu"),
}
LOUVAIN_LIKE = {
    "leiden": Program(leiden, "igraph", "cpu"),
    "plm": Program(plm, "networkit", "cpu"),
}
SOLVERS = {
    "gpumod": Program(partial(our_solver, "auto")),
    "gpumod-lobpcg": Program(partial(our_solver, "lobpcg")),
    "gpumod-lanczos": Program(partial(our_solver, "lanczos")),
    "raft": Program(raft, "pylibraft", "cuda"),
}
