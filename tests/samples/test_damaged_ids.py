"""Ids that repeat, that were rounded, or that are of an unusual type."""

import uuid

import numpy as np
import pandas as pd
import pytest

import gpumod

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(120, 2))
IDS = 1000 * RNG.permutation(120)


@pytest.mark.parametrize("ids", [np.r_[IDS[1:], IDS[5]], 15 * 10**17 + 97 * np.arange(120)])
def test_damaged_ids_are_no_coordinate(ids):
    with pytest.raises(gpumod.InputError, match="'user' looks like the ids"):
        gpumod.neighbors(pd.DataFrame({"v[0]": POINTS[:, 0], "y": POINTS[:, 1], "user": ids}))


def test_whole_floats_beside_embeddings_name_the_nodes():
    table = pd.DataFrame({"doc": IDS.astype(float), "vector": list(POINTS)})
    assert gpumod.neighbors(table).nodes.tolist() == IDS.tolist()


def test_uuids_beside_embeddings_name_the_nodes():
    ids = [uuid.UUID(int=int(x)) for x in IDS]
    table = pd.DataFrame({"doc": ids, "vector": list(POINTS)})
    assert gpumod.neighbors(table).nodes.tolist() == [*map(str, ids)]


@pytest.mark.parametrize(
    "columns",
    [
        {"doc": np.r_[IDS[1:], np.nan]},
        {"doc": np.r_[IDS[1:], IDS[5]], "text": [f"page {x}" for x in IDS]},
    ],
)
def test_ids_beside_embeddings_are_never_lost_in_silence(columns):
    with pytest.raises(gpumod.InputError, match="id"):
        gpumod.neighbors(pd.DataFrame({**columns, "vector": list(POINTS)}))
