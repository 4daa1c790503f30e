"""A full result for a partition that was stored, or that another program made."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.memory import frees_on_shortage
from gpumod.choices import Basis, Structure
from gpumod.errors import InputError
from gpumod.io.labels import match_labels
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import BY_MODULARITY
from gpumod.pipeline.run import Run, open_run
from gpumod.results.result import Result
from gpumod.runtime.limits import MAX_CLUSTERS
from gpumod.settings import Settings

_LARGEST_ID = int(np.iinfo(np.int32).max)


@frees_on_shortage
def from_labels(
    graph: Any, labels: Any, *, partial: bool = False, device: str = "auto", seed: int = 0
) -> Result:
    """The result for a partition that you already have. No node is moved.

    Whole numbers stay the clusters' ids. Names get ids in sorted order, which `result.names`
    records. Labels of nodes that are not in the graph are ignored, with a note. Nodes with no edge
    get −1, unless each has a label and some share theirs, as in parts of equal size. A partition
    whose modularity is under −0.05 is taken for anticommunities.

    How the labels were made is not known, so `stability` assumes the default method with k set to
    their number of clusters.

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
    with open_run(graph, Settings(device=device, seed=seed)) as run:
        with run.phases.phase("match"):
            matched = match_labels(labels, run.graph, partial)
            kept = _with_a_place(matched.labels, CPU.asarray(run.graph.adjacency.counts) > 0)
            unused = matched.unused_id
            nodes = CPU.asarray(run.graph.nodes)[kept]
            own = _completed(nodes, matched.labels[kept], matched.known[kept], unused, partial)
            ids, numbers = np.unique(own, return_inverse=True)
        answer = _answer(run, Labels(numbers.astype(np.int32), len(ids)))
        result = Result.of(run, answer, len(ids), ids=ids)
    left_out = (
        (np.count_nonzero(matched.departed >= 0), "not in the graph"),
        (np.count_nonzero(matched.labels[~kept] >= 0), "with no edge"),
    )
    notes = [f"labels ignored for {n:,} node{'s' * int(n != 1)} {why}" for n, why in left_out if n]
    return replace(
        result,
        graph=result.graph.noted(*notes) if notes else result.graph,
        unused_id=int(max(unused, result.unused_id)),
        names=labels.names if isinstance(labels, Result) else matched.names,
    )._detached()


def _with_a_place(labels: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """The nodes that are in clusters. Other programs give a node with no edge one of its own."""
    lone = labels[~linked]
    if not len(lone) or lone.min() < 0:
        return linked
    is_shared = len(np.unique(lone)) < len(lone) or np.isin(lone, labels[linked]).any()
    return linked | is_shared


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
