"""One run on one graph: its settings, its context, and the searches that it can pose."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from shlex import quote
from typing import Any

import numpy as np

from gpumod.backend import Csr, Level, select_for_graph
from gpumod.backend.memory import memory_guard
from gpumod.backend.randomness import Rng, Step
from gpumod.choices import Basis, Method, Structure
from gpumod.context import Context, Effort, Thresholds
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.arguments import EdgeOptions, listed, to_be_clustered
from gpumod.io.objects import converted
from gpumod.partition import objectives
from gpumod.partition.components import without_sparse_clusters
from gpumod.partition.levels import Partition, finest_level, sized
from gpumod.partition.scores import Scores, score_partition
from gpumod.partition.search import Search
from gpumod.partition.singles import without_single_nodes
from gpumod.partition.weights import CappedWeights, as_edge_counts, capped_near_mean
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import BY_MODULARITY, Goal, Problem, Weights
from gpumod.pipeline.sharding import check_shardable
from gpumod.pipeline.trail import Candidate
from gpumod.runtime.blas import one_blas_thread
from gpumod.runtime.limits import MAX_CLUSTERS
from gpumod.runtime.progress import Listener, Phases, listening
from gpumod.settings import Settings
from gpumod.spectral.operator import REGULARIZATION
from gpumod.spectral.solve import WIDE_BLOCK
from gpumod.verdict import Diagnosis, Glance, Inquiry, find_verdict

# A pair whose weight is exactly the density belongs together, however it was rounded.
_JUST_UNDER = 1 - 1e-6


@contextmanager
def open_run(
    graph: Any, settings: Settings, progress: bool | Listener = False, whole: str | None = None
) -> Iterator[Run]:
    """Read the graph, move it to its device and resolve the settings.

    `whole` names the call, if that needs all the edges in one place.
    """
    if settings.device == "dask":
        check_shardable(settings, whole)
    with listening(progress) as listener:
        phases = Phases(listener)
        if not isinstance(graph, Graph):
            with phases.phase("read"), to_be_clustered(settings.device):
                graph = converted(graph, EdgeOptions(), settings.device)
        if settings.density is not None and graph.unused_scores:
            raise _scores_left_out(graph.unused_scores)
        backend = select_for_graph(settings.device, graph.backend, graph.adjacency.entries)
        if not backend.is_whole:
            check_shardable(settings, whole)
        arriving = 0 if backend.name == graph.device else graph.adjacency.nbytes
        with memory_guard(backend, arriving), one_blas_thread():
            with phases.phase("prepare"):
                graph = graph.to(backend.name)
                settings = settings.resolved(graph.linked)
            effort = Effort.for_entries(graph.adjacency.entries)
            yield Run(
                graph, graph.linked, settings, Context(Thresholds(), effort, settings.seed), phases
            )


def _scores_left_out(names: tuple[str, ...]) -> InputError:
    cause = f"density is a mean of weights, and the graph was read without {listed([*names])}"
    return InputError(
        f"{cause}: read it with as_graph(…, weight={names[0]!r}) (--weight {quote(names[0])}), "
        "or with weight='none' (--weight none) for each pair to count 1"
    )


@dataclass(frozen=True, eq=False)
class Run:
    graph: Graph
    matrix: Csr  # of the nodes that have an edge, or of some whole components
    settings: Settings
    context: Context
    phases: Phases
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def thresholds(self) -> Thresholds:
        return self.context.thresholds

    @property
    def has_spectrum(self) -> bool:
        """On shards, an eigensolver would move a hundred times the bytes that moves do."""
        return self.matrix.backend.is_whole

    def rng(self, step: Step) -> Rng:
        return Rng(self.matrix.backend, self.context.seed, step)

    def tiny(self, k: int) -> float:
        """Among k clusters, one with fewer nodes than this is only a stray or a whisker."""
        return self.thresholds.tiny * self.matrix.size / k

    def weigh(self, weights: Weights) -> CappedWeights:
        matrix, limits = self.matrix, self.thresholds
        if weights is Weights.GIVEN or matrix.weights is None:
            return CappedWeights(matrix, matrix.entries)
        if weights is Weights.COUNTS:
            return self.once(weights, as_edge_counts, matrix, limits.edge_quantile)
        caps = limits.weight_cap, limits.lowest_cap_quantile
        return self.once(weights, capped_near_mean, matrix, *caps)

    def level(self, weights: Weights) -> Level:
        matrix = self.weigh(weights).matrix
        return self.once(matrix, finest_level, matrix)

    def once(self, key: Any, make: Callable[..., Any], *arguments: Any) -> Any:
        """What `make` returns, kept for the rest of the run."""
        if key not in self._kept:
            self._kept[key] = make(*arguments)
        return self._kept[key]

    def search(self, problem: Problem) -> Search:
        """It heeds no size bounds."""
        search = Search.by_modularity(level := self.level(problem.weights), self.context)
        if problem.goal is Goal.POTTS:
            unit = level.total / self.matrix.total / self.graph.weight_unit
            potts = objectives.potts(level.total, _JUST_UNDER * problem.resolution * unit)
            return search.on(self.once(Goal.POTTS, sized, level)).by(potts)
        if problem.goal is Goal.DESCRIPTION:
            is_counted = problem.weights is Weights.COUNTS  # or else the mean weight is one edge
            edges = self.weigh(problem.weights).edges if is_counted else self.matrix.entries
            return search.by_description(edges)
        objective = {
            Goal.MODULARITY: search.modularity,
            Goal.BALANCED: objectives.balanced_modularity(level.total),
            Goal.NORMALIZED: objectives.normalized_modularity(),
            Goal.PENALIZED: objectives.penalized_modularity(
                self.penalty * level.total / level.size
            ),
        }[problem.goal]
        sign = float(problem.kind.sign or 1)
        return search.by(replace(objective, resolution=problem.resolution, sign=sign))

    @property
    def penalty(self) -> float:
        """What Q_τ charges for a node, in mean degrees: 1 by default.

        In a dense similarity matrix, any would drive the faintest nodes to the largest cluster.
        """
        amount = self.settings.regularization
        return 0.0 if self.matrix.is_dense else 1.0 if amount is None else amount / REGULARIZATION

    def finished(self, found: Partition, problem: Problem, search: Search) -> Partition:
        """The clusters as the problem wants them: connected, denser than chance, or not single."""
        if problem.shuns_single_nodes:
            found = without_single_nodes(found, search, self.rng(Step.SPLITTING))
        if problem.wants_connected:
            # Q_τ would keep every stray piece, since it rises with the number of clusters.
            joiner = self.search(BY_MODULARITY) if problem.goal is Goal.PENALIZED else search
            found = joiner.connected(found)
        if problem.wants_dense:
            found = self.search(BY_MODULARITY).own(found)
            found = without_sparse_clusters(found, self.thresholds.least_density)
        return found

    def answer(
        self, name: str, start: Partition, found: Partition, problem: Problem, basis: Basis
    ) -> Answer:
        """What a search has found, finished, as the trail's candidate of this name."""
        with self.phases.phase("refine"):
            found = self.finished(found, problem, search := self.search(problem))
            trail = (Candidate.of(name, found, search),)
        return Answer(Labels.of(found), problem, basis, trail, Labels.of(start))

    def diagnose(self, sought: Structure | None = None) -> Diagnosis:
        return self.conclude(self.closer(self.glance(sought)))

    def glance(self, sought: Structure | None = None) -> Glance:
        """The first and cheapest look at the spectrum that a verdict takes."""
        most = min(self.settings.max_k or WIDE_BLOCK, MAX_CLUSTERS, self.matrix.size)
        sought = sought or self.settings.structure
        has_sides = self.graph.bipartite and sought is Structure.AUTO
        rng = self.rng(Step.VERDICT)
        with self.phases.phase("diagnose"):
            asked = Inquiry(sought, has_sides, most, self.context, rng, self.phases.note)
            return Glance.first(self.matrix.pattern, asked)

    def closer(self, first: Glance) -> Glance:
        with self.phases.phase("diagnose"):
            return first.deflated()

    def conclude(self, glance: Glance) -> Diagnosis:
        with self.phases.phase("diagnose"):
            return find_verdict(self.graph, self.matrix, glance)

    def score(self, labels: Labels) -> Scores:
        """The labels are of the run's matrix, or of every node of the graph."""
        matrix = self.matrix if len(labels.values) == self.matrix.size else self.graph.adjacency
        described = self.weigh(Weights.COUNTS)
        if matrix is not self.matrix:
            weights = described.matrix.weights
            capped = matrix if matrix.weights is None else matrix.reweighted(weights)
            described = CappedWeights(capped, described.edges)
        return score_partition(
            matrix,
            described,
            self.matrix.backend.asarray(labels.values, np.int32),
            labels.k,
            weight_unit=self.graph.weight_unit,
            tau=self.penalty * self.matrix.total / self.matrix.size,
            density=self.settings.density,
            by_size=self.settings.method is Method.BALANCED,
        )
