"""What `cluster` returns."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.errors import require_extra
from gpumod.graph import Graph
from gpumod.partition.scores import Scores
from gpumod.spectral.verdict import Verdict

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A partition with its evidence. docs/api.md describes each field."""

    graph: Graph
    labels: Array  # one a node; clusters are 0..k − 1, largest first, and −1 has no edge
    k: int
    structure: str
    verdict: Verdict | None  # None when k was given

    scores: Scores
    unrefined: Scores  # of k-means' labels
    objective: str | None  # the score that refinement raised, or lowered for anticommunities
    bound: float | None
    k_variance: float

    eigenvalues: np.ndarray
    residuals: np.ndarray
    converged: bool
    gap: float | None
    products: int
    linked_embedding: Array  # the rows of `embedding` that have an edge, where they were computed

    settings: dict[str, Any]  # `cluster(graph, **settings)` repeats the run
    timings: dict[str, float]

    @property
    def nodes(self) -> Array:
        return self.graph.nodes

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

    @cached_property
    def embedding(self) -> Array:
        """The points that k-means clustered, one row a node; zeros for a node with no edge."""
        return spread_rows(self.graph, self.linked_embedding, 0)

    def communities(self) -> list[set[Any]]:
        """The clusters as sets of node ids, then each node with no edge as a set of its own."""
        labels, nodes = CPU.asarray(self.labels), CPU.asarray(self.nodes)
        clustered = nodes[np.argsort(labels, kind="stable")][(labels < 0).sum() :]
        clusters = [set(part.tolist()) for part in np.split(clustered, np.cumsum(self.sizes)[:-1])]
        return clusters + [{node} for node in nodes[labels < 0].tolist()]

    def to_frame(self) -> pandas.DataFrame:
        """A pandas table with the columns `node` and `cluster`."""
        columns = {"node": CPU.asarray(self.nodes), "cluster": CPU.asarray(self.labels)}
        return require_extra("pandas", "pandas").DataFrame(columns)

    def summary(self) -> dict[str, Any]:
        """Everything but the labels and the embedding, ready for JSON."""
        changes = self.graph.changes
        return {
            "nodes": self.graph.n_nodes,
            "edges": self.graph.n_edges,
            "isolated_nodes": self._isolated,
            "k": self.k,
            "structure": self.structure,
            **self.scores.totals(),
            "converged": self.converged,
            "device": self.device,
            "objective": self.objective,
            "unrefined": self.unrefined.totals(),
            "bound": self.bound,
            "k_variance": self.k_variance,
            "sizes": self.sizes.tolist(),
            "volumes": self.volumes.tolist(),
            "conductances": self.conductances.tolist(),
            "eigenvalues": self.eigenvalues.tolist(),
            "residuals": self.residuals.tolist(),
            "gap": self.gap,
            "products": self.products,
            "verdict": self.verdict and self.verdict.summary(),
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
        rows["sizes"] = ", ".join(f"{size:,}" for size in self.sizes[:8]) + ", …" * (self.k > 8)
        if self._isolated:
            rows["sizes"] += f"; {self._isolated:,} with no edge, labelled -1"
        rows["modularity"] = f"{self.modularity:z.4f}"
        if self.objective:
            before, after = (getattr(s, self.objective) for s in (self.unrefined, self.scores))
            rows["refined"] = f"{self.objective.replace('_', ' ')} {before:.4g} to {after:.4g}"
        if len(self.residuals):
            state = "converged" if self.converged else "NOT CONVERGED"
            rows["solve"] = (
                f"{settings['method']}, {settings['solver']}, {state}, "
                f"residual {self.residuals.max():.1e}"
            )
        rows["time"] = f"{sum(self.timings.values()):.3g} s on {self.device}"
        title = (
            f"{self.k:,} cluster{'s' * (self.k != 1)} of {graph.n_nodes:,} nodes "
            f"and {graph.n_edges:,} edge{'s' * (graph.n_edges != 1)}"
        )
        return "\n".join([title, *(f"  {name:<11} {text}" for name, text in rows.items() if text)])


def spread_rows(graph: Graph, rows: Array, fill: int) -> Array:
    """Rows of the nodes that have an edge as rows of all nodes, where the user's arrays are."""
    backend = graph.backend
    with backend.active():
        if len(rows) < graph.n_nodes:
            linked, rows = rows, backend.xp.full((graph.n_nodes, *rows.shape[1:]), fill, rows.dtype)
            rows[graph.adjacency.counts > 0] = linked
        with graph.home.active():
            return graph.home.asarray(rows)
