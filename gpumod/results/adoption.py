"""A full result for a partition that was stored, or that another program made."""

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np

from gpumod.backend import CPU, adopt
from gpumod.backend.memory import frees_on_shortage
from gpumod.choices import Basis, Structure
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.networks import node_array
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import BY_MODULARITY
from gpumod.pipeline.run import Run, open_run
from gpumod.results.result import Result
from gpumod.runtime.limits import MAX_CLUSTERS
from gpumod.samples.arrays import column_names
from gpumod.settings import Settings

_MISSING = ("None", "nan", "<NA>", "NaT")  # as Python, NumPy and pandas spell theirs

_LARGEST_ID = int(np.iinfo(np.int32).max)


@frees_on_shortage
def from_labels(
    graph: Any, labels: Any, *, partial: bool = False, device: str = "auto", seed: int = 0
) -> Result:
    """The result for a partition that you already have. No node is moved.

    Whole numbers stay the clusters' ids. Any other label is given an id, which `result.names`
    records. A node with no edge gets −1, as in every result. How the labels were made is not
    known, so `stability` assumes the default method with k set to their number of clusters.

    Args:
        graph: As for `cluster`.
        labels: A labels file, a result, its `to_frame()`, a mapping or a pandas Series, matched by
            node id; a label for each node, in the graph's order; a list of sets of nodes; or
            igraph's clustering.
        partial: Whether a node that has no label, or a negative one, becomes a cluster of its own.
        device: As for `cluster`.
        seed: For what is computed later, such as `hierarchy` and `stability`.

    Raises:
        InputError: The labels do not fit the graph.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> club = nx.karate_club_graph()
        >>> result = gpumod.from_labels(club, nx.get_node_attributes(club, "club"))
        >>> result.names, result.sizes.tolist()
        ({'Mr. Hi': 0, 'Officer': 1}, [17, 17])
    """
    from gpumod.io.formats.labels import match_labels  # which loads Arrow

    with open_run(graph, Settings(device=device, seed=seed)) as run:
        with run.phases.phase("match"):
            is_path = isinstance(labels, str | os.PathLike)
            source = labels if is_path else _labelled(*_by_node(run.graph, labels))
            matched = match_labels(source, run.graph)
            linked = CPU.asarray(run.graph.adjacency.counts) > 0
            unused = max(matched.unused_id, matched.departed.max(initial=-1) + 1)
            unused = max(unused, matched.labels.max() + 1, getattr(labels, "unused_id", 0))
            nodes = CPU.asarray(run.graph.nodes)[linked]
            own = _completed(nodes, matched.labels[linked], matched.known[linked], unused, partial)
            ids, numbers = np.unique(own, return_inverse=True)
        answer = _answer(run, Labels(numbers.astype(np.int32), len(ids)))
        result = Result.of(run, answer, len(ids), ids=ids)
    left_out = (
        (np.count_nonzero(matched.departed >= 0), "not in the graph"),
        (np.count_nonzero(matched.labels[~linked] >= 0), "with no edge"),
    )
    notes = [f"labels ignored for {n:,} node{'s' * int(n != 1)} {why}" for n, why in left_out if n]
    return replace(
        result,
        graph=result.graph.noted(*notes) if notes else result.graph,
        unused_id=int(max(unused, result.unused_id)),
        names=labels.names if isinstance(labels, Result) else matched.names,
    )._detached()


def _by_node(graph: Graph, labels: Any) -> tuple[Any, Any]:
    """The ids of some nodes, and their labels."""
    nodes = CPU.asarray(graph.nodes)
    if isinstance(labels, Result):
        return CPU.asarray(labels.nodes), CPU.asarray(labels.labels)
    if isinstance(labels, Mapping):
        return list(labels), list(labels.values())
    if {"node", "cluster"} <= set(column_names(labels) or ()):
        return labels["node"].to_numpy(), labels["cluster"].to_numpy()
    if hasattr(labels, "to_dict") and labels.ndim == 1:
        # A Series with the default index has no ids, unless those are the graph's too.
        index, rows = labels.index.to_numpy(), np.arange(len(nodes))
        if not np.array_equal(index, rows) or set(nodes.tolist()) == set(rows.tolist()):
            return index, labels.to_numpy()
        labels = labels.to_numpy()
    labels = labels.tolist() if np.ma.isMA(labels) else getattr(labels, "membership", labels)
    if isinstance(labels, Iterable) and not hasattr(labels, "shape"):
        labels = list(labels)
        if labels and all(isinstance(part, Set | list) for part in labels):
            numbers = np.arange(len(labels)).repeat([len(part) for part in labels])
            return [node for part in labels for node in part], numbers
        shape: tuple[int, ...] = (len(labels),)
    else:
        shape = (labels := CPU.asarray(adopt(labels))).shape
    if shape != nodes.shape:
        raise InputError(
            f"give one label for each of {len(nodes):,} nodes, or a file, a mapping or a list of "
            f"sets that names the nodes; got the shape {shape}"
        )
    return nodes, labels


def _labelled(nodes: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Without the nodes whose label is missing, which would else form a cluster called "None"."""
    nodes, labels = (node_array(x) if isinstance(x, list) else x for x in (nodes, labels))
    if labels.dtype == object:
        kept = np.array([isinstance(x, str) or str(x) not in _MISSING for x in labels], bool)
    else:
        kept = labels == labels
    return nodes[kept], labels[kept].astype(np.int8) if labels.dtype == bool else labels[kept]


def _completed(
    nodes: np.ndarray, labels: np.ndarray, known: np.ndarray, unused: int, partial: bool
) -> np.ndarray:
    """The id of each node's cluster. The nodes that have none get new ones, if that is allowed."""
    if not known.any():
        raise InputError(
            "the labels name no node that has an edge: check that they are this graph's, and that "
            "its nodes are named in the same way"
        )
    missing = np.flatnonzero(labels < 0)
    if len(missing) and not partial:
        first = missing[0]
        fault = f"the negative label {labels[first]}" if known[first] else "no label"
        raise InputError(
            f"node {nodes.item(first)!r} has {fault} ({len(missing):,} in no cluster): give each "
            "node a cluster, or pass partial=True to make each of these a cluster of its own"
        )
    if unused + len(missing) > _LARGEST_ID:
        raise InputError(f"the clusters keep their ids, so number them below {_LARGEST_ID:,}")
    labels[missing] = unused + np.arange(len(missing))
    return labels


def _answer(run: Run, labels: Labels) -> Answer:
    """The problem that the labels are taken to solve: so many clusters, of the kind they show."""
    is_opposed = run.score(labels).modularity < -run.thresholds.clear_kind
    is_opposed &= labels.k <= MAX_CLUSTERS
    kind = Structure.ANTICOMMUNITY if is_opposed else Structure.COMMUNITY
    return Answer(
        labels, replace(BY_MODULARITY, kind=kind, k=labels.k, is_exact=True), Basis.LABELS
    )
