import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpumod
from gpumod import SpectralModularity
from gpumod.backend import CPU, select_backend

POINTS, BLOBS = make_blobs([60, 40, 20], centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
KARATE = nx.karate_club_graph()


def cannot_pass(estimator):
    if estimator.affinity != "precomputed":
        return {}
    return {"check_clustering": "it ignores the pairwise tag, and passes 50 × 2 features"}


@parametrize_with_checks(
    [
        SpectralModularity(),
        SpectralModularity(None, affinity="nearest_neighbors", n_neighbors=5),
        SpectralModularity(2, affinity="precomputed"),
    ],
    expected_failed_checks=cannot_pass,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize(
    ("options", "X"),
    [
        ({"gamma": 0.5}, POINTS),
        ({"affinity": "nearest_neighbors", "n_neighbors": 12}, POINTS),
        ({"affinity": "precomputed_nearest_neighbors"}, pairwise_distances(POINTS)),
        ({"affinity": "precomputed"}, np.exp(-pairwise_distances(POINTS))),
        (
            {"affinity": lambda a, b, by: by ** -abs(a - b).sum(), "kernel_params": {"by": 3.0}},
            POINTS,
        ),
    ],
)
def test_the_graph_is_scikit_learns_and_the_blobs_are_found(options, X):
    before = X.copy()
    ours, theirs = (
        SpectralModularity(3, random_state=0, **options),
        SpectralClustering(3, **options),
    )
    assert adjusted_rand_score(BLOBS, ours.fit_predict(X)) > 0.95
    assert abs(ours.affinity_matrix_ - theirs.fit(X).affinity_matrix_).max() < 1e-12
    np.testing.assert_array_equal(X, before)


def test_settings_reach_cluster():
    shared = {"method": "balanced", "structure": "anticommunity", "refine": True, "dimensions": 2}
    ours = {"random_state": 5, "eigen_solver": "lanczos", "eigen_tol": 1e-3}
    model = SpectralModularity(4, affinity="precomputed", **ours, **shared).fit(KARATE)
    result = gpumod.cluster(KARATE, 4, seed=5, solver="lanczos", tol=1e-3, **shared)
    assert model.result_.settings == result.settings
    np.testing.assert_array_equal(model.labels_, result.labels)


def test_a_higher_resolution_gives_smaller_clusters():
    model, counts = SpectralModularity(None, affinity="precomputed", random_state=0), []
    for resolution in (0.3, 1, 3):
        labels = model.set_params(resolution=resolution).fit_predict(KARATE)
        np.testing.assert_array_equal(labels, gpumod.cluster(KARATE, resolution=resolution).labels)
        counts.append(model.n_clusters_)
    assert counts[0] < counts[1] < counts[2]


def test_the_spectrum_can_choose_the_number_in_a_pipeline():
    model = SpectralModularity(None, affinity="nearest_neighbors", n_neighbors=20, random_state=0)
    labels = make_pipeline(StandardScaler(), model).fit_predict(POINTS)
    np.testing.assert_array_equal(labels, gpumod.cluster(model.affinity_matrix_).labels)
    assert model.result_.verdict.structure == "community"
    assert model.n_clusters_ == len(set(labels))


def test_labels_stay_on_the_device_of_the_matrix(device):
    backend = select_backend(device)
    matrix = backend.asarray(nx.to_numpy_array(nx.barbell_graph(5, 0)))
    labels = SpectralModularity(2, affinity="precomputed", device=device).fit_predict(matrix)
    assert type(labels) is type(matrix)
    assert adjusted_rand_score([0] * 5 + [1] * 5, CPU.asarray(labels)) == 1


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, nx.to_scipy_sparse_array(KARATE), "set affinity='precomputed'"),
        ({}, KARATE, "set affinity='precomputed'"),
        ({"affinity": "knn"}, POINTS, "affinity must be one of"),
        ({"affinity": "linear"}, POINTS, "negative similarities"),
        ({"affinity": "precomputed"}, abs(POINTS), "must be square"),
        ({"affinity": "nearest_neighbors", "n_neighbors": 0}, POINTS, "n_neighbors"),
        ({"n_clusters": 0}, POINTS, "n_clusters must be"),
        ({"resolution": 2}, POINTS, "set n_clusters=None"),
        ({"n_clusters": None, "resolution": 0}, POINTS, "resolution must be"),
    ],
)
def test_bad_input_is_refused(options, X, message):
    with pytest.raises(gpumod.InputError, match=message):
        SpectralModularity(**options).fit(X)


def test_a_kernel_that_cannot_fit_is_refused_before_it_is_made():
    with pytest.raises(gpumod.InsufficientMemory, match="nearest_neighbors"):
        SpectralModularity().fit(np.zeros((2_000_000, 1)))


def test_optional_packages_load_only_when_used():
    code = """if True:
        import sys, gpumod, gpumod.report
        assert not {"sklearn", "matplotlib", "jinja2"} & set(sys.modules)
        sys.modules["sklearn"] = None
        gpumod.SpectralModularity
    """
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[sklearn]"' in error.splitlines()[-1]
