"""The method in stock array code: CuPy on a GPU, NumPy and SciPy on the CPU.

It is the baseline in float32, and in float64 the judge of everyone's eigenvectors.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from benchmarks.model import Row
from gpumod.backend import Array, Backend, Csr
from gpumod.runtime.threads import slices
from gpumod.spectral.operator import default_regularization

_MOST_LOBPCG_STEPS = 10_000

# The judge multiplies about this many entries at once, so a billion edges still fit the GPU.
_BAND_ENTRIES = 1 << 26

# k-means: the points that seeds are chosen among, the candidates for each, and when to stop.
_SAMPLE = 8192
_CANDIDATES = 16
_SETTLED = 1e-4
_MOST_STEPS = 100


def sparse_module(backend: Backend, name: str = "") -> ModuleType:
    return import_module(("scipy.sparse" if backend.on_host else "cupyx.scipy.sparse") + name)


def node_weights(matrix: Csr, method: str) -> Array:
    share = default_regularization(matrix) if method == "regularized" else 0.0
    return matrix.degrees + share * matrix.total / matrix.size


def scaled(matrix: Csr, weights: Array, dtype: DTypeLike, rows: slice | None = None) -> Any:
    """Some rows of G^-½ A G^-½, or all, as CSR with 32-bit indices."""
    rows, scale = rows or slice(0, matrix.size), (weights**-0.5).astype(dtype)
    offsets = matrix.offsets[rows.start : rows.stop + 1]
    entries = slice(int(offsets[0]), int(offsets[-1]))
    offsets, columns = (offsets - entries.start).astype(np.int32), matrix.indices[entries]
    row_of = matrix.backend.entry_rows(Csr(matrix.backend, offsets, columns, None))
    values = scale[rows][row_of] * scale[columns]
    if matrix.weights is not None:
        values *= matrix.weights[entries]
    shape = (rows.stop - rows.start, matrix.size)
    return sparse_module(matrix.backend).csr_array((values, columns, offsets), shape=shape)


def null_vector(matrix: Csr, weights: Array) -> Array:
    """v, in M = G^-½ A G^-½ − vvᵀ."""
    return matrix.degrees / (weights * matrix.total) ** 0.5


def operator(matrix: Csr, weights: Array, dtype: DTypeLike) -> Any:
    """M as a LinearOperator."""
    csr, vector = scaled(matrix, weights, dtype), null_vector(matrix, weights).astype(dtype)

    def apply(block: Array) -> Array:
        image = csr @ block
        image -= (vector if block.ndim == 1 else vector[:, None]) * (vector @ block)
        return image

    linalg = sparse_module(matrix.backend, ".linalg")
    return linalg.LinearOperator(csr.shape, matvec=apply, matmat=apply, dtype=dtype)


def basis_size(wanted: int, count: int, rows: int) -> int:
    """A Lanczos peer's ncv. Past 32-bit indices into the basis, they write out of bounds."""
    most = (2**31 - 1) // rows
    if most < count + 2:
        raise OverflowError(f"{count} vectors of {rows:,} rows need a basis past 32-bit indices")
    return min(wanted, most)


def eigsh(backend: Backend, modularity: Any, count: int, tol: float, basis: int) -> Any:
    start = backend.uniform(modularity.shape[0], 0, modularity.dtype) - 0.5
    solve = sparse_module(backend, ".linalg").eigsh
    ncv = basis_size(basis * (count + 1), count, len(start))
    return solve(modularity, count, which="LA", v0=start, ncv=ncv, tol=tol)


def lobpcg(backend: Backend, modularity: Any, count: int, tol: float) -> Any:
    start = backend.uniform(modularity.shape[0] * count, 0, modularity.dtype) - 0.5
    solve = sparse_module(backend, ".linalg").lobpcg
    return solve(modularity, start.reshape(-1, count), tol=tol, maxiter=_MOST_LOBPCG_STEPS)


def judge(matrix: Csr, method: str, vectors: Array, modularity: bool = True) -> Row:
    """The largest ‖Mu − βu‖ among unit columns, and the sum of their β, in float64.

    The sum falls if an eigenvalue was skipped, which no residual shows. Without `modularity`, the
    columns are of D^-½AD^-½: it has B_D's eigenpairs and the eigenvalue 1, which is not summed.
    """
    backend, xp, weights = matrix.backend, matrix.backend.xp, node_weights(matrix, method)
    vectors = xp.asfortranarray(backend.asarray(vectors), np.float64)
    vectors = vectors / xp.linalg.norm(vectors, axis=0)
    image = xp.empty(vectors.shape)
    for rows in slices(matrix.size, 1 + _BAND_ENTRIES * matrix.size // matrix.entries):
        image[rows] = scaled(matrix, weights, np.float64, rows) @ vectors
    if modularity:
        null = null_vector(matrix, weights)
        image -= null[:, None] * (null @ vectors)
    values = (vectors * image).sum(axis=0)
    image -= vectors * values
    return {
        "residual": float(xp.linalg.norm(image, axis=0).max()),
        "eigenvalue_sum": float(values.sum()) - (not modularity),
    }


def kmeans_step(xp: Any, points: Array, weights: Array, centres: Array) -> tuple[Array, Array]:
    """Each point's nearest centre, and the weighted mean of each centre's points."""
    distances = (-2 * centres) @ points.T
    distances += (centres * centres).sum(axis=1)[:, None]
    labels = distances.argmin(axis=0)
    members = (labels == xp.arange(len(centres))[:, None]) * weights
    masses = members.sum(axis=1)[:, None]
    return labels, xp.where(masses > 0, members @ points / (masses + (masses == 0)), centres)


def kmeans(backend: Backend, points: Array, weights: Array, k: int) -> Array:
    """Greedy k-means++ on a sample, then Lloyd's steps on all the points."""
    xp, sample = backend.xp, backend.asarray(points[:: max(1, len(points) // _SAMPLE)])
    seeds, nearest = [sample[:1]], ((sample - sample[0]) ** 2).sum(axis=1)
    for step in range(1, k):
        mass = nearest.cumsum(axis=0, dtype=np.float64)
        candidates = sample[xp.searchsorted(mass, backend.uniform(_CANDIDATES, step) * mass[-1])]
        closer = xp.minimum(((sample - candidates[:, None]) ** 2).sum(axis=2), nearest)
        best = int(closer.sum(axis=1).argmin())
        seeds.append(candidates[best : best + 1])
        nearest = closer[best]
    centres, settled = xp.concatenate(seeds), _SETTLED * float(sample.var(axis=0).mean())
    for _ in range(_MOST_STEPS):
        before, (labels, centres) = centres, kmeans_step(xp, points, weights, centres)
        if float(((centres - before) ** 2).sum()) <= settled:
            break
    return labels
