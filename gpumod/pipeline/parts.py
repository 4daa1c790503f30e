"""Clustering a graph's large components one at a time, and putting the answers side by side."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU
from gpumod.context import LEAST
from gpumod.partition.components import split_by_component
from gpumod.partition.levels import Partition
from gpumod.pipeline.answer import Answer, Labels, Plan
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import Run


class Part(NamedTuple):
    run: Run
    answer: Answer
    nodes: np.ndarray | None = None  # its rows in the whole graph, on the host; None for all
    is_pool: bool = True  # whether it may have several components

    def rows(self, values: np.ndarray) -> np.ndarray:
        return values if self.nodes is None else values[self.nodes]


class Component(NamedTuple):
    """A large component, or all the small ones."""

    run: Run
    nodes: np.ndarray | None = None
    share: float = 1.0  # of the whole graph's weight
    is_pool: bool = False


def by_component(run: Run) -> list[Component]:
    """The largest comes first. A pool of minor components gets the least effort."""
    thresholds, effort = run.thresholds, run.context.effort
    least = min(thresholds.own_entries, thresholds.own_share * run.matrix.entries)
    if not (parts := split_by_component(run.matrix, least)):
        return [Component(run)]
    capped, found = run.weigh(Weights.CAPPED).matrix, []
    volumes = capped.backend.download(
        *(capped.degrees[capped.backend.asarray(nodes)].sum() for nodes, _, _ in parts)
    )
    minor = replace(run.context, effort=replace(LEAST, columns=effort.columns))
    for (nodes, matrix, is_pool), volume in zip(parts, volumes, strict=True):
        share = float(volume) / capped.total
        context = minor if is_pool and share < thresholds.own_share else run.context
        share = 1.0 if share > 1 - thresholds.near else share  # a few strays change nothing
        found.append(Component(replace(run, matrix=matrix, context=context), nodes, share, is_pool))
    return found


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
    """Whether it does more than set whole components apart."""
    if not part.is_pool:
        return part.answer.labels.k > 1
    return Partition.of(part.run.level(Weights.CAPPED), *part.answer.labels).normalized_cut > 0
