"""One run on one graph: its settings, its timed phases, and the spectral steps."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpumod.backend import Array, Csr, select_backend
from gpumod.backend.contract.moves import VOLUME
from gpumod.choices import Method, Structure
from gpumod.errors import ConvergenceWarning, callers_depth
from gpumod.graph import Graph
from gpumod.io import as_graph
from gpumod.partition import objectives
from gpumod.partition.components import gather_components, split_by_component
from gpumod.partition.description import Description
from gpumod.partition.effort import Effort
from gpumod.partition.kmeans import MAX_ITERATIONS, kmeans
from gpumod.partition.levels import finest_level
from gpumod.partition.scores import Scores, score_partition
from gpumod.partition.search import Search
from gpumod.partition.weights import CappedWeights, as_edge_counts, capped_near_mean
from gpumod.pipeline import thresholds
from gpumod.pipeline.answer import Labels, Solution
from gpumod.pipeline.candidates import Candidates
from gpumod.runtime.blas import one_blas_thread
from gpumod.runtime.memory import memory_guard, require_memory
from gpumod.runtime.progress import Listener, Phases, listening
from gpumod.runtime.randomness import Rng, Step
from gpumod.settings import Settings
from gpumod.spectral.bounds import lanczos_quadrature
from gpumod.spectral.embedding import embed
from gpumod.spectral.operator import (
    REGULARIZATION,
    SparseOperator,
    is_dense,
    modularity_operator,
    node_weights,
)
from gpumod.spectral.solve import Eigenpairs, solve, solve_memory

_ENDS = {1: "positive", -1: "negative", 0: "both"}

# Bytes that a run holds for each entry of the matrix, besides the graph: the operator's values
# while solving, and as much again in passing.
_BYTES_AN_ENTRY = 12

# Moves make as much of k-means at this residual as they do at any smaller one, and they
# finish what its first few iterations leave.
_ROUGH = 0.03
_ROUGH_ITERATIONS = 10


@contextmanager
def open_run(graph: Any, settings: Settings, progress: bool | Listener = False) -> Iterator[Run]:
    """Read the graph, move it to its device and resolve the settings."""
    with listening(progress) as listener:
        phases = Phases(listener)
        if not isinstance(graph, Graph):
            select_backend(settings.device)  # a missing GPU should not cost a long read first
            with phases.phase("read"):
                graph = as_graph(graph)
        backend = select_backend(settings.device, graph.backend, graph.adjacency.entries)
        arriving = 0 if backend.name == graph.device else graph.adjacency.nbytes
        with memory_guard(backend, arriving), one_blas_thread():
            with phases.phase("prepare"):
                graph = graph.to(backend.name)
                settings = settings.resolved(graph.linked)
            yield Run(graph, graph.linked, settings, phases)


@dataclass(frozen=True, eq=False)
class Run:
    graph: Graph
    matrix: Csr  # of the nodes that have an edge, or of some whole components
    settings: Settings
    phases: Phases
    share: float = 1.0  # of the whole graph's capped weight

    def by_component(self) -> list[tuple[np.ndarray | slice, Run]]:
        """Each large component's rows and run, and one for all the small ones. Largest first."""
        least = min(thresholds.OWN_ENTRIES, thresholds.SMALL * self.matrix.entries)
        parts = split_by_component(self.matrix, least)
        if not parts:
            return [(slice(None), self)]
        capped = self.capped.matrix
        volumes = capped.backend.download(
            *(capped.degrees[capped.backend.asarray(nodes)].sum() for nodes, _ in parts)
        )
        return [
            (nodes, replace(self, matrix=matrix, share=float(volume) / capped.total))
            for (nodes, matrix), volume in zip(parts, volumes, strict=True)
        ]

    @cached_property
    def effort(self) -> Effort:
        """The whole graph's, so that its small components cost no more than the rest."""
        return Effort.for_entries(self.graph.adjacency.entries)

    @cached_property
    def capped(self) -> CappedWeights:
        """The weights of Q and of the spectrum."""
        return capped_near_mean(self.matrix, thresholds.WEIGHT_CAP, thresholds.LOWEST_CAP_QUANTILE)

    @cached_property
    def described(self) -> CappedWeights:
        """The weights of the description."""
        return as_edge_counts(self.matrix, thresholds.EDGE_QUANTILE)

    def search_on(self, matrix: Csr) -> Search:
        """By Q, on these nodes under any weights."""
        level = finest_level(matrix)
        return Search(level, objectives.modularity(level.total), self.settings.seed, self.effort)

    @cached_property
    def candidates(self) -> Candidates:
        by_q = self.search_on(self.capped.matrix)
        level = by_q.level if self.matrix.weights is None else finest_level(self.described.matrix)
        description = Description(level.size, level.total, self.described.edges / level.total)
        return Candidates(by_q, by_q.on(level).by(description), self.described.edges, self.phases)

    @property
    def has_thin_cut(self) -> bool:
        """Whether P cuts few edges. Weights are left out, since random ones raise Q if uneven."""
        pattern = self.search_on(self.matrix.reweighted(None))
        found = pattern.own(self.candidates.first_pass)
        shares = found.table[:, VOLUME] / found.level.total
        return bool(pattern.value(found) > thresholds.THIN_MODULARITY * (1 - shares @ shares))

    @property
    def penalized(self) -> Search:
        """By Q_τ, which serves where a graph is too small or too faint to compress."""
        search = self.candidates.modularity
        tau = self.penalty * search.level.total / search.level.size
        return search.by(objectives.penalized_modularity(tau))

    @property
    def penalty(self) -> float:
        """What Q_τ charges for a node, in mean degrees: 1 by default.

        In a dense similarity matrix, any would drive the faintest nodes to the largest cluster.
        """
        amount = self.settings.regularization
        return 0.0 if is_dense(self.matrix) else 1.0 if amount is None else amount / REGULARIZATION

    def tiny(self, k: int) -> float:
        """Among k clusters, one with fewer nodes than this is only a stray or a whisker."""
        return thresholds.SMALL**2 * self.matrix.size / k

    def rng(self, step: Step) -> Rng:
        return Rng(self.matrix.backend, self.settings.seed, step)

    @property
    def solved_matrix(self) -> Csr:
        """The paper's methods take the weights as they are."""
        return self.capped.matrix if self.settings.method is Method.REGULARIZED else self.matrix

    def solve(
        self,
        count: int,
        structure: Structure = Structure.COMMUNITY,
        *,
        start: Array | None = None,
        rough: bool = False,
        matrix: Csr | None = None,
    ) -> Eigenpairs:
        """Eigenpairs of the whole graph. `rough` ones will do for a start, but not as evidence."""
        with self.phases.phase("solve"):
            operator = self._operator(matrix or self.solved_matrix, count)
            start = None if start is None else start[:, :count].astype(self.settings.dtype)
            return self._solve(operator, count, structure, rough, start=start)

    def solve_at_gap(self, count: int) -> Eigenpairs | None:
        """The same, but only if a few Lanczos steps hint at a clear gap after so many."""
        with self.phases.phase("solve"):
            operator = self._operator(self.solved_matrix, count)
            rule = lanczos_quadrature(operator, self.rng(Step.LANCZOS))
            if not rule.hints_at_gap(count, operator.size):
                return None
            return self._solve(operator, count, Structure.COMMUNITY, False, bounds=rule.bounds)

    def _operator(self, matrix: Csr, count: int) -> SparseOperator:
        settings, dtype = self.settings, np.dtype(self.settings.dtype)
        blocks = solve_memory(matrix.size, count, settings.solver, dtype)
        require_memory(matrix.backend, blocks + _BYTES_AN_ENTRY * matrix.entries)
        weights = node_weights(matrix, settings.method, settings.regularization or 0.0)
        return modularity_operator(matrix, weights, dtype)

    def _solve(
        self, operator: SparseOperator, count: int, structure: Structure, rough: bool, **known: Any
    ) -> Eigenpairs:
        settings = self.settings
        assert settings.tol is not None
        pairs = solve(
            operator,
            count,
            _ENDS[structure.sign],
            solver=settings.solver,
            tol=max(settings.tol, _ROUGH * rough),
            rng=self.rng(Step.SOLVE),
            max_products=settings.max_products,
            note=self.phases.note,
            **known,
        )
        if not pairs.converged:
            warnings.warn(pairs.shortfall(), ConvergenceWarning, stacklevel=callers_depth())
        return pairs

    def embed(self, pairs: Eigenpairs, structure: Structure) -> tuple[Array, Array]:
        """Each node's point, and its weight in k-means."""
        settings, matrix = self.settings, self.solved_matrix
        weights = node_weights(matrix, settings.method, settings.regularization or 0.0)
        pairs = pairs.leading(settings.dimensions or len(pairs.values))
        weights = weights / matrix.total
        return embed(matrix.backend, weights, pairs, settings.method, structure.sign), weights

    def kmeans(
        self, pairs: Eigenpairs, structure: Structure = Structure.COMMUNITY, free: bool = False
    ) -> tuple[Labels, Solution]:
        """One cluster more than there are pairs. Unless k is `free`, none is lost."""
        backend, k = self.matrix.backend, len(pairs.values) + 1
        with self.phases.phase("k-means"):
            if k == 1:
                labels = Labels(backend.xp.zeros(self.matrix.size, np.int32), 1)
                return labels, Solution(pairs, pairs.vectors, 0.0)
            points, weights = self.embed(pairs, structure)
            most = MAX_ITERATIONS if pairs.tol == self.settings.tol else _ROUGH_ITERATIONS
            fit = kmeans(backend, points, weights, k, self.rng(Step.KMEANS), max_iter=most)
            labels = Labels(fit.labels, k)
            if structure.sign > 0:
                labels = Labels(*gather_components(self.matrix, fit.labels, k, free))
        return labels, Solution(pairs, points, fit.inertia)

    def score(self, labels: Labels, matrix: Csr | None = None) -> Scores:
        """`matrix` is for labels that the nodes with no edge have too."""
        matrix, described = matrix or self.matrix, self.described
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
            by_size=self.settings.method is Method.BALANCED,
        )
