"""The modularity matrices as a `LinearOperator`, for other people's solvers."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse.linalg import LinearOperator

from gpumod.backend import Array, adopt, backend_of
from gpumod.errors import InputError
from gpumod.io import as_graph
from gpumod.settings import Settings
from gpumod.spectral.operator import modularity_operator, node_weights


class ModularityOperator(LinearOperator):
    """B for "balanced", B_D for "normalized", or the "regularized" form, with ΣW = 1.

    It works where the graph is, or on `device`, and answers NumPy with NumPy and CuPy with CuPy, so
    the solvers of both libraries take it. A node with no edge has a row of zeros.

    Examples:
        >>> import gpumod
        >>> triangles = gpumod.Graph.from_edges([0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5])
        >>> from scipy.sparse.linalg import eigsh
        >>> operator = gpumod.ModularityOperator(triangles, "normalized")
        >>> eigsh(operator, 1, which="LA")[0].round(3).tolist()
        [0.795]
    """

    def __init__(
        self,
        graph: Any,
        method: str = "normalized",
        *,
        regularization: float | None = None,
        dtype: DTypeLike = np.float64,
        device: str | None = None,
    ) -> None:
        settings = Settings.of(method=method, dtype=dtype, regularization=regularization)
        graph = as_graph(graph)
        graph = graph.to(device) if device else graph
        graph.backend.require_whole("ModularityOperator")
        with graph.backend.active():
            amount = settings.resolved(graph.linked).regularization or 0.0
            weights = graph.backend.xp.ones(graph.n_nodes)
            weights[graph.adjacency.counts > 0] = node_weights(
                graph.linked, settings.method, amount
            )
            self._operator = modularity_operator(graph.adjacency, weights, dtype)
        super().__init__(dtype, (graph.n_nodes, graph.n_nodes))

    def _apply(self, x: Any) -> Array:
        home, backend, x = backend_of(x), self._operator.backend, adopt(x)
        if x.ndim not in (1, 2) or len(x) != self.shape[0] or x.dtype.kind not in "biuf":
            raise InputError(f"expected {self.shape[0]:,} rows of real numbers; got {x.shape}")
        with backend.active():
            block = backend.asarray(x, self.dtype).reshape(len(x), -1)
            return home.asarray(self._operator.apply(block).reshape(x.shape))

    # SciPy's own wrappers would turn a CuPy array into a NumPy one.
    matvec = matmat = rmatvec = rmatmat = _matvec = _matmat = _apply

    def dot(self, x: Any) -> Any:
        lazy = isinstance(x, LinearOperator) or np.isscalar(x)
        return super().dot(x) if lazy else self._apply(x)

    def __matmul__(self, x: Any) -> Any:
        return self.dot(x)

    def _adjoint(self) -> "ModularityOperator":
        return self

    _transpose = _adjoint
