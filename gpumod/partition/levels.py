"""Graphs of groups. Contraction sums the node weights along, so every objective stays exact."""

import math

import numpy as np

from gpumod.backend import Array, Backend, Csr
from gpumod.backend.structures import Level, Objective, Totals


def plain_level(matrix: Csr) -> Level:
    """A graph as it stands, each node a group of one."""
    xp = matrix.backend.xp
    return Level(matrix, xp.zeros(matrix.size), matrix.degrees, xp.ones(matrix.size), matrix.total)


def exact_level(matrix: Csr) -> Level:
    """`plain_level`, its weights scaled to sum to about 2⁵⁰ and rounded up to whole numbers."""
    if matrix.weights is not None:
        scale = math.ldexp(1.0, 51 - math.frexp(matrix.total)[1])
        matrix = matrix.reweighted(matrix.backend.xp.ceil(matrix.weights * scale))
    return plain_level(matrix)


def tally(level: Level, labels: Array, k: int) -> Totals:
    backend = level.links.backend
    inner = level.inner + backend.inside_weights(level.links, labels)
    return Totals(*(backend.group_sums(labels, x, k) for x in (inner, level.volume, level.size)))


def evaluate(objective: Objective, totals: Totals, total: float) -> float:
    return float(objective.terms(totals.inner, totals.volume, totals.size, total).sum())


def renumber(backend: Backend, labels: Array, count: int) -> tuple[Array, int]:
    """Labels in 0..count − 1 with the unused ones closed up, and how many are left."""
    xp = backend.xp
    used = xp.zeros(count, bool)
    used[labels] = True
    position = xp.cumsum(used, dtype=np.int32)
    return (position - 1)[labels], int(position[-1])


def contract(level: Level, groups: Array, count: int) -> Level:
    """The graph whose nodes are the groups 0..count − 1 of a level."""
    links, backend = level.links, level.links.backend
    source, target = groups[links.rows()], groups[links.indices]
    once = backend.xp.flatnonzero(source < target)
    weight = backend.xp.ones(len(once)) if links.weights is None else links.weights[once]
    coarse = backend.symmetric_csr(source[once], target[once], weight, count)
    volume, size = (backend.group_sums(groups, x, count) for x in (level.volume, level.size))
    return Level(coarse, volume - coarse.degrees, volume, size, level.total)


def labels_of_groups(backend: Backend, labels: Array, groups: Array, count: int) -> Array:
    """The label of each group, when no group straddles two clusters."""
    coarse = backend.xp.empty(count, np.int32)
    coarse[groups] = labels
    return coarse
