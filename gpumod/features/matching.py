"""Which node each row of features belongs to."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.arguments import shown
from gpumod.io.by_node import ByNode, Kind, match
from gpumod.samples.data import Data

_FEATURES = Kind("row of features", ())


def matched(graph: Graph, data: Data) -> tuple[Graph, np.ndarray]:
    """The graph with a node for every row, and each node's row or else −1.

    Either side may have ids that the other lacks. If both do, they are likely spelled differently.
    """
    rows = np.arange(data.matrix.shape[0])
    nodes = CPU.asarray(graph.nodes)
    if data.ids is None and len(rows) != len(nodes):
        extra = len(rows) > len(nodes)
        first = f"row {len(nodes)} has no node" if extra else _rowless(nodes[len(rows)])
        raise InputError(
            f"the features have {len(rows):,} rows and no ids, and the graph has "
            f"{len(nodes):,} nodes, so {first}: give the rows ids, or one row for each node in "
            "the order of graph.nodes"
        )
    given = ByNode(rows, rows if data.counts_rows else data.ids, data.counts_rows)
    found = match(given, graph, _FEATURES)
    strays = np.sort(found.departed)
    if data.ids is None or not len(strays):
        return graph, found.rows
    ids = data.ids[strays]
    if not found.known.all() or graph.bipartite:
        also = "" if found.known.all() else f", and {_rowless(nodes[found.known.argmin()])}"
        raise InputError(
            f"row {strays[0]} of the features has the id {shown(ids[0])}, which is not a node "
            f"({len(ids):,} in all){also}: spell the ids as the graph does, such as "
            f"{shown(nodes[0])}. If they are right, drop such rows, or give each node a row, "
            "with zeros if it has no features"
        )
    return _with_more_nodes(graph, ids), np.r_[found.rows, strays]


def _rowless(node: object) -> str:
    return f"the node {shown(node)} has no row"


def _with_more_nodes(graph: Graph, ids: np.ndarray) -> Graph:
    """A table of edges cannot list a node that has none."""
    matrix, nodes = graph.adjacency, CPU.asarray(graph.nodes)
    ends = matrix.offsets[-1:].repeat(len(ids))
    matrix = replace(matrix, offsets=matrix.backend.xp.concatenate([matrix.offsets, ends]))
    nodes = np.concatenate([nodes, ids], dtype=None if nodes.dtype == ids.dtype else object)
    home = CPU if nodes.dtype == object else graph.home
    graph = replace(graph, adjacency=matrix, nodes=home.asarray(nodes), home=home)
    return graph.noted(f"nodes that only the features name: {len(ids):,}")
