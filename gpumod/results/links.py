"""The edges inside one cluster, and those between all of them."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.memory import frees_on_shortage, memory_guard
from gpumod.graph import Graph, Reading, Sides, graph_of
from gpumod.graph.weights import relative_weights
from gpumod.partition.subgraphs import induced


@frees_on_shortage
def subgraph(graph: Graph, rows: np.ndarray, name: str) -> Graph:
    """The graph among some nodes, which is geometric or bipartite if the whole is."""
    with graph.home.active():
        nodes = graph.nodes[graph.home.asarray(rows)]
    with memory_guard(graph.backend):
        matrix = induced(graph.adjacency, graph.backend.asarray(rows))
        weights, unit = relative_weights(matrix.weights if matrix.entries else None)
        changes = Reading(matrix.entries // 2, notes=(f"{name} of a larger graph",))
        part = graph_of(matrix.reweighted(weights), nodes, unit * graph.weight_unit, changes)
    if graph.node_weights is not None:
        part = replace(part, node_weights=graph.node_weights[rows])
    if sides := graph.bipartition:
        left, right = np.split(rows, [rows.searchsorted(len(sides.left))])
        sides = Sides(sides.left[left], sides.right[right - len(sides.left)])
    if (copies := graph.copies) is not None:
        copies = rows.searchsorted(copies[:, np.isin(copies, rows).all(axis=0)])
    part = replace(part, geometric=graph.geometric, dimensions=graph.dimensions)
    return replace(part, home=graph.home, bipartition=sides, copies=copies)


@frees_on_shortage
def links(graph: Graph, ranks: np.ndarray, ids: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of `Result.cluster_graph`. Node i with an edge is in cluster ids[ranks[i]]."""
    matrix, backend, k = graph.linked, graph.backend, len(ids)
    with memory_guard(backend):
        labels = backend.asarray(ids.argsort().argsort()[ranks], np.int32)
        inner, volumes = backend.download(
            backend.group_sums(labels, backend.inside_weights(matrix, labels), k),
            backend.group_sums(labels, matrix.degrees, k),
        )
        one, other = labels[matrix.rows()], labels[matrix.indices]
        across = backend.xp.flatnonzero(one < other)
        weights = backend.xp.ones(len(across)) if matrix.weights is None else matrix.weights[across]
        between = backend.symmetric_csr(one[across], other[across], weights, k).to(CPU)

    rows, own = between.rows(), np.flatnonzero(inner)
    once = rows < between.indices
    source, target = np.r_[own, rows[once]], np.r_[own, between.indices[once]]
    ends = np.r_[inner[own], between.values()[once]]  # an inner edge has both in its cluster
    columns = {
        "source": np.sort(ids)[source],
        "target": np.sort(ids)[target],
        "weight": ends / (1 + (source == target)) * graph.weight_unit,
        "ratio": ends * matrix.total / (volumes[source] * volumes[target]),
    }
    order = np.lexsort((target, source))
    return {name: column[order] for name, column in columns.items()}
