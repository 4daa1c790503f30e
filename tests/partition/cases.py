"""NetworkX graphs as levels, and what dense algebra says of their partitions."""

import math

import networkx as nx
import numpy as np
from scipy import sparse

from gpumod.backend import CPU
from gpumod.partition.description import Description
from gpumod.partition.levels import Partition, finest_level
from tests.backend.cases import dense
from tests.oracles import host


def matrix_of(network, backend=CPU):
    """In the order of the nodes. It is unweighted unless an edge has a weight other than 1."""
    edges = sparse.triu(nx.to_scipy_sparse_array(network, dtype=float)).tocoo()
    weights = edges.data if (edges.data != 1).any() else None
    ends = (end.astype(np.int32) for end in edges.coords)
    return CPU.symmetric_csr(*ends, weights, len(network)).to(backend)


def level_of(network, backend=CPU):
    return finest_level(matrix_of(network, backend))


def partition_of(level, labels):
    return Partition.of(level, np.asarray(labels), int(max(labels)) + 1)


def description_of(level):
    """For an unweighted graph."""
    return Description(level.size, level.total, 1.0)


def weighted_at_random(network, seed=0):
    """No two weights are alike, so no two choices tie."""
    weights = np.random.default_rng(seed).uniform(1, 2, network.number_of_edges())
    nx.set_edge_attributes(network, dict(zip(network.edges, weights, strict=True)), "weight")
    return network


def adjacency(level):
    return dense(level.links.to(CPU))


def dense_totals(matrix, labels, k=None):
    """e_aa, vol_a and |V_a| of each cluster."""
    labels = host(labels)
    members = np.eye(k or labels.max() + 1)[labels]
    between = members.T @ matrix @ members
    return np.c_[between.diagonal(), between.sum(axis=1), members.sum(axis=0)]


def assert_true_totals(found):
    """Of a partition of a finest level."""
    expected = dense_totals(adjacency(found.level), found.labels, found.k)
    np.testing.assert_array_equal(found.table, expected)


def dense_modularity(matrix, labels):
    degrees, together = matrix.sum(axis=1), labels[:, None] == labels
    return (matrix - np.outer(degrees, degrees) / matrix.sum())[together].sum() / matrix.sum()


def nats_saved(matrix, labels, edges=1.0):
    """For k ≥ 2: what the Poisson likelihood of all pairs gains, less the model's cost."""
    degrees, labels = edges * matrix.sum(axis=1), np.unique(labels, return_inverse=True)[1]
    counts, random = edges * matrix, np.outer(degrees, degrees) / degrees.sum()
    n, k = len(labels), int(labels.max()) + 1
    kinds = np.where(labels[:, None] == labels, labels, k)
    fitted = random.copy()
    for kind in range(k + 1):
        fitted[kinds == kind] *= counts[kinds == kind].sum() / random[kinds == kind].sum()
    linked = counts > 0
    fit = (counts[linked] @ np.log(fitted[linked] / random[linked]) - (fitted - random).sum()) / 2

    orders = math.factorial(n) // math.prod(map(math.factorial, np.bincount(labels)))
    of_labels = math.log(orders * math.comb(n - 1, k - 1)) - math.log(math.factorial(k))
    rated = [*(counts[kinds == kind].sum() for kind in range(k)), counts.sum()]
    return fit - of_labels - sum(math.log(1 + count / 2) / 2 for count in rated)


def greedy_linkage(matrix):
    """The labels after each merge of average linkage, and its γ, while any two are linked."""
    labels = np.arange(len(matrix))
    while True:
        members = np.eye(len(matrix))[labels]
        between = members.T @ matrix @ members
        volumes = np.maximum(between.sum(axis=1), 1e-300)
        closeness = np.triu(between, 1) * matrix.sum() / volumes / volumes[:, None]
        if not closeness.any():
            return
        one, other = np.unravel_index(closeness.argmax(), closeness.shape)
        labels = np.where(labels == other, one, labels)
        yield labels, closeness.max()
