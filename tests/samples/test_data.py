"""Which column holds the ids, and points that are not in memory."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpumod
from gpumod import InputError, mca
from gpumod.io import read_data_matrix
from tests.data import data_file
from tests.optional import optional
from tests.points.cases import BLOBS, POINTS, assert_links, linked

pytestmark = pytest.mark.filterwarnings("ignore:The 'future.infer_string' option")

RANDOM = np.random.default_rng(0)
SCATTERED, SHUFFLED = RANDOM.choice(10**7, 150, replace=False), RANDOM.permutation(150)
TABLE = pd.DataFrame(POINTS, columns=list("abcdef"))
WORDS = ["</s>", '"', "#", ",", "NA", "a\xa0b", "007", *(f"w{row}" for row in range(143))]


@pytest.mark.parametrize("name", ["userid", "zq"])
@pytest.mark.parametrize(
    ("ids", "table"),
    [
        (SCATTERED, TABLE),
        (SCATTERED.astype(float), TABLE.round()),
        (SHUFFLED, TABLE * 1e6),
        (SCATTERED, TABLE.assign(pmid=SCATTERED[::-1] + 1)),
    ],
    ids=["scattered", "beside integers", "crowded", "two"],
)
def test_a_column_of_ids_is_known_by_what_it_holds(name, ids, table):
    table = table.assign(**{name: ids})
    others = [*{"pmid"} & {*table}]
    for call in (gpumod.neighbors, mca.analyze, gpumod.SpectralModularity(3).fit):
        with pytest.raises(InputError, match=f"'({name}|pmid)' looks like the ids"):
            call(table)
    assert gpumod.neighbors(table, id_column=name, drop=others).nodes.tolist() == ids.tolist()
    scaled = table / table.std()
    assert_links(gpumod.neighbors(scaled), linked(scaled.to_numpy()))


@pytest.mark.parametrize(
    "columns",
    [
        RANDOM.choice(10**7, (150, 2), replace=False),
        np.c_[SCATTERED, RANDOM.normal(0, 3e6, 150)],
        POINTS.argsort(axis=0).argsort(axis=0),
        np.c_[RANDOM.choice(10**6, (150, 8), replace=False), BLOBS],
    ],
    ids=["map coordinates", "of like spread", "ranks", "large counts"],
)
def test_whole_numbers_that_all_differ_may_be_measurements(columns):
    table = pd.DataFrame(columns).add_suffix("_id")
    assert (gpumod.neighbors(table).to_scipy() != gpumod.neighbors(columns).to_scipy()).nnz == 0


def test_ids_stand_out_among_coordinates_that_all_differ_too():
    table = pd.DataFrame(RANDOM.choice(10**4, (150, 2), replace=False)).assign(sku=SCATTERED)
    with pytest.raises(InputError, match="'sku' looks like the ids"):
        gpumod.neighbors(table)


@pytest.fixture(params=["frame", "file"])
def store(request, tmp_path):
    path = tmp_path / "docs.parquet"
    return lambda frame: frame if request.param == "frame" else frame.to_parquet(path) or path


@pytest.mark.parametrize("ids", [SCATTERED.tolist(), WORDS], ids=["integers", "text"])
def test_the_one_column_that_can_name_the_embeddings_does(store, ids):
    table = pd.DataFrame({"year": 2000 + BLOBS, "v": [*POINTS], "doc": ids, "score": POINTS[:, 0]})
    graph = gpumod.neighbors(store(table))
    assert graph.nodes.tolist() == ids and "ids from the column 'doc'" in graph.changes.notes
    assert gpumod.neighbors(store(table.iloc[SHUFFLED])).nodes.tolist() == [*table.doc[SHUFFLED]]
    named = table.set_axis(pd.Index(SHUFFLED, name="key"))
    assert gpumod.neighbors(store(named)).nodes.tolist() == SHUFFLED.tolist()


@pytest.mark.parametrize(
    "columns", [{"doc": SCATTERED, "text": WORDS}, {"doc": [*SCATTERED[1:], SCATTERED[1]]}]
)
def test_rival_or_damaged_ids_beside_embeddings_are_refused(store, columns):
    table = store(pd.DataFrame({"v": [*POINTS]} | columns))
    with pytest.raises(InputError, match=r"which column holds the ids \('doc'.*--id-column"):
        gpumod.neighbors(table)
    assert gpumod.neighbors(table, drop=[*columns]).nodes.tolist() == [*range(150)]


@pytest.mark.parametrize("end", ["\n", " \n", "\r\n"])
@pytest.mark.parametrize("words", [WORDS, SHUFFLED.tolist()], ids=["words", "numbers"])
def test_word2vec_text(tmp_path, words, end):
    rows = [" ".join(map(str, [x, *row])) for x, row in zip(words, POINTS.tolist(), strict=True)]
    (path := tmp_path / "a.txt").write_bytes(end.join(["150 6", *rows, ""]).encode())
    data = read_data_matrix(path)
    assert data.ids.tolist() == words and data.values.tolist() == POINTS.tolist()
    with pytest.raises(InputError, match="--points"):
        gpumod.read_graph(path)
    path.write_bytes(end.join(["150 6", *rows[:99]]).encode())
    with pytest.raises(InputError, match="declares 150 rows and has 99"):
        read_data_matrix(path)


def test_the_sample_files():
    data = read_data_matrix(data_file("faults/word2vec.emb"))
    assert data.values.shape == (30, 3) and data.ids[:3].tolist() == [27, 17, 12]
    with pytest.raises(InputError, match=r"'userid'.*--id-column"):
        gpumod.neighbors(path := data_file("faults/points-userid.csv"))
    assert read_data_matrix(path, id_column="userid").values.shape == (40, 2)


def assert_read(data):
    assert_links(gpumod.neighbors(data), linked(POINTS))
    scores = mca.analyze(POINTS).scores
    np.testing.assert_allclose(mca.analyze(data).transform(data), scores)
    np.testing.assert_allclose(gpumod.MCA().fit(data).transform(data), scores)
    model = gpumod.SpectralModularity(3, affinity="nearest_neighbors").fit(data)
    assert np.bincount(model.predict(data)).tolist() == [70, 50, 30]


def test_dask_arrays_and_frames_are_gathered(tmp_path):
    arrays, frames = optional("dask.array"), optional("dask.dataframe")
    assert_read(arrays.from_array(POINTS, 40))
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    assert_read(frames.read_csv(tmp_path / "a.csv", blocksize=5000))
    named = frames.from_pandas(TABLE.assign(word=WORDS), 3)
    assert gpumod.neighbors(named, id_column="word").nodes.tolist() == WORDS
    with pytest.raises(gpumod.InsufficientMemory, match="sample"):
        gpumod.neighbors(arrays.ones((10**9, 10**4), chunks=(10**8, 10**4)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_advice_for_an_h5ad_file_works(tmp_path, form):
    anndata, path = optional("anndata"), tmp_path / "cells.h5ad"
    with pd.option_context("future.infer_string", False):  # this anndata cannot write such strings
        anndata.AnnData(form(POINTS), obsm={"X_umap": POINTS[:, :2]}).write_h5ad(path)
    for call in (gpumod.neighbors, gpumod.cluster, gpumod.tl.cluster):
        with pytest.raises(InputError, match=r"anndata\.read_h5ad"):
            call(path)
    anndata.read_h5ad(path).to_df().to_parquet(tmp_path / "points.parquet")
    assert_links(gpumod.neighbors(tmp_path / "points.parquet"), linked(POINTS))
    adata = anndata.read_h5ad(path, backed="r")
    for call in (gpumod.neighbors, mca.analyze, gpumod.MCA().fit):
        with pytest.raises(InputError, match=r"pass adata\.X or adata\.obsm\['X_umap'\]"):
            call(adata)
    with pytest.raises(InputError, match=r"gpumod\.tl\.cluster"):
        gpumod.cluster(adata)
    assert_read(adata.X)
