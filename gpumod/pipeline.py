"""The steps of one run on one graph, each a timed phase. `gpumod.clustering` puts them in order."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpumod.backend import Array, Csr, select_backend
from gpumod.errors import ConvergenceWarning
from gpumod.graph import Graph
from gpumod.io import as_graph
from gpumod.memory import memory_guard, require_memory
from gpumod.partition.components import gather_components
from gpumod.partition.kmeans import kmeans
from gpumod.partition.recipe import Refined, Refiner, node_penalty
from gpumod.partition.scores import Scores, score_partition
from gpumod.progress import Listener, Phases, listening
from gpumod.randomness import Rng
from gpumod.result import Result, spread_rows
from gpumod.settings import Settings
from gpumod.spectral.diagnosis import CLEAR_GAP, find_verdict
from gpumod.spectral.embedding import directions, representatives
from gpumod.spectral.operator import modularity_operator, node_weights
from gpumod.spectral.solve import Eigenpairs, solve, solve_memory
from gpumod.spectral.verdict import Verdict

# Which end of the spectrum each structure is found at, and the sign of its eigenvalues.
_ENDS = {"anticommunity": ("negative", -1.0), "blocks": ("both", 0.0)}
_POSITIVE = ("positive", 1.0)

# Bytes that a run holds for each entry of the matrix, besides the graph: the operator's values
# while solving, and as much again in passing.
_BYTES_AN_ENTRY = 12

# Without a clear gap the count may be low, so a second partition starts from this many times the
# clusters. Its further eigenvectors lie at the edge of the noise, and are not worth converging.
_OVERSHOOT = 2
_ROUGH_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class Start:
    """What k-means makes of the embedding."""

    labels: Array
    k: int
    embedding: Array
    k_variance: float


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
        phases.wait = backend.synchronize
        with memory_guard(backend, 0 if backend.name == graph.device else graph.adjacency.nbytes):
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
    def node_weights(self) -> Array:
        return node_weights(self.matrix, self.settings.method, self.settings.regularization or 0.0)

    def rng(self, step: int) -> Rng:
        """Each step has numbers of its own, so that none depends on how many another took."""
        return Rng(self.matrix.backend, self.settings.seed, step)

    def diagnose(self) -> Verdict:
        with self.phases.phase("diagnose"):
            side, max_k = self.settings.structure, min(self.settings.max_k, self.matrix.size)
            return find_verdict(self.matrix, max_k, self.rng(0), self.phases.note, side)

    def solve(self, count: int, structure: str) -> Eigenpairs:
        assert self.settings.tol is not None
        with self.phases.phase("solve"):
            pairs = self._eigenpairs(count, structure, self.settings.tol)
        if not pairs.converged:
            warnings.warn(pairs.shortfall(), ConvergenceWarning, stacklevel=3)
        return pairs

    def _eigenpairs(self, count: int, structure: str, tol: float) -> Eigenpairs:
        settings, matrix = self.settings, self.matrix
        dtype, (end, _) = np.dtype(settings.dtype), _ENDS.get(structure, _POSITIVE)
        blocks = solve_memory(matrix.size, count, settings.solver, dtype)
        require_memory(matrix.backend, blocks + _BYTES_AN_ENTRY * matrix.entries)
        return solve(
            modularity_operator(matrix, self.node_weights, dtype),
            count,
            end,
            solver=settings.solver,
            tol=tol,
            rng=self.rng(1),
            max_products=settings.max_products,
            note=self.phases.note,
        )

    def kmeans(
        self, pairs: Eigenpairs, k: int, structure: str, free: bool, unscaled: bool = False
    ) -> Start:
        matrix, method = self.matrix, self.settings.method
        _, sign = _ENDS.get(structure, _POSITIVE)
        pairs = pairs.leading(self.settings.dimensions or k - 1)
        points, weights = representatives(matrix, self.node_weights, pairs, method, sign)
        if method == "regularized" and not unscaled:
            points = directions(matrix, points)
        fit = kmeans(matrix.backend, points, weights, k, self.rng(2))
        labels, k = gather_components(matrix, fit.labels, k, free) if sign > 0 else (fit.labels, k)
        return Start(labels, k, points, fit.inertia)

    def refine(
        self, start: Start, pairs: Eigenpairs, structure: str, verdict: Verdict | None
    ) -> Refined:
        """Improve k-means' labels. After a verdict, the default method may change their number."""
        settings, (_, sign) = self.settings, _ENDS.get(structure, _POSITIVE)
        refiner = Refiner(self.matrix, (start.labels, start.k), self._penalty, self.rng(3))
        if settings.method != "regularized":
            return refiner.by_method(settings.method, sign)
        if sign < 0:
            return refiner.anticommunities(pairs.gap)
        k, free = len(pairs.values) + 1, verdict is not None

        def restart(pairs: Eigenpairs, k: int, unscaled: bool) -> tuple[Array, int]:
            found = self.kmeans(pairs, k, structure, free, unscaled)
            return found.labels, found.k

        best = refiner.communities(pairs.gap, lambda: restart(pairs, k, unscaled=True), free)
        more = min(_OVERSHOOT * k, settings.max_k, self.matrix.size)
        if verdict is None or verdict.saturated or pairs.gap > CLEAR_GAP or more == k:
            return best
        rough = self._eigenpairs(more - 1, structure, _ROUGH_TOLERANCE)
        return refiner.recounted(best, restart(rough, more, unscaled=False))

    def score(self, labels: Array, k: int) -> Scores:
        return score_partition(
            self.matrix,
            labels,
            k,
            weight_unit=self.graph.weight_unit,
            tau=self._penalty,
            by_size=self.settings.method == "balanced",
        )

    @property
    def _penalty(self) -> float:
        return node_penalty(self.matrix, self.settings.regularization)

    def partition(
        self, pairs: Eigenpairs, k: int, structure: str, verdict: Verdict | None
    ) -> Result:
        """From k − 1 eigenpairs to a result: embed, k-means, refine, score."""
        backend, phase = self.matrix.backend, self.phases.phase
        with phase("k-means"):
            if k > 1:
                start = self.kmeans(pairs, k, structure, free=verdict is not None)
            else:
                start = Start(backend.xp.zeros(self.matrix.size, np.int32), 1, pairs.vectors, 0.0)
        refined = None
        if self.settings.refine and start.k > 1:
            with phase("refine"):
                refined = self.refine(start, pairs, structure, verdict)
        with phase("score"):
            labels, scores = start.labels, self.score(start.labels, start.k)
            unrefined = scores.reordered(np.argsort(-scores.sizes, kind="stable"))
            if refined:
                # Moves weigh rounded weights. The user's own have the last word.
                after, name = (
                    self.score(backend.asarray(refined.labels), refined.k),
                    refined.objective.name,
                )
                if refined.objective.sign * (getattr(after, name) - getattr(scores, name)) >= 0:
                    labels, scores = backend.asarray(refined.labels), after
            order = np.argsort(-scores.sizes, kind="stable")
            labels = spread_rows(self.graph, backend.asarray(order.argsort(), np.int32)[labels], -1)

        settings = replace(self.settings, solver=pairs.solver)
        if not verdict:
            dimensions = start.embedding.shape[1] or None
            settings = replace(settings, structure=structure, dimensions=dimensions)
        _, sign = _ENDS.get(structure, _POSITIVE)
        return Result(
            graph=self.graph,
            labels=labels,
            k=len(order),
            structure=structure,
            verdict=verdict,
            scores=scores.reordered(order),
            unrefined=unrefined,
            objective=refined.objective.name if refined else None,
            bound=pairs.bound(sign) if sign and settings.method != "regularized" else None,
            k_variance=start.k_variance,
            eigenvalues=pairs.values,
            residuals=pairs.residuals,
            converged=pairs.converged,
            gap=pairs.gap if k > 1 else None,
            products=pairs.products,
            linked_embedding=start.embedding,
            settings={"k": None if verdict else k, **asdict(settings)},
            timings=dict(self.phases.timings),
        )
