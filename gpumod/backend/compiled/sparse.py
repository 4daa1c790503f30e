"""Passes over a matrix's entries that look each column up."""

from functools import partial
from typing import Any

import numpy as np

from gpumod.backend.compiled.atomics import atomic_load, exchange_if
from gpumod.backend.compiled.jit import helper, jit, pick, prefetch
from gpumod.backend.compiled.rows import rows_of, tasks
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import parallel_map

_AHEAD = 64  # entries between asking for a column's value and using it

# Joining each node to this many neighbours settles nearly all of a large component.
_FIRST_JOINS = 2

# So many nodes vote on each cluster's largest tree. Clusters share the slots of a table.
_VOTERS = 1 << 15
_SLOTS = 1 << 12

_UNLABELLED = np.empty(0, np.int32)


def neighbour_sums(matrix: Csr, values: np.ndarray) -> np.ndarray:
    rows, sums = rows_of(matrix), np.empty(matrix.size)
    values = np.ascontiguousarray(values, np.float64)
    parts = tasks(matrix)
    parallel_map(lambda part: _neighbour_sums(*rows, values, part.start, part.stop, sums), parts)
    return sums


def inside_weights(matrix: Csr, labels: np.ndarray) -> np.ndarray:
    rows, sums = rows_of(matrix), np.empty(matrix.size)
    labels = np.ascontiguousarray(labels, np.int32)
    parts = tasks(matrix)
    parallel_map(lambda part: _inside_weights(*rows, labels, part.start, part.stop, sums), parts)
    return sums


def inside_clusters(matrix: Csr, labels: np.ndarray) -> Csr:
    rows, parts = rows_of(matrix), tasks(matrix)
    offsets = np.zeros(matrix.size + 1, np.int64)
    np.cumsum(inside_weights(matrix.reweighted(None), labels), dtype=np.int64, out=offsets[1:])
    indices = np.empty(offsets[-1], np.int32)
    weights = np.empty(0 if matrix.weights is None else offsets[-1])

    def copy(part: slice) -> None:
        _copy_inside(*rows, labels, part.start, part.stop, offsets, indices, weights)

    parallel_map(copy, parts)
    return Csr(matrix.backend, offsets, indices, None if matrix.weights is None else weights)


def chosen_rows(matrix: Csr, nodes: np.ndarray, places: np.ndarray) -> Csr:
    rows, nodes = rows_of(matrix), nodes.astype(np.int64, copy=False)
    offsets = np.zeros(len(nodes) + 1, matrix.offsets.dtype)
    np.cumsum(rows[0][nodes + 1] - rows[0][nodes], out=offsets[1:])
    weights = None if matrix.weights is None else np.empty(offsets[-1])
    chosen = Csr(matrix.backend, offsets, np.empty(offsets[-1], np.int32), weights)
    parallel_map(
        partial(_on_slice, _copy_rows, *rows, nodes, places, *rows_of(chosen)), tasks(chosen)
    )
    return chosen


def components(
    matrix: Csr, labels: np.ndarray | None = None, is_symmetric: bool = True
) -> np.ndarray:
    """Lock-free union-find, as in Sutton, Ben-Nun and Barak's Afforest.

    After a first few joins, most of each cluster is in one tree. Its rows need not be read again,
    if the matrix `is_symmetric`, since any edge that leaves it is then also in a row outside it.
    """
    offsets, indices, _ = rows_of(matrix)
    labels = _UNLABELLED if labels is None else np.ascontiguousarray(labels, np.int32)
    roots = np.arange(matrix.size, dtype=np.int32)
    parts = tasks(matrix)

    def join(most: int, skipped: np.ndarray) -> None:
        arguments = offsets, indices, labels, most, skipped, roots
        parallel_map(partial(_on_slice, _join, *arguments), parts, 8 * matrix.size)
        parallel_map(partial(_on_slice, _point_at_roots, roots), parts, matrix.size)

    no_trees = np.full(_SLOTS, -1, np.int32)
    join(_FIRST_JOINS, no_trees)
    join(matrix.size, _commonest_roots(roots, labels) if is_symmetric else no_trees)
    return roots


def _on_slice(step: Any, *arguments: Any) -> None:
    step(*arguments[:-1], arguments[-1].start, arguments[-1].stop)


