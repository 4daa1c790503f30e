"""The partitions that users bring: to be scored, or to start from."""

import os
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from gpumod.backend import CPU, adopt
from gpumod.choices import Structure
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.pipeline.warm import Earlier
from gpumod.results.result import Result

_LARGEST_ID = 2 * 10**9  # labels are 32-bit, and new clusters need room

_FOLLOWED = (Structure.COMMUNITY, Structure.ANTICOMMUNITY, Structure.RANDOM)


def earlier_partition(graph: Graph, init: Any) -> Earlier:
    """The partition `init`, matched to a graph by node id."""
    from gpumod.io.formats.labels import match_labels  # which loads Arrow

    source: Any = init
    unused, kind = 0, None
    if isinstance(init, Result):
        source, unused = (CPU.asarray(init.nodes), CPU.asarray(init.labels)), init.unused_id
        kind = init.kind if init.kind in _FOLLOWED else None
    elif isinstance(init, Mapping):
        source = np.fromiter(init, object, len(init)), np.array(list(init.values()))
    elif _is_series(init):
        source = init.index.to_numpy(), init.to_numpy()
    elif not isinstance(init, str | os.PathLike):
        raise InputError(
            "init must be an earlier result, the path of a labels file, a mapping or a pandas "
            f"Series, so that its nodes have ids; got a {type(init).__name__}"
        )
    matched = match_labels(source, graph)
    labels, gone = matched.labels, matched.departed
    unused = int(max(unused, matched.unused_id, labels.max() + 1, gone.max(initial=-1) + 1))
    if unused > _LARGEST_ID:
        raise InputError(f"init's clusters keep their ids, so number them below {_LARGEST_ID:,}")
    with graph.backend.active():
        linked = CPU.asarray(graph.adjacency.counts) > 0
    if labels[linked].max() < 0:
        raise InputError(
            "init shares no clustered node with the graph: check that it is this graph's, and that "
            "its nodes are named in the same way"
        )
    gone = np.r_[gone, labels[~linked]]
    return Earlier(labels[linked], gone[gone >= 0], unused, kind, matched.names)


def _is_series(labels: Any) -> bool:
    return hasattr(labels, "to_dict") and getattr(labels, "ndim", 0) == 1


def numbered(graph: Graph, labels: Any) -> tuple[np.ndarray, int]:
    """Labels of any kind as 0..k − 1 in their sorted order, one a node, and k."""
    if isinstance(labels, list | tuple) and labels and isinstance(labels[0], Set):
        sets, labels = labels, {node: at for at, nodes in enumerate(labels) for node in nodes}
        if len(labels) < sum(map(len, sets)):
            raise InputError("a node is in two of the sets: a partition puts each in one")
    elif _is_series(labels):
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
