"""The same data gives the same graph and the same result, in every form."""

from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from scipy import io, sparse

import gpumod
from gpumod.backend import select_backend
from tests.io.helpers import edges_of, random_pairs, random_rows


def listings(seed):
    """Some weighted pairs, and the tables that list them in each way."""
    once = random_pairs(seed)
    turned = once.rename(columns={"source": "target", "target": "source"})
    is_turned = np.random.default_rng(seed).random(len(once)) < 0.5
    return once, {
        "upper": once,
        "lower": turned[once.columns],
        "either way": pd.concat([once[~is_turned], turned[is_turned]]),
        "twice": pd.concat([once, turned]),
        "some twice": pd.concat([once, turned[is_turned]]),
    }


def forms(table, folder):
    size = 1 + table[["source", "target"]].to_numpy().max()
    weights = table.get("weight", np.ones(len(table)))
    matrix = sparse.coo_array((weights, (table.source, table.target)), (size, size))
    network = nx.empty_graph(size, nx.DiGraph)
    attributes = "weight" if "weight" in table else None
    network.update(nx.from_pandas_edgelist(table, edge_attr=attributes, create_using=nx.DiGraph))
    table.to_csv(folder / "a.csv", index=False)
    table.to_parquet(folder / "a.parquet")
    sparse.save_npz(folder / "a.npz", matrix)
    arrays = gpumod.Graph.from_edges(*(table[name].to_numpy() for name in table))
    files = [folder / f"a.{suffix}" for suffix in ("csv", "parquet", "npz")]
    return [
        table,
        pa.table(table),
        arrays,
        matrix,
        matrix.tocsr(),
        matrix.toarray(),
        network,
        *files,
    ]


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_every_listing_and_form_gives_one_graph_and_result(seed, weighted, tmp_path):
    once, tables = listings(seed)
    if not weighted:
        del tables["some twice"]
        once = once.assign(weight=1)
    expected = {(a, b): weight for a, b, weight in once.itertuples(index=False)}
    first = gpumod.cluster(once)
    for table in tables.values():
        table = table.sample(frac=1, random_state=seed)
        for form in forms(table if weighted else table.drop(columns="weight"), tmp_path):
            result = gpumod.cluster(form)
            assert edges_of(result.graph) == expected
            assert result.labels.tolist() == first.labels.tolist()
            assert result.scores.edge_cut == first.scores.edge_cut


def by_the_rule(table):
    """Worked with dictionaries."""
    sums = Counter()
    for row in table.itertuples():
        if row.source != row.target:
            sums[row.source, row.target] += getattr(row, "weight", 1)
    agree = all(sums[b, a] in (0, weight) for (a, b), weight in list(sums.items()))
    is_once = agree and ("weight" in table or all(sums[b, a] for a, b in list(sums)))
    combine = max if is_once else sum
    return {(min(a, b), max(a, b)): combine([sums[a, b], sums[b, a]]) for a, b in sums}


@pytest.mark.parametrize("long", [False, True])
def test_untidy_rows_follow_the_rule_on_any_device(device, long, monkeypatch):
    if long:
        monkeypatch.setattr("gpumod.graph.mirrors._LONG", 0)
    backend = select_backend(device)
    for seed in range(24):
        table = random_rows(seed)
        graph = gpumod.Graph.from_edges(*(backend.asarray(table[x].to_numpy()) for x in table))
        assert edges_of(graph.to("cpu")) == by_the_rule(table)


def test_a_pair_merges_by_its_own_weight_however_it_is_listed():
    twice = pd.DataFrame({"source": list("ab"), "target": list("ba"), "weight": 0.45})
    assert gpumod.cluster(twice, density=0.8).k == 2
    assert gpumod.score(twice, [0, 1]).edge_cut == 0.45
    assert gpumod.cluster([[0, 0.95], [0, 0]], density=0.8).k == 1


def test_weights_that_are_all_one_are_no_weights():
    for weight in (None, [1, 1, 1]):
        graph = gpumod.Graph.from_edges([0, 1, 1], [1, 0, 2], weight)
        assert edges_of(graph) == {(0, 1): 2, (1, 2): 1}


@pytest.mark.parametrize(
    ("source", "target", "weight"),
    [
        ([0, 2, 1, 3], [2, 0, 3, 1], [0.5, 0.25, 0.25, 0.5]),
        ([0, 3, 1, 2], [2, 0, 3, 1], [0.5] * 4),
        ([0, 0, 1, 1], [1, 1, 0, 0], [0.5, 0.25, 0.25, 0.5]),
    ],
    ids=["swapped weights", "swapped ends", "repeats"],
)
def test_as_many_rows_from_each_end(source, target, weight):
    table = pd.DataFrame({"source": source, "target": target, "weight": weight})
    assert edges_of(gpumod.as_graph(table)) == by_the_rule(table)


def test_weights_that_differ_by_rounding_are_the_same():
    graph = gpumod.Graph.from_edges([0, 1], [1, 0], [0.45, np.float32(0.45)])
    assert edges_of(graph) == {(0, 1): approx(0.45)}


@pytest.mark.parametrize("long", [False, True])
def test_a_matrix_of_neighbours_is_averaged_with_its_transpose(long, monkeypatch):
    if long:
        monkeypatch.setattr("gpumod.graph.mirrors._LONG", 0)
    matrix = np.zeros((17, 17))
    matrix[[0, 1, 2, 16], [1, 0, 1, 0]] = 1
    graph = gpumod.as_graph(matrix)
    assert edges_of(graph) == {(0, 1): 1, (0, 16): 0.5, (1, 2): 0.5}
    assert graph.changes.symmetrised


def test_a_symmetric_file_that_lists_both_triangles(tmp_path):
    io.mmwrite(tmp_path / "a.mtx", sparse.coo_array([[0, 0.5], [0.5, 0]]), symmetry="general")
    text = (tmp_path / "a.mtx").read_text().replace("general", "symmetric")
    (tmp_path / "a.mtx").write_text(text)
    assert edges_of(gpumod.read_graph(tmp_path / "a.mtx")) == {(1, 2): 0.5}
