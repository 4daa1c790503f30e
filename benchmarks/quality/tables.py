"""What a section of the quality benchmark yields, and the public graphs that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import gpumod
from benchmarks.graphs import GRAPHS

Row = Sequence[Any]


@dataclass(frozen=True)
class Options:
    device: str = "cpu"
    seeds: int = 3
    peers: bool = True

    def cluster(self, graph: gpumod.Graph, k: int | None = None, **more: Any) -> gpumod.Result:
        return gpumod.cluster(graph, k, device=self.device, **more)

    def labels(self, graph: gpumod.Graph, seed: int) -> np.ndarray:
        """With no k, in the form of a peer."""
        return self.cluster(graph, seed=seed).labels


@dataclass(frozen=True)
class Target:
    claim: str
    met: bool | None  # None if a figure that it needs was not measured

    @classmethod
    def at_least(cls, what: str, figure: float, least: float) -> "Target":
        if np.isnan(figure):
            return cls(f"{what} is at least {least:g}", None)
        return cls(f"{what} is at least {least:g}; it is {figure:z.4f}", bool(figure >= least))

    @property
    def outcome(self) -> str:
        return "Not measured" if self.met is None else "Met" if self.met else "MISSED"


Section = Iterator[Row | Target]  # a header, then rows, then targets


def read(name: str, **options: Any) -> gpumod.Graph:
    return gpumod.read_graph(GRAPHS / f"{name}.edges.tsv.gz", **options)


def published_labels(name: str, graph: gpumod.Graph) -> np.ndarray:
    """One label a node, or "" where none was published."""
    labels = dict(
        np.loadtxt(GRAPHS / f"{name}.labels.tsv.gz", str, comments=None, delimiter="\t").tolist()
    )
    return np.array([labels.get(str(node), "") for node in graph.nodes.tolist()])


def markdown(row: Row) -> str:
    """A figure that was not taken is NaN, and is left blank."""
    cells = (f"{x:z.3f}".replace("nan", "") if isinstance(x, float) else str(x) for x in row)
    return f"| {' | '.join(cells)} |"
