import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from gpumod import ConvergenceWarning, InputError, InsufficientMemory
from gpumod.backend import CPU, backend_of, select_backend
from gpumod.mca import ZeroMeanWarning, analyze
from tests.mca.dense import (
    assert_same_rows,
    blobs,
    by_definition,
    by_svd,
    modularity_matrix,
    placed,
)
from tests.optional import polars_frame

DATA, TRUTH = blobs()

# A dense matrix of few features takes one pass, and a sparse one takes Lanczos.
layouts = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])


@layouts
@pytest.mark.parametrize("shape", [(150, 12), (40, 600)], ids=["tall", "wide"])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-6), (np.float32, 1e-3)])
def test_components_are_the_slides_definition(device, layout, shape, dtype, atol):
    data = blobs(*shape)[0]
    values, components = by_definition(data, 3)
    given = placed(layout(data.astype(dtype)), device)
    found = analyze(given, 3)
    assert found.converged and not found.notes and found.device == select_backend(device).name
    assert found.components.dtype == found.scores.dtype == dtype
    assert_allclose(found.eigenvalues, values, rtol=atol / 10)
    assert_same_rows(found.components, components, atol)
    assert_allclose(found.mean, data.mean(axis=0), rtol=1e-5)
    assert backend_of(found.scores) is backend_of(found.transform(given)) is backend_of(given)
    assert_allclose(CPU.asarray(found.scores), data @ found.components.T, atol=atol)


@layouts
def test_components_are_orthonormal_and_scores_are_eigenvectors(layout):
    found = analyze(layout(DATA), 11)
    assert_allclose(found.components @ found.components.T, np.eye(11), atol=1e-12)
    image = modularity_matrix(DATA @ DATA.T) @ found.scores
    assert_allclose(image, found.scores * found.eigenvalues, atol=1e-7)
    assert_allclose((found.scores**2).sum(axis=0), found.eigenvalues)


def test_each_component_has_the_most_modularity_given_the_earlier_ones():
    found, matrix = analyze(DATA, 6), modularity_matrix(DATA @ DATA.T)
    for at, scores in enumerate(found.scores.T):
        # Every split of the samples that is left once the earlier components are taken out.
        rest = DATA - found.scores[:, :at] @ found.components[:at]
        most = np.linalg.eigvalsh(modularity_matrix(rest @ rest.T))[-1]
        assert scores @ matrix @ scores / (scores @ scores) == pytest.approx(most)


def test_eigenvalues_interlace_the_similarity_matrix():
    alphas, betas = np.linalg.eigvalsh(DATA @ DATA.T)[::-1], analyze(DATA, 11).eigenvalues
    assert (alphas[:11] > betas).all() and (betas > alphas[1:12]).all()


@layouts
def test_scaling_gives_unit_norms_and_ignores_empty_features(device, layout):
    data = np.insert(DATA * np.geomspace(1e-3, 1e3, 12), [0, 5], 0, axis=1)
    values, components = by_definition(DATA / np.linalg.norm(DATA, axis=0), 3)
    found = analyze(layout(data), 3, scale=True, device=device)
    assert isinstance(found.scores, np.ndarray)
    assert_allclose(found.eigenvalues, values)
    assert_same_rows(found.components, np.insert(components, [0, 5], 0, axis=1), 1e-7)
    data[:, 0] = 99
    assert_allclose(found.transform(data[:7]), found.scores[:7], atol=1e-12)


def test_signs_do_not_depend_on_the_route_the_seed_or_the_order_of_samples():
    first = analyze(DATA, 5).components
    assert (first.max(axis=1) > -first.min(axis=1)).all()
    for seed in (1, 2):
        again = analyze(sparse.csr_array(DATA[::-1]), 5, seed=seed).components
        assert_allclose(again, first, atol=1e-7)
    mirrored = np.array([[3.0, 1], [1, 3], [5, 2], [2, 5]])
    for data in (mirrored, mirrored / 7, sparse.csr_array(mirrored)):
        assert_allclose(analyze(data, 1).components, [[0.5**0.5, -(0.5**0.5)]])


