"""Bolla's `normalized` method where eigenvalues crowd near 1: gpumod and its peers.

A residual proves nothing there, so a row counts only if each 1 − β is within 1% of its true value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

import gpumod
from benchmarks import stock
from benchmarks.graphs import Network
from benchmarks.model import Program, Row, Trial
from gpumod.backend import CPU
from gpumod.runtime.progress import Phases

K = 8
ACCURACY = 0.01

_TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)

# It keeps the factored matrix regular, and lies under every eigenvalue that is not zero.
_SHIFT = 1e-10


def _laplacian(network: Network) -> sparse.csr_array:
    matrix = network.matrix.to(CPU)
    return sparse.eye_array(matrix.size) - stock.scaled(matrix, matrix.degrees, np.float64)


def _judge(network: Network) -> Callable[[np.ndarray], Row]:
    """The largest relative error in any 1 − β, of a block whose span should hold √d too.

    The true values are from a far stricter solve of ours. Shift-invert's row checks them.
    """
    strict = gpumod.cluster(network.graph, K, method="normalized", tol=1e-8, dtype=np.float64)
    true = 1 - strict.eigenvalues
    is_positive = true > _SHIFT
    laplacian = _laplacian(network)

    def judge(vectors: np.ndarray) -> Row:
        basis = np.linalg.qr(vectors.astype(np.float64))[0]
        found = np.linalg.eigvalsh(basis.T @ (laplacian @ basis))[1:]
        error = abs(found[is_positive] / true[is_positive] - 1).max(initial=0)
        return {"error": float(error), "converged": bool(error <= ACCURACY)}

    return judge


def ours(network: Network) -> Trial:
    judge = _judge(network)
    roots = CPU.asarray(network.matrix.degrees)[:, None] ** 0.5

    def call(phases: Phases) -> gpumod.Result:
        device = network.backend.name
        result = gpumod.cluster(network.fresh(), K, method="normalized", device=device)
        phases.timings = result.timings
        return result

    def assess(result: gpumod.Result) -> Row:
        figures = judge(np.hstack([roots, roots * CPU.asarray(result.embedding)]))
        return figures | {"converged": figures["converged"] and result.converged}

    return Trial(call, assess)


def _peer(network: Network, solve: Callable[..., np.ndarray], ladders: list[Any]) -> Trial:
    """A solver of the K lowest eigenvectors, and scikit-learn's quickest way to labels."""
    from sklearn.cluster._spectral import cluster_qr

    judge = _judge(network)
    roots = CPU.asarray(network.matrix.degrees)[:, None] ** 0.5

    def call(phases: Phases, **setting: Any) -> np.ndarray:
        with phases.phase("solve"):
            vectors = solve(**setting)
        with phases.phase("cluster_qr"):
            cluster_qr(vectors / roots)
        return vectors

    return Trial(call, judge, ladders)


def _start(network: Network) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(network.matrix.size)


def eigsh(network: Network) -> Trial:
    matrix = network.matrix.to(CPU)
    walks = {name: stock.scaled(matrix, matrix.degrees, name) for name in ("float32", "float64")}

    def solve(tol: float, dtype: str) -> np.ndarray:
        start = _start(network).astype(dtype)
        return linalg.eigsh(walks[dtype], K, which="LA", v0=start, ncv=4 * K, tol=tol)[1]

    ladders = [[{"tol": tol, "dtype": dtype} for tol in _TOLERANCES] for dtype in walks]
    return _peer(network, solve, ladders)


def shift_invert(network: Network) -> Trial:
    laplacian = _laplacian(network).tocsc()

    def solve(tol: float) -> np.ndarray:
        return linalg.eigsh(laplacian, K, sigma=-_SHIFT, v0=_start(network), tol=tol)[1]

    return _peer(network, solve, [[{"tol": tol} for tol in _TOLERANCES]])


def scikit_learn_amg(network: Network) -> Trial:
    from sklearn.manifold import spectral_embedding

    adjacency = network.graph.to_scipy()
    roots = adjacency.sum(axis=1)[:, None] ** 0.5

    def solve(tol: float) -> np.ndarray:
        fixed = {"eigen_solver": "amg", "drop_first": False, "random_state": 0}
        return roots * spectral_embedding(adjacency, n_components=K, eigen_tol=tol, **fixed)

    return _peer(network, solve, [[{"tol": tol} for tol in _TOLERANCES]])


CROWDED_PEERS = {
    "eigsh": Program(eigsh, runs_on="cpu"),
    "shift-invert": Program(shift_invert, runs_on="cpu"),
    "sklearn-amg": Program(scikit_learn_amg, "pyamg", "cpu"),
}
CROWDED = {"gpumod": Program(ours)} | CROWDED_PEERS
