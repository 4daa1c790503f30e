"""What `SpectralModularity` does with points: `metric` and `predict`."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

import gpumod
from gpumod import SpectralModularity
from gpumod.backend import CPU, select_backend
from tests.points.cases import BLOBS, POINTS

RAYS = (POINTS - POINTS.mean(axis=0)) * np.random.default_rng(0).lognormal(0, 3, (len(POINTS), 1))


def model(k=3, **options):
    return SpectralModularity(k, **{"affinity": "nearest_neighbors", "random_state": 0} | options)


def test_the_cosine_graph_is_scikit_learns():
    links = kneighbors_graph(RAYS, 10, metric="cosine", include_self=True)
    found = model(metric="cosine").fit(RAYS).affinity_matrix_
    assert type(found) is type(links) and found.indices.dtype == np.int32
    assert abs(found - (links + links.T) / 2).max() == 0


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "rbf"])
def test_cosine_follows_directions(affinity):
    fitted = model(affinity=affinity, metric="cosine", gamma=5).fit(RAYS[::2])
    predicted = fitted.predict(RAYS * (np.arange(150) > 0)[:, None])
    assert predicted[0] == -1 and adjusted_rand_score(BLOBS[1:], predicted[1:]) == 1
    assert fitted.predict(np.zeros((1, 6))).tolist() == [-1]


@pytest.mark.parametrize("form", [np.asarray, lambda x: sparse.csr_array(x) @ sparse.eye(2, 500)])
def test_new_points_follow_the_majority_and_fitted_ones_keep_their_labels(form):
    old, new = np.random.default_rng(0).random((2, 200, 2))
    fitted = model(2, n_neighbors=9).fit(form(old))
    voters = KNeighborsClassifier(9).fit(old, fitted.labels_)
    np.testing.assert_array_equal(fitted.predict(form(new)), voters.predict(new))

    fitted.labels_[5] = 1 - fitted.labels_[5]  # against all its neighbours
    np.testing.assert_array_equal(fitted.predict(form(old)), fitted.labels_)


def test_points_on_a_device_give_labels_there(device):
    rows = select_backend(device).asarray(POINTS)
    fitted = model(device=device).fit(rows[::2])
    predicted = fitted.predict(rows)
    assert type(fitted.labels_) is type(predicted) is type(rows)
    assert adjusted_rand_score(BLOBS, CPU.asarray(predicted)) == 1
    with pytest.raises(gpumod.InputError, match="expecting 6 features"):
        fitted.predict(rows[:, :4])


def test_the_caller_may_overwrite_the_fitted_array():
    fitted = model().fit(rows := POINTS.copy())
    rows[:] = 0
    np.testing.assert_array_equal(fitted.predict(POINTS), fitted.labels_)


def test_only_points_can_be_predicted():
    assert not hasattr(SpectralModularity(affinity="precomputed"), "predict")


def test_a_missing_value_is_named_by_its_row():
    rows = np.where(np.arange(150)[:, None] == 17, np.nan, POINTS)
    for call in (model().fit, model(affinity="rbf").fit, model().fit(POINTS).predict):
        with pytest.raises(gpumod.InputError, match="NaN in row 17"):
            call(rows)
