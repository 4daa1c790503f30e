import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.utils import estimator_checks

from gpumod import MCA, InputError
from gpumod.backend import CPU, backend_of
from tests.mca.dense import assert_same_rows, blobs, by_definition, placed

DATA = blobs()[0]


@pytest.mark.filterwarnings("ignore::gpumod.mca.ZeroMeanWarning")
@estimator_checks.parametrize_with_checks([MCA()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_scikit_learn_checks_of_data_frames(check):
    check("MCA", MCA())


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_new_samples_are_scaled_as_the_training_ones(device, layout):
    train, new = DATA[:100], DATA[100:]
    norms = np.linalg.norm(train, axis=0)
    model = MCA(3, scale=True, random_state=None).fit(placed(layout(train), device))
    model = pickle.loads(pickle.dumps(model))
    values, components = by_definition(train / norms, 3)
    assert_allclose(model.eigenvalues_, values)
    assert_same_rows(model.components_, components, 1e-7)
    given = placed(layout(new), device)
    scores = model.transform(given)
    assert backend_of(scores) is backend_of(given)
    assert_allclose(CPU.asarray(scores), new / norms @ model.components_.T, atol=1e-12)
    with pytest.raises(InputError, match="5 features"):
        model.transform(placed(layout(new[:, :5]), device))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "kind": ["x", "y"]}), "column 'kind' holds text"),
        (pd.DataFrame({"a": [1, 2], "day": pd.date_range("2015", periods=2)}), "column 'day'"),
        (pd.DataFrame({"a": [1, 2], "age": [3, None]}), "NaN in row 1, column 'age'"),
        (np.array([[1, "x"], [2, "y"]], object), "column 1 holds text"),
        ([[1, "x"], [2, "y"]], "column 1 holds text"),
        (DATA[:, :1], "too many components"),
    ],
)
def test_bad_input_names_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        MCA().fit(data)
