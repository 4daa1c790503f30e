"""The move steps: kernels against twins to the bit, and twins against trying every move."""

import numpy as np
import pytest

from gpumod.backend import CPU
from gpumod.backend.structures import Level, Objective, Totals
from tests.backend.cases import assert_identical, assert_matches_twin, dense, matrix

OBJECTIVES = PLAIN, REVERSED, MIXED = [
    Objective("Q", constant=1),
    Objective("Q_B", per_node=1, sign=-1),
    Objective("Q_tau", constant=0.7, per_volume=0.3, per_node=11.1),
]

# With the hubs' matrix, these k give direct, hashed and spilled tables, light and heavy.
CASES = [
    ("one edge", None, np.int32, 2, PLAIN),
    ("ragged", None, np.int64, 5, REVERSED),
    ("dense", "whole", np.int32, 3, MIXED),
    ("hubs", "whole", np.int64, 64, PLAIN),
    ("hubs", None, np.int32, 65, REVERSED),
    ("hubs", "whole", np.int32, 1323, MIXED),
    ("hubs", None, np.int64, 2049, PLAIN),
    ("hubs", "whole", np.int32, 2600, MIXED),
]


def level_of(links):
    random = np.random.default_rng(1)
    inner = 2.0 * random.integers(2, size=links.size)
    volume = links.degrees + inner
    return Level(links, inner, volume, random.integers(1, 3, links.size) * 1.0, float(volume.sum()))


def totals_of(level, labels, k, table=None):
    table = dense(level.links) if table is None else table
    inside = (table * (labels[:, None] == labels)).sum(axis=1) + level.inner
    return Totals(*(np.bincount(labels, each, k) for each in (inside, level.volume, level.size)))


def partition(links, k):
    return (np.random.default_rng(2).permutation(max(k, links.size))[: links.size] % k).astype("i4")


@pytest.mark.parametrize(("name", "weights", "offsets", "k", "objective"), CASES)
def test_a_round_of_moves(cuda, name, weights, offsets, k, objective):
    level = level_of(matrix(name, weights, offsets))
    labels = partition(level.links, k)
    totals = totals_of(level, labels, k)
    awake = (np.arange(len(labels)) % 7 != 3) | (level.links.counts > 30)

    wishes = assert_matches_twin(cuda, "best_moves", level, labels, totals, awake, objective, False)
    assert (wishes != labels).any()
    after, woken = assert_matches_twin(cuda, "apply_moves", level, labels, wishes, totals)
    assert_identical(after, totals_of(level, wishes, k))
    np.testing.assert_array_equal(woken, dense(level.links) @ (wishes != labels) > 0)


@pytest.mark.parametrize("objective", OBJECTIVES[1:], ids=lambda objective: objective.name)
@pytest.mark.parametrize(
    ("name", "k"), [("ragged", 1), ("ragged", 70), ("hubs", 9), ("hubs", 2600)]
)
def test_moves_to_anywhere(cuda, name, k, objective):
    level = level_of(matrix(name))
    labels = partition(level.links, k)
    awake = (np.arange(len(labels)) % (1 + k // 50) == 0) | (level.links.counts > 30)
    totals = totals_of(level, labels, k)
    assert_matches_twin(cuda, "best_moves", level, labels, totals, awake, objective, True)


@pytest.mark.parametrize("anywhere", [False, True])
@pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda objective: objective.name)
def test_the_twin_finds_the_best_of_all_moves(objective, anywhere):
    level, k = level_of(matrix("ragged", "whole")), 4
    labels, table = partition(level.links, k), dense(level.links)
    awake = np.arange(len(labels)) < 30
    wishes = CPU.best_moves(level, labels, totals_of(level, labels, k), awake, objective, anywhere)

    def value(node, cluster):
        totals = totals_of(
            level, np.where(np.arange(len(labels)) == node, cluster, labels), k, table
        )
        penalty = objective.constant + objective.per_volume * totals.volume
        penalty = penalty + objective.per_node * totals.size
        return objective.sign * ((totals.inner - totals.volume**2 / level.total) / penalty).sum()

    np.testing.assert_array_equal(wishes[~awake], labels[~awake])
    for node in np.flatnonzero(awake):
        open_to = set(range(k)) if anywhere else {labels[node], *labels[table[node] > 0]}
        assert wishes[node] in open_to
        best = max(value(node, cluster) for cluster in open_to)
        assert value(node, wishes[node]) == pytest.approx(best, rel=1e-11)
