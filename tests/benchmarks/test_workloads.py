"""The inputs are what the docs say they are."""

import gzip
from functools import partial

import numpy as np
import pytest

import gpumod
from benchmarks import files, points
from benchmarks.graphs import Lfr, Planted, Public
from benchmarks.model import Case
from benchmarks.nightly import Nights, rerun
from benchmarks.workloads import WORKLOADS
from gpumod.backend import CPU
from gpumod.runtime.progress import Phases


def test_a_public_graph_keeps_its_weights_and_loses_its_lone_nodes(tmp_path):
    (tmp_path / "graph.tsv.gz").write_bytes(gzip.compress(b"0\t1\t2.5\n1\t3\t1.5\n2\t2\t1.5\n"))
    network = Public(tmp_path / "graph.tsv.gz")(Case(CPU))
    assert network.size == "3 nodes, 2 edges" and network.weights().tolist() == [2.5, 1.5]


def test_the_lfr_graph_repeats_and_has_its_parameters():
    pytest.importorskip("networkit")
    network, again = (Lfr(3000)(Case(CPU)) for _ in range(2))
    np.testing.assert_array_equal(network.ends(), again.ends())
    degrees, sizes = network.matrix.degrees, np.bincount(network.truth)
    assert degrees.mean() == pytest.approx(20, rel=0.1) and degrees.max() <= 100
    assert sizes.min() >= 20 and sizes.max() <= 100
    source, target = network.truth[np.stack(network.ends())]
    assert (source != target).mean() == pytest.approx(0.4, abs=0.03)


def test_a_tenth_has_smaller_blocks_or_fewer_tiny_ones():
    assert WORKLOADS["many-200k/tenth"].make == Planted(20_000, 480_000, 125, 0.35)
    assert WORKLOADS["k-1024/tenth"].make == Planted(2040, 20_400, 102)
    assert WORKLOADS["lfr-500k/tenth"].make == Lfr(50_000)


def test_a_graph_is_made_once_a_run(tmp_path, monkeypatch):
    case = Case(CPU, store=tmp_path)
    first, other = Planted(400, 2000, 2)(case), Planted(400, 2000, 4)(case)
    monkeypatch.setattr(gpumod.datasets, "planted_partition", None)
    again = Planted(400, 2000, 2)(case)
    np.testing.assert_array_equal(again.ends(), first.ends())
    np.testing.assert_array_equal(again.truth, first.truth)
    assert (again.k, other.k) == (2, 4)


@pytest.fixture(scope="module")
def nights():
    return Nights.make(Planted(1000, 10_000, 4), Case(CPU))


def test_a_night_changes_one_edge_in_a_thousand(nights):
    change = (nights.after.graph.to_scipy() - nights.before.graph.to_scipy()).data
    assert (change < 0).sum() == 2 * round(nights.before.edges / 1000) > 0
    assert 0.7 <= (change > 0).sum() / (change < 0).sum() <= 1


@pytest.mark.parametrize("warm", [False, True])
def test_a_rerun_counts_the_ids_that_change(nights, warm):
    trial = rerun(nights, warm)
    result = trial.call(Phases())
    figures = trial.assess(result)
    assert figures["nmi"] > 0.9
    assert (
        figures["ids_changed"]
        == (result.labels != gpumod.cluster(nights.before.graph).labels).mean()
    )


def test_the_recall_of_points_counts_the_true_links_that_a_graph_has():
    given = points.Mixture(1000, 8)(Case(CPU))
    trial = points.ours(given)
    figures = trial.assess(result := trial.call(Phases()))
    assert figures["recall"] == 1 and figures["k"] == result.k
    fewer = gpumod.neighbors(given.rows, 5).to_scipy()
    assert 5 / 15 <= given.quality(fewer, given.truth)["recall"] < 10 / 15


def test_commands_get_the_environment_that_their_row_names(tmp_path, monkeypatch):
    given, seen = files.EdgeFile.make(Planted(34, 78, 2), Case(CPU, folder=tmp_path)), []
    (tmp_path / "summary.json").write_text('{"timings": {}}')
    monkeypatch.setattr(files, "_cluster", lambda given, words, variables: seen.append(variables))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for program in files.CROWDS.values():
        program.prepare(given).call(Phases())
    limits = [{name: x[name] for name in x if name.endswith("_NUM_THREADS")} for x in seen]
    assert limits == [{}] * 4 + [{"OPENBLAS_NUM_THREADS": "1"}] * 4

    cold = partial(files.command(given, cold=True).call, Phases())
    cold(), cold()
    assert seen[-1]["NUMBA_CACHE_DIR"] != seen[-2]["NUMBA_CACHE_DIR"]
