"""The modularity components of a data matrix, its samples' scores, and their clusters."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from gpumod.backend import Array, Backend, backend_of, select_backend
from gpumod.backend.memory import frees_on_shortage, memory_guard
from gpumod.backend.selection import GPU_WORK, gpu_present
from gpumod.errors import ConvergenceWarning, InputError, callers_depth, check_integer
from gpumod.io.totals import refuse_totals
from gpumod.mca.eigenpairs import TOLERANCES, Request, Solution, leading_pairs, working_memory
from gpumod.partition.kmeans import weighted_kmeans
from gpumod.runtime.progress import Listener, Phases, listening
from gpumod.samples.arrays import (
    as_rectangular,
    column_names,
    in_memory,
    refuse_non_finite,
    without_ids,
)
from gpumod.samples.identifiers import refuse_id_columns
from gpumod.samples.rectangular import Rectangular

# Each product reads all the data. Pure noise, the slowest case, takes about a hundred.
MAX_PRODUCTS = 1000

# k-means is run until its labels all but stop changing, from as many starts as reproduce Jiang and
# Meyer's tables. With many clusters the starts share a budget of centres.
_KMEANS_TOL = 1e-8
_RESTARTS = 30
_RESTART_CENTRES = 120

# Entries this close to a component's largest count as tied, so rounding cannot flip its sign.
_TIED = 0.999

_LISTED = 8  # a summary lists this many eigenvalues

_ZERO_MEAN = (
    "the data's mean is zero, so there is no null model and MCA is the same as PCA; "
    "for modularity components, give the data uncentred"
)
_UNCONVERGED = "the eigensolver did not converge in {:,} products: raise max_products or tol"


class ZeroMeanWarning(UserWarning):
    """The data is centred, so its modularity components are its principal components.

    Examples:
        >>> import warnings
        >>> from gpumod import mca
        >>> with warnings.catch_warnings(action="ignore", category=mca.ZeroMeanWarning):
        ...     mca.analyze([[1, 2], [-1, -2]], 1).is_pca
        True
    """


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyze` found. `scores` is on the data's device, and the rest on the host.

    Attributes:
        components: Components × features, with orthonormal rows whose largest entry is positive.
        eigenvalues: Those of B = A − ddᵀ/Σd, the largest first; exactly 0 beyond B's rank.
        scores: `(X * feature_weights) @ components.T`. Each column is √β times an eigenvector of B.
        mean: The mean sample, before scaling.
        feature_weights: What each feature is multiplied by, which is 1 without `scale`.
        feature_names: The columns, if the data was a table.
        is_pca: Whether the mean was zero, which makes these the principal components.
        converged, products: Whether the last solve reached `tol`, and its products with the data.
        device, timings: Where it ran, and the seconds in each phase.
        notes: What a reader of the result should know, warnings included.

    Examples:
        >>> from gpumod import mca
        >>> found = mca.analyze([[9, 1, 0], [8, 2, 1], [1, 9, 0], [2, 7, 1], [0, 8, 2]])
        >>> print(found)
        2 modularity components of 5 samples and 3 features, on cpu
          eigenvalues 121.7, 2.711
        >>> found.cluster(2).tolist()
        [1, 1, 0, 0, 0]
        >>> found.transform([[7, 1, 1]]).shape
        (1, 2)
    """

    components: np.ndarray
    eigenvalues: np.ndarray
    scores: Array
    mean: np.ndarray
    feature_weights: np.ndarray
    feature_names: list[Any] | None
    is_pca: bool
    converged: bool
    products: int
    device: str
    timings: dict[str, float]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Analysis: {self._title()}>"

    def __str__(self) -> str:
        values = ", ".join(f"{value:.4g}" for value in self.eigenvalues[:_LISTED])
        values += ", …" * (len(self.eigenvalues) > _LISTED)
        notes = (f"  note        {note}" for note in self.notes)
        return "\n".join([self._title(), f"  eigenvalues {values}", *notes])

    def _title(self) -> str:
        (count, width), kind = self.components.shape, "principal" if self.is_pca else "modularity"
        return (
            f"{count:,} {kind} component{'s' * (count != 1)} of {len(self.scores):,} samples "
            f"and {width:,} feature{'s' * (width != 1)}, on {self.device}"
        )

    def transform(self, data: Any) -> Array:
        """The scores of new samples, on the device that holds them."""
        names = column_names(data := without_ids(in_memory(data)))
        for given, known in zip(names or (), self.feature_names or (), strict=False):
            if given != known:
                raise InputError(
                    f"the data has column {given!r} where the analysis had {known!r}: "
                    "give the same columns, in the same order"
                )
        return project(as_rectangular(data), self.components, self.feature_weights, names)

    def cluster(self, k: int, *, seed: int = 0) -> Array:
        """A label for each sample, 0..k − 1 and largest first, by k-means on B's eigenvectors."""
        rank = np.count_nonzero(self.eigenvalues)
        if not rank and k != 1:
            raise InputError("no component has any modularity, so there is nothing to cluster on")
        restarts = max(1, min(_RESTARTS, _RESTART_CENTRES // check_integer("k", k, 1)))
        home = backend_of(self.scores)
        with home.active():
            lengths = np.sqrt(self.eigenvalues[:rank]) if rank else np.ones(1)
            points = self.scores[:, : len(lengths)] / home.asarray(lengths, self.scores.dtype)
            labels = weighted_kmeans(
                points, k, restarts=restarts, tol=_KMEANS_TOL, device=self.device, seed=seed
            ).labels
            sizes = home.to_host(home.group_sums(labels, home.xp.ones(len(labels)), k))
            order = np.argsort(-sizes, kind="stable")
            return home.asarray(np.argsort(order), np.int32)[labels]


@frees_on_shortage
def analyze(
    data: Any,
    n_components: int = 2,
    *,
    scale: bool = False,
    tol: float | None = None,
    max_products: int = MAX_PRODUCTS,
    device: str = "auto",
    seed: int = 0,
    progress: bool | Listener = False,
) -> Analysis:
    """The modularity components of samples × features, dense or sparse, on the host or a GPU.

    Args:
        data: An array, a sparse matrix or a table of finite numbers. It is never changed.
        n_components: At most the number of samples or of features, whichever is less.
        scale: Divide each feature by its norm over the samples, as Jiang and Meyer do.
        tol: The residual to reach, as a share of the largest eigenvalue: 1e-5 in float32, or 1e-8.
        max_products: The most products with the data in one solve. Running out gives a warning.
        device, seed, progress: As for `gpumod.cluster`.

    Examples:
        >>> from gpumod import mca
        >>> counts = [[9, 1, 0], [8, 2, 1], [1, 9, 0], [2, 7, 1], [0, 8, 2]]
        >>> found = mca.analyze(counts, 1)
        >>> found.scores.shape, found.components.shape
        ((5, 1), (1, 3))
    """
    data = without_ids(table := in_memory(data))
    given, names = as_rectangular(data), column_names(data)
    count = _check_count(n_components, *given.shape)
    if names and given.dense and isinstance(given.values, np.ndarray):
        refuse_totals(given.values, getattr(data, "index", None), names)
        refuse_id_columns(given.values, names)
    if scale not in (True, False):
        raise InputError(f"scale must be True or False; got {scale!r}")
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < 1):
        raise InputError(f"tol must be a number between 0 and 1; got {tol!r}")
    tol = tol or TOLERANCES[given.dtype.name]
    limit, seed = check_integer("max_products", max_products, 1), check_integer("seed", seed, 0)

    backend = _backend_for(device, given)
    with given.backend.active():
        needed = working_memory(given, count, backend.product_dtype(given.dtype))
    needed += given.shape[0] * count * given.dtype.itemsize
    needed += given.nbytes * (backend is not given.backend)
    with listening(progress) as listener, memory_guard(backend, needed):
        phases = Phases(listener)
        phases.wait = backend.synchronize
        with phases.phase("solve"):
            matrix = given.to(backend)
            found = leading_pairs(matrix, Request(count, scale, tol, limit, seed, phases.note))
        if found is None:
            refuse_non_finite(matrix, names)
        eigenvalues, components = _finished(found, count, given.dtype)
        with phases.phase("project"):
            scores = given.backend.asarray(
                project(matrix, components, found.features.weights, names)
            )

    notes = [] if data is table else ["the id column is not a feature, and was left out"]
    for text, warning in _remarks(found, eigenvalues):
        notes.append(text)
        if warning is not None:
            warnings.warn(text, warning, stacklevel=callers_depth())
    return Analysis(
        components=components,
        eigenvalues=eigenvalues,
        scores=scores,
        mean=found.features.mean,
        feature_weights=found.features.weights,
        feature_names=names,
        is_pca=found.features.direction is None,
        converged=found.converged,
        products=found.products,
        device=backend.name,
        timings=phases.timings,
        notes=tuple(notes),
    )


@frees_on_shortage
def project(
    matrix: Rectangular, components: np.ndarray, weights: np.ndarray, names: list[Any] | None
) -> Array:
    """The scaled samples' coordinates along the components."""
    backend = matrix.backend
    if matrix.shape[1] != len(weights):
        raise InputError(
            f"the data has {matrix.shape[1]:,} features, but the components have {len(weights):,}"
        )
    with memory_guard(backend, matrix.shape[0] * len(components) * matrix.dtype.itemsize):
        dtype = backend.product_dtype(matrix.dtype)
        scores = matrix.times(backend.asarray((components * weights).T, dtype))
        if not np.isfinite([float(scores.min()), float(scores.max())]).all():
            refuse_non_finite(matrix, names)
        return scores


def _backend_for(device: str, matrix: Rectangular) -> Backend:
    """The size counts only toward a GPU. BLAS and SciPy do the CPU's work, with no compiler."""
    size = matrix.values.size
    for_a_gpu = device == "auto" and size >= GPU_WORK and gpu_present()
    return select_backend(device, matrix.backend, size if for_a_gpu else 0)


def _check_count(n_components: object, samples: int, features: int) -> int:
    count = check_integer("n_components", n_components, 1)
    if samples == 1:
        raise InputError("the data has 1 sample: MCA needs at least 2, one a row")
    if count > min(samples, features):
        raise InputError(
            f"too many components: {samples:,} samples of {features:,} feature(s) allow "
            f"n_components up to {min(samples, features):,}, not {count:,}"
        )
    return count


def _finished(found: Solution, count: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, and the components with their largest entries positive."""
    values, components = found.values.clip(0), found.vectors.T
    if found.converged:
        values = np.minimum.accumulate(np.where(values > found.errors, values, 0))
    if len(values) < count and found.features.direction is not None:
        values, components = np.append(values, 0), np.vstack([components, found.features.direction])
    sizes = np.abs(components)
    largest = (sizes >= _TIED * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(components[np.arange(count), largest])
    return values, np.ascontiguousarray(components * signs[:, None], dtype)


def _remarks(found: Solution, values: np.ndarray) -> Iterator[tuple[str, type[Warning] | None]]:
    if found.features.direction is None:
        yield _ZERO_MEAN, ZeroMeanWarning
    if not found.converged:
        yield _UNCONVERGED.format(found.products), ConvergenceWarning
    elif (rank := np.count_nonzero(values)) < len(values):
        yield f"the last {len(values) - rank} of {len(values)} components have no modularity", None