@layouts
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 1e4,
        lambda x: x * 1e25,
        lambda x: x * 1e-25,
        lambda x: x * np.r_[1e4, 1e4, np.ones(10)],
        lambda x: x + 1e3 * np.arange(len(x))[:, None] / 7,
    ],
    ids=["large mean", "huge", "tiny", "uneven features", "uneven brightness"],
)
def test_float32_gives_every_component_on_awkward_scales(layout, change):
    data = change(DATA).astype(np.float32)
    values, components = by_svd(data, 4)
    found = analyze(layout(data), 4)
    assert found.converged and found.components.dtype == np.float32
    assert_allclose(found.eigenvalues, values, rtol=1e-3)
    assert_same_rows(found.components, components, 2e-3)


@layouts
@pytest.mark.parametrize(
    ("data", "rank"),
    [
        (DATA, 11),
        (DATA[:5], 4),
        (np.tile(DATA[:, :3], 3).astype(np.float32), 2),
        (np.outer(np.arange(1, 9), [1, 2, 3]), 0),
        (np.ones((6, 4)), 0),
        (DATA[:, :1], 0),
    ],
    ids=["all features", "all samples", "repeated", "parallel", "constant", "one feature"],
)
def test_components_beyond_the_rank_have_no_modularity(layout, data, rank):
    count = min(data.shape)
    found = analyze(layout(data), count)
    assert (found.eigenvalues[:rank] > 0).all() and not found.eigenvalues[rank:].any()
    assert_allclose(found.components @ found.components.T, np.eye(count), atol=1e-6)
    assert found.notes == (f"the last {count - rank} of {count} components have no modularity",)


@layouts
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_centred_data_gives_pca_and_says_so(layout, dtype):
    data = np.c_[DATA, np.full(len(DATA), 0.1)].astype(dtype)
    data -= data.mean(axis=0)
    with pytest.warns(ZeroMeanWarning, match="same as PCA"):
        found = analyze(layout(data), 4)
    assert found.is_pca and "PCA" in found.notes[0]
    pca = PCA(4, svd_solver="full").fit(data.astype(float))
    assert_allclose(found.components, pca.components_, atol=1e-4)
    assert_allclose(found.eigenvalues, pca.singular_values_**2, rtol=1e-4)


def test_a_small_feature_with_a_real_mean_is_not_centred():
    data = np.c_[1e6 * (DATA - DATA.mean(axis=0)), DATA[:, 0]]
    assert not analyze(data).is_pca


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: x.astype(np.uint8),
        lambda x: x.astype(object),
        lambda x: sparse.coo_array(x.astype(np.uint8)),
        sparse.csc_matrix,
        sparse.lil_array,
        pd.DataFrame,
        lambda x: pd.DataFrame(x).convert_dtypes(),
        polars_frame,
        lambda x: pa.table(list(x.T), names=list("abcdefghijkl")),
    ],
)
def test_every_container_gives_the_same_result(convert):
    data = np.round(DATA * 20)
    assert_allclose(analyze(convert(data), 3).scores, analyze(data, 3).scores, atol=1e-5)


