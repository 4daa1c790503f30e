import json
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import gpumod
from gpumod.datasets import planted_partition
from tests.oracles import METHODS, dense_modularity, graph_of, host, same_partition


@pytest.fixture(scope="module")
def karate():
    return graph_of(nx.karate_club_graph())


@pytest.fixture(scope="module")
def planted():
    return planted_partition(1200, 4, 30, 0.1, sizes=[150, 450, 250, 350], exponent=None)


@pytest.mark.parametrize("method", METHODS)
def test_planted_blocks_come_back_largest_first(planted, method, device):
    graph, truth = planted
    result = gpumod.cluster(graph, 4, method=method, device=device)
    assert same_partition(result.labels, truth)
    assert np.bincount(result.labels).tolist() == result.sizes.tolist() == [450, 350, 250, 150]
    assert result.converged and result.consistent
    assert result.device.startswith(device)
    assert (result.bound is None) == (method == "regularized")
    assert (result.structure, result.verdict) == ("community", None)
    assert "verdict" not in str(result)


def test_the_clusters_evidence_agrees_with_networkx():
    network = nx.les_miserables_graph()
    network.add_node("alone")
    result = gpumod.cluster(network, 5)
    parts = result.communities()
    assert parts[5:] == [{"alone"}]
    assert result.labels[-1] == -1
    assert not result.embedding[-1].any()
    assert result.modularity == approx(nx.community.modularity(network, parts), abs=1e-10)
    assert result.volumes == approx([nx.volume(network, p, "weight") for p in parts[:5]])
    assert result.conductances == approx(
        [nx.conductance(network, p, weight="weight") for p in parts[:5]]
    )
    frame = result.to_frame()
    assert set(frame.node[frame.cluster == 0]) == parts[0]


