"""`with_features`: a graph's own edges, and links between nodes whose features are alike."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend import CPU, Array, Csr
from gpumod.backend.memory import frees_on_shortage, require_memory
from gpumod.backend.randomness import Step
from gpumod.choices import Basis, Structure
from gpumod.features import embedding
from gpumod.features.matching import matched
from gpumod.graph import COMBINED, Graph, graph_of
from gpumod.io.arguments import Column
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import bottom_up
from gpumod.pipeline.parts import joined
from gpumod.pipeline.problem import BY_DESCRIPTION, BY_MODULARITY, Weights
from gpumod.pipeline.route import cold_parts
from gpumod.pipeline.run import Run, open_run
from gpumod.points.graph import neighbour_graph
from gpumod.points.recipe import Recipe
from gpumod.runtime.progress import Listener
from gpumod.samples.data import REMEDY, as_data
from gpumod.settings import Settings

_NEIGHBORS = 30
_FEWEST_NEIGHBORS = 5
_CLUSTER_SHARE = 0.6  # of the median node's cluster; with more links, small clusters would join
_RECALL = 0.6  # a link to a node that is nearly as alike serves as well
_EDGE_SHARE = 0.5  # the graph's own edges weigh at most this share of the new links

# Features must say this share as much about the edges as the graph's own clusters do. The links of
# weaker ones, which follow little but noise, would drown those clusters.
_LEAST_SHARE = 0.08

# They must also tell apart this share of the nodes, which a few rare words do not.
_LEAST_REACHED = 0.3

_BYTES_A_NODE = 4 * 4 * 2 * embedding.COMPONENTS  # four blocks in float32


@frees_on_shortage
def with_features(
    graph: Any,
    X: Any,
    *,
    id_column: Column | None = None,
    drop: Column | Sequence[Column] = (),
    device: str = "auto",
    seed: int = 0,
    progress: bool | Listener = False,
) -> Graph:
    """The graph that also links nodes with like features, ready for `cluster`.

    Only those directions of the features count that the edges bear out. If there are none, the
    edges stay as they are. `graph.changes.notes` says which happened.

    Args:
        graph: Anything that `cluster` takes. It is never changed.
        X: A row of features for each node, in any form that `neighbors` takes. Rows are matched by
            id if they have ids, and else they follow the order of the graph's nodes. A row of
            zeros stands for no features.
        id_column, drop: The column of a table that holds the ids, and those to leave out.
        device: "auto", "cpu", "cuda" or "cuda:N". The graph stays there.
        seed: The same seed gives the same graph.
        progress: True to show progress on standard error, or a function of (phase, detail).

    Raises:
        InputError: The graph, X or a setting cannot be used.
        InsufficientMemory: The job does not fit the device.

    Examples:
        >>> import gpumod, numpy as np
        >>> graph, truth = gpumod.datasets.planted_partition(1000, 4, mean_degree=6, mixing=0.6)
        >>> X = np.eye(4)[truth] + np.random.default_rng(0).normal(0, 0.3, (1000, 4))
        >>> gpumod.cluster(gpumod.with_features(graph, X)).k
        4
    """
    with open_run(graph, Settings(device=device, seed=seed), progress, "with_features") as run:
        return _combined(run, X, id_column, drop)


def _combined(run: Run, X: Any, id_column: Column | None, drop: Column | Sequence[Column]) -> Graph:
    backend, seed = run.matrix.backend, run.context.seed
    with run.phases.phase("features"):
        data = as_data(X, id_column, drop, CPU.asarray(run.graph.nodes))
        graph, rows = matched(run.graph, data)
        require_memory(backend, 3 * data.matrix.nbytes + _BYTES_A_NODE * len(rows), REMEDY)
        edges = graph.adjacency.reweighted(run.weigh(Weights.CAPPED).matrix.weights)
        block = embedding.main_directions(data.matrix.to(backend), seed)[backend.asarray(rows)]
        block[backend.asarray(np.flatnonzero(rows < 0))] = 0
        values, vectors = embedding.borne_out(edges, block, run.rng(Step.SOLVE))
        nats, why = _worth(run, block, values, vectors)
        if why:
            return run.graph.noted(*(f"features: {x}" for x in data.notes), why)
        block = backend.rotate(block, vectors * np.sqrt(values))
        share = embedding.share_of_ties(backend, block, _FEWEST_NEIGHBORS)
        block = embedding.leading_points(backend, embedding.smoothed(edges, block))
    count = min(_NEIGHBORS, math.isqrt(len(rows)))  # a small graph has small clusters
    if blocks := _own_blocks(run, len(rows)):
        count = min(count, blocks.room)
        if blocks.nats > nats:  # or else they are mostly noise beside the features
            with run.phases.phase("features"):
                rng = run.rng(Step.GROUPING)
                block = embedding.with_ties_broken(edges, block, share, blocks.labels, rng)
    recipe = Recipe(count, "cosine", backend.name, seed, recall=_RECALL)
    links = neighbour_graph(block, recipe, run.phases)
    with run.phases.phase("features"):
        both = graph_of(_sum(links.adjacency, edges), graph.nodes, 1.0, graph.changes)
    kept = f"directions of the features that the edges bear out: {len(values)}"
    notes = *graph.changes.notes, *(f"features: {x}" for x in data.notes), kept, COMBINED
    changes = replace(graph.changes, notes=notes)
    both = replace(both, changes=changes, home=graph.home, bipartition=graph.bipartition)
    both = replace(both, node_weights=graph.node_weights)
    return both.declared(geometric=True)


class _Blocks(NamedTuple):
    """The clusters of the graph alone."""

    labels: np.ndarray  # on the host; −1 for a node with no edge
    nats: float  # that they save on an edge

    @property
    def room(self) -> int:
        """The most links that a node can have without joining its cluster to others."""
        clustered = self.labels[self.labels >= 0]
        typical = float(np.median(np.bincount(clustered)[clustered]))
        return max(_FEWEST_NEIGHBORS, int(_CLUSTER_SHARE * typical))


def _own_blocks(run: Run, size: int) -> _Blocks | None:
    """None unless they are planted blocks. Other clusters, such as tiles, are one cut of many."""
    communities = replace(run, settings=replace(run.settings, structure=Structure.COMMUNITY))
    answer = joined(cold_parts(communities, None))
    if answer.basis is not Basis.DESCRIPTION:
        return None
    labels = np.full(size, -1)
    linked = np.flatnonzero(CPU.asarray(run.graph.adjacency.counts))
    labels[linked] = CPU.asarray(answer.labels.values)
    found = Partition.of(run.level(Weights.COUNTS), *answer.labels)
    return _Blocks(labels, _nats_an_edge(run, found))


def _nats_an_edge(run: Run, found: Partition) -> float:
    return run.search(BY_DESCRIPTION).value(found) / (run.weigh(Weights.COUNTS).edges / 2)


def _worth(
    run: Run, block: Array, correlations: np.ndarray, vectors: np.ndarray
) -> tuple[float, str | None]:
    """The nats that the features save on an edge, and why they are of no use if that is so."""
    if not len(correlations):
        return 0.0, "features left out, since the edges bear out none of them"
    present, reached = embedding.shares(run.matrix.backend, block, vectors)
    if reached < _LEAST_REACHED:
        cause = f"those that the edges bear out reach {reached:.0%} of nodes"
        return 0.0, f"features left out, since {cause}"
    # Nodes with no features dilute each correlation by their share.
    nats = float(-np.log1p(-((correlations / present).clip(max=0.999) ** 2)).sum() / 2)
    by_q = run.search(BY_MODULARITY)
    first = bottom_up(by_q.level, by_q.criterion, by_q.rng(Step.PASS))
    if nats < _LEAST_SHARE * _nats_an_edge(run, first):
        cause = "they say far less of the edges than their own clusters do"
        return nats, f"features left out, since {cause}"
    return nats, None


def _sum(links: Csr, edges: Csr) -> Csr:
    """An edge of mean weight counts as a link of mean weight, or less if there are many edges."""
    scales = links.entries, min(edges.entries, _EDGE_SHARE * links.entries)
    halves = []
    for matrix, total in zip((links, edges), scales, strict=True):
        upper = matrix.backend.xp.flatnonzero((rows := matrix.rows()) < matrix.indices)
        weights = matrix.values()[upper] * (total / matrix.total)
        halves.append((rows[upper], matrix.indices[upper], weights))
    source, target, weights = map(edges.backend.xp.concatenate, zip(*halves, strict=True))
    del halves
    return edges.backend.symmetric_csr(source, target, weights, edges.size)
