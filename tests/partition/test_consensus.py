"""Passes made side by side, and their agreement."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import adjusted_rand_score

import gpumod
from gpumod.backend import CPU
from gpumod.backend.randomness import Rng
from gpumod.partition.consensus import agreement, overlay, passes
from gpumod.partition.levels import Partition, finest_level
from gpumod.partition.objectives import modularity
from tests.oracles import host, same_partition


def level_of(network, device="cpu"):
    return finest_level(gpumod.as_graph(network).to(device).adjacency)


def test_passes_side_by_side_are_independent_and_have_their_own_totals(device, monkeypatch):
    monkeypatch.setattr("gpumod.backend.cuda.gpu.LEVEL_ENTRIES", 100)
    level = level_of(network := nx.gnm_random_graph(120, 500, seed=0), device)
    objective = modularity(level.total)
    found = passes(level, objective, 3, Rng(level.backend, 0))
    for each in found:
        sets = [set(np.flatnonzero(host(each.labels) == label)) for label in range(each.k)]
        assert each.value(objective) == approx(nx.community.modularity(network, sets))
        assert each.value(objective) > 0.25
    assert not any(same_partition(a.labels, b.labels) for a, b in combinations(found, 2))


@pytest.mark.parametrize("k", [3, 40])
def test_agreement_is_the_adjusted_rand_index_inside_each_cluster(k):
    level, random = level_of(nx.path_graph(150)), np.random.default_rng(k)
    clusters, first = np.repeat([0, 1], [100, 50]), np.arange(150) % k
    labels = [first, *(np.where(random.random(150) < 0.2, 0, first) for _ in range(2))]
    found = [Partition.of(level, each, k) for each in labels]
    indices, weights = [], []
    for inside in (clusters == 0, clusters == 1):
        pairs = combinations(labels, 2)
        indices.append(np.mean([adjusted_rand_score(a[inside], b[inside]) for a, b in pairs]))
        weights.append(inside.sum() - np.bincount(first[inside]).max())
    assert agreement(found, Partition.of(level, clusters, 2)) == approx(
        np.average(indices, weights=weights)
    )
    assert same_partition(overlay(*found).labels, np.unique(labels, axis=1, return_inverse=True)[1])


def test_passes_that_cut_nothing_agree_on_nothing():
    whole = Partition.of(level_of(nx.path_graph(10)), CPU.xp.arange(10) // 5, 2)
    assert agreement([whole, whole], whole) == 0
