"""What the public calls return."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.choices import Basis, Method, Structure
from gpumod.errors import require_extra
from gpumod.graph import Graph
from gpumod.hierarchy import Hierarchy
from gpumod.memory import frees_on_shortage
from gpumod.padding import pad_rows
from gpumod.partition.confidence import confidence
from gpumod.partition.scores import Scores
from gpumod.pipeline.answer import Answer, Earlier, Labels, Solution
from gpumod.pipeline.nesting import nest
from gpumod.pipeline.run import Run, open_run
from gpumod.settings import Settings
from gpumod.spectral.verdict import Verdict
from gpumod.turnover import Turnover

if TYPE_CHECKING:
    import pandas

# A cluster is just a small component if no edge leaves it, and it has under this share of the
# largest cluster's nodes.
_SMALL_COMPONENT = 0.2

_BASES = {
    Basis.RESOLUTION: "the resolution given",
    Basis.MAX_K: "max_k; the graph has more",
    Basis.GAP: "a clear gap",
    Basis.DESCRIPTION: "the shortest description",
    Basis.MODULARITY: "modularity, as one good cut of many",
    Basis.COUNT: "the eigenvalues outside the noise",
}


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Both ends of a modularity matrix's spectrum, the most extreme first, with ΣW = 1."""

    positive: np.ndarray
    negative: np.ndarray
    positive_residuals: np.ndarray = field(repr=False)
    negative_residuals: np.ndarray = field(repr=False)
    positive_vectors: Array = field(repr=False)  # unit columns, one row a node
    negative_vectors: Array = field(repr=False)
    converged: bool


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A partition with its evidence. docs/api.md describes its public fields."""

    graph: Graph
    labels: Array  # each node's cluster; −1 if it has no edge
    clusters: np.ndarray  # their ids, the largest first: 0..k − 1 unless there was an `init`
    structure: Structure
    basis: Basis
    verdict: Verdict | None  # None unless the graph alone decided k
    changes: Turnover | None  # since `init`
    unused_id: int  # above every id so far, those of ended clusters too

    scores: Scores
    unrefined: Scores  # of the start that refinement took
    objective: str | None  # the score that refinement raised, or lowered for anticommunities
    bound: float | None
    k_variance: float

    eigenvalues: np.ndarray
    residuals: np.ndarray
    converged: bool
    gap: float | None
    products: int
    contracted: bool  # the eigenpairs are those of the graph whose nodes are the clusters
    points: Array  # of `embedding`: one for each node with an edge or, if contracted, each cluster

    settings: dict[str, Any]  # `cluster(graph, **settings)` repeats the run, given the same `init`
    timings: dict[str, float]

    @classmethod
    def of(cls, run: Run, answer: Answer, k: int | None, earlier: Earlier | None = None) -> Result:
        """Score an answer on the user's own weights, and number its clusters."""
        found, solution, structure = answer.refined, answer.solution, answer.structure
        pairs, backend = solution.pairs, run.matrix.backend
        with run.phases.phase("score"):
            scores = unrefined = run.score(found.labels)
            objective = found.objective
            if objective and found.start.values is not found.labels.values:
                unrefined = run.score(found.start)
                gain = getattr(scores, objective) - getattr(unrefined, objective)
                if structure.sign * gain < 0:  # moves weigh capped weights, and more than a score
                    unrefined, objective = scores, None
            order = np.argsort(-scores.sizes, kind="stable")
            ids = order.argsort() if answer.ids is None else answer.ids
            labels = backend.asarray(ids, np.int32)[backend.asarray(found.labels.values)]
            changes = Turnover.between(earlier, CPU.asarray(labels)) if earlier else None
            labels = pad_rows(run.graph, labels, -1)
        is_bounded = structure.sign and run.settings.method is not Method.REGULARIZED
        return cls(
            graph=run.graph,
            labels=labels,
            clusters=ids[order],
            structure=structure,
            basis=answer.basis,
            verdict=answer.verdict,
            changes=changes,
            unused_id=int(max(ids.max() + 1, earlier.unused_id if earlier else 0)),
            scores=scores.reordered(order),
            unrefined=unrefined.reordered(np.argsort(-unrefined.sizes, kind="stable")),
            objective=objective,
            bound=pairs.bound(structure.sign) if is_bounded else None,
            k_variance=solution.k_variance,
            eigenvalues=pairs.values,
            residuals=pairs.residuals,
            converged=pairs.converged,
            gap=pairs.gap if len(pairs.values) and not solution.contracted else None,
            products=pairs.products,
            contracted=solution.contracted,
            points=solution.points[order] if solution.contracted else solution.points,
            settings={"k": k, **_settled(run.settings, solution, structure, k).as_keywords()},
            timings=dict(run.phases.timings),
        )

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def nodes(self) -> Array:
        return self.graph.nodes

    @property
    def sides(self) -> np.ndarray | None:
        return self.graph.sides

    @property
    def ids(self) -> Array:
        return self.graph.ids

    @property
    def device(self) -> str:
        return self.graph.device

    @property
    def modularity(self) -> float:
        return self.scores.modularity

    @property
    def balanced_modularity(self) -> float:
        return self.scores.balanced_modularity

    @property
    def normalized_modularity(self) -> float:
        return self.scores.normalized_modularity

    @property
    def sizes(self) -> np.ndarray:
        return self.scores.sizes

    @property
    def volumes(self) -> np.ndarray:
        return self.scores.volumes

    @property
    def conductances(self) -> np.ndarray:
        return self.scores.conductances

    @property
    def consistent(self) -> bool:
        return self.scores.consistent

    @property
    def small_components(self) -> int:
        """How many of the clusters are just small components."""
        whole = self.conductances < 1e-12
        return int((whole & (self.sizes < _SMALL_COMPONENT * self.sizes[0])).sum())

    @cached_property
    def disconnected(self) -> int:
        """How many of the clusters are in pieces."""
        ranks, matrix = self.ranks[self.ranks >= 0], self.graph.linked
        with matrix.backend.active():
            roots = CPU.asarray(matrix.backend.components(matrix, matrix.backend.asarray(ranks)))
        return int((np.bincount(ranks[roots == np.arange(len(roots))]) > 1).sum())

    @cached_property
    def ranks(self) -> np.ndarray:
        """On the host, the place of each node's cluster in `clusters` and `sizes`; else −1."""
        labels, order = CPU.asarray(self.labels), self.clusters.argsort()
        if self.changes is None:
            return labels
        places = order[self.clusters[order].searchsorted(labels)]
        return np.where(labels < 0, -1, places).astype(np.int32)

    @cached_property
    def embedding(self) -> Array:
        """The nodes' spectral coordinates, one row each; zeros for a node with no edge."""
        rows = self.points[self.ranks[self.ranks >= 0]] if self.contracted else self.points
        return pad_rows(self.graph, rows, 0)

    @cached_property
    @frees_on_shortage
    def hierarchy(self) -> Hierarchy:
        """Coarser and finer clusters that nest with these, at no new solve."""
        with self._reopened() as run:
            nesting = nest(run.search, Labels(self.ranks[self.ranks >= 0], self.k), self.structure)
        return Hierarchy(self.graph, nesting, self.labels, self.k)

    @cached_property
    @frees_on_shortage
    def confidence(self) -> Array:
        """How sure each node's label is, given the others', from 0 to 1; 0 if it has no edge."""
        with self._reopened() as run:
            sure = confidence(run.evidence, self.ranks[self.ranks >= 0], self.k)
        return pad_rows(self.graph, sure, 0)

    def _reopened(self) -> AbstractContextManager[Run]:
        return open_run(self.graph, Settings(device=self.device, seed=self.settings["seed"]))

    def communities(self) -> list[set[Any]]:
        """The clusters as sets of node ids, then each node with no edge as a set of its own."""
        ranks, nodes = self.ranks, CPU.asarray(self.nodes)
        clustered = nodes[np.argsort(ranks, kind="stable")][(ranks < 0).sum() :]
        clusters = [set(part.tolist()) for part in np.split(clustered, np.cumsum(self.sizes)[:-1])]
        return clusters + [{node} for node in nodes[ranks < 0].tolist()]

    def to_frame(self) -> pandas.DataFrame:
        """A pandas table with the columns `node` and `cluster`; if bipartite, `side` and `id`."""
        columns = {"node": CPU.asarray(self.nodes), "cluster": CPU.asarray(self.labels)}
        if self.graph.bipartite:
            columns |= {"side": self.sides, "id": self.ids}
        return require_extra("pandas", "pandas").DataFrame(columns)

    def summary(self) -> dict[str, Any]:
        """Everything but what has a row for each node, ready for JSON."""
        changes = self.graph.changes
        return {
            "nodes": self.graph.n_nodes,
            "edges": self.graph.n_edges,
            "bipartite": self.graph.bipartite,
            "isolated_nodes": self._isolated,
            "k": self.k,
            "structure": self.structure.value,
            "basis": self.basis.value,
            "small_components": self.small_components,
            "disconnected": self.disconnected,
            **self.scores.totals(),
            "converged": self.converged,
            "device": self.device,
            "objective": self.objective,
            "unrefined": self.unrefined.totals(),
            "bound": self.bound,
            "k_variance": self.k_variance,
            "clusters": self.clusters.tolist(),
            "sizes": self.sizes.tolist(),
            "volumes": self.volumes.tolist(),
            "conductances": self.conductances.tolist(),
            "contracted": self.contracted,
            "eigenvalues": self.eigenvalues.tolist(),
            "residuals": self.residuals.tolist(),
            "gap": self.gap,
            "products": self.products,
            "verdict": self.verdict and self.verdict.summary(),
            "changes": self.changes and self.changes.summary(),
            "input": asdict(changes) | {"notes": list(changes.notes)},
            "settings": dict(self.settings),
            "timings": dict(self.timings),
        }

    @property
    def _isolated(self) -> int:
        return self.graph.n_nodes - int(self.sizes.sum())

    def __repr__(self) -> str:
        graph, settings = self.graph, self.settings
        rows = {"input": "; ".join(graph.changes.describe())}
        if self.verdict:
            rows["verdict"] = f"{self.verdict.structure}. {self.verdict.reason}"
        rows["k chosen by"] = _BASES.get(self.basis, "")
        rows["changes"] = str(self.changes or "")
        rows["sizes"] = ", ".join(f"{size:,}" for size in self.sizes[:8]) + ", …" * (self.k > 8)
        if small := self.small_components:
            what = "is just a small component" if small == 1 else "are just small components"
            rows["sizes"] += f"; {small:,} {what}"
        if self.structure.sign > 0 and self.disconnected:
            rows["sizes"] += f"; {self.disconnected:,} in pieces"
        if self._isolated:
            rows["sizes"] += f"; {self._isolated:,} with no edge, labelled -1"
        rows["modularity"] = f"{self.modularity:z.4f}"
        if self.objective:
            before, after = (getattr(s, self.objective) for s in (self.unrefined, self.scores))
            form = ",.0f" if abs(after) >= 1000 else ".4g"
            score = self.objective.replace("_", " ")
            rows["refined"] = f"{score} {before:{form}} to {after:{form}}"
        if len(self.residuals):
            state = "converged" if self.converged else "NOT CONVERGED"
            solver = "on the contracted graph" if self.contracted else settings["solver"]
            worst = self.residuals.max()
            rows["solve"] = f"{settings['method']}, {solver}, {state}, residual {worst:.1e}"
        rows["time"] = f"{sum(self.timings.values()):.3g} s on {self.device}"
        title = (
            f"{self.k:,} cluster{'s' * (self.k != 1)} of {graph.n_nodes:,} nodes "
            f"and {graph.n_edges:,} edge{'s' * (graph.n_edges != 1)}"
        )
        return "\n".join([title, *(f"  {name:<11} {text}" for name, text in rows.items() if text)])


def _settled(
    settings: Settings, solution: Solution, structure: Structure, k: int | None
) -> Settings:
    """The settings, with those that the run resolved. With no k it may make several solves."""
    if k is None:
        return settings if settings.is_default else replace(settings, solver=solution.pairs.solver)
    settings = replace(settings, structure=structure)
    if solution.contracted:
        return settings
    return replace(
        settings, solver=solution.pairs.solver, dimensions=solution.points.shape[1] or None
    )
