"""Dense algebra straight from the definitions, and the small graphs that tests share."""

import networkx as nx
import numpy as np

import gpumod
from gpumod.backend import CPU

METHODS = ("regularized", "normalized", "balanced")


def host(array):
    return CPU.asarray(array)


def graph_of(network):
    return gpumod.as_graph(nx.to_scipy_sparse_array(network, weight=None))


def cliques(*sizes):
    return nx.disjoint_union_all([nx.complete_graph(size) for size in sizes])


def dense_modularity(graph, method):
    """B, B_D or the regularised matrix of a graph with no isolated node, with ΣW = 1."""
    w = graph.to_scipy().toarray()
    w /= w.sum()
    d = w.sum(axis=1)
    g = {"balanced": np.ones(len(d)), "normalized": d, "regularized": d + 0.25 * d.mean()}[method]
    return (w - np.outer(d, d)) / np.sqrt(np.outer(g, g))


def dense_scores(graph, labels):
    """Q, Q_B and Q_N."""
    b, d = dense_modularity(graph, "balanced"), graph.to_scipy().sum(axis=1)
    members = [labels == label for label in np.unique(labels)]
    terms = np.array([b[np.ix_(m, m)].sum() for m in members])
    sizes, volumes = np.sum(members, axis=1), np.array([d[m].sum() for m in members]) / d.sum()
    return terms.sum(), (terms / sizes).sum(), (terms / volumes).sum()


def three_scores(scored):
    return scored.modularity, scored.balanced_modularity, scored.normalized_modularity


def same_partition(left, right):
    pairs = set(zip(host(left).tolist(), host(right).tolist(), strict=True))
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def nests(fine, coarse):
    """Whether each cluster of the first lies inside one of the second."""
    pairs = set(zip(host(fine).tolist(), host(coarse).tolist(), strict=True))
    return len(pairs) == len({a for a, _ in pairs})
