"""Matching a partition's clusters to earlier ones by their overlap. All is on the host."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gpumod.backend import CPU, Array


def _overlaps(earlier: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each earlier id and cluster that share nodes, and how many. The largest overlap is first."""
    known, k = earlier >= 0, int(labels.max()) + 1
    pairs = earlier[known].astype(np.int64) * k + labels[known]
    if pairs.max(initial=0) < 8 * len(pairs):  # a table is then quicker than a sort
        counts = np.bincount(pairs)
        counts = counts[pairs := np.flatnonzero(counts)]
    else:
        pairs, counts = np.unique(pairs, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return pairs[order] // k, pairs[order] % k, counts[order]


def majority_ids(earlier: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The commonest earlier id in each cluster, or −1 if all its nodes are new."""
    ids, clusters, _ = _overlaps(earlier, labels)
    found, firsts = np.unique(clusters, return_index=True)
    majority = np.full(int(labels.max()) + 1, -1)
    majority[found] = ids[firsts]
    return majority


def are_matched(one: Array, other: Array) -> bool:
    """Whether each cluster of `other` shares most with a cluster of `one` of its own."""
    return bool((inherited_ids(CPU.asarray(one), CPU.asarray(other)) >= 0).all())


def inherited_ids(earlier: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each earlier id goes to the cluster that shares most with it, if that has none yet.

    A cluster that inherits none gets −1.
    """
    inherited, most, taken = np.full(int(labels.max()) + 1, -1), dict[int, int](), set()
    for old, cluster, count in zip(*(x.tolist() for x in _overlaps(earlier, labels)), strict=True):
        if count == most.setdefault(old, count) and inherited[cluster] < 0 and old not in taken:
            inherited[cluster] = old
            taken.add(old)
    return inherited


def resembles(labels: Array, earlier: np.ndarray) -> bool:
    """Whether most earlier nodes would keep their ids. Scattered labels can look like a kind."""
    return moved_share(labels, earlier) < 1 / 2


def moved_share(labels: Array, earlier: np.ndarray) -> float:
    """The share of the nodes with an earlier id that would not keep it."""
    labels = CPU.asarray(labels)
    moved = inherited_ids(earlier, labels)[labels] != earlier
    return float(moved[earlier >= 0].mean())


def regions(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's region, in each of two partitions: the least sets that both hold whole."""
    first, second, counts = _overlaps(one, other)
    k = int(one.max()) + 1
    size = k + int(other.max()) + 1
    shared = sparse.coo_array((counts, (first, k + second)), (size, size))
    found = csgraph.connected_components(shared, directed=False)[1]
    return found[:k], found[k:]
