"""Passes over a matrix's entries that look each column up."""

from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import helper, jit, prefetch
from gpumod.backend.compiled.rows import rows_of, tasks
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import parallel_map

_AHEAD = 32  # entries between asking for a column's value and using it

# Joining each node to this many neighbours settles nearly all of a large component.
_FIRST_JOINS = 2


def neighbour_sums(matrix: Csr, values: np.ndarray) -> np.ndarray:
    rows, sums = rows_of(matrix), np.empty(matrix.size)
    values = np.ascontiguousarray(values, np.float64)
    parts = tasks(matrix, matrix.size)
    parallel_map(lambda part: _neighbour_sums(*rows, values, part.start, part.stop, sums), parts)
    return sums


def inside_weights(matrix: Csr, labels: np.ndarray) -> np.ndarray:
    rows, sums = rows_of(matrix), np.empty(matrix.size)
    labels = np.ascontiguousarray(labels, np.int32)
    parts = tasks(matrix, matrix.size)
    parallel_map(lambda part: _inside_weights(*rows, labels, part.start, part.stop, sums), parts)
    return sums


def inside_clusters(matrix: Csr, labels: np.ndarray) -> Csr:
    rows, parts = rows_of(matrix), tasks(matrix, matrix.size)
    offsets = np.zeros(matrix.size + 1, np.int64)
    np.cumsum(inside_weights(matrix.reweighted(None), labels), dtype=np.int64, out=offsets[1:])
    indices = np.empty(offsets[-1], np.int32)
    weights = np.empty(0 if matrix.weights is None else offsets[-1])

    def copy(part: slice) -> None:
        _copy_inside(*rows, labels, part.start, part.stop, offsets, indices, weights)

    parallel_map(copy, parts)
    return Csr(matrix.backend, offsets, indices, None if matrix.weights is None else weights)


def components(matrix: Csr, labels: np.ndarray | None = None) -> np.ndarray:
    """Union-find on one thread, over the few edges that all threads have found to matter."""
    offsets, indices, _ = rows_of(matrix)
    labels = np.zeros(matrix.size, np.int32) if labels is None else labels
    roots, unsettled = np.arange(matrix.size, dtype=np.int32), np.ones(matrix.size, bool)
    _join(offsets, indices, labels, unsettled, _FIRST_JOINS, roots)

    def look(part: slice) -> None:
        _find_unsettled(offsets, indices, labels, roots, part.start, part.stop, unsettled)

    parallel_map(look, tasks(matrix, matrix.size))
    _join(offsets, indices, labels, unsettled, matrix.size, roots)
    return roots


@jit
def _neighbour_sums(
    offsets: Any, indices: Any, weights: Any, values: Any, first: int, last: int, sums: Any
) -> None:
    weighted, final = len(weights) > 0, len(indices) - 1
    for row in range(first, last):
        total = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            prefetch(values, indices[np.uint64(min(entry + _AHEAD, final))])
            weight = weights[np.uint64(entry)] if weighted else 1.0
            total += weight * values[np.uint32(indices[np.uint64(entry)])]
        sums[row] = total


@jit
def _inside_weights(
    offsets: Any, indices: Any, weights: Any, labels: Any, first: int, last: int, sums: Any
) -> None:
    weighted, final = len(weights) > 0, len(indices) - 1
    for row in range(first, last):
        total, own = 0.0, labels[row]
        for entry in range(offsets[row], offsets[row + 1]):
            prefetch(labels, indices[np.uint64(min(entry + _AHEAD, final))])
            weight = weights[np.uint64(entry)] if weighted else 1.0
            total += weight * (labels[np.uint32(indices[np.uint64(entry)])] == own)
        sums[row] = total


@jit
def _copy_inside(
    offsets: Any, indices: Any, weights: Any, labels: Any, first: int, last: int,
    new_offsets: Any, new_indices: Any, new_weights: Any,
) -> None:  # fmt: skip
    """Each entry is written, and counted only if it is inside: a branch would be mispredicted."""
    weighted, final = len(weights) > 0, len(indices) - 1
    for row in range(first, last):
        entry, filled = offsets[row], new_offsets[row]
        while filled < new_offsets[row + 1]:
            prefetch(labels, indices[np.uint64(min(entry + _AHEAD, final))])
            new_indices[np.uint64(filled)] = column = indices[np.uint64(entry)]
            if weighted:
                new_weights[np.uint64(filled)] = weights[np.uint64(entry)]
            filled += labels[np.uint32(column)] == labels[row]
            entry += 1


@helper
def _root(parents: Any, node: int) -> int:
    """Points each node on the way at its grandparent."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@jit
def _join(offsets: Any, indices: Any, labels: Any, chosen: Any, most: int, parents: Any) -> None:
    """Join each chosen node to `most` neighbours of its cluster, and point all nodes at roots.

    A parent is always a lower node, so each root is its tree's lowest.
    """
    for node in range(len(parents)):
        if chosen[node]:
            joined = 0
            for entry in range(offsets[node], offsets[node + 1]):
                if labels[indices[entry]] == labels[node]:
                    one, other = _root(parents, node), _root(parents, np.int64(indices[entry]))
                    parents[max(one, other)] = min(one, other)
                    joined += 1
                    if joined == most:
                        break
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@jit
def _find_unsettled(
    offsets: Any, indices: Any, labels: Any, roots: Any, first: int, last: int, unsettled: Any
) -> None:
    """Mark the nodes that have a neighbour in their cluster with a lower root."""
    final = len(indices) - 1
    for row in range(first, last):
        unsettled[row] = False
        for entry in range(offsets[row], offsets[row + 1]):
            prefetch(roots, indices[np.uint64(min(entry + _AHEAD, final))])
            root = np.uint32(roots[np.uint32(indices[np.uint64(entry)])])
            if (root < roots[row]) & (labels[root] == labels[row]):
                unsettled[row] = True
