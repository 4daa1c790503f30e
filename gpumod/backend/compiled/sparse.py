"""Passes over a matrix's entries that look each column up."""

from functools import partial
from typing import Any

import numpy as np

from gpumod.backend.compiled.atomics import atomic_load, exchange_if
from gpumod.backend.compiled.jit import helper, jit, pick, prefetch
from gpumod.backend.compiled.rows import CACHED_NODES, rows_of, tasks
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import parallel_map

_AHEAD = 32  # entries between asking for a column's value and using it
_ROWS_AHEAD = 3

# Joining each node to this many neighbours settles nearly all of a large component.
_FIRST_JOINS = 2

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


def components(matrix: Csr, labels: np.ndarray | None = None) -> np.ndarray:
    """Lock-free union-find. After a first few joins, nearly every edge finds its ends joined."""
    offsets, indices, _ = rows_of(matrix)
    labels = _UNLABELLED if labels is None else np.ascontiguousarray(labels, np.int32)
    roots, parts = np.arange(matrix.size, dtype=np.int32), tasks(matrix)
    for most, work in ((_FIRST_JOINS, 8 * matrix.size), (matrix.size, matrix.entries)):
        parallel_map(partial(_on_slice, _join, offsets, indices, labels, most, roots), parts, work)
        parallel_map(partial(_on_slice, _point_at_roots, roots), parts, matrix.size)
    return roots


def _on_slice(step: Any, *arguments: Any) -> None:
    step(*arguments[:-1], arguments[-1].start, arguments[-1].stop)


@helper
def _entries(offsets: Any, row: int) -> Any:
    return range(np.uint64(offsets[np.uint64(row)]), np.uint64(offsets[np.uint64(row + 1)]))


@helper
def _fetch_ahead(offsets: Any, indices: Any, values: Any, row: int) -> None:
    """Ask for the values at the columns of a later row, unless all of them stay in the cache."""
    if len(values) > CACHED_NODES:
        for entry in _entries(offsets, min(row + _ROWS_AHEAD, len(values) - 1)):
            prefetch(values, indices[entry])


@jit
def _neighbour_sums(
    offsets: Any, indices: Any, weights: Any, values: Any, first: int, last: int, sums: Any
) -> None:
    weighted = len(weights) > 0
    for row in range(first, last):
        _fetch_ahead(offsets, indices, values, row)
        total = 0.0
        for entry in _entries(offsets, row):
            total += (weights[entry] if weighted else 1.0) * values[np.uint32(indices[entry])]
        sums[row] = total


@jit
def _inside_weights(
    offsets: Any, indices: Any, weights: Any, labels: Any, first: int, last: int, sums: Any
) -> None:
    for row in range(first, last):
        _fetch_ahead(offsets, indices, labels, row)
        total, count, own = 0.0, 0, labels[row]
        if len(weights):
            for entry in _entries(offsets, row):
                total += pick(labels[np.uint32(indices[entry])] == own, weights[entry], 0.0)
        else:
            for entry in _entries(offsets, row):
                count += labels[np.uint32(indices[entry])] == own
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
def _join(
    offsets: Any, indices: Any, labels: Any, most: int, parents: Any, first: int, last: int
) -> None:
    """Join each node to those of its first `most` neighbours that are in its cluster.

    A parent is always a lower node, so each root is its tree's lowest.
    """
    labelled = len(labels) > 0
    for node in range(first, last):
        own, start = labels[node] if labelled else 0, np.uint64(offsets[node])
        end = min(np.uint64(offsets[node + 1]), start + np.uint64(most))
        parent, apart = parents[node], 0
        for entry in range(start, end):  # most nodes have none to join, and a count is quick
            neighbour = np.uint32(indices[entry])
            apart += (parents[neighbour] != parent) & (not labelled or labels[neighbour] == own)
        for entry in range(start, end if apart else start):
            neighbour = np.uint32(indices[entry])
            if parents[neighbour] != parents[node] and (not labelled or labels[neighbour] == own):
                while True:
                    one, other = _root(parents, node), _root(parents, np.int64(neighbour))
                    higher = max(one, other)
                    if one == other or exchange_if(parents, higher, higher, min(one, other)):
                        break


@jit
def _point_at_roots(parents: Any, first: int, last: int) -> None:
    """Each node writes only its own entry, so no other thread can put back a lower ancestor."""
    for node in range(first, last):
        root = parents[node]
        while parents[np.uint32(root)] != root:
            root = parents[np.uint32(root)]
        parents[node] = root
