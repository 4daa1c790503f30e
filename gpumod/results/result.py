"""What `cluster` returns."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.backend.memory import frees_on_shortage
from gpumod.choices import Basis, Method, Structure
from gpumod.errors import check_integer
from gpumod.partition.confidence import confidence
from gpumod.partition.scores import Scores
from gpumod.pipeline.answer import Answer, Labels, Plan, Solution
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import Run, open_run
from gpumod.pipeline.trail import Candidate
from gpumod.pipeline.warm import WarmStart
from gpumod.results.clusters import Clusters
from gpumod.results.hierarchy import Hierarchy
from gpumod.results.nesting import nest
from gpumod.results.notebook import as_html
from gpumod.results.padding import pad_rows
from gpumod.results.reruns import reruns
from gpumod.results.solution import solution_for
from gpumod.results.stability import Stability
from gpumod.results.summary import summary
from gpumod.results.turnover import Turnover, kind_of
from gpumod.results.wording import assumption, describe
from gpumod.runtime.progress import Listener
from gpumod.settings import Settings
from gpumod.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Needed:
    """The evidence that the labels rest on, and so is at hand."""

    kind: Structure  # that was clustered
    verdict: Verdict | None
    solution: Solution | None
    converged: bool
    start: Labels | None  # of refinement, unless that is the labels themselves
    objective: str | None
    plans: tuple[Plan, ...]
    is_at_gap: bool  # whether a given k is known to lie at a gap in the spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Result(Clusters):
    """A partition with its evidence.

    The verdict, the eigenpairs, `embedding`, `confidence` and `hierarchy` are computed when they
    are first read, unless the labels needed them. `print` reads the verdict, `summary` reads that
    and the eigenpairs, and `repr` reads neither. docs/method.md says how to read the evidence.

    Attributes:
        labels: Each node's cluster, numbered from 0 with the largest first; −1 if it has no edge.
            It is a CuPy array if the input was. After `init` or `from_labels` the ids are kept.
        nodes: Each node's id.
        sides, ids: In a bipartite graph, each node's side and its id as written.
        k: The number of clusters.
        basis: What decided k: "given", "resolution", "density", "max_k", "bounds", "init",
            "labels", or a step of the default ("modularity", "description", "count", "gap" or
            "components").
        trail: Each `Candidate` that the run weighed.
        clusters, sizes, volumes, conductances: Each cluster's id and figures, the largest first.
        modularity, balanced_modularity, normalized_modularity: Q, Q_B and Q_N.
        edge_cut: The weight of the edges between clusters, each counted once.
        scores: These and more, as `Scores`.
        balance: With parts of equal size, each part's weight in `loads`, and the `cap` on it.
        changes: After `init`, the `Turnover` of nodes and clusters.
        unused_id: Above every id so far, those of ended clusters too. Save it with the labels.
        names: The id of each label that `from_labels` was given as a name.
        eigenvalues, residuals: Those of the k − 1 eigenpairs.
        converged, products: Whether their solve converged, and its count of block products.
        gap: The share by which the next eigenvalue is below the last of those.
        k_variance: The inertia of k-means.
        consistent, bound: Bolla's condition, and her bound on the score of any k clusters.
        settings: `cluster(graph, **settings)` repeats the run, given the same `init` and
            `node_weights`.
        graph, device, timings: The graph, where it ran, and the seconds in each phase.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> result = gpumod.cluster(nx.ring_of_cliques(6, 8))
        >>> result.k, result.sizes.tolist(), round(result.modularity, 3)
        (6, [8, 8, 8, 8, 8, 8], 0.799)
    """

    basis: Basis
    trail: tuple[Candidate, ...]
    changes: Turnover | None
    unused_id: int

    bound: float | None

    settings: dict[str, Any]
    timings: dict[str, float]
    needed: Needed

    @classmethod
    def of(
        cls,
        run: Run,
        answer: Answer,
        k: int | None,
        warm: WarmStart | None = None,
        ids: np.ndarray | None = None,
    ) -> Result:
        """Score an answer on the user's own weights. Its clusters get `ids`, or go by size."""
        backend, solution, kind = run.matrix.backend, answer.solution, answer.problem.kind
        with run.phases.phase("score"):
            scores = run.score(answer.labels)
            order = np.argsort(-scores.sizes, kind="stable")
            if ids is None:
                ids = warm.ids if warm else order.argsort()
            labels = backend.asarray(ids, np.int32)[backend.asarray(answer.labels.values)]
            changes = Turnover.of(warm, CPU.asarray(labels), scores.modularity) if warm else None
            labels = pad_rows(run.graph, labels, -1)
        # No score holds Q at another resolution.
        is_scored = answer.start and run.settings.resolution in (None, 1)
        objective = answer.problem.goal.value if is_scored else None
        is_moved = answer.start and answer.start.values is not answer.labels.values
        start, plans = (
            answer.start if is_moved else None,
            answer.plans or (Plan(None, answer.problem),),
        )
        verdict = None if run.settings.is_bounded else answer.verdict  # which sought only one end
        is_bounded = kind.sign and run.settings.method is not Method.REGULARIZED
        result = cls(
            graph=run.graph,
            labels=labels,
            clusters=ids[order],
            basis=answer.basis,
            trail=answer.trail,
            changes=changes,
            unused_id=int(max(ids.max() + 1, warm.earlier.unused_id if warm else 0)),
            scores=scores.reordered(order),
            bound=solution.pairs.bound(kind.sign) if solution and is_bounded else None,
            settings={"k": k, **_settled(run.settings, answer, k).as_keywords()},
            timings=dict(run.phases.timings),
            needed=Needed(
                kind, verdict, solution, answer.converged, start, objective, plans, answer.is_at_gap
            ),
            balance=answer.balance and replace(answer.balance, loads=answer.balance.loads[order]),
        )
        return result._detached()

    def _detached(self) -> Result:
        """Itself, with what `print` and `summary` need from Dask's workers, which may then go."""
        if not self.spectrum_consulted:
            self.disconnected, self.unrefined  # noqa: B018 (each is kept from its first use)
        return self

    # The evidence. Each piece that the labels did not need is computed on first use, in a run of
    # its own, so the order of reading never matters.

    @cached_property
    @frees_on_shortage
    def verdict(self) -> Verdict | None:
        """None if k, a resolution or a density was given, or if the spectrum was not consulted."""
        if any(self.settings[name] is not None for name in ("k", "resolution", "density")):
            return None
        if self.needed.verdict or not self.spectrum_consulted:
            return self.needed.verdict
        with self._reopened() as run:
            return run.diagnose().verdict

    @property
    def spectrum_consulted(self) -> bool:
        """False on Dask, where there is no verdict and no eigenpair."""
        return self.graph.backend.is_whole

    @property
    def structure(self) -> Structure:
        """The verdict's, or else the one that was looked for."""
        if self.needed.kind is not Structure.COMMUNITY or not self.verdict:
            return self.needed.kind
        found = self.verdict.structure
        return Structure.MIXED if found is Structure.ANTICOMMUNITY else found

    @property
    def kind(self) -> Structure:
        """What the clusters are, which takes no verdict: `random` if they are just components."""
        return kind_of(self.needed.kind, self.cold_basis, self.modularity)

    @property
    def cold_basis(self) -> Basis:
        """What decided the number of clusters, even after `init`."""
        return self.changes.cold_basis if self.changes else self.basis

    @property
    def unrefined(self) -> Scores:
        """The scores of the start that refinement took."""
        return self._refinement[0]

    @property
    def objective(self) -> str | None:
        """The score that refinement raised, or lowered for anticommunities."""
        return self._refinement[1]

    @cached_property
    @frees_on_shortage
    def _refinement(self) -> tuple[Scores, str | None]:
        start, objective = self.needed.start, self.needed.objective
        if not (start and objective):
            return self.scores, objective
        with self._reopened() as run:
            before = run.score(start)
        gain = getattr(self.scores, objective) - getattr(before, objective)
        if self.needed.kind.sign * gain < 0:  # moves weigh capped weights, and more than a score
            return self.scores, None
        return before.reordered(np.argsort(-before.sizes, kind="stable")), objective

    @cached_property
    @frees_on_shortage
    def _solution(self) -> Solution:
        if self.needed.solution:
            return self.needed.solution
        basis = Basis.GAP if self.needed.is_at_gap else self.cold_basis
        with self._reopened(whole="the spectrum, for eigenvalues or an embedding,") as run:
            return solution_for(run, self._linked_labels, self.needed.kind, basis)

    @property
    def eigenvalues(self) -> np.ndarray:
        return self._solution.pairs.values

    @property
    def residuals(self) -> np.ndarray:
        return self._solution.pairs.residuals

    @property
    def converged(self) -> bool:
        if not self.spectrum_consulted:
            return True
        return self.needed.converged and self._solution.pairs.converged

    @property
    def gap(self) -> float | None:
        return self._solution.pairs.gap if len(self.eigenvalues) and not self.contracted else None

    @property
    def products(self) -> int:
        return self._solution.pairs.products

    @property
    def k_variance(self) -> float:
        return self._solution.k_variance

    @property
    def contracted(self) -> bool:
        """Whether the eigenpairs are those of the graph whose nodes are the clusters."""
        return self._solution.contracted

    @property
    def points(self) -> Array:
        """Of `embedding`: one for each node with an edge or, if contracted, for each cluster."""
        return self._solution.points

    @cached_property
    def embedding(self) -> Array:
        """The nodes' spectral coordinates, one row each; zeros for a node with no edge."""
        rows = self.points[self._linked_labels.values] if self.contracted else self.points
        return pad_rows(self.graph, rows, 0)

    @cached_property
    @frees_on_shortage
    def hierarchy(self) -> Hierarchy:
        """Coarser and finer clusters that nest with these, at no new solve."""
        with self._reopened(whole="hierarchy") as run:
            nesting = nest(
                run,
                self._linked_labels,
                self.needed.plans[0].problem,
                self.kind is Structure.COMMUNITY,
            )
        return Hierarchy(self.graph, nesting, self.labels, self.k)

    @cached_property
    @frees_on_shortage
    def confidence(self) -> Array:
        """How sure each node's label is, given the others', from 0 to 1; 0 if it has no edge."""
        with self._reopened(whole="confidence") as run:
            sure = confidence(run.weigh(Weights.COUNTS), *self._linked_labels)
        return pad_rows(self.graph, sure, 0)

    @frees_on_shortage
    def stability(self, runs: int = 8, *, progress: bool | Listener = False) -> Stability:
        """How well each cluster and node holds when the graph is thinned and clustered again.

        Each of the `runs` drops a tenth of the edges, takes another seed, and costs one clustering.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> result = gpumod.cluster(nx.ring_of_cliques(6, 8))
            >>> result.stability(runs=2).mean
            1.0
        """
        runs = check_integer("runs", runs, 1)
        with self._reopened(progress, "stability") as run, run.phases.phase("stability"):
            others = reruns(run, self.needed.plans, runs)
            if self.holds_isolated and not self.balance:
                others = (_with_isolated_apart(self.ranks, labels) for labels in others)
            own = Labels(self._places[self._places >= 0], self.k)
            found = Stability.of(self.graph, own, others)
        return replace(found, assumption=assumption(self))

    def _reopened(
        self, progress: bool | Listener = False, whole: str | None = None
    ) -> AbstractContextManager[Run]:
        options = {name: value for name, value in self.settings.items() if name != "k"}
        return open_run(self.graph, Settings.of(**options), progress, whole)

    def summary(self, stability: Stability | None = None) -> dict[str, Any]:
        """Everything but what has a row for each node, ready for JSON. `stability` is added.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> gpumod.cluster(nx.barbell_graph(5, 0)).summary()["sizes"]
            [5, 5]
        """
        return summary(self, stability)

    def __str__(self) -> str:
        return describe(self, self.verdict)

    def __repr__(self) -> str:
        """Without the verdict, unless that is at hand: it can take longer than the clustering."""
        return describe(self, self.needed.verdict or vars(self).get("verdict"))

    def _repr_html_(self) -> str:
        return as_html(self)


def _with_isolated_apart(ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A rerun's labels, in which each node with no edge is a cluster of its own."""
    every = len(labels) + np.arange(len(ranks))
    every[ranks >= 0] = labels
    return every


def _settled(settings: Settings, answer: Answer, k: int | None) -> Settings:
    """The settings, with those that the run resolved. With no k it may make several solves."""
    if k is not None:
        settings = replace(settings, structure=answer.problem.kind)
    if not (solution := answer.solution) or (k is None and settings.is_default):
        return settings
    dimensions = settings.dimensions if k is None else solution.points.shape[1] or None
    return replace(settings, solver=solution.pairs.solver, dimensions=dimensions)
