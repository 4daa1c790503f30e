"""The backend, called as users call it, and judged by NetworkX's own modularity."""

import os
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networkx.algorithms.community import is_partition, modularity

from gpumod import networkx_backend
from tests.data import public_graph
from tests.entry_points import require_backend

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*cached graph")

# NetworkX 3.3 raises this, where later ones raise its subclass NotImplementedError.
DECLINED = RuntimeError


@pytest.fixture(autouse=True)
def _registered(request):
    if "device" not in request.fixturenames:
        require_backend()


def communities(network, seed=0, **options):
    return nx.community.louvain_communities(network, seed=seed, backend="gpumod", **options)


def partitions(network, seed=0, **options):
    return list(nx.community.louvain_partitions(network, seed=seed, backend="gpumod", **options))


def python(script, **environment):
    command = [sys.executable, "-W", "error", "-c", script]
    return subprocess.check_output(command, text=True, env=os.environ | environment).split()


def test_networkx_passes_its_own_tests_on_the_backend(tmp_path):
    folder = Path(nx.community.__file__).parent / "tests"
    files = [*folder.glob("test_louvain.py"), *folder.glob("test_leiden.py")]
    modules = [f"networkx.algorithms.community.tests.{file.stem}" for file in files]
    options = ["-p", "no:cacheprovider", "--junitxml", "results.xml", "--pyargs"]
    # The tests make and judge their graphs with functions that only NetworkX has.
    environment = {"NETWORKX_TEST_BACKEND": "gpumod", "NETWORKX_FALLBACK_TO_NX": "True"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *modules],
        cwd=tmp_path,
        env=os.environ | environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # Only a marked test is left out, and one that is shows that the backend was called.
    left_out = ElementTree.parse(tmp_path / "results.xml").iter("skipped")
    assert {each.get("type") for each in left_out} == {"pytest.xfail"}


def test_importing_networkx_loads_only_the_small_module():
    loaded = python("import sys, networkx; print(*sys.modules)")
    assert "_gpumod_networkx" in loaded
    assert not {"gpumod", "numpy", "scipy"} & set(loaded)


def test_with_a_priority_networkx_answers_what_is_declined():
    script = """if True:
        import networkx as nx
        louvain = nx.community.louvain_communities
        grid = nx.grid_2d_graph(9, 9)
        print(louvain(grid, seed=0) == louvain(grid.copy(), seed=0, backend="gpumod"))
        print(len(louvain(nx.ring_of_cliques(3, 5).to_directed(), seed=0)))
    """
    assert python(script, NETWORKX_BACKEND_PRIORITY="gpumod") == ["True", "3"]


NODES = st.sampled_from([*range(8), "a", "b", (0, 1), (2, 3), 2.5, frozenset("c"), 2**70])
ATTRIBUTES = st.fixed_dictionaries({}, optional={"w": st.sampled_from([0, 0.1, 1, 3, 40])})


@settings(max_examples=120)
@given(
    kind=st.sampled_from([nx.Graph, nx.MultiGraph]),
    edges=st.lists(st.tuples(NODES, NODES, ATTRIBUTES), max_size=30),
    alone=st.lists(NODES, max_size=2),
    weight=st.sampled_from(["w", None]),
    resolution=st.sampled_from([1, 0, 0.4, 3]),
)
def test_levels_are_nested_connected_and_ever_better(kind, edges, alone, weight, resolution):
    network = kind(edges)
    network.add_nodes_from(alone)
    levels = partitions(network, weight=weight, resolution=resolution)
    for level in levels:
        assert is_partition(network, level)
        assert all(nx.is_connected(network.subgraph(members)) for members in level)
    for finer, coarser in pairwise(levels):
        assert all(any(part <= whole for whole in coarser) for part in finer)
        scores = [modularity(network, each, weight, resolution) for each in (finer, coarser)]
        assert scores[0] < scores[1] + 1e-12
    assert communities(network, weight=weight, resolution=resolution) == levels[-1]


@pytest.mark.parametrize("name", ["dolphins", "citeseer", "flow-usairports"])
def test_real_graphs_score_as_high_as_with_networkx(name):
    network = nx.from_scipy_sparse_array(public_graph(name).to_scipy())
    theirs = nx.community.louvain_communities(network, seed=0)
    assert modularity(network, communities(network)) >= modularity(network, theirs) - 0.005


