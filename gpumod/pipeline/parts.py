"""Clustering a graph's large components one at a time, and putting the answers side by side."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU
from gpumod.partition.components import split_by_component
from gpumod.partition.levels import Partition
from gpumod.pipeline.answer import Answer, Labels, Plan
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import Run


class Part(NamedTuple):
    run: Run
    answer: Answer
    nodes: np.ndarray | None = None  # its rows in the whole graph, on the host; None for all

    def rows(self, values: np.ndarray) -> np.ndarray:
        return values if self.nodes is None else values[self.nodes]


def by_component(run: Run) -> list[tuple[np.ndarray | None, Run, float]]:
    """The rows, run and share of the weight of each large component, and of all the small ones.

    The largest comes first.
    """
    least = min(run.thresholds.own_entries, run.thresholds.own_share * run.matrix.entries)
    if not (parts := split_by_component(run.matrix, least)):
        return [(None, run, 1.0)]
    capped = run.weigh(Weights.CAPPED).matrix
    volumes = capped.backend.download(
        *(capped.degrees[capped.backend.asarray(nodes)].sum() for nodes, _ in parts)
    )
    return [
        (nodes, replace(run, matrix=matrix), float(volume) / capped.total)
        for (nodes, matrix), volume in zip(parts, volumes, strict=True)
    ]


def joined(parts: list[Part]) -> Answer:
    """The answer for the whole graph, which takes its basis from the largest part with clusters."""
    if len(parts) == 1:
        return parts[0].answer

    def side_by_side(each: list[Labels]) -> Labels:
        values, k = np.empty(sum(part.run.matrix.size for part in parts), np.int32), 0
        for part, labels in zip(parts, each, strict=True):
            values[part.nodes] = CPU.asarray(labels.values) + k
            k += labels.k
        return Labels(values, k)

    answers, main = [part.answer for part in parts], next(filter(_cuts_an_edge, parts), parts[0])
    return Answer(
        side_by_side([answer.labels for answer in answers]),
        main.answer.problem,
        main.answer.basis,
        sum((answer.trail for answer in answers), ()),
        side_by_side([answer.start or answer.labels for answer in answers]),
        plans=tuple(Plan(part.nodes, part.answer.problem) for part in parts),
        converged=all(answer.converged for answer in answers),
    )


def _cuts_an_edge(part: Part) -> bool:
    return Partition.of(part.run.level(Weights.CAPPED), *part.answer.labels).normalized_cut > 0
