"""Passes over a matrix's entries that look each column up."""

from functools import partial
from typing import Any

import numpy as np

from gpumod.backend.compiled.atomics import atomic_load, exchange_if
from gpumod.backend.compiled.jit import helper, jit, prefetch
from gpumod.backend.compiled.rows import rows_of, tasks
from gpumod.backend.contract.sparse import Csr
from gpumod.runtime.threads import parallel_map

_AHEAD = 32  # entries between asking for a column's value and using it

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


def components(matrix: Csr, labels: np.ndarray | None = None) -> np.ndarray:
    """Lock-free union-find. After a first few joins, nearly every edge finds its ends joined."""
    offsets, indices, _ = rows_of(matrix)
    labels = _UNLABELLED if labels is None else np.ascontiguousarray(labels, np.int32)
    roots, parts = np.arange(matrix.size, dtype=np.int32), tasks(matrix)
    for most in (_FIRST_JOINS, matrix.size):
        parallel_map(partial(_on_slice, _join, offsets, indices, labels, most, roots), parts)
        parallel_map(partial(_on_slice, _point_at_roots, roots), parts, matrix.size)
    return roots


def _on_slice(step: Any, *arguments: Any) -> None:
    step(*arguments[:-1], arguments[-1].start, arguments[-1].stop)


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
    labelled, final = len(labels) > 0, len(indices) - 1
    for node in range(first, last):
        for entry in range(offsets[node], min(offsets[node + 1], offsets[node] + most)):
            prefetch(parents, indices[np.uint64(min(entry + _AHEAD, final))])
            neighbour = np.uint32(indices[np.uint64(entry)])
            is_apart = parents[neighbour] != parents[np.uint32(node)]
            if is_apart and (not labelled or labels[neighbour] == labels[np.uint32(node)]):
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
