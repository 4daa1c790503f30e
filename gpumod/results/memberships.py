"""The partition that a warm start begins from."""

from typing import Any

import numpy as np

from gpumod.backend import CPU
from gpumod.choices import Structure
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.labels import match_labels
from gpumod.pipeline.earlier import Earlier
from gpumod.results.result import Result

_LARGEST_ID = 2 * 10**9  # labels are 32-bit, and new clusters need room

_FOLLOWED = (Structure.COMMUNITY, Structure.ANTICOMMUNITY, Structure.RANDOM)


def earlier_partition(graph: Graph, init: Any) -> Earlier:
    """The partition `init`, matched to a graph's nodes."""
    matched = match_labels(init, graph)
    labels = matched.labels
    unused = matched.unused_id
    kind = init.kind if isinstance(init, Result) and init.kind in _FOLLOWED else None
    if unused > _LARGEST_ID:
        raise InputError(f"init's clusters keep their ids, so number them below {_LARGEST_ID:,}")
    with graph.backend.active():
        linked = CPU.asarray(graph.adjacency.counts) > 0
    if labels[linked].max() < 0:
        raise InputError(
            "init shares no clustered node with the graph: check that it is this graph's, and that "
            "its nodes are named in the same way"
        )
    gone = np.r_[matched.departed, labels[~linked]]
    return Earlier(labels[linked], gone[gone >= 0], unused, kind, matched.names)
