"""Modularity Component Analysis, beside scikit-learn's PCA and TruncatedSVD, and ARPACK."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.decomposition import PCA, TruncatedSVD

from benchmarks.model import Case, Program, Row, Trial
from benchmarks.stock import sparse_module
from gpumod.backend import Backend
from gpumod.backend.randomness import Rng
from gpumod.mca import analyze
from gpumod.mca.eigenpairs import TOLERANCES
from gpumod.runtime.progress import Phases
from gpumod.runtime.threads import slices

COMPONENTS = 16

# The largest ‖Cv − λv‖/λ accepted: about what MCA promises of each component in float32.
TOLERANCE = 3.2e-3

_DEFAULT_TOL = TOLERANCES["float32"]

# More groups of samples than components, and of unequal size, so that the spectrum decays.
_GROUPS = 24
_LEAST_SAMPLES = 1000
_JUDGED_ROWS = 1 << 14  # held in float64 at once


@dataclass(frozen=True)
class Samples:
    backend: Backend
    data: Any  # samples × features in float32: an array, or CSR

    @property
    def dense(self) -> bool:
        return not hasattr(self.data, "nnz")

    @property
    def size(self) -> str:
        return "{:,} × {:,}".format(*self.data.shape)

    @property
    def nbytes(self) -> int:
        data = self.data
        parts = [data] if self.dense else [data.data, data.indices, data.indptr]
        return sum(part.nbytes for part in parts)

    def on_host(self) -> Any:
        data = self.data if self.backend.on_host else self.data.get()
        return data if self.dense else sparse.csr_array(data)


def _groups(rng: Rng, samples: int, case: Case) -> Any:
    count = max(round(samples * case.scale), _LEAST_SAMPLES)
    return (_GROUPS * rng.uniform(count) ** 1.5).astype(np.int64)


def images(samples: int, features: int, case: Case) -> Samples:
    """Each sample is its group's pattern, under noise as strong."""
    rng = Rng(case.backend, 0)
    patterns = rng.uniform(_GROUPS * features, np.float32).reshape(_GROUPS, features)
    data = patterns[_groups(rng, samples, case)]
    data += rng.uniform(data.size, np.float32).reshape(data.shape)
    return Samples(case.backend, data)


def documents(samples: int, features: int, entries: int, case: Case) -> Samples:
    """A sample takes one word from each run of columns by Zipf's law, half in its group's order."""
    rng, xp, run = Rng(case.backend, 0), case.backend.xp, features // entries

    def uniform(rows: int) -> Any:
        return rng.uniform(rows * entries, np.float32).reshape(rows, entries)

    groups = _groups(rng, samples, case)
    count, shifts = len(groups), (run * uniform(_GROUPS)).astype(np.int32)
    ranks = (run ** uniform(count)).astype(np.int32) + shifts[groups] * (uniform(count) < 0.5)
    columns = ranks % run + run * xp.arange(entries, dtype=np.int32)
    offsets = entries * xp.arange(count + 1, dtype=np.int32)
    arrays = (1 - uniform(count).ravel(), columns.ravel(), offsets)
    csr = sparse_module(case.backend).csr_array(arrays, shape=(count, features))
    return Samples(case.backend, csr)


def noise(samples: int, features: int, density: float, case: Case) -> Samples:
    """Uniform entries at random places. The spectrum is flat: any solver's worst case."""
    shape = max(round(samples * case.scale), _LEAST_SAMPLES), features
    host = sparse.random_array(shape, density=density, format="csr", dtype=np.float32, rng=0)
    arrays = tuple(map(case.backend.asarray, (host.data, host.indices, host.indptr)))
    return Samples(case.backend, sparse_module(case.backend).csr_array(arrays, shape=shape))


