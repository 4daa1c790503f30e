import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gpumod
from tests.oracles import dense_scores, three_scores

NETWORK = nx.les_miserables_graph()
LABELS = {node: "abcd"[len(node) % 4] for node in NETWORK}
PARTS = [{node for node in NETWORK if LABELS[node] == label} for label in "abcd"]


def test_scores_agree_with_networkx_and_the_definitions(device):
    labels = np.array(list(LABELS.values()))
    scores = gpumod.score(NETWORK, labels, device=device)
    cuts = np.array([nx.cut_size(NETWORK, part, weight="weight") for part in PARTS])
    assert scores.modularity == approx(nx.community.modularity(NETWORK, PARTS), abs=1e-10)
    assert three_scores(scores) == approx(dense_scores(gpumod.as_graph(NETWORK), labels), abs=1e-12)
    assert scores.normalized_modularity == approx(3 - scores.normalized_cut)
    assert scores.edge_cut == approx(cuts.sum() / 2)
    assert scores.ratio_cut == approx((cuts / [len(part) for part in PARTS]).sum())


@pytest.mark.parametrize("labels", [LABELS, PARTS, pd.Series(LABELS).sort_index()])
def test_labels_may_name_their_nodes(labels):
    assert gpumod.score(NETWORK, labels).modularity == approx(
        nx.community.modularity(NETWORK, PARTS)
    )


@pytest.mark.parametrize("linked", [NETWORK, nx.Graph(NETWORK.edges)], ids=["weighted", "plain"])
def test_a_result_scores_the_same_with_isolated_nodes(linked, device):
    network = nx.union(linked, nx.empty_graph(5))
    result = gpumod.cluster(network, 4)
    scores = gpumod.score(network, result.labels, device=device)
    assert scores.totals() == approx(result.scores.totals())
    assert np.array_equal(scores.sizes, result.sizes)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "each of 77"),
        ({"Napoleon": 0}, "has no label"),
        ([*PARTS, {"Napoleon"}], "set 4 names .Napoleon. again"),
        (np.full(77, np.nan), "has no label"),
        ([None] + [1] * 76, "has no label"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.score(NETWORK, labels)
