"""One run on one graph: its settings, its timed phases, and the spectral steps."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpumod.backend import Array, Csr, select_backend
from gpumod.blas import one_blas_thread
from gpumod.choices import Method, Structure
from gpumod.errors import ConvergenceWarning, callers_depth
from gpumod.graph import Graph
from gpumod.io import as_graph
from gpumod.memory import memory_guard, require_memory
from gpumod.partition.components import gather_components
from gpumod.partition.kmeans import kmeans
from gpumod.partition.scores import Scores, score_partition
from gpumod.partition.weights import Evidence, weigh_evidence
from gpumod.pipeline.answer import Labels, Solution
from gpumod.pipeline.search import Search
from gpumod.pipeline.thresholds import CHEAP_WORK, LOWEST_CAP_QUANTILE, NARROW, WEIGHT_CAP
from gpumod.progress import Listener, Phases, listening
from gpumod.randomness import Rng
from gpumod.settings import Settings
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
            yield Run(graph, settings, phases)


@dataclass(frozen=True, eq=False)
class Run:
    graph: Graph
    settings: Settings
    phases: Phases

    @property
    def matrix(self) -> Csr:
        return self.graph.linked

    @cached_property
    def evidence(self) -> Evidence:
        return weigh_evidence(self.matrix, WEIGHT_CAP, LOWEST_CAP_QUANTILE)

    @cached_property
    def search(self) -> Search:
        return Search(
            self.evidence, self.penalty, self.rng(3), self.phases, not self.is_cheap(NARROW)
        )

    @property
    def penalty(self) -> float:
        """What Q_τ charges for a node, in mean degrees: 1 by default.

        In a dense similarity matrix, any would drive the faintest nodes to the largest cluster.
        """
        amount = self.settings.regularization
        return 0.0 if is_dense(self.matrix) else 1.0 if amount is None else amount / REGULARIZATION

    def rng(self, step: int) -> Rng:
        """Each step has numbers of its own, so that none depends on how many another took."""
        return Rng(self.matrix.backend, self.settings.seed, step)

    def is_cheap(self, columns: int) -> bool:
        return self.matrix.entries * columns <= CHEAP_WORK

    def operator(self, matrix: Csr) -> SparseOperator:
        weights = node_weights(matrix, self.settings.method, self.settings.regularization or 0.0)
        return modularity_operator(matrix, weights, np.dtype(self.settings.dtype))

    @property
    def solved_matrix(self) -> Csr:
        """The paper's methods take the weights as they are."""
        return self.evidence.matrix if self.settings.method is Method.REGULARIZED else self.matrix

    def solve(
        self,
        count: int,
        structure: Structure = Structure.COMMUNITY,
        *,
        start: Array | None = None,
        rounds: int | None = None,
        resume: Eigenpairs | None = None,
        matrix: Csr | None = None,
    ) -> Eigenpairs:
        """Eigenpairs of the whole graph. `solve` explains `start`, `rounds` and `resume`."""
        settings = self.settings
        assert settings.tol is not None
        with self.phases.phase("solve"):
            matrix = matrix or self.solved_matrix
            blocks = solve_memory(matrix.size, count, settings.solver, np.dtype(settings.dtype))
            require_memory(matrix.backend, blocks + _BYTES_AN_ENTRY * matrix.entries)
            pairs = solve(
                self.operator(matrix),
                count,
                _ENDS[structure.sign],
                solver=settings.solver,
                tol=settings.tol,
                rng=self.rng(4 if resume else 1),
                max_products=settings.max_products,
                start=None if start is None else start[:, :count].astype(settings.dtype),
                rounds=rounds,
                resume=resume,
                note=self.phases.note,
            )
        if rounds is None and not pairs.converged:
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
            fit = kmeans(backend, points, weights, k, self.rng(2))
            labels = Labels(fit.labels, k)
            if structure.sign > 0:
                labels = Labels(*gather_components(self.matrix, fit.labels, k, free))
        return labels, Solution(pairs, points, fit.inertia)

    def score(self, labels: Labels, matrix: Csr | None = None) -> Scores:
        """`matrix` is for labels that the nodes with no edge have too."""
        matrix, evidence = matrix or self.matrix, self.evidence
        if matrix is not self.matrix:
            capped = (
                matrix if matrix.weights is None else matrix.reweighted(evidence.matrix.weights)
            )
            evidence = Evidence(capped, evidence.edges)
        return score_partition(
            matrix,
            evidence,
            self.matrix.backend.asarray(labels.values, np.int32),
            labels.k,
            weight_unit=self.graph.weight_unit,
            tau=self.penalty * self.matrix.total / self.matrix.size,
            by_size=self.settings.method is Method.BALANCED,
        )
