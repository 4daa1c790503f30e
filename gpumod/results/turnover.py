"""What changed between an earlier partition and the one that a warm start made of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.choices import Basis, Structure, WarmStep
from gpumod.context import Thresholds
from gpumod.pipeline.earlier import Earlier
from gpumod.pipeline.warm import WarmStart

_STEPS = {
    WarmStep.MOVES: "moving single nodes was enough",
    WarmStep.CYCLES: "whole groups had to move",
    WarmStep.COLD: "the earlier clusters no longer fit, so the cold answer took their place",
}
_CRITERIA = {"nats_saved": "nats saved", "penalized_modularity": "penalized modularity"}
_KINDS = {
    Structure.COMMUNITY: "communities",
    Structure.ANTICOMMUNITY: "anticommunities",
    Structure.RANDOM: "none but the components",
}


@dataclass(frozen=True)
class Turnover:
    """What changed since `init`. A node with no edge is in no cluster, and so counts as gone.

    Attributes:
        nodes_new, nodes_gone, nodes_moved: Counts of nodes.
        born: The new ids whose nodes are not mostly from one earlier cluster.
        ended: The earlier ids whose nodes have mostly gone, or were scattered.
        split: Each earlier id that split, with the new ids that are mostly from it.
        merged: Each id that merged into another, with that other.
        step: The last step that was needed: "moves", "cycles" or "cold".
        cold_basis: What decided the cold answer's number of clusters.
        criterion: The field of `Scores` on which the answer was compared with the cold one.
        shortfall: The share by which it is behind on that; negative if it is ahead.
        kind, earlier_kind, kind_changed: "community", "anticommunity" or "random", now and before.
            The earlier kind is None if the labels neither record nor show it.
        names: The id given to each earlier label that was a name.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> graph = nx.ring_of_cliques(6, 8)
        >>> earlier = gpumod.cluster(graph)
        >>> graph.add_edges_from([(48, 2), (48, 3), (48, 4)])
        >>> changes = gpumod.cluster(graph, init=earlier).changes
        >>> changes.nodes_new, changes.nodes_moved, changes.born
        (1, 0, [])
    """

    nodes_new: int
    nodes_gone: int
    nodes_moved: int
    born: list[int]
    ended: list[int]
    split: dict[int, list[int]]
    merged: dict[int, int]

    step: WarmStep
    cold_basis: Basis
    criterion: str
    shortfall: float
    kind: Structure
    earlier_kind: Structure | None
    kind_changed: bool
    names: dict[str, int]

    @classmethod
    def of(cls, warm: WarmStart, ids: np.ndarray, modularity: float) -> "Turnover":
        """`ids` has the new one of each node with an edge."""
        earlier, kind = warm.earlier, kind_of(warm.answer.problem.kind, warm.cold_basis, modularity)
        # Clusters that dissolve into noise were of some kind, even if it is not known which.
        dissolved = kind is Structure.RANDOM and warm.step is WarmStep.COLD
        return cls(
            *_compared(earlier, ids),
            step=warm.step,
            cold_basis=warm.cold_basis,
            criterion=warm.answer.problem.goal.value,
            shortfall=warm.shortfall,
            kind=kind,
            earlier_kind=earlier.kind,
            kind_changed=earlier.kind is not kind if earlier.kind else dissolved,
            names=earlier.names or {},
        )

    def summary(self) -> dict[str, Any]:
        """Ready for JSON, whose keys could not be numbers."""
        choices = {name: str(x) for name, x in vars(self).items() if isinstance(x, str)}
        return vars(self) | choices | {
            "split": [{"cluster": old, "into": news} for old, news in self.split.items()],
            "merged": [{"cluster": old, "into": new} for old, new in self.merged.items()],
        }  # fmt: skip

    def describe_step(self) -> str:
        """Which step answered, and how its answer compares with a cold run's."""
        if self.step is WarmStep.COLD:
            return _STEPS[self.step]
        criterion = _CRITERIA.get(self.criterion, self.criterion.replace("_", " "))
        side = "behind" if self.shortfall >= 0 else "ahead of"
        return f"{_STEPS[self.step]}; {abs(self.shortfall):.2%} {side} a cold run in {criterion}"

    def describe_kind(self) -> str:
        """Empty unless the kind of structure changed."""
        before = f" from {_KINDS[self.earlier_kind]}" if self.earlier_kind else ""
        return f"the structure changed{before} to {_KINDS[self.kind]}" * self.kind_changed

    def __str__(self) -> str:
        return (
            f"nodes: {self.nodes_new:,} new, {self.nodes_gone:,} gone, {self.nodes_moved:,} moved; "
            f"clusters: {len(self.born):,} born, {len(self.ended):,} ended, "
            f"{len(self.split):,} split, {len(self.merged):,} merged"
        )


def kind_of(clustered: Structure, basis: Basis, modularity: float) -> Structure:
    """What clusters are. One giant component and its strays are no structure at all."""
    if basis is Basis.COMPONENTS and modularity <= Thresholds.clear_kind:
        return Structure.RANDOM
    return Structure.COMMUNITY if clustered is Structure.MIXED else clustered


def _compared(
    earlier: Earlier, ids: np.ndarray
) -> tuple[int, int, int, list[int], list[int], dict[int, list[int]], dict[int, int]]:
    known = earlier.ids >= 0
    moved = known & (earlier.ids != ids)
    before, after = _sizes(np.r_[earlier.ids[known], earlier.gone]), _sizes(ids)
    split: dict[int, list[int]] = {}
    merged = {}
    pairs, counts = np.unique(np.c_[earlier.ids[moved], ids[moved]], axis=0, return_counts=True)
    for (old, new), count in zip(pairs.tolist(), counts.tolist(), strict=True):
        if new not in before and 2 * count > after[new]:
            split.setdefault(old, []).append(new)
        if old not in after and 2 * count > before[old]:
            merged[old] = new
    parts = {new for news in split.values() for new in news}
    born = after.keys() - before.keys() - parts
    ended = before.keys() - after.keys() - merged.keys()
    nodes = (len(ids) - int(known.sum()), len(earlier.gone), int(moved.sum()))
    return *nodes, sorted(born), sorted(ended), split, merged


def _sizes(ids: np.ndarray) -> dict[int, int]:
    return dict(zip(*(x.tolist() for x in np.unique(ids, return_counts=True)), strict=True))
