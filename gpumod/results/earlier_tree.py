"""What an update of nested communities needs of the tree before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.by_node import ByNode, Kind, match
from gpumod.io.source import FilePath
from gpumod.partition.nested.forest import NONE, Forest
from gpumod.pipeline.nested import Nested

_LEAF = Kind("leaf", ("community",))


@dataclass(frozen=True, eq=False)
class EarlierTree:
    nested: Nested
    nodes: np.ndarray
    settings: dict[str, Any]

    @classmethod
    def read(cls, path: FilePath) -> "EarlierTree":
        from gpumod.io.formats.communities import read_communities  # which loads Arrow

        stored = read_communities(path)
        order = np.argsort(stored.ids)
        places = order[np.searchsorted(stored.ids[order], stored.parents)]
        forest = Forest(np.where(stored.parents == NONE, NONE, places), stored.ids, stored.leaves)
        changed = np.zeros(forest.count, bool)
        nested = Nested(forest, stored.connected, changed, stored.facts["unused_id"])
        return cls(nested, stored.nodes, stored.facts)

    def rows_of(self, graph: Graph) -> np.ndarray:
        """For each of the graph's nodes, its place among these, or NONE."""
        given = ByNode(np.arange(len(self.nodes)), self.nodes, locate=lambda _: "init")
        found = match(given, graph, _LEAF, partial=True)
        if not found.known.any():
            raise InputError(
                "init shares no node with the graph: give a tree of an earlier state of this "
                "graph, with the same node ids, or leave out init to build a new tree"
            )
        return found.rows
