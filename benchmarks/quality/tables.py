"""What a section of the quality benchmark yields, and the public graphs that it reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import gpumod
from benchmarks.graphs import GRAPHS
from benchmarks.misses import QUALITY_MISSES
from gpumod.context import Context
from gpumod.pipeline.parts import joined
from gpumod.pipeline.route import cold_parts
from gpumod.pipeline.run import open_run
from gpumod.settings import Settings

Row = Sequence[Any]


@dataclass(frozen=True)
class Options:
    device: str = "cpu"
    seeds: int = 3
    peers: bool = True
    # Changes to the fields of a cold run's context
    thresholds: Mapping[str, float] = field(default_factory=dict)
    effort: Mapping[str, float] = field(default_factory=dict)

    def cluster(self, graph: gpumod.Graph, k: int | None = None, **more: Any) -> gpumod.Result:
        if not (self.thresholds or self.effort):
            return gpumod.cluster(graph, k, device=self.device, **more)
        with open_run(graph, Settings.of(device=self.device, **more)) as run:
            thresholds, effort, seed = vars(run.context).values()
            varied = replace(thresholds, **self.thresholds), replace(effort, **self.effort)
            run = replace(run, context=Context(*varied, seed))
            return gpumod.Result.of(run, joined(cold_parts(run, k)), k)

    def labels(self, graph: gpumod.Graph, seed: int) -> np.ndarray:
        """With no k, in the form of a peer."""
        return self.cluster(graph, seed=seed).labels


@dataclass(frozen=True)
class Target:
    claim: str
    met: bool | None  # None if a figure that it needs was not measured
    is_known: bool = False  # whether a miss is on record, and has not grown

    @classmethod
    def at_least(cls, what: str, figure: float, least: float) -> "Target":
        return cls._of(what, figure, least, 1)

    @classmethod
    def at_most(cls, what: str, figure: float, most: float) -> "Target":
        return cls._of(what, figure, most, -1)

    @classmethod
    def _of(cls, what: str, figure: float, bound: float, sign: int) -> "Target":
        claim = f"{what} is at {'least' if sign > 0 else 'most'} {bound:g}"
        if np.isnan(figure):
            return cls(claim, None)
        claim, known = f"{claim}; it is {figure:z.4f}", QUALITY_MISSES.get(what)
        if known is None:
            return cls(claim, bool(sign * figure >= sign * bound))
        is_known = sign * round(figure, 4) >= sign * known
        return cls(
            f"{claim}, and {known:g} is on record", bool(sign * figure >= sign * bound), is_known
        )

    @property
    def outcome(self) -> str:
        if self.met is None:
            return "Not measured"
        return "Met" if self.met else "A known miss" if self.is_known else "MISSED"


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


def print_sections(sections: Sequence[Callable[[Any], Section]], options: Any) -> int:
    """A table for each, under its docstring. Returns 1 if a target was missed, and else 0."""
    missed = False
    for make in sections:
        section = make(options)
        header: Any = next(section)
        print(f"\n## {make.__doc__}\n\n{markdown(header)}")
        print("|---|" + "--:|" * (len(header) - 1))
        for item in section:
            if isinstance(item, Target):
                print(f"\n{item.outcome}: {item.claim}.")
                missed |= item.outcome == "MISSED"
            else:
                print(markdown(item), flush=True)
    return int(missed)
