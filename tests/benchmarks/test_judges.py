"""The harness's own figures, against dense algebra."""

import numpy as np
import pytest
from sklearn.cluster import SpectralClustering

from benchmarks import clustering, components, stock
from benchmarks.graphs import Planted
from benchmarks.model import Case
from gpumod.backend import CPU
from gpumod.runtime.progress import Phases


@pytest.fixture(scope="module")
def network():
    return Planted(300, 2400, 3)(Case(CPU))


@pytest.mark.parametrize(("method", "share"), [("normalized", 0), ("regularized", 0.25)])
def test_the_residual_is_true(network, method, share, monkeypatch):
    monkeypatch.setattr(stock, "_BAND_ENTRIES", 1000)
    adjacency = network.graph.to_scipy().toarray()
    degrees = adjacency.sum(axis=1)
    scale = (degrees + share * degrees.mean()) ** -0.5
    matrix = np.outer(scale, scale) * (adjacency - np.outer(degrees, degrees) / degrees.sum())
    values, vectors = np.linalg.eigh(matrix)
    exact = stock.judge(network.matrix, method, 3 * vectors[:, -2:])
    assert exact == pytest.approx({"residual": 0, "eigenvalue_sum": values[-2:].sum()}, abs=1e-12)
    mixed = stock.judge(network.matrix, method, vectors[:, :1] + vectors[:, -1:])
    assert mixed["residual"] == pytest.approx((values[-1] - values[0]) / 2)


def test_the_two_halves_are_spectral_clustering(network):
    fixed = {"eigen_solver": "lobpcg", "assign_labels": "cluster_qr", "random_state": 0}
    whole = SpectralClustering(3, affinity="precomputed", **fixed).fit(network.graph.to_scipy())
    labels, _ = clustering.scikit_learn(network).call(Phases())
    np.testing.assert_array_equal(labels, whole.labels_)


def test_each_analysis_is_judged_on_its_own_matrix():
    samples = components.documents(1000, 60, 6, Case(CPU))
    assert samples.data.has_canonical_format and set(np.diff(samples.data.indptr)) == {6}
    data = samples.data.toarray().astype(float)
    mean = data.mean(axis=0)
    analysed = {
        "svd": data,
        "pca": data - mean,
        "mca": data - np.outer(data @ mean, mean) / (mean @ mean),
    }
    for kind, matrix in analysed.items():
        vectors = np.linalg.svd(matrix, full_matrices=False)[2][:4]
        for judged in analysed:
            residual = components.judge(samples.data, judged, vectors)["residual"]
            assert (residual < 1e-9) == (judged == kind)


def test_a_lanczos_basis_stays_within_32_bits():
    assert stock.basis_size(256, 32, 10**6) == 256
    assert stock.basis_size(256, 32, 10**7) == 214
    assert stock.basis_size(256, 32, 2**23) == 255
    with pytest.raises(OverflowError):
        stock.basis_size(256, 32, 10**8)