def test_repeated_entries_add_up_and_the_input_is_left_alone():
    halves = sparse.csr_array(np.c_[DATA, DATA] / 2)
    given = sparse.csr_array((halves.data, halves.indices % 12, halves.indptr), DATA.shape)
    for part in (given.data, given.indices, given.indptr):
        part.flags.writeable = False
    expected = analyze(DATA, 3, scale=True).scores
    assert_allclose(analyze(given, 3, scale=True).scores, expected, atol=1e-8)
    assert given.nnz == halves.nnz


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_working_memory_is_less_than_the_data(layout):
    rng = np.random.default_rng(0)
    data = rng.random((60_000, 64), np.float32)
    data[::2, :32] += 1
    size = data.nbytes
    if layout == "sparse":
        columns = np.arange(64) * 5 + rng.integers(5, size=data.shape)
        starts = np.arange(0, data.size + 1, 64, np.int32)
        data = sparse.csr_array((data.ravel(), columns.astype(np.int32).ravel(), starts))
        size *= 2
    tracemalloc.start()
    try:
        analyze(data, 1, device="cpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size


def test_a_job_that_cannot_fit_is_refused(stand_in):
    stand_in.limit = 2**20
    with pytest.raises(InsufficientMemory, match="cuda:0"):
        analyze(np.ones((50_000, 8)), device="cuda")


def test_an_unconverged_solve_warns():
    noise = sparse.random_array((300, 200), density=0.1, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_products"):
        found = analyze(noise, 4, max_products=2)
    assert not found.converged and "did not converge" in found.notes[0]


def test_clusters_are_the_groups_largest_first(device):
    given = placed(DATA, device)
    labels = analyze(given, 3).cluster(4)
    assert backend_of(labels) is backend_of(given)
    labels = CPU.asarray(labels)
    assert adjusted_rand_score(TRUTH, labels) == 1
    assert_array_equal(np.bincount(labels), np.sort(np.bincount(TRUTH))[::-1])


def test_clustering_leaves_out_components_with_no_modularity():
    pure = np.eye(4, 6)[TRUTH] + 1
    assert adjusted_rand_score(TRUTH, analyze(pure, 6).cluster(4)) == 1
    with pytest.raises(InputError, match="nothing to cluster on"):
        analyze(np.ones((5, 3))).cluster(2)


@layouts
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_located(device, layout, value, word):
    data = DATA.astype(np.float32)
    data[17, 4] = value
    given = placed(layout(data), device)
    for call in (analyze, analyze(DATA).transform):
        with pytest.raises(InputError, match=f"{word} in row 17, column 4"):
            call(given)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (DATA, {"n_components": 13}, "too many components.* up to 12, not 13"),
        (DATA[:3], {"n_components": 4}, "too many components.* up to 3"),
        (DATA, {"n_components": 0}, "n_components"),
        (DATA, {"n_components": 0.9}, "n_components"),
        (DATA, {"tol": 0}, "tol"),
        (DATA, {"scale": "unit"}, "scale"),
        (DATA, {"device": "gpu"}, "device"),
        (DATA[:1], {}, "1 sample"),
        (DATA[0], {}, "2-D"),
        (DATA[:0], {}, "2-D"),
        (DATA * 1j, {}, "real numbers"),
        (DATA * 0, {}, "all zero"),
        (sparse.csr_array((5, 4)), {}, "all zero"),
        (DATA * 1e200, {}, "too large"),
        ([[1, 2], [3]], {}, "one number in each cell"),
        (pd.DataFrame({"a": [1, 2], "kind": ["x", "y"]}), {}, "column 'kind' holds text"),
        (pd.DataFrame({"a": [1, 2], "age": [3, None]}), {}, "NaN in row 1, column 'age'"),
    ],
)
def test_bad_input_names_its_cause(data, settings, message):
    with pytest.raises(InputError, match=message):
        analyze(data, **settings)


def test_new_samples_need_the_same_features():
    with pytest.raises(InputError, match="5 features, but the components have 12"):
        analyze(DATA).transform(DATA[:, :5])


def test_only_the_estimator_and_the_plot_need_extras():
    code = """
import sys
sys.modules.update(sklearn=None, matplotlib=None, pandas=None)
import gpumod.mca
found = gpumod.mca.analyze([[9, 1], [1, 9], [8, 1]], 1)
print(*found.cluster(2))
for call in (lambda: gpumod.MCA, lambda: gpumod.mca.plot_scores(found)):
    try:
        call()
    except ModuleNotFoundError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    labels, estimator, plot = output.splitlines()
    assert labels == "0 1 0" and ".[sklearn]" in estimator and ".[report]" in plot


def test_a_polars_column_of_text_is_named():
    table = polars_frame({"a": [1, 2], "kind": ["x", "y"]})
    with pytest.raises(InputError, match="column 'kind' holds text"):
        analyze(table)


def test_printing_an_analysis_gives_a_summary():
    data = np.random.default_rng(0).random((1200, 40))
    title, values = str(found := analyze(data, 20)).splitlines()
    assert title == "20 modularity components of 1,200 samples and 40 features, on cpu"
    assert values.startswith(f"  eigenvalues {found.eigenvalues[0]:.4g}, ") and values[-1] == "…"
    assert repr(found) == f"<Analysis: {title}>"
    assert "have no modularity" in str(analyze(data[:, :2], 2))
