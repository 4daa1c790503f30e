"""`gpumod.neighbors`: its graph, what it takes, and what it refuses."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import gpumod
from benchmarks.quality.points import published
from gpumod.backend import select_backend
from gpumod.points import exact
from tests.data import data_file
from tests.optional import optional, polars_frame, polars_lazy_frame
from tests.points.cases import BLOBS, POINTS, assert_links, linked

NAMES = [f"cell {row}" for row in range(len(POINTS))]
COLUMNS = dict(zip("abcdef", POINTS.T, strict=True))


def documents(rows=120, columns=2000):
    """Too wide and too empty to be made dense. Every row has two columns, so none ties."""
    random = np.random.default_rng(0)
    matrix = sparse.random_array((rows, columns), density=0.02, rng=random).tolil()
    matrix[:, :2] = random.random((rows, 2))
    return matrix.tocsr()


def assert_named(graph):
    assert graph.nodes.tolist() == NAMES
    assert_links(graph, linked(POINTS))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_each_point_is_linked_to_its_nearest(device, metric):
    before = POINTS.copy()
    graph = gpumod.neighbors(POINTS, 7, metric, device=device)
    assert_links(graph, linked(POINTS, 7, metric))
    assert graph.geometric and graph.device == select_backend(device).name
    assert graph.changes.describe() == [f"7 nearest by {metric} distance, found exactly"]
    labels = gpumod.cluster(graph).labels
    assert isinstance(labels, np.ndarray) and adjusted_rand_score(BLOBS, labels) == 1
    np.testing.assert_array_equal(POINTS, before)


def test_points_on_a_gpu_stay_there(cuda, monkeypatch):
    monkeypatch.setattr(type(cuda), "query_wave", lambda _: 140)
    monkeypatch.setattr(exact, "_BAND_WORK", 0)
    rows = np.r_[POINTS, POINTS[[0] * 5], np.zeros((1, 6))].astype(np.float16)
    graph = gpumod.neighbors(cuda.asarray(rows), metric="cosine")
    assert graph.backend is graph.home is cuda and isinstance(graph.nodes, cuda.xp.ndarray)
    assert_links(graph, gpumod.neighbors(rows, metric="cosine", device="cpu").to_scipy().toarray())


def test_a_gpu_compiles_no_reduction_and_frees_the_search(stand_in):
    gpu = select_backend("cuda")
    rows = gpu.asarray(np.r_[POINTS, POINTS[[0] * 5], np.zeros((1, 6))])
    before = stand_in.live_bytes
    graph = gpumod.neighbors(rows, metric="cosine")
    assert stand_in.slow_reductions == []
    assert stand_in.live_bytes - before < graph.adjacency.nbytes + graph.nodes.nbytes + 2048


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("columns", [200, 2000], ids=["made dense", "kept sparse"])
def test_a_sparse_matrix_gives_the_graph_of_its_dense_form(device, columns, metric):
    matrix, backend = documents(columns=columns), select_backend(device)
    graph = gpumod.neighbors(backend.csr_array(matrix), 5, metric, device=device)
    assert_links(graph, linked(matrix.toarray(), 5, metric))
    assert graph.device == backend.name
    np.testing.assert_array_equal(matrix.data, documents(columns=columns).data)


@pytest.mark.parametrize(
    "rows",
    [
        POINTS.astype(np.float16),
        (POINTS * 4000).astype(np.float16),  # whose squares overflow float16
        (POINTS * 10 + 128).astype(np.uint8),
        np.asfortranarray(POINTS),
        POINTS.astype(">f4"),
        POINTS * np.logspace(-8, 8, 6),
        POINTS + 1e12 * np.eye(6)[0],
        np.c_[POINTS, 1e9 * (BLOBS == 1)],
        POINTS.tolist(),
    ],
    ids=range(9),
)
def test_types_layouts_and_scales(rows):
    assert_links(gpumod.neighbors(rows), linked(np.asarray(rows, float)))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("factor", [2.0**-700, 2.0**700])
def test_the_unit_plays_no_part(factor, metric):
    assert_links(gpumod.neighbors(POINTS * factor, metric=metric), linked(POINTS, metric=metric))
    matrix = documents(40)
    assert_links(gpumod.neighbors(matrix * factor, 4, metric), linked(matrix.toarray(), 4, metric))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (pd.DataFrame(POINTS, NAMES), {}),
        (pd.DataFrame(POINTS, NAMES).astype(pd.SparseDtype(float, 0)), {}),
        (pd.DataFrame({"id": NAMES} | COLUMNS, np.arange(150) * 2).convert_dtypes(), {}),
        (pd.Series([*POINTS], NAMES), {}),
        (pa.table({"id": NAMES, "kind": BLOBS, "v": POINTS.tolist()}), {"drop": "kind"}),
    ],
    ids=range(5),
)
def test_a_tables_index_or_id_column_names_the_nodes(table, options):
    assert_named(gpumod.neighbors(table, **options))


@pytest.mark.parametrize(
    ("frame", "columns", "options"),
    [
        (polars_frame, {"ID": NAMES} | COLUMNS, {}),
        (polars_frame, {"vector": POINTS, "name": NAMES}, {"id_column": "name"}),
        (polars_lazy_frame, {"id": NAMES, "v": POINTS, "text": NAMES, "year": BLOBS * 99}, {}),
    ],
    ids=range(3),
)
def test_a_polars_tables_id_column_names_the_nodes(frame, columns, options):
    assert_named(gpumod.neighbors(frame(columns), **options))


@pytest.mark.parametrize("form", [pa.array, lambda rows: pa.chunked_array([rows])])
def test_a_column_of_an_arrow_table(form):
    assert_links(gpumod.neighbors(form(POINTS.tolist())), linked(POINTS))


def test_whole_numbers_that_are_not_ids_are_coordinates():
    table = pd.DataFrame({"paid": np.arange(150) ** 2 // 9, "body_index": BLOBS} | COLUMNS)
    assert_links(gpumod.neighbors(table), linked(table.to_numpy()))
    rows = np.c_[np.arange(150), POINTS]
    assert_links(gpumod.neighbors(optional("polars").Series(rows)), linked(rows))


def test_a_filtered_table_keeps_its_row_numbers():
    assert gpumod.neighbors(pd.DataFrame(POINTS)[::-3]).nodes.tolist() == [*range(149, 0, -3)]


def test_a_few_copies_are_neighbours_like_any_other():
    rows = np.r_[POINTS, POINTS[:40], POINTS[:10]]
    assert_links(gpumod.neighbors(rows), linked(rows))


@pytest.mark.parametrize("form", [np.asarray, lambda x: sparse.csr_array(x) @ sparse.eye(6, 500)])
def test_many_copies_do_not_break_the_graph_apart(form):
    graph = gpumod.neighbors(form(POINTS[::3].repeat(18, axis=0)))
    assert graph.changes.notes[-1] == "rows that occur over 3 times: 900"
    assert adjusted_rand_score(BLOBS[::3].repeat(18), gpumod.cluster(graph, 3).labels) == 1


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_the_copies_of_a_few_points_are_the_clusters(distinct):
    truth = np.arange(60 * distinct) % distinct
    assert adjusted_rand_score(truth, gpumod.cluster(gpumod.neighbors(POINTS[truth])).labels) == 1


@pytest.mark.parametrize("rows", [POINTS, documents()], ids=["dense", "sparse"])
def test_a_zero_vector_has_no_cosine_and_so_no_cluster(rows):
    kept = np.arange(rows.shape[0]) % 50 > 0
    graph = gpumod.neighbors(rows * kept[:, None], metric="cosine")
    expected = np.zeros((len(kept), len(kept)), bool)
    expected[np.ix_(kept, kept)] = linked(sparse.csr_array(rows)[kept].toarray(), metric="cosine")
    assert_links(graph, expected)
    assert graph.changes.notes[-1] == "zero vectors, which get no edge: 3"
    np.testing.assert_array_equal(gpumod.cluster(graph).labels >= 0, kept)


@pytest.mark.parametrize(("each", "count"), [(4, 10**12), (6, 15), (10, 15)])
def test_with_few_rows_for_their_neighbours_the_ranks_still_part_them(each, count):
    rows = np.concatenate([np.flatnonzero(blob == BLOBS)[:each] for blob in range(3)])
    graph = gpumod.neighbors(POINTS[rows], count)
    expected = linked(POINTS[rows], min(count, len(rows) - 1))
    np.testing.assert_array_equal(graph.to_scipy().toarray() > 0, expected)
    assert adjusted_rand_score(BLOBS[rows], gpumod.cluster(graph, 3).labels) == 1
    assert gpumod.cluster(graph).k <= 3


@settings(max_examples=40)
@given(arrays(np.int8, st.tuples(st.integers(2, 30), st.just(2)), elements=st.integers(-1, 1)),
       st.integers(1, 20))  # fmt: skip
def test_every_row_is_linked_to_one_of_its_nearest_and_never_to_itself(rows, count):
    links = gpumod.neighbors(rows, count).to_scipy().toarray() > 0
    distances = ((rows[:, None] - rows) ** 2).sum(axis=2) + np.diag([np.inf] * len(rows))
    assert not links.diagonal().any()
    np.testing.assert_array_equal(np.where(links, distances, 99).min(axis=1), distances.min(axis=1))


def spoilt(value):
    rows = POINTS.copy()
    rows[17, 4] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (spoilt(np.nan), {}, "NaN in row 17, column 4"),
        (spoilt(-np.inf).astype(np.float16), {}, "infinity in row 17"),
        (sparse.csc_array(spoilt(np.inf)), {}, "infinity in row 17"),
        (pd.DataFrame(spoilt(np.nan), NAMES), {}, r"row 17 \(index 'cell 17'\) has no value"),
        (pd.DataFrame({"name": NAMES} | COLUMNS), {}, "column 'name'.*id_column"),
        (pd.DataFrame({"x": [1, "a", None]}), {}, "'x' cannot be read"),
        (pd.DataFrame(POINTS, BLOBS), {}, "several rows have the id"),
        (pd.DataFrame(COLUMNS).reset_index(names="n"), {}, "'n' looks like the ids.*id_column"),
        (POINTS[:1], {}, "at least 2 rows"),
        (POINTS[:, 0], {}, "2-D matrix"),
        (np.zeros((5, 2)), {"metric": "cosine"}, "2 rows that are not all zeros"),
        (POINTS, {"metric": "manhattan"}, "euclidean, cosine"),
        (POINTS, {"n_neighbors": 0}, "n_neighbors must be"),
        (POINTS, {"drop": 1}, "for a table or a file"),
    ],
)
def test_bad_input_is_refused(rows, options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.neighbors(rows, **options)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": spoilt(np.inf)}, r"position 17 has inf in column 'v\[4\]'"),
        (COLUMNS | {"docId": np.arange(150) ** 2}, "'docId' looks like the ids"),
        ({"u": POINTS, "v": POINTS}, "'u', 'v' all hold vectors"),
    ],
)
def test_a_bad_polars_table_is_refused(columns, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.neighbors(polars_frame(columns))


@pytest.mark.parametrize("shape", [(2 * 10**9, 2), (10**5, 10**8)], ids=["graph", "rows"])
def test_too_much_is_refused_before_it_is_read(shape):
    with pytest.raises(gpumod.InsufficientMemory, match="fewer rows, columns or neighbours"):
        gpumod.neighbors(np.broadcast_to(np.float16(np.nan), shape), device="cpu")


def test_a_gpu_refuses_before_any_launch(stand_in):
    select_backend("cuda")
    stand_in.limit, launches = 2**20, stand_in.launches
    with pytest.raises(gpumod.InsufficientMemory, match="cuda:0"):
        gpumod.neighbors(np.ones((500, 1000)), device="cuda")
    assert stand_in.launches == launches


def test_blood_cells_fall_into_their_published_types():
    data_file("points/pbmc.npz")
    rows, truth, _ = published("pbmc")
    assert adjusted_mutual_info_score(truth, gpumod.cluster(gpumod.neighbors(rows)).labels) > 0.6


def topics_and_loners():
    """Two topics of 40 texts, three texts on a third, and 30 with a term of their own."""
    random = np.random.default_rng(0)
    blocks = [random.random(shape) for shape in ((40, 9), (40, 9), (3, 4))]
    return sparse.block_diag([*blocks, np.eye(30, 2000)], "csr").toarray()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_under_cosine_rows_that_share_no_term_are_not_linked(form):
    rows = topics_and_loners()
    graph = gpumod.neighbors(form(rows), metric="cosine")
    assert_links(graph, linked(rows, metric="cosine") & (rows @ rows.T > 0))
    assert gpumod.cluster(graph, 3).labels[80:].tolist() == [2] * 3 + [-1] * 30
    model = gpumod.SpectralModularity(3, affinity="nearest_neighbors", metric="cosine")
    new = np.array([rows[80] + rows[81], np.eye(rows.shape[1])[-1]])
    assert model.fit(form(rows)).predict(form(new)).tolist() == [2, -1]


def test_opposite_directions_are_not_linked(device):
    rows = np.r_[POINTS[BLOBS == 0][:20], -POINTS[BLOBS == 0][:1]]
    assert gpumod.neighbors(rows, metric="cosine", device=device).to_scipy()[[20]].nnz == 0
    with pytest.raises(gpumod.InputError, match="no two rows have a positive cosine"):
        gpumod.neighbors(np.eye(5), metric="cosine", device=device)


@pytest.mark.parametrize(
    "column",
    [np.full(120, 1e12), 1.7e9 + np.arange(120) / 99, 1e9 * (np.arange(120) % 3)],
    ids=["constant", "times", "three values"],
)
def test_a_large_column_costs_sparse_points_no_accuracy(column):
    rows = np.c_[documents().toarray(), column]
    assert_links(gpumod.neighbors(sparse.csr_array(rows), 5), linked(rows, 5))


def test_nor_does_it_under_cosine():
    rows = np.c_[documents().toarray(), np.full(120, 1e9)]
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    assert_links(gpumod.neighbors(sparse.csr_array(rows), 5, "cosine"), linked(units, 5))