def judge(data: np.ndarray | sparse.csr_array, kind: str, components: np.ndarray) -> Row:
    """The largest ‖Cv − λv‖/λ in float64, where C is the matrix that this kind of analysis solves.

    With m the mean of n samples, that is XᵀX for "svd", XᵀX − n·mmᵀ for "pca", and P·XᵀX·P for
    "mca", where P projects m out.
    """
    mean, vectors = np.zeros(data.shape[1]), components.T.astype(np.float64)
    vectors /= np.linalg.norm(vectors, axis=0)
    bands = slices(data.shape[0], _JUDGED_ROWS)
    for rows in bands:
        mean += data[rows].astype(np.float64).sum(axis=0) / data.shape[0]

    def projected(block: np.ndarray) -> np.ndarray:
        return block - np.outer(mean, mean @ block) / (mean @ mean) if kind == "mca" else block

    image, block = np.zeros(vectors.shape), projected(vectors)
    for rows in bands:
        image += data[rows].T @ (data[rows] @ block)
    if kind == "pca":
        image -= data.shape[0] * np.outer(mean, mean @ vectors)
    image = projected(image)
    values = (vectors * image).sum(axis=0)
    return {"residual": float((np.linalg.norm(image - vectors * values, axis=0) / values).max())}


def ours(given: Samples) -> Trial:
    def call(phases: Phases, tol: float) -> np.ndarray:
        found = analyze(given.data, COMPONENTS, tol=tol, device=given.backend.name)
        phases.timings = found.timings
        return found.components

    ladder = [{"tol": tol} for tol in (3e-3, 1e-3, 3e-4, 1e-4, 1e-5)]
    return Trial(call, partial(judge, given.on_host(), "mca"), [ladder], TOLERANCE)


def scikit_learn(kind: str, given: Samples) -> Trial:
    """Like ours, it finds the components and every sample's scores."""
    data = given.on_host()
    model, solver, steps = {
        "pca": (PCA, "svd_solver", "iterated_power"),
        "svd": (TruncatedSVD, "algorithm", "n_iter"),
    }[kind]
    ladders = [[{solver: "arpack", "tol": tol} for tol in (0.1, 0.03, 0.01, 0.0)]]
    if given.dense or kind == "svd":
        ladders.insert(0, [{solver: "randomized", steps: count} for count in (1, 2, 3, 5, 8)])
    if given.dense and kind == "pca":
        ladders.insert(0, [{solver: "covariance_eigh"}])

    def call(phases: Phases, **setting: Any) -> np.ndarray:
        fitted = model(COMPONENTS, random_state=0, **setting)
        fitted.fit_transform(data)
        return fitted.components_

    return Trial(call, partial(judge, data, kind), ladders, TOLERANCE)


def ours_by_default(given: Samples) -> Trial:
    return replace(ours(given), ladders=[[{"tol": _DEFAULT_TOL}]])


def arpack(given: Samples) -> Trial:
    """SciPy's eigsh on MCA's own matrix, at MCA's default tolerance. It finds the scores too."""
    data = given.on_host()

    def call(phases: Phases, tol: float) -> np.ndarray:
        mean, transpose = data.mean(axis=0), data.T
        mean /= np.linalg.norm(mean)

        def times(vector: np.ndarray) -> np.ndarray:
            image = transpose @ (data @ (vector - mean * (mean @ vector)))
            return image - mean * (mean @ image)

        start = np.random.default_rng(0).random(len(mean), data.dtype) - 0.5
        operator = LinearOperator((len(mean),) * 2, times, dtype=data.dtype)
        vectors = eigsh(operator, COMPONENTS, which="LA", v0=start, tol=tol)[1]
        data.dot(vectors)
        return vectors.T

    return Trial(call, partial(judge, data, "mca"), [[{"tol": _DEFAULT_TOL}]], TOLERANCE)


# On a flat spectrum any vector has a small residual, so there the tolerance is not tuned.
AT_THE_DEFAULT = {"gpumod": Program(ours_by_default), "arpack": Program(arpack, runs_on="cpu")}

ANALYSES = {
    "gpumod": Program(ours),
    "pca": Program(partial(scikit_learn, "pca"), runs_on="cpu"),
    "truncated-svd": Program(partial(scikit_learn, "svd"), runs_on="cpu"),
}
