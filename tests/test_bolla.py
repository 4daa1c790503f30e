"""The worked example of Bolla's paper says what dense algebra does, and its page what it prints."""

import runpy
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from matplotlib.image import imread

import gpumod
from tests.data import data_file

ROOT = Path(__file__).parents[1]
EXAMPLE = runpy.run_path(str(ROOT / "examples" / "bolla.py"))


@pytest.fixture(scope="module")
def graphs():
    return EXAMPLE["load"](data_file("graphs/dolphins.edges.tsv.gz"))


def numbers(*cells):
    return [float(x) for cell in cells for x in cell.replace("−", "-").split(", ")]


def dense(graph, normalized):
    """B with weights that sum to 1, each node's measure, and the eigenvalues, largest first."""
    matrix = graph.to_scipy().toarray().astype(float)
    matrix /= matrix.sum()
    degrees = matrix.sum(axis=1)
    matrix -= np.outer(degrees, degrees)
    measure = degrees if normalized else np.ones(len(degrees))
    return matrix, measure, np.linalg.eigvalsh(matrix / np.outer(measure, measure) ** 0.5)[::-1]


def test_the_page_has_the_tables_that_the_example_prints(capsys, tmp_path):
    EXAMPLE["main"](data_file("graphs/dolphins.edges.tsv.gz"), tmp_path / "bolla.png")
    page = (ROOT / "docs" / "bolla.md").read_text("utf-8").splitlines()
    printed = list(filter(None, capsys.readouterr().out.splitlines()))
    assert [line for line in page if line.startswith("|")] == printed
    assert imread(tmp_path / "bolla.png").shape == imread(ROOT / "docs" / "bolla.png").shape


def test_the_spectra(graphs):
    _, *rows = EXAMPLE["spectra"](graphs)
    assert len(rows) == 6
    for name, matrix, top, bottom, positive in rows:
        values = dense(graphs[name], matrix == "B_D")[2]
        assert numbers(top, bottom) == pytest.approx([*values[:3], *values[:-4:-1]], abs=5e-5)
        assert positive == (values > 1e-10).sum()


def test_the_scores_and_bounds(graphs):
    _, *rows = EXAMPLE["partitions"](graphs)
    assert len(rows) == 8
    for name, k, score, _, *cells in rows:
        method = "normalized" if score == "Q_N" else "balanced"
        structure, step = ("anticommunity", -1) if name == "women" else ("community", 1)
        labels = gpumod.cluster(graphs[name], k, method=method, structure=structure).labels
        matrix, measure, values = dense(graphs[name], score == "Q_N")
        members = np.eye(k)[labels]
        terms = np.diag(members.T @ matrix @ members)
        expected = (terms / (measure @ members)).sum(), values[::step][: k - 1].sum(), terms.sum()
        assert numbers(*cells) == pytest.approx(expected, abs=5e-5)


def test_what_the_page_says_of_the_members(graphs):
    by_size, by_volume = (
        {member + 1 for member in gpumod.cluster(graphs["karate"], 2, method=m).communities()[1]}
        for m in ("balanced", "normalized")
    )
    joined = {n + 1 for n, club in nx.karate_club_graph().nodes("club") if club == "Mr. Hi"}
    assert (by_size ^ joined, by_size ^ by_volume) == ({9}, {3})
    verdict = gpumod.diagnose(graphs["karate"])
    assert (verdict.structure, verdict.k) == ("community", 2)

    for method, overlaps in (("balanced", [10, 20, 32]), ("normalized", [6, 6, 15, 35])):
        two, three = (gpumod.cluster(graphs["dolphins"], k, method=method).labels for k in (2, 3))
        assert sorted(Counter(zip(two, three, strict=True)).values()) == overlaps
