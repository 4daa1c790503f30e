"""A sparse matrix whose indices do not fit it is refused at every door, before SciPy sees it."""

import numpy as np
import pytest
from scipy import sparse

import gpumod
from gpumod import InputError, mca
from gpumod.io import read_data_matrix
from gpumod.io.indices import check_indices
from tests.optional import optional

RING = sum(np.roll(np.eye(6), step, axis=1) for step in (1, -1))


def changed(form, part, at, value):
    matrix = sparse.csr_array(RING)
    matrix = matrix.tobsr((2, 2)) if form == "bsr" else matrix.asformat(form)
    getattr(matrix, part)[at] = value
    return matrix


def replaced(form, part, change):
    matrix = sparse.csr_array(RING).asformat(form)
    setattr(matrix, part, change(getattr(matrix, part)))
    return matrix


def by_tl(matrix):
    adata = optional("anndata").AnnData(RING, {"kind": list("aaaabb")})
    gpumod.tl.cluster(adata, adjacency=matrix, restrict_to=("kind", ["a"]))


DOORS = {
    "cluster": gpumod.cluster,
    "bipartite": lambda x: gpumod.as_graph(x, bipartite=True),
    "operator": gpumod.ModularityOperator,
    "neighbors": gpumod.neighbors,
    "analyze": mca.analyze,
    "transform": lambda x: mca.analyze(RING).transform(x),
    "MCA.fit": lambda x: gpumod.MCA().fit(x),
    "MCA.transform": lambda x: gpumod.MCA().fit(RING).transform(x),
    "rbf": lambda x: gpumod.SpectralModularity(2).fit(x),
    "precomputed": lambda x: gpumod.SpectralModularity(2, affinity="precomputed").fit(x),
    "predict": lambda x: gpumod.SpectralModularity(2).fit(np.tril(RING)).predict(x),
    "tl": by_tl,
}


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr"])
def test_the_padding_of_faiss_is_refused_everywhere(door, form):
    with pytest.raises(InputError, match=r"index -1, outside 0 to \d: .*FAISS"):
        DOORS[door](changed(form, "col" if form == "coo" else "indices", 3, -1))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (changed("csr", "indices", 0, 6), "column index 6"),
        (changed("csc", "indices", 0, 6), "row index 6"),
        (changed("bsr", "indices", 0, 3), "index 3, outside 0 to 2"),
        (changed("coo", "row", 0, 6), "row index 6"),
        (changed("lil", "rows", 0, [-1, 2]), "index -1"),
        (changed("lil", "rows", 0, [1, 2, 3]), "lists"),
        (changed("csr", "indptr", 0, 1), "offsets do not rise"),
        (changed("csr", "indptr", 2, 99), "offsets do not rise"),
        (changed("csr", "indptr", [1, 2, 3], [2**31 - 1, -2, 6]), "offsets do not rise"),
        (changed("csc", "indptr", -1, 13), "offsets do not rise"),
        (replaced("csr", "indptr", lambda x: x[:-1]), "offsets should be 7"),
        (replaced("csr", "indices", lambda x: x[:-1]), "indices should be 12"),
        (replaced("csr", "indices", lambda x: x + 0.5), "float64"),
        (replaced("csr", "data", lambda x: x[:, None]), "values have the shape"),
        (replaced("bsr", "data", lambda x: np.ones((len(x), 4, 4))), "do not tile"),
        (replaced("dia", "offsets", lambda x: x[:-1]), "offsets should be 4"),
    ],
    ids=range(16),
)
def test_each_kind_of_damage_is_named(matrix, message):
    with pytest.raises(InputError, match=message):
        check_indices(matrix)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_a_sound_matrix_passes(form):
    wide = sparse.csr_array(RING[:4]).asformat(form)
    assert gpumod.as_graph(wide, bipartite=True).n_edges == 8
    with pytest.raises(InputError, match="no edges"):
        gpumod.as_graph(sparse.csr_array((3, 3)).asformat(form))


@pytest.mark.parametrize("read", [gpumod.read_graph, read_data_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "bsr"])
def test_a_file_is_checked(tmp_path, form, read):
    sparse.save_npz(tmp_path / "a.npz", changed(form, "indices", 3, -1))
    with pytest.raises(InputError, match=r"a\.npz is corrupt.*index -1"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("door", [gpumod.cluster, gpumod.neighbors, mca.analyze])
@pytest.mark.parametrize(("form", "part"), [("csr", "indices"), ("csc", "indptr"), ("coo", "row")])
def test_a_matrix_on_a_gpu_is_checked(cuda, door, form, part):
    import cupyx.scipy.sparse

    with cuda.active():
        matrix = getattr(cupyx.scipy.sparse, f"{form}_matrix")(sparse.coo_matrix(RING))
        getattr(matrix, part)[3] = -1
    with pytest.raises(InputError, match="corrupt"):
        door(matrix)
