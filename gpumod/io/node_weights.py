"""What each node counts for in parts of equal size."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpumod.backend import CPU
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.arguments import refusal
from gpumod.io.by_node import ByNode, Kind, by_node, match

_WEIGHTS = Kind("weight", ("weight", "nodeweight", "load", "size"))


def match_weights(graph: Graph, weights: Any) -> np.ndarray:
    """One float64 for each node, on the host: from the caller, or else from the graph's file."""
    given = _given(graph, _of_the_file(graph) if weights is None else weights)
    found = match(given, graph, _WEIGHTS)
    for node in np.flatnonzero(~found.known)[:1]:
        raise InputError(
            f"node {CPU.asarray(graph.nodes).item(node)!r} has no weight in node_weights: give "
            "every node one, by its id or in an array in the order of the graph's nodes"
        )
    values = given.values[found.rows]
    if values.dtype == object:
        values = np.array(values.tolist())
    if values.dtype.kind not in "biuf" or values.ndim != 1:
        raise InputError(f"node_weights must be numbers; got {values.dtype}")
    values = values.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.min() < 0 or not 0 < values.sum() * len(values) < np.inf:
            raise InputError("node_weights must be finite and not negative, and not all zero")
    return values


def _of_the_file(graph: Graph) -> np.ndarray:
    if graph.node_weights is None:
        return np.ones(graph.n_nodes)
    count = graph.node_weights.shape[1]
    if count > 1:
        cause = f"the file gives each node {count} weights (ncon), and parts are balanced by one"
        raise refusal(cause, "set `node_weights` to the one that counts")
    return graph.node_weights[:, 0]


def _given(graph: Graph, weights: Any) -> ByNode:
    if isinstance(weights, str | os.PathLike):
        from gpumod.io.formats.node_table import read_node_table  # which loads Arrow

        cells, is_escaped, _ = read_node_table(weights, graph, _WEIGHTS)
        values = cells.numbers(1, "weight")
        return ByNode(values, cells.columns[0], locate=cells.locate, is_escaped=is_escaped)
    if isinstance(weights, Mapping) and hasattr(weights, "__missing__"):  # such as a Counter
        weights = {node: weights[node] for node in CPU.asarray(graph.nodes).tolist()}
    return by_node(weights, _WEIGHTS)
