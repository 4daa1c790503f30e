"""Checking a caller's matrix of samples by features, and naming what is wrong with it."""

from typing import Any, NoReturn

import numpy as np

from gpumod.backend import CPU, adopt, backend_of
from gpumod.backend.memory import require_memory
from gpumod.backend.selection import is_sparse
from gpumod.errors import InputError
from gpumod.io.indices import check_indices
from gpumod.io.table.names import column_names
from gpumod.samples.rectangular import Rectangular


def in_memory(data: Any) -> Any:
    """The content of a Dask collection, a lazy Polars table or an AnnData's matrix on disk."""
    if hasattr(data, "obsm"):
        matrices = ["adata.X"] + [f"adata.obsm[{key!r}]" for key in data.obsm]
        raise InputError(
            f"an AnnData holds several matrices: pass {' or '.join(matrices[:6])}, or to cluster "
            "its stored neighbours, call gpumod.tl.cluster(adata)"
        )
    if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):
        return data.collect()
    if hasattr(type(data), "to_memory"):
        return data.to_memory()
    if not hasattr(type(data), "__dask_graph__"):
        return data
    if hasattr(type(data), "chunks") and data.nbytes > 0:  # an array, unless its size is unknown
        require_memory(CPU, 2 * data.nbytes, "Take a sample of the rows")  # its parts, then joined
    data = data.compute()
    # Each part of a frame that was read from files counts its own rows from 0.
    index = data.index if hasattr(data, "iloc") else None
    if index is not None and index.name is None and index.dtype.kind == "i" and not index.is_unique:
        return data.reset_index(drop=True)
    return data


def as_rectangular(data: Any) -> Rectangular:
    """An array, sparse matrix or data frame where it lies. Only a sparse format is converted."""
    check_indices(data := in_memory(data))
    backend = backend_of(data)
    with backend.active():
        matrix = data if is_sparse(data) else _matrix(data)
        if len(matrix.shape) != 2 or 0 in matrix.shape:
            raise InputError(
                f"the data must be a 2-D matrix of samples by features; got shape {matrix.shape}"
            )
        if matrix.dtype.kind in "OSU":
            matrix = _numbers(matrix, column_names(data))
        if matrix.dtype.kind not in "biuf":
            raise InputError(f"the data must be real numbers; got {matrix.dtype}")
        return Rectangular.of(backend, matrix)


def without_ids(data: Any) -> Any:
    """A table's column called `id` names the samples, as it does in a file, and is no feature."""
    names = column_names(data) or []
    features = [name for name in names if str(name).strip().lower() != "id"]
    if len(features) == len(names):
        return data
    return data.select(features) if hasattr(data, "num_columns") else data[features]


def refuse_non_finite(matrix: Rectangular, names: list[Any] | None) -> NoReturn:
    """Say why a sum over the matrix was not finite."""
    if (found := matrix.first_non_finite()) is None:
        raise InputError("the data's values are too large to multiply: divide them by a constant")
    row, column, value = found
    raise InputError(
        f"the data has {'NaN' if np.isnan(value) else 'infinity'} in row {row}, "
        f"{_column(column, names)}: fill in the value, or drop that row or column"
    )


def _matrix(data: Any) -> Any:
    """A missing cell becomes NaN, and a pandas table of sparse columns stays sparse."""
    if np.ma.is_masked(data):
        return np.where(data.mask, np.nan, data.data)
    types = getattr(data, "dtypes", ()) if column_names(data) else ()
    if len(types) and all(getattr(kind, "fill_value", None) == 0 for kind in types):
        return data.sparse.to_coo()
    try:
        cells = adopt(data)
    except ValueError as error:
        raise InputError(f"the data must have one number in each cell: {error}") from None
    if cells.dtype == object and hasattr(data, "isna"):
        return np.where(data.isna(), np.nan, cells)
    return cells


def _numbers(cells: np.ndarray, names: list[Any] | None) -> np.ndarray:
    numbers = np.empty(cells.shape)
    for at in range(cells.shape[1]):
        try:
            numbers[:, at] = cells[:, at]
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{_column(at, names)} holds text or something else that is not a number "
                f"({str(error)[:100]}): drop the column, or encode it as numbers, as "
                "pd.get_dummies(table, dtype=float) does for a pandas table's categories"
            ) from None
    return numbers


def _column(at: int, names: list[Any] | None) -> str:
    return f"column {at if names is None else names[at]!r}"
