"""Data as people hold it: masked, nullable, sparse in a table, or in an unusual type."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gpumod import MCA, InputError
from gpumod.mca import analyze
from tests.mca.dense import assert_same_rows, blobs, by_definition

entry_points = pytest.mark.parametrize("fit", [analyze, lambda data: MCA().fit(data)])


@entry_points
def test_a_masked_cell_is_missing(fit):
    data = np.ma.array(blobs(30, 4)[0])
    fit(data)
    data[7, 2] = np.ma.masked
    with pytest.raises(InputError, match="NaN in row 7, column 2"):
        fit(data)


@entry_points
def test_a_null_in_a_nullable_column_is_not_called_text(fit):
    table = pd.DataFrame({"a": [1.0, 2, 5], "b": pd.array([3, None, 4], "Int64")})
    with pytest.raises(InputError, match="NaN in row 1, column 'b'"):
        fit(table)


def test_a_table_of_sparse_columns_stays_sparse():
    matrix = sparse.random_array((20_000, 200), density=0.002, format="csc", rng=0)
    table = pd.DataFrame.sparse.from_spmatrix(matrix).fillna(0)
    tracemalloc.start()
    try:
        found = analyze(table, device="cpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 20_000 * 200 / 4
    assert_allclose(found.eigenvalues, analyze(matrix).eigenvalues)


def test_sparse_columns_filled_with_another_value_keep_it():
    data = blobs(30, 4)[0]
    data[::2] = 1
    table = pd.DataFrame(data).astype(pd.SparseDtype(float, 1.0))
    assert_same_rows(analyze(table).components, by_definition(data, 2)[1], 1e-9)


def test_new_samples_must_have_the_same_columns():
    table = pd.DataFrame(blobs(30, 3)[0], columns=["a", "b", "c"])
    found = analyze(table)
    assert_allclose(found.transform(table.to_numpy()), found.transform(table))
    with pytest.raises(InputError, match="column 'c' where the analysis had 'b'"):
        found.transform(table[["a", "c", "b"]])


def test_long_doubles_reach_a_gpu(device):
    data = blobs(30, 4)[0]
    found = analyze(data.astype(np.longdouble), device=device)
    assert_same_rows(found.components, by_definition(data, 2)[1], 1e-9)
