"""`score`: the modularities of a partition that the user brings."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from gpumod.backend import CPU, adopt
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.partition.recipe import node_penalty
from gpumod.partition.scores import Scores, score_partition
from gpumod.pipeline import open_run
from gpumod.settings import Settings


def score(graph: Any, labels: Any, *, device: str = "auto") -> Scores:
    """Q, Q_B, Q_N and the cuts of a partition.

    `labels` holds one label of any kind for each node, in the order of the graph's nodes; or maps
    nodes to labels; or is a list of sets of nodes. The arrays of the result follow the sorted
    labels, and leave out any cluster that has no edge.
    """
    with open_run(graph, Settings(device=device)) as run:
        graph = run.graph
        numbers, k = _numbered(graph, labels)
        scores = score_partition(
            graph.adjacency,
            graph.backend.asarray(numbers, np.int32),
            k,
            weight_unit=graph.weight_unit,
            tau=node_penalty(run.matrix, None),
        )
    return scores.reordered(np.flatnonzero(scores.volumes > 0))


def _numbered(graph: Graph, labels: Any) -> tuple[np.ndarray, int]:
    if isinstance(labels, list | tuple) and labels and isinstance(labels[0], Set):
        sets, labels = labels, {node: at for at, nodes in enumerate(labels) for node in nodes}
        if len(labels) < sum(map(len, sets)):
            raise InputError("a node is in two of the sets: a partition puts each in one")
    elif hasattr(labels, "to_dict") and getattr(labels, "ndim", 0) == 1:  # a pandas Series
        by_node = labels.to_dict()
        if all(node in by_node for node in CPU.asarray(graph.nodes).tolist()):
            labels = by_node
    if isinstance(labels, Mapping):
        try:
            labels = [labels[node] for node in CPU.asarray(graph.nodes).tolist()]
        except KeyError as error:
            raise InputError(f"node {error.args[0]!r} has no label: give every node one") from None

    labels = CPU.asarray(adopt(labels))
    if labels.shape != (graph.n_nodes,):
        raise InputError(f"give one label for each of {graph.n_nodes:,} nodes; got {labels.shape}")
    try:
        names, numbers = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("labels must be all numbers or all strings, with none missing") from None
    if (names != names).any():
        raise InputError("a label is NaN: give every node a label")
    return numbers, len(names)