@pytest.mark.parametrize("method", ["balanced", "normalized"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_papers_representatives_and_k_variance(karate, method, dimensions):
    result = gpumod.cluster(karate, 4, method=method, dimensions=dimensions)
    values, vectors = (x[..., ::-1] for x in np.linalg.eigh(dense_modularity(karate, method)))
    degrees = karate.to_scipy().sum(axis=1) / 156
    weights = degrees if method == "normalized" else np.ones(34)
    points = (vectors * np.sqrt(abs(values)))[:, :dimensions] / np.sqrt(weights)[:, None]
    assert abs(result.embedding) == approx(abs(points), abs=1e-9)
    centres = np.array([np.average(points, 0, weights * (result.labels == a)) for a in range(4)])
    assert result.k_variance == approx(weights @ ((points - centres[result.labels]) ** 2).sum(1))
    assert result.bound == approx(values[:3].sum())


@pytest.mark.parametrize("method", ["balanced", "normalized"])
@pytest.mark.parametrize("k", [2, 9])
def test_the_consistency_condition(karate, method, k):
    result = gpumod.cluster(karate, k, method=method)
    members = np.eye(k)[result.labels]
    between = members.T @ karate.to_scipy() @ members
    weighted = between * np.sqrt(result.sizes if method == "balanced" else result.volumes)
    assert result.consistent == (2 * weighted.diagonal() > weighted.sum(axis=1)).all() == (k == 2)


def test_general_blocks_need_both_ends(device):
    chances = [[0.6, 0.02, 0.02], [0.02, 0.02, 0.6], [0.02, 0.6, 0.02]]
    graph = graph_of(nx.stochastic_block_model([40] * 3, chances, seed=0))
    for k in (3, None):
        result = gpumod.cluster(graph, k, structure="blocks", device=device)
        assert same_partition(result.labels, np.arange(120) // 40)
        assert sorted(np.sign(result.eigenvalues)) == [-1, 1]
        assert result.objective is None


def test_a_sweep_solves_once(planted, device):
    phases = []
    options = {"method": "normalized", "dimensions": 3, "device": device}
    results = gpumod.sweep(
        planted[0], [5, 1, 3, 4], progress=lambda *n: phases.append(n), **options
    )
    assert phases.count(("solve", "")) == 1
    assert [(result.k, len(result.eigenvalues)) for result in results] == [
        (5, 4),
        (1, 0),
        (3, 2),
        (4, 3),
    ]
    assert max(results, key=lambda result: result.modularity).k == 4
    assert same_partition(results[3].labels, planted[1])
    five, _, three, four = (result.k_variance for result in results)
    assert three - four > 5 * (four - five) > 0  # the paper's elbow


@pytest.mark.parametrize("k", [None, 1, 6])
def test_the_settings_repeat_the_run(k):
    graph, _ = planted_partition(600, 6, 8, 0.4)
    result = gpumod.cluster(graph, k, seed=3)
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert {"nodes", "edges", "k", "structure", "modularity", "converged", "device"} < set(summary)
    assert np.array_equal(gpumod.cluster(graph, **summary["settings"]).labels, result.labels)
    assert np.array_equal(pickle.loads(pickle.dumps(result)).labels, result.labels)


def test_results_go_where_the_users_arrays_were(cuda, planted):
    on_gpu, _ = planted_partition(400, 2, device="cuda")
    for device in ("auto", "cpu"):
        result = gpumod.cluster(on_gpu, 2, device=device)
        assert isinstance(result.labels, cuda.xp.ndarray)
        assert isinstance(result.embedding, cuda.xp.ndarray)
        assert len(result.communities()[0]) == (host(result.labels) == 0).sum()
    moved = gpumod.cluster(planted[0].to("cuda"), 4)
    assert moved.device == cuda.name
    assert isinstance(moved.labels, np.ndarray)


def test_an_unconverged_solve_says_so(planted):
    with pytest.warns(gpumod.ConvergenceWarning, match="Raise max_products") as caught:
        result = gpumod.cluster(planted[0], 10, max_products=3)
    assert caught[0].filename == __file__
    assert not result.converged
    assert "NOT CONVERGED" in str(result)


def test_progress_goes_to_standard_error_as_plain_lines(karate, capsys):
    result = gpumod.cluster(karate, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert [line.split("] ")[1] for line in err.splitlines()] == list(result.timings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"k": 35}, "34 nodes that have an edge"),
        ({"method": "louvain"}, "regularized, normalized, balanced"),
        ({"structure": "random"}, "structure must be"),
        ({"solver": "arpack"}, "solver must be"),
        ({"device": "tpu"}, "device must be"),
        ({"tol": 0}, "tol must be"),
        ({"dtype": "int8"}, "float32, float64"),
        ({"seed": -1}, "seed must be"),
        ({"k": 3, "dimensions": 3}, "less than k"),
        ({"max_k": 5000, "method": "normalized"}, "limit of 1,024"),
        ({"max_k": 1}, "max_k must be"),
        ({"resolution": 0}, "resolution must be"),
        ({"resolution": float("nan")}, "resolution must be"),
        ({"resolution": 2, "k": 3}, "only one of them"),
        ({"resolution": 2, "method": "balanced"}, "resolution is for the default"),
        ({"regularization": -1}, "regularization must be"),
        ({"method": "balanced", "regularization": 1}, "takes no regularization"),
        ({"structure": "blocks", "refine": True}, "no objective"),
    ],
)
def test_bad_settings(karate, options, message):
    with pytest.raises(gpumod.InputError, match=message):
        gpumod.cluster(karate, **options)


@pytest.mark.parametrize(
    "options", [{"method": "normalized"}, {"refine": False}, {"structure": "anticommunity"}]
)
def test_the_limit_on_k(planted, options):
    with pytest.raises(gpumod.InputError, match="limit of 1,024"):
        gpumod.cluster(planted[0], 1025, **options)


def test_a_sweep_keeps_to_the_limit_on_k(planted):
    with pytest.raises(gpumod.InputError, match="limit of 1,024"):
        gpumod.sweep(planted[0], [4, 1025])


def test_the_default_has_no_limit_on_k():
    graph, truth = graph_of(nx.ring_of_cliques(1100, 6)), np.arange(6600) // 6
    assert same_partition(gpumod.cluster(graph, 1100).labels, truth)
    assert same_partition(gpumod.cluster(graph, max_k=5000).labels, truth)


def test_importing_loads_nothing_optional():
    optional = ["cupy", "networkx", "pandas", "sklearn", "matplotlib", "jinja2", "igraph", "polars"]
    optional.append("numba")
    code = f"import sys, gpumod; print([name for name in {optional} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
