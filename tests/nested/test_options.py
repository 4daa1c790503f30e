"""Any options, on any graph and any backend."""

from random import Random

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpumod
from gpumod.backend import CPU, host
from tests.data import public_graph
from tests.nested.rules import changed_at_random, check_tree, check_update

OPTIONS = st.fixed_dictionaries(
    {
        "max_size": st.sampled_from([1, 2, 3, 5, 10, 1000]),
        "max_children": st.sampled_from([2, 3, 6, 20]),
        "resolution": st.sampled_from([0.01, 1.0, 4.0, 100.0]),
        "seed": st.integers(0, 2**40),
    }
)

FAMILIES = [
    lambda nodes, seed: nx.gnm_random_graph(nodes, nodes * 2 // 3, seed),
    lambda nodes, seed: nx.gnm_random_graph(nodes, 4 * nodes, seed),
    lambda nodes, seed: nx.barabasi_albert_graph(nodes + 1, 1, seed),
    lambda nodes, seed: nx.random_geometric_graph(nodes, 0.17, seed=seed),
    lambda nodes, seed: nx.windmill_graph(2 + nodes // 3, 2 + seed % 3),
]


@st.composite
def generated(draw):
    seed = draw(st.integers(0, 1000))
    network = draw(st.sampled_from(FAMILIES))(draw(st.integers(1, 90)), seed)
    spread = draw(st.sampled_from([0, 1, 9]))
    random = Random(seed)
    for *_, data in network.edges(data=True):
        data["weight"] = 10 ** random.uniform(-spread, spread)
    return network


def check_a_build_and_an_update(network, first, second, share):
    earlier = gpumod.nest(network, **first)
    check_tree(earlier, network, first["max_size"], first["max_children"])
    assert not gpumod.nest(network, init=earlier, **first).to_frame()["changed"].any()

    network = changed_at_random(network, Random(first["seed"]), share)
    tree = gpumod.nest(network, init=earlier, **second)
    check_tree(tree, network, second["max_size"], second["max_children"])
    check_update(tree, earlier)
    assert not gpumod.nest(network, init=tree, **second).to_frame()["changed"].any()


@settings(max_examples=40)
@given(generated(), OPTIONS, st.none() | OPTIONS, st.sampled_from([0.02, 0.2, 0.7]))
def test_generated_graphs(network, first, second, share):
    check_a_build_and_an_update(network, first, second or first, share)


@pytest.mark.parametrize("name", ["karate-weighted", "dolphins", "adjnoun", "football"])
@settings(max_examples=4)
@given(OPTIONS, st.none() | OPTIONS, st.sampled_from([0.02, 0.2]))
def test_real_graphs(name, first, second, share):
    network = nx.from_scipy_sparse_array(public_graph(name).to_scipy())
    check_a_build_and_an_update(network, first, second or first, share)


def two_nights(device):
    network = nx.powerlaw_cluster_graph(120, 2, 0.4, seed=0)
    network.add_weighted_edges_from((0, tip, 0.1 * tip) for tip in range(120, 150))
    network.add_node(150)
    options = {"max_size": 4, "max_children": 3, "device": device}
    first = gpumod.nest(network, **options)
    second = gpumod.nest(changed_at_random(network, Random(0), 0.1), init=first, **options)
    return first.to_frame().to_dict(), second.to_frame().to_dict(), second.device


def test_the_compiled_backend_gives_the_reference_s_tree(monkeypatch):
    expected = two_nights("cpu")
    assert CPU.loaded is None
    monkeypatch.setattr(host, "COMPILED_WORK", 0)
    assert two_nights("cpu") == expected
    assert CPU.loaded is not None


def test_a_gpu_gives_the_reference_s_tree(cuda, monkeypatch):
    *expected, _ = two_nights("cpu")
    *found, device = two_nights("cuda")
    assert (found, device) == (expected, cuda.name)
    monkeypatch.setattr(type(cuda), "for_level", lambda self, *_, **__: self)
    assert [*two_nights("cuda")[:2]] == expected  # with even the smallest levels on the GPU
