"""The user's `node_weights`, matched to a graph's nodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpumod.backend import CPU, adopt
from gpumod.errors import InputError
from gpumod.graph import Graph


def match_weights(graph: Graph, weights: Any) -> np.ndarray:
    """One float64 for each node, on the host. A mapping or a Series is matched by node id."""
    if weights is None:
        return np.ones(graph.n_nodes)
    if hasattr(weights, "to_dict") and getattr(weights, "ndim", 0) == 1:
        if not weights.index.is_unique:
            raise InputError("node_weights names a node twice: give each one weight")
        weights = weights.to_dict()
    if isinstance(weights, Mapping):
        try:
            weights = [weights[node] for node in CPU.asarray(graph.nodes).tolist()]
        except KeyError as error:
            raise InputError(
                f"node {error.args[0]!r} is not in node_weights: give every node a weight, or pass "
                "an array in the order of the graph's nodes"
            ) from None
    if np.ma.is_masked(weights):
        raise InputError("a node weight is masked: give every node a weight")
    values = CPU.asarray(adopt(weights))
    if values.dtype.kind not in "biuf":
        raise InputError(f"node_weights must be numbers; got {values.dtype}")
    if values.shape != (graph.n_nodes,):
        raise InputError(
            f"node_weights must have one number for each of {graph.n_nodes:,} nodes; got the shape "
            f"{values.shape}"
        )
    values = values.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.min() < 0 or not 0 < values.sum() * len(values) < np.inf:
            raise InputError("node_weights must be finite and not negative, and not all zero")
    return values
