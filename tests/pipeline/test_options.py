"""Every pair of options that may be combined keeps the promise of each."""

from functools import cache
from itertools import combinations
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

import gpumod
from benchmarks import spoilers
from gpumod.datasets import planted_partition
from tests.entry_points import require_backend

OPTIONS = {
    "k": 4,
    "max_k": 5,
    "resolution": 2.0,
    "density": 0.2,
    "min_size": 8,
    "max_size": 25,
    "method": "normalized",
    "structure": "community",
    "refine": False,
    "seed": 5,
}
PAIRS = [{name: OPTIONS[name] for name in pair} for pair in combinations(OPTIONS, 2)]
PAIRS.append({"k": 4, "imbalance": 0.03})

NETWORKS = {
    "novel": nx.les_miserables_graph,
    "club": nx.karate_club_graph,
    "ring": lambda: nx.ring_of_cliques(12, 6),
    "planted": lambda: planted_partition(240, 8, 10, 0.25)[0],
}


@cache
def matrix_of(name):
    return gpumod.as_graph(NETWORKS[name]()).to_scipy()


def with_edge_index(matrix):
    entries = matrix.tocoo()
    ends = np.stack([entries.row, entries.col])
    return SimpleNamespace(edge_index=ends, edge_weight=entries.data, num_nodes=matrix.shape[0])


def may_combine(options):
    try:
        gpumod.cluster(nx.ring_of_cliques(4, 10), device="cpu", **options)
    except gpumod.InputError:
        return False
    return True


def assert_promises(result, options):
    assert result.k == options.get("k", result.k) <= options.get("max_k", result.k)
    assert result.sizes.min() >= options.get("min_size", 1) or result.small_components
    assert result.sizes.max() <= options.get("max_size", np.inf)
    if "imbalance" in options:
        assert result.imbalance <= options["imbalance"]


@pytest.mark.parametrize("options", PAIRS, ids=" ".join)
def test_a_pair_of_options(options):
    if not may_combine(options):
        with pytest.raises(gpumod.InputError, match="|".join(options)):
            gpumod.cluster(matrix_of("novel"), **options)
        return
    for name in NETWORKS:
        matrix = matrix_of(name)
        cold = gpumod.cluster(matrix, **options)
        assert_promises(cold, options)

        scaled = options | ({"density": 64 * options["density"]} if "density" in options else {})
        heavier = with_edge_index(64 * matrix) if name in ("novel", "ring") else 64 * matrix
        assert np.array_equal(gpumod.cluster(heavier, **scaled).labels, cold.labels), name

        if options.keys() & {"method", "refine", "imbalance"}:  # these take no `init`
            continue
        assert gpumod.cluster(matrix, init=cold, **options).changes.nodes_moved == 0, name
        changed = spoilers.rewired(cold.graph, 0.05, np.random.default_rng(0))
        warm = gpumod.cluster(changed, init=cold, **options)
        assert_promises(warm, options)
        assert gpumod.cluster(changed, init=warm, **options).changes.nodes_moved == 0, name


@pytest.mark.parametrize("options", [x for x in PAIRS if "resolution" in x], ids=" ".join)
def test_a_sweep_of_resolutions_takes_the_options_that_one_resolution_does(options):
    others = {name: value for name, value in options.items() if name != "resolution"}
    resolutions = [0.5, options["resolution"]]
    if not may_combine(options):
        with pytest.raises(gpumod.InputError, match="|".join(others)):
            if "k" in others:
                gpumod.sweep(matrix_of("novel"), [others["k"]], resolutions=resolutions)
            else:
                gpumod.sweep(matrix_of("novel"), resolutions=resolutions, **others)
        return
    for name in NETWORKS:
        results = gpumod.sweep(matrix_of(name), resolutions=resolutions, **others)
        for result in results:
            assert_promises(result, options)
        alone = gpumod.cluster(matrix_of(name), **options)
        assert np.array_equal(results[-1].labels, alone.labels), name


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("weight", ["weight", None])
@pytest.mark.parametrize("resolution", [0.5, OPTIONS["resolution"]])
def test_the_networkx_backend_does_as_well_as_cluster(name, weight, resolution):
    require_backend()
    network = nx.from_scipy_sparse_array(matrix_of(name))
    options = {"weight": weight, "resolution": resolution}
    found = nx.community.louvain_communities(network, **options, seed=5, backend="gpumod")
    graph = gpumod.as_graph(network, ignore_weights=weight is None)
    direct = gpumod.cluster(graph, resolution=resolution).communities()
    least = nx.community.modularity(network, direct, **options) - 0.01
    assert nx.community.modularity(network, found, **options) >= least


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("scale", [{}, {"resolution": 2.0}, {"density": 0.2}], ids=str)
def test_a_bound_that_is_already_met_changes_nothing(name, scale):
    free = gpumod.cluster(matrix_of(name), **scale)
    bounds = [{"min_size": int(free.sizes.min())}, {"max_size": int(free.sizes.max())}]
    bounds += [bounds[0] | bounds[1]] + [{"max_k": free.k}] * (not scale)
    for bound in bounds:
        found = gpumod.cluster(matrix_of(name), **scale, **bound)
        assert np.array_equal(found.labels, free.labels), bound


@pytest.mark.parametrize("name", NETWORKS)
def test_a_looser_bound_does_not_lower_q_by_much(name):
    def q(**bounds):
        return gpumod.cluster(matrix_of(name), resolution=1, **bounds).modularity

    for least in (4, 8, 11):
        assert q(min_size=least) >= q(min_size=least + 3) - 0.03
        assert q(min_size=least) >= q(min_size=least, max_size=3 * least) - 0.03
    for most in (5, 10, 20):
        assert q(max_size=most + 5) >= q(max_size=most) - 0.03