@pytest.mark.parametrize(
    ("network", "expected"),
    [
        (nx.Graph(), []),
        (nx.empty_graph("ab"), [{"a"}, {"b"}]),
        (nx.Graph([(0, 0), (1, 1)]), [{0}, {1}]),
        (nx.Graph([(0, 1, {"weight": 0})]), [{0}, {1}]),
        (nx.Graph({0: [], 1: [2], 3: [3]}), [{0}, {1, 2}, {3}]),
    ],
)
def test_graphs_with_little_to_cluster(network, expected):
    assert partitions(network) == [expected]


@pytest.mark.parametrize(("loop", "expected"), [(0.49, [{0, 1}]), (0.51, [{0}, {1}])])
def test_a_self_loop_counts_twice_in_the_degree(loop, expected):
    """Together the pair has Q = 0. Apart it has Q = 2·loop/(1 + 2·loop) − 1/2."""
    network = nx.Graph([(0, 1), (0, 0, {"weight": loop}), (1, 1, {"weight": loop})])
    assert communities(network) == expected


def test_parallel_edges_add_up_with_weights_and_without():
    network = nx.MultiGraph([(0, 1), (0, 1), (1, 2), (2, 3), (2, 3), (3, 0)])
    network.add_edges_from([(1, 2), (1, 2), (3, 0), (3, 0)], weight=0.1)
    assert communities(network) == [{0, 1}, {2, 3}]
    assert communities(network, weight=None) == [{0, 3}, {1, 2}]


def test_each_call_has_its_own_weights_whatever_was_cached():
    network = nx.Graph()
    network.add_edges_from([(0, 1), (2, 3)], weight=1, cost=9, Weight=99, signed=1)
    network.add_edge(1, 2, weight=9, cost=1, signed=-1)
    for _ in range(2):
        assert communities(network) == [{0, 1, 2, 3}]
        assert communities(network, weight=None) == [{0, 1}, {2, 3}]
        with pytest.raises(DECLINED):
            communities(network, weight="signed")
        assert communities(network, weight="cost") == [{0, 1}, {2, 3}]
        assert communities(network, weight="absent") == [{0, 1}, {2, 3}]
    network.add_edge(1, 2, weight=1)
    assert communities(network) == [{0, 1}, {2, 3}]


def test_the_level_that_gains_no_more_than_the_threshold_is_the_last():
    network = nx.path_graph(300)
    levels = partitions(network)
    assert len(levels) > 2
    gain = modularity(network, levels[1]) - modularity(network, levels[0])
    assert partitions(network, threshold=gain * 1.001) == levels[:2]
    assert partitions(network, threshold=gain * 0.999)[:3] == levels[:3]
    assert communities(network, threshold=1) == communities(network, max_level=1) == levels[0]


@pytest.mark.parametrize("make", [int, random.Random, np.random.RandomState, np.random.default_rng])
def test_each_kind_of_seed_repeats_and_matters(make):
    ring = nx.cycle_graph(200)
    assert communities(ring, make(1)) == communities(ring, make(1)) != communities(ring, make(2))


def test_no_seed_draws_from_the_global_generator(monkeypatch):
    ring = nx.cycle_graph(200)
    monkeypatch.setattr(random, "_inst", random.Random(1))
    assert communities(ring, None) == communities(ring, 1) != communities(ring, None)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, None, "2", 1j])
def test_a_weight_that_is_no_strength_is_declined_before_any_level_is_asked_for(weight):
    network = nx.Graph([(0, 1), (1, 2, {"weight": weight})])
    with pytest.raises(NotImplementedError):
        nx.community.louvain_partitions(network, backend="gpumod")
    assert communities(network, weight=None) == [{0, 1, 2}]


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (nx.DiGraph, ()),
        (nx.MultiDiGraph, ()),
        (nx.Graph, (len,)),
        (nx.Graph, ("weight", -1)),
        (nx.Graph, ("weight", np.nan)),
    ],
)
def test_other_calls_that_are_declined(kind, arguments):
    with pytest.raises(DECLINED, match="not implemented by"):
        nx.community.louvain_communities(kind([(0, 1)]), *arguments, backend="gpumod")


def test_each_device_finds_the_cliques(device):
    network = nx.ring_of_cliques(6, 8)
    network.add_edges_from([(0, 0), (9, 9), ("alone", "alone")])
    converted = networkx_backend.convert_from_nx(network, {"weight": 1})
    found = networkx_backend.leiden_communities(converted, seed=random.Random(0), device=device)
    assert found == [*(set(range(first, first + 8)) for first in range(0, 48, 8)), {"alone"}]
