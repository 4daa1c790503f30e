"""What changed between an earlier partition and the one that a warm start made of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.pipeline.answer import Earlier


@dataclass(frozen=True)
class Turnover:
    """A node with no edge is in no cluster, and so counts as gone."""

    nodes_new: int
    nodes_gone: int
    nodes_moved: int
    born: list[int]  # new ids that are not mostly from one earlier cluster
    ended: list[int]  # earlier ids whose nodes have mostly gone, or were scattered
    split: dict[int, list[int]]  # an earlier id, and the new ids that are mostly from it
    merged: dict[int, int]  # an id that is no more, and where most of its nodes are

    @classmethod
    def between(cls, earlier: Earlier, ids: np.ndarray) -> "Turnover":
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
        return cls(*nodes, sorted(born), sorted(ended), split, merged)

    def summary(self) -> dict[str, Any]:
        """Ready for JSON, whose keys could not be numbers."""
        return vars(self) | {
            "split": [{"cluster": old, "into": news} for old, news in self.split.items()],
            "merged": [{"cluster": old, "into": new} for old, new in self.merged.items()],
        }

    def __str__(self) -> str:
        return (
            f"nodes: {self.nodes_new:,} new, {self.nodes_gone:,} gone, {self.nodes_moved:,} moved; "
            f"clusters: {len(self.born):,} born, {len(self.ended):,} ended, "
            f"{len(self.split):,} split, {len(self.merged):,} merged"
        )


def _sizes(ids: np.ndarray) -> dict[int, int]:
    return dict(zip(*(x.tolist() for x in np.unique(ids, return_counts=True)), strict=True))
