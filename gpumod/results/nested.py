"""What `nest` returns."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumod.backend import CPU
from gpumod.errors import require_extra
from gpumod.graph import Graph
from gpumod.io.source import FilePath
from gpumod.io.write.output import Outputs, check_outputs
from gpumod.partition.nested.forest import NONE
from gpumod.pipeline.nested import Nested, TopLevel
from gpumod.results.earlier_tree import EarlierTree
from gpumod.runtime.limits import require_room

if TYPE_CHECKING:
    import pandas

# Only Parquet has a place for lists, and for the counter of ids.
TREE_SUFFIXES = (".parquet",)

# Cold runs with different seeds seldom differ in Q by more than a third of this.
_MOST_DRIFT = 0.05

# The settings that shape a tree, and so are stored with it.
_SHAPING = ("max_size", "max_children", "resolution")


@dataclass(frozen=True, eq=False, repr=False)
class CommunityTree:
    """Nested communities, as `nest` returns them. It is all on the host, and keeps no graph.

    Attributes:
        nodes: The id of each node.
        modularity: The top level's Q, at the resolution given.
        drift: How much higher a cold run's Q is. It is 0 without `init`.
        ended: The ids that `init` had and this tree does not.
        settings: The bounds, the resolution and the seed.
        earlier_settings: Those of `init` that differ from these, apart from the seed.
        device: Where it ran.
        timings: The seconds in each phase.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> tree = gpumod.nest(nx.barbell_graph(5, 0))
        >>> tree.labels.tolist()
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
        >>> tree.drift, tree.should_rebuild
        (0.0, False)
    """

    nodes: np.ndarray
    modularity: float
    drift: float
    ended: np.ndarray
    settings: dict[str, Any]
    earlier_settings: dict[str, Any]
    device: str
    timings: dict[str, float]
    _nested: Nested
    _is_update: bool

    @classmethod
    def of(
        cls,
        graph: Graph,
        top: TopLevel,
        nested: Nested,
        settings: dict[str, Any],
        earlier: EarlierTree | None,
    ) -> CommunityTree:
        forest = nested.forest
        cold = top.modularity(top.labels)
        modularity = cold
        ended = np.zeros(0, np.int64)
        differing = {}
        if earlier is not None:
            modularity = top.modularity(forest.roots[forest.leaves])
            ended = np.setdiff1d(earlier.nested.forest.ids, forest.ids)
            before = earlier.settings
            differing = {name: before[name] for name in _SHAPING if before[name] != settings[name]}
        return cls(
            nodes=CPU.asarray(graph.nodes),
            modularity=modularity,
            drift=cold - modularity,
            ended=ended,
            settings=settings,
            earlier_settings=differing,
            device=graph.device,
            timings=top.phases.timings,
            _nested=nested,
            _is_update=earlier is not None,
        )

    def as_earlier(self) -> EarlierTree:
        return EarlierTree(self._nested, self.nodes, self.settings)

    @property
    def labels(self) -> np.ndarray:
        """The id of each node's leaf."""
        forest = self._nested.forest
        return forest.ids[forest.leaves]

    @property
    def unused_id(self) -> int:
        """Where the next update's new ids will begin."""
        return self._nested.unused_id

    @property
    def should_rebuild(self) -> bool:
        """Whether the drift is over 0.05, so that a run without `init` would be clearly better."""
        return self.drift > _MOST_DRIFT

    def to_frame(self) -> pandas.DataFrame:
        """A pandas table with a row for each community, in order of level and id.

        The columns are `community`, `level`, `parent`, `children`, `size`, `members`, `connected`
        and `changed`. To keep the tree for an update, use `write`.
        """
        pandas = require_extra("pandas", "pandas")
        arrays, offsets = self._columns()
        columns: dict[str, Any] = arrays | {"members": self.nodes[arrays["members"]]}
        for name, starts in offsets.items():
            items = columns[name].tolist()
            columns[name] = [items[start:end] for start, end in pairwise(starts.tolist())]
        return pandas.DataFrame(columns)

    def write(self, path: FilePath, *, outputs: Outputs | None = None) -> None:
        """Write the table as Parquet, with its counter of ids, so that it can be an `init`.

        The file appears whole or not at all, when `outputs` ends if that is given.

        Examples:
            >>> import gpumod, tempfile
            >>> graph, _ = gpumod.datasets.planted_partition(600, 3)
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     gpumod.nest(graph).write(f"{folder}/communities.parquet")
            ...     gpumod.nest(graph, init=f"{folder}/communities.parquet").summary()["changed"]
            0
        """
        require_room()
        from pyarrow import parquet

        from gpumod.io.formats.communities import stored_table

        check_outputs([(path, TREE_SUFFIXES)])
        facts = {"unused_id": self.unused_id, **self.settings}
        table = stored_table(*self._columns(), self.nodes, facts)
        with ExitStack() as stack:
            outputs = outputs or stack.enter_context(Outputs())
            parquet.write_table(table, stack.enter_context(outputs.open(path)))

    def _columns(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The columns and the offsets of their lists, as `stored_table` takes them."""
        forest = self._nested.forest
        by_parent = np.argsort(forest.parents, kind="stable")
        count = len(self.nodes)
        pairs = [reached * count + nodes for nodes, reached in forest.ancestry(forest.leaves)]
        columns = {
            "community": forest.ids,
            "level": forest.depths,
            "parent": np.r_[forest.ids, NONE][forest.parents],
            "children": forest.ids[by_parent[forest.parents[by_parent] != NONE]],
            "size": forest.sizes,
            "members": np.sort(np.concatenate(pairs)) % count,
            "connected": self._nested.connected,
            "changed": self._nested.changed,
        }
        lengths = {"children": forest.children, "members": forest.sizes}
        return columns, {name: np.r_[0, each.cumsum()] for name, each in lengths.items()}

    def summary(self) -> dict[str, Any]:
        """The tree's figures and settings, as a dict for JSON."""
        nested = self._nested
        is_leaf = nested.forest.children == 0
        return {
            "nodes": len(self.nodes),
            "communities": nested.forest.count,
            "levels": np.bincount(nested.forest.depths).tolist(),
            "leaves": int(is_leaf.sum()),
            "leaves_in_pieces": int((is_leaf & ~nested.connected).sum()),
            "changed": int(nested.changed.sum()),
            "ended": len(self.ended),
            "unused_id": self.unused_id,
            "modularity": self.modularity,
            "drift": self.drift,
            "should_rebuild": self.should_rebuild,
            "settings": dict(self.settings),
            "device": self.device,
            "timings": dict(self.timings),
        }

    def __repr__(self) -> str:
        facts = self.summary()
        rows = {
            "levels": ", ".join(f"{count:,}" for count in facts["levels"]) + ", from the top down",
            "leaves": f"{facts['leaves']:,}, with {facts['leaves_in_pieces']:,} in pieces",
            "settings": _spelled({name: self.settings[name] for name in _SHAPING}),
            "modularity": f"{self.modularity:z.4f} at the top level",
        }
        if self._is_update:
            advice = "rebuild without init" if self.should_rebuild else "no need to rebuild"
            rows["changes"] = f"{facts['changed']:,} changed or new, {facts['ended']:,} ended"
            rows["drift"] = f"{self.drift:z.4f} behind a cold run: {advice}"
        if self.earlier_settings:
            rows["note"] = f"init was made with {_spelled(self.earlier_settings)}"
        communities = "community" if facts["communities"] == 1 else "communities"
        nodes = "node" if facts["nodes"] == 1 else "nodes"
        title = f"{facts['communities']:,} nested {communities} of {facts['nodes']:,} {nodes}"
        return "\n".join([title, *(f"  {name:<11} {text}" for name, text in rows.items())])


def _spelled(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())
