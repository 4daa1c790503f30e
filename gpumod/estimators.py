"""`SpectralModularity`: `cluster` behind the interface of scikit-learn's SpectralClustering."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from gpumod.api import cluster
from gpumod.backend import CPU, adopt, backend_of
from gpumod.backend.selection import is_sparse
from gpumod.errors import (
    InputError,
    InsufficientMemory,
    check_choice,
    check_integer,
    require_extra,
)
from gpumod.graph import Graph
from gpumod.io import as_graph
from gpumod.io.indices import check_indices
from gpumod.io.table.names import column_names
from gpumod.points.copies import equal_rows
from gpumod.points.graph import neighbour_graph
from gpumod.points.predict import predict
from gpumod.points.recipe import METRICS, Recipe
from gpumod.runtime.progress import Phases, listening
from gpumod.samples.arrays import as_rectangular, in_memory, refuse_non_finite
from gpumod.samples.identifiers import refuse_id_columns

require_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClusterMixin  # noqa: E402
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels  # noqa: E402
from sklearn.neighbors import NearestNeighbors  # noqa: E402
from sklearn.preprocessing import normalize  # noqa: E402
from sklearn.utils import Tags, check_random_state  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    check_is_fitted,
    check_non_negative,
    validate_data,
)

_PAIRWISE = ("precomputed", "precomputed_nearest_neighbors")

# A kernel's dense matrix, and the arrays that turn it into a graph, take about this for each pair.
_BYTES_A_PAIR = 64


class SpectralModularity(ClusterMixin, BaseEstimator):
    """Cluster samples, or the nodes of a graph, by penalized modularity.

    Args:
        n_clusters: The number of clusters, or None to let the graph decide.
        resolution: Leiden's γ, with `n_clusters=None`. A higher one gives smaller clusters.
        density: In its place, the least mean affinity between the members of a cluster.
        min_size, max_size: Bounds on the samples in a cluster, with `n_clusters=None`.
        affinity: How X becomes a graph. "precomputed": it is one, as a square matrix or in any
            other form that `gpumod.cluster` takes. "nearest_neighbors": link each sample to its
            nearest, as `gpumod.neighbors` does. "precomputed_nearest_neighbors": the same, where X
            holds distances. Otherwise a kernel of `sklearn.metrics.pairwise_kernels`, by name or
            as a function.
        n_neighbors: The neighbours of a sample, itself included; and the voters in `predict`.
        metric: "euclidean", or "cosine" to compare the samples' directions, in a kernel too.
        gamma, degree, coef0, kernel_params: The kernel's parameters.
        random_state: An int is `gpumod.cluster`'s seed. None or a RandomState draws one.
        eigen_solver, eigen_tol, verbose: `gpumod.cluster`'s solver, tol and progress.
        n_jobs: The parallel jobs of a kernel, or of a search in precomputed distances.
        method, structure, refine, dimensions, regularization, max_k, device: As for
            `gpumod.cluster`.

    Attributes:
        labels_: Each sample's cluster, the largest first; −1 if it is similar to no other.
        n_clusters_: The number of clusters.
        affinity_matrix_: The graph that was clustered.
        result_: The `gpumod.Result`, with the scores and the evidence.

    Examples:
        >>> import gpumod
        >>> points = [[0, 0], [0, 1], [1, 0], [1, 1], [8, 8], [8, 9], [9, 8]]
        >>> model = gpumod.SpectralModularity(n_clusters=2, n_neighbors=3, random_state=0)
        >>> model.fit_predict(points).tolist()
        [0, 0, 0, 0, 1, 1, 1]
        >>> model.predict([[9, 9]]).tolist()
        [1]
    """

    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        resolution: float | None = None,
        density: float | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        affinity: str | Callable[..., float] = "rbf",
        n_neighbors: int = 10,
        metric: str = "euclidean",
        gamma: float = 1.0,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
        method: str = "regularized",
        structure: str = "auto",
        refine: bool | None = None,
        dimensions: int | None = None,
        regularization: float | None = None,
        max_k: int | None = None,
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.resolution = resolution
        self.density = density
        self.min_size = min_size
        self.max_size = max_size
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.random_state = random_state
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.method = method
        self.structure = structure
        self.refine = refine
        self.dimensions = dimensions
        self.regularization = regularization
        self.max_k = max_k
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        if self.n_clusters is not None:
            check_integer("n_clusters", self.n_clusters, 1)
            for name in ("resolution", "density"):
                if getattr(self, name) is not None:
                    raise InputError(f"{name} stands in place of n_clusters: set n_clusters=None")
            if self.min_size is not None or self.max_size is not None:
                raise InputError("size bounds change the number of clusters: set n_clusters=None")
        if not callable(self.affinity):
            choices = (*_PAIRWISE, "nearest_neighbors", *kernel_metrics())
            check_choice("affinity", self.affinity, choices)
        check_choice("metric", self.metric, METRICS)
        try:
            seed, X = self._seed(), self._checked(X)
            graph = self._graph(X, seed)
        except ValueError as error:
            raise InputError(str(error)) from None
        clustered = graph if self.affinity == "precomputed" else as_graph(graph, geometric=True)
        if self.affinity not in (*_PAIRWISE, "nearest_neighbors"):
            clustered = replace(clustered, copies=equal_rows(X))
        self.result_ = cluster(
            clustered,
            self.n_clusters,
            resolution=self.resolution,
            density=self.density,
            min_size=self.min_size,
            max_size=self.max_size,
            method=self.method,
            structure=self.structure,
            refine=self.refine,
            solver=self.eigen_solver or "auto",
            device=self.device,
            seed=seed,
            tol=None if self.eigen_tol == "auto" else self.eigen_tol,  # type: ignore[arg-type]
            dimensions=self.dimensions,
            regularization=self.regularization,
            max_k=self.max_k,
            progress=bool(self.verbose),
        )
        if self.affinity == "precomputed":
            self.n_features_in_ = self.result_.graph.n_nodes
        if self.affinity == "nearest_neighbors":
            graph = _with_self_links(graph)
        self._points = None if self.affinity in _PAIRWISE else X.copy()  # the caller may reuse X
        self.affinity_matrix_ = graph
        self.labels_ = self.result_.labels
        self.n_clusters_ = self.result_.k
        return self

    @available_if(lambda self: self.affinity not in _PAIRWISE)
    def predict(self, X: Any) -> Any:
        """The commonest cluster among each row's `n_neighbors` nearest fitted samples.

        A row that equals a fitted sample gets that sample's cluster.
        """
        check_is_fitted(self, "labels_")
        recipe = Recipe(self.n_neighbors, self.metric, self.device, self.result_.settings["seed"])
        try:
            X = self._checked(X, fitting=False)
        except ValueError as error:
            raise InputError(str(error)) from None
        return predict(self._points, self.labels_, X, recipe)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _checked(self, X: Any, fitting: bool = True) -> Any:
        searched = not fitting or self.affinity == "nearest_neighbors"
        check_indices(X := X if self.affinity == "precomputed" else in_memory(X))
        if _is_host_matrix(X):
            names = column_names(X)
            X = validate_data(
                self,
                X,
                reset=fitting,
                accept_sparse="csr",
                dtype=(np.float64, np.float32) if searched else np.float64,
                ensure_all_finite=self.affinity in _PAIRWISE,  # our own check names the row
                ensure_min_samples=2 if fitting else 1,
            )
            if self.affinity in _PAIRWISE:
                check_non_negative(X, f"SpectralModularity with affinity={self.affinity!r}")
            elif fitting:
                refuse_id_columns(X, names)
        elif searched and backend_of(X) is not CPU:
            X = X if is_sparse(X) else adopt(X)
            validate_data(self, X, reset=fitting, skip_check_array=True)
        elif self.affinity != "precomputed":
            raise InputError(
                f"X must be a matrix {'in host memory, ' * (not searched)}with a row for each "
                f"sample; got a {type(X).__name__}. For a graph, set affinity='precomputed'"
            )
        return X

    def _graph(self, X: Any, seed: int) -> Any:
        if self.affinity == "precomputed":
            return X
        if self.affinity == "nearest_neighbors":
            others = check_integer("n_neighbors", self.n_neighbors, 2) - 1
            recipe = Recipe(others, self.metric, self.device, seed, halves=True)
            with listening(bool(self.verbose)) as listener:
                return neighbour_graph(X, recipe, Phases(listener))
        if self.affinity == "precomputed_nearest_neighbors":
            search = NearestNeighbors(
                n_neighbors=self.n_neighbors, metric="precomputed", n_jobs=self.n_jobs
            )
            links = search.fit(X).kneighbors_graph(X)
            return (links + links.T) / 2
        if (matrix := as_rectangular(X)).first_non_finite():
            refuse_non_finite(matrix, None)
        return self._kernel(normalize(X) if self.metric == "cosine" else X)

    def _kernel(self, X: Any) -> np.ndarray:
        count = X.shape[0]
        if self.affinity == "rbf" and X.shape[1] == count and abs(X - X.T).max() == 0:
            raise InputError(
                "X is square and symmetric, so it looks like a graph: set affinity='precomputed'. "
                "If its rows are samples, set that and pass sklearn's rbf_kernel(X)"
            )
        if (needed := _BYTES_A_PAIR * count**2) > CPU.free_memory():
            raise InsufficientMemory(
                f"a kernel links all pairs of {count:,} samples, which needs about "
                f"{needed / 2**30:,.0f} GiB: set affinity='nearest_neighbors'"
            )
        parameters = dict(self.kernel_params or {})
        if not callable(self.affinity):
            parameters |= {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        similarity = pairwise_kernels(
            X, metric=self.affinity, filter_params=True, n_jobs=self.n_jobs, **parameters
        )
        if similarity.min() < 0:
            raise InputError("this kernel gives negative similarities: use one such as 'rbf'")
        return (similarity + similarity.T) / 2  # rounding leaves the triangles a last bit apart

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in _PAIRWISE
        return tags


def _with_self_links(graph: Graph) -> sparse.csr_matrix:
    """The matrix as SpectralClustering makes it, in which each sample is its own neighbour."""
    return sparse.csr_matrix(graph.to_scipy() + sparse.eye_array(graph.n_nodes))


def _is_host_matrix(X: Any) -> bool:
    """Whether scikit-learn can check X. It knows no graph object, and no array on a GPU."""
    if sparse.issparse(X) or isinstance(X, list | tuple):
        return True
    return hasattr(X, "__array__") and not hasattr(X, "__cuda_array_interface__")
