"""`gpumod.tl.cluster`, on real AnnData."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import gpumod
from tests.optional import optional
from tests.points.cases import BLOBS, POINTS, linked

pytestmark = pytest.mark.filterwarnings("ignore:The 'future.infer_string' option")

LINKS = sparse.csr_matrix(linked(POINTS), dtype=np.float32)
LINKS.data *= 1 + np.add(*LINKS.nonzero()) % 3


@pytest.fixture
def adata():
    """Laid out as `scanpy.pp.neighbors` leaves it."""
    anndata = optional("anndata")
    with pd.option_context("future.infer_string", False):  # this anndata cannot write such strings
        cells = pd.DataFrame(index=[f"cell {row}" for row in range(len(POINTS))])
        uns = {"neighbors": {"connectivities_key": "connectivities"}}
        yield anndata.AnnData(POINTS, cells, uns=uns, obsp={"connectivities": LINKS.copy()})


def test_the_column_and_the_settings_are_written_and_survive_a_file(adata, tmp_path):
    assert gpumod.tl.cluster(adata, resolution=6, random_state=3) is None
    result = gpumod.cluster(LINKS, resolution=6, seed=3)
    gpumod.tl.cluster(adata, 2, restrict_to=("gpumod", ["0"]))
    adata.write_h5ad(tmp_path / "cells.h5ad")
    for found in (adata, optional("anndata").read_h5ad(tmp_path / "cells.h5ad")):
        column, uns = found.obs["gpumod"], found.uns["gpumod"]
        assert result.k > 10 and column.cat.categories.tolist() == [*map(str, range(result.k))]
        np.testing.assert_array_equal(column.cat.codes, result.labels)
        assert (uns["params"]["resolution"], uns["params"]["random_state"]) == (6, 3)
        assert uns["modularity"] == result.modularity
        assert found.obs["gpumod_R"].cat.categories[:4].tolist() == ["0,0", "0,1", "1", "2"]
        assert list(found.uns["gpumod_R"]["params"]["restrict_to"]["categories"]) == ["0"]


def test_the_neighbours_are_not_declared_geometric(adata, monkeypatch):
    graphs, cluster = [], gpumod.api.cluster
    monkeypatch.setattr(gpumod.api, "cluster", lambda x, k: graphs.append(x) or cluster(x, k))
    gpumod.tl.cluster(adata)
    assert not graphs[0].geometric and graphs[0].weighted
    gpumod.tl.cluster(adata, use_weights=False)
    assert not graphs[1].weighted


def test_neighbors_says_what_to_do_with_an_anndata(adata):
    with pytest.raises(gpumod.InputError, match=r"gpumod\.tl\.cluster"):
        gpumod.neighbors(adata)


@pytest.mark.parametrize("links", [LINKS, LINKS.toarray()], ids=["sparse", "dense"])
def test_only_the_chosen_cells_are_subclustered(adata, links):
    adata.obsp["connectivities"] = links
    adata.obs["type"] = np.where(np.arange(150) == 0, None, np.array(["B", "T", "NK"])[BLOBS])
    gpumod.tl.cluster(adata, 2, "finer", ("type", ["T", "NK"]))
    renamed = adata.obs["type"].replace({"T": "T-NK,0", "NK": "T-NK,1"})
    assert adata.obs["finer"][1:].tolist() == renamed[1:].tolist()
    assert adata.obs["finer"].isna().tolist() == [True] + [False] * 149


def test_a_cell_with_no_neighbour_has_no_cluster(adata):
    kept = sparse.diags((np.arange(150) != 4).astype(np.float32))
    gpumod.tl.cluster(adata, 3, adjacency=kept @ LINKS @ kept)
    assert adata.obs_names[adata.obs["gpumod"].isna()].tolist() == ["cell 4"]


@pytest.mark.parametrize("options", [{"neighbors_key": "wnn"}, {"obsp": "joint"}])
def test_another_graph_can_be_named_and_a_copy_made(adata, options):
    adata.obsp["joint"] = adata.obsp.pop("connectivities")
    adata.uns["wnn"] = {"connectivities_key": "joint"}
    changed = gpumod.tl.cluster(adata, 3, copy=True, **options)
    assert adjusted_rand_score(BLOBS, changed.obs["gpumod"]) == 1
    assert "gpumod" not in adata.obs and "gpumod" not in adata.uns


def test_a_warm_start_follows_the_cells_by_name(adata, device):
    earlier = pd.Series(pd.Categorical((10 * BLOBS + 5).astype(str)), adata.obs_names)
    later = adata[::-1].copy()
    gpumod.tl.cluster(later, 3, init=earlier, device=device)
    assert later.obs["gpumod"].tolist() == earlier[::-1].tolist()
    assert later.obs["gpumod"].cat.categories.tolist() == ["5", "15", "25"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbors_key": "wnn"}, "no 'wnn_connectivities', only 'connectivities': run scanpy"),
        ({"neighbors_key": "neighbors", "obsp": "connectivities"}, "only one of"),
        ({"adjacency": LINKS[:9, :9]}, "square matrix of the 150 cells"),
        ({"restrict_to": "type"}, "a column and its categories"),
        ({"restrict_to": ("kind", ["0"])}, "no column 'kind'"),
        ({"restrict_to": ("type", ["7"])}, "some of 'type': '0', '1', '2'"),
        ({"seed": 1, "random_state": 2}, "only one of"),
        ({"k": 1}, r"cluster\(adata, resolution=1\)"),
        ({"k": 0.5}, r"cluster\(adata, resolution=0.5\)"),
        ({"flavor": "igraph", "n_iterations": 2}, "'flavor', 'n_iterations': leave that out"),
        ({"init": "kind"}, "no column of adata.obs, which has 'type'"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(adata, options, message):
    adata.obs["type"] = BLOBS
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.tl.cluster(adata, **options)
    assert [*adata.obs] == ["type"] and [*adata.uns] == ["neighbors"]


def test_init_may_name_a_column_whose_clusters_keep_their_names(adata):
    types = np.array(["B", "T", "7"])[BLOBS]
    adata.obs["type"] = pd.Categorical(np.where(np.arange(150) % 40, types, None))
    gpumod.tl.cluster(adata, 3, init="type")
    assert adata.obs["gpumod"].tolist() == types.tolist()
    gpumod.tl.cluster(adata, 2, init="type", restrict_to=("gpumod", ["B", "T"]))
    assert {*adata.obs["gpumod_R"]} == {"7", "B-T,B", "B-T,T"}


def test_backed_data_works_in_place_and_a_copy_is_refused_at_once(adata, tmp_path, monkeypatch):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = optional("anndata").read_h5ad(tmp_path / "cells.h5ad", backed="r")
    with monkeypatch.context() as patch:
        patch.setattr(gpumod.api, "cluster", None)
        for data, copy in ((backed, True), (backed[:99], False)):
            with pytest.raises(gpumod.InputError, match=r"adata\.to_memory\(\)"):
                gpumod.tl.cluster(data, copy=copy)
    changed = gpumod.tl.cluster(backed.to_memory(), 3, copy=True)
    gpumod.tl.cluster(backed, 3)
    assert changed.obs["gpumod"].tolist() == backed.obs["gpumod"].tolist() == [*map(str, BLOBS)]


@pytest.mark.parametrize("features", ["X", "X_pca", "counts"])
def test_a_spatial_graph_is_clustered_with_its_expression(adata, features, tmp_path):
    """Three bands of a lattice, whose edges alone show no border."""
    rng, place = np.random.default_rng(0), np.indices((30, 20)).reshape(2, -1).T
    bands = np.searchsorted([4, 20], place[:, 0], "right")
    X = rng.poisson(0.5 + 2 * np.eye(3).repeat(10, axis=1)[bands]).astype(np.float32)
    cells = type(adata)(X, obsm={"X_pca": X - 1}, layers={"counts": sparse.csr_matrix(X)})
    cells.obsp["spatial"] = gpumod.neighbors(place, 4).to_scipy()
    gpumod.tl.cluster(cells, 3, obsp="spatial", features=features)
    assert adjusted_rand_score(bands, cells.obs["gpumod"]) > 0.95
    assert "combined graph" in cells.uns["gpumod"]["params"]["features"]
    gpumod.tl.cluster(cells, 2, "finer", ("gpumod", ["0", "1"]), obsp="spatial", features=features)
    assert adjusted_rand_score(bands, cells.obs["finer"]) > 0.95
    cells.write_h5ad(tmp_path / "cells.h5ad")
    with pytest.raises(gpumod.InputError, match="no features 'genes': give one of 'X', 'counts'"):
        gpumod.tl.cluster(cells, obsp="spatial", features="genes")