@helper
def _entries(offsets: Any, row: int) -> Any:
    return range(np.uint64(offsets[np.uint64(row)]), np.uint64(offsets[np.uint64(row + 1)]))


@helper
def _at_column(values: Any, indices: Any, entry: Any) -> Any:
    """The value at an entry's column. That of a later entry is asked for."""
    prefetch(values, indices[min(entry + np.uint64(_AHEAD), np.uint64(len(indices) - 1))])
    return values[np.uint32(indices[entry])]


@jit
def _neighbour_sums(
    offsets: Any, indices: Any, weights: Any, values: Any, first: int, last: int, sums: Any
) -> None:
    weighted = len(weights) > 0
    for row in range(first, last):
        total = 0.0
        for entry in _entries(offsets, row):
            total += (weights[entry] if weighted else 1.0) * _at_column(values, indices, entry)
        sums[row] = total


@jit
def _inside_weights(
    offsets: Any, indices: Any, weights: Any, labels: Any, first: int, last: int, sums: Any
) -> None:
    for row in range(first, last):
        total, count, own = 0.0, 0, labels[row]
        if len(weights):
            for entry in _entries(offsets, row):
                total += pick(_at_column(labels, indices, entry) == own, weights[entry], 0.0)
        else:
            for entry in _entries(offsets, row):
                count += _at_column(labels, indices, entry) == own
        sums[row] = total + count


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


@jit
def _copy_rows(
    offsets: Any, indices: Any, weights: Any, nodes: Any, places: Any,
    new_offsets: Any, new_indices: Any, new_weights: Any, first: int, last: int,
) -> None:  # fmt: skip
    for row in range(first, last):
        old, new = np.uint64(offsets[nodes[row]]), np.uint64(new_offsets[row])
        for at in range(np.uint64(new_offsets[row + 1]) - new):
            new_indices[new + at] = places[np.uint32(indices[old + at])]
            if len(weights):
                new_weights[new + at] = weights[old + at]


@helper
def _root(parents: Any, node: Any) -> int:
    """Points each node on the way at its grandparent. Racing threads only ever write ancestors."""
    while True:
        parent = atomic_load(parents, node)
        grandparent = atomic_load(parents, parent)
        if parent == grandparent:
            return parent
        parents[np.uint32(node)] = grandparent
        node = np.int64(grandparent)


@jit
def _commonest_roots(roots: Any, labels: Any) -> Any:
    """For each slot, the root that has a majority of its clusters' nodes, or else any root."""
    winners = np.full(_SLOTS, -1, np.int32)
    leads = np.zeros(_SLOTS, np.int32)
    for node in range(0, len(roots), 1 + len(roots) // _VOTERS):
        slot = labels[node] % _SLOTS if len(labels) else 0
        if leads[slot] == 0:
            winners[slot] = roots[node]
        leads[slot] += 1 if winners[slot] == roots[node] else -1
    return winners


@jit
def _join(
    offsets: Any, indices: Any, labels: Any, most: int, skipped: Any, parents: Any,
    first: int, last: int,
) -> None:  # fmt: skip
    """Join each node to its first `most` neighbours in its cluster, unless its tree is skipped.

    A parent is always a lower node, so each root is its tree's lowest.
    """
    labelled = len(labels) > 0
    for node in range(first, last):
        own = labels[node] if labelled else 0
        if parents[node] == skipped[own % _SLOTS]:
            continue
        left = most
        for entry in _entries(offsets, node):
            neighbour = np.uint32(indices[entry])
            if labelled and labels[neighbour] != own:
                continue
            if parents[neighbour] != parents[node]:
                _unite(parents, node, np.int64(neighbour))
            left -= 1
            if left == 0:
                break


@helper
def _unite(parents: Any, node: Any, neighbour: Any) -> None:
    while True:
        one = _root(parents, node)
        other = _root(parents, neighbour)
        higher = max(one, other)
        if one == other or exchange_if(parents, higher, higher, min(one, other)):
            return


@jit
def _point_at_roots(parents: Any, first: int, last: int) -> None:
    """Each node writes only its own entry, so no other thread can put back a lower ancestor."""
    for node in range(first, last):
        root = parents[node]
        while parents[np.uint32(root)] != root:
            root = parents[np.uint32(root)]
        parents[node] = root
