"""Modularity Component Analysis as a scikit-learn transformer."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from gpumod.backend import Array, backend_of
from gpumod.errors import InputError, require_extra
from gpumod.io.indices import check_indices
from gpumod.io.table.names import column_names
from gpumod.mca.decomposition import MAX_PRODUCTS, analyze, project
from gpumod.samples.arrays import as_rectangular, in_memory, without_ids

require_extra("sklearn", "sklearn")

from sklearn.base import (  # noqa: E402
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.validation import (  # noqa: E402
    check_is_fitted,
    check_random_state,
    validate_data,
)


class MCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Modularity Component Analysis: like PCA, but it removes the mean's direction, not the mean.

    The data is samples × features, dense or sparse, on the host or a GPU. Scores come back on the
    data's device; the fitted attributes are NumPy arrays.

    Args:
        n_components: At most the number of samples or of features, whichever is less.
        scale: Divide each feature by its norm over the training samples. One of zeros is ignored.
        tol: The residual to reach, as a share of the largest eigenvalue: 1e-5 in float32, or 1e-8.
        max_products: The most products with the data that one solve may take.
        device: "auto", "cpu", "cuda" or "cuda:N", for fitting.
        random_state: An int, a RandomState or None, which seeds the iterative solver's start.

    Attributes:
        components_: Components × features, with orthonormal rows.
        eigenvalues_: The modularity of each component, largest first.
        mean_: The mean sample.
        feature_weights_: What each feature is multiplied by.
        is_pca_: Whether the mean was zero, which makes these the principal components.
        converged_: Whether the solver reached `tol`.

    Examples:
        >>> import gpumod
        >>> counts = [[9, 1, 0], [8, 2, 1], [1, 9, 0], [2, 7, 1], [0, 8, 2]]
        >>> gpumod.MCA(n_components=2).fit_transform(counts).shape
        (5, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = False,
        tol: float | None = None,
        max_products: int = MAX_PRODUCTS,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.tol = tol
        self.max_products = max_products
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> MCA:
        """Find the components of X."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Find the components of X, and return its scores."""
        return self._fit(X)

    def transform(self, X: Any) -> Array:
        """The scores, `(X · feature_weights_) @ components_.T`."""
        check_is_fitted(self)
        data = without_ids(self._validated(X, reset=False))
        matrix, names = as_rectangular(data), column_names(data)
        return project(matrix, self.components_, self.feature_weights_, names)

    def _fit(self, X: Any) -> Array:
        settings = self.get_params()
        seed = settings.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        found = analyze(self._validated(X, reset=True), seed=seed, **settings)
        self.components_, self.eigenvalues_ = found.components, found.eigenvalues
        self.mean_, self.feature_weights_ = found.mean, found.feature_weights
        self.is_pca_, self.converged_ = found.is_pca, found.converged
        self.n_components_ = self._n_features_out = len(found.components)
        return found.scores

    def _validated(self, X: Any, reset: bool) -> Any:
        """scikit-learn's checks of the features' names and number, and of a plain host matrix.

        Its conversion would fetch a GPU array, drop a mask, and not name a table's faulty column.
        """
        check_indices(X := in_memory(X))
        ours = not backend_of(X).on_host or column_names(X) is not None or np.ma.is_masked(X)
        try:
            return validate_data(
                self,
                X,
                reset=reset,
                skip_check_array=ours,
                accept_sparse=True,
                ensure_all_finite=False,
            )
        except ValueError as error:
            if "string" in str(error):
                as_rectangular(X)  # names the column
            raise InputError(str(error)) from None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
