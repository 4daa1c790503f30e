"""The public call that cuts a graph into a tree of small communities."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from gpumod.backend import CPU, Csr, select_for_graph
from gpumod.backend.memory import frees_on_shortage
from gpumod.errors import InputError, check_integer
from gpumod.graph import Graph
from gpumod.graph.edges import NoEdges
from gpumod.graph.graph import graph_of
from gpumod.graph.nodes import Nodes, Sides
from gpumod.graph.reading import Reading
from gpumod.partition.nested.growing import Bounds
from gpumod.pipeline.nested import TopLevel, built, updated
from gpumod.pipeline.run import open_run
from gpumod.pipeline.sharding import check_shardable
from gpumod.results.earlier_tree import EarlierTree
from gpumod.results.nested import CommunityTree
from gpumod.runtime.progress import Listener
from gpumod.settings import Settings

# GraphRAG's own bound on a leaf, and about as many summaries as one prompt can hold.
MAX_SIZE = 10
MAX_CHILDREN = 20

_USUAL = {"max_size": MAX_SIZE, "max_children": MAX_CHILDREN, "resolution": 1.0}


@frees_on_shortage
def nest(
    graph: Any,
    max_size: int | None = None,
    max_children: int | None = None,
    *,
    resolution: float | None = None,
    init: Any = None,
    device: str = "auto",
    seed: int = 0,
    progress: bool | Listener = False,
) -> CommunityTree:
    """Cut a graph into a tree of small communities, whose ids last from one update to the next.

    Args:
        graph: Anything that `cluster` takes. Every node is in one leaf, even if it has no edge.
        max_size: The most nodes in a leaf, 10 by default.
        max_children: The most children of a community, 20 by default. The top level has no bound.
        resolution: Leiden's γ, for the top level, 1 by default. A higher one gives smaller
            communities there.
        init: An earlier tree, or the path of its table. Its communities keep their ids, and change
            only where the graph or the bounds require it. Its bounds and its resolution take the
            place of the defaults.
        device: "auto", "cpu", "cuda" or "cuda:N".
        seed: The same seed gives the same tree on the same device.
        progress: True to show phases on standard error, or a function of (phase, detail).

    Raises:
        InputError: The graph, a setting or `init` cannot be used.
        InsufficientMemory: The job does not fit the device.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> graph = nx.barbell_graph(12, 0)
        >>> tree = gpumod.nest(graph)
        >>> tree.to_frame()["level"].tolist()
        [0, 0, 1, 1, 1, 1]
        >>> graph.add_edge(0, 23)
        >>> bool(gpumod.nest(graph, init=tree).to_frame()["changed"].any())
        False
    """
    earlier = _earlier(init)
    bounds, settings = checked_settings(max_size, max_children, resolution, seed, device, earlier)
    with _top_level(graph, settings, progress) as (graph, top):
        if earlier is None:
            nested = built(top, bounds)
        else:
            with top.phases.phase("match"):
                rows = earlier.rows_of(graph)
            nested = updated(top, bounds, earlier.nested, rows)
        asked = asdict(bounds) | {"resolution": top.resolution, "seed": settings.seed}
        return CommunityTree.of(graph, top, nested, asked, earlier)


def checked_settings(
    max_size: int | None,
    max_children: int | None,
    resolution: float | None,
    seed: int,
    device: str,
    earlier: EarlierTree | None = None,
) -> tuple[Bounds, Settings]:
    given = {"max_size": max_size, "max_children": max_children, "resolution": resolution}
    asked: dict[str, Any] = dict(earlier.settings if earlier else _USUAL)
    asked |= {name: value for name, value in given.items() if value is not None}
    bounds = Bounds(
        max_size=check_integer("max_size", asked["max_size"], 1),
        max_children=check_integer("max_children", asked["max_children"], 2),
    )
    settings = Settings(resolution=asked["resolution"], seed=seed, device=device)
    if device == "dask":
        check_shardable(settings, "nest")
    return bounds, settings


def _earlier(init: Any) -> EarlierTree | None:
    if init is None or isinstance(init, EarlierTree):  # the command has read it already
        return init
    if isinstance(init, CommunityTree):
        return init.as_earlier()
    if isinstance(init, str | os.PathLike):
        return EarlierTree.read(init)
    raise InputError(
        f"this {type(init).__name__} has no counter of community ids: as init, give what nest "
        "returned, or the path of the table that its write method made"
    )


@contextmanager
def _top_level(
    graph: Any, settings: Settings, progress: bool | Listener
) -> Iterator[tuple[Graph, TopLevel]]:
    """A run needs an edge, but a tree does not."""
    with ExitStack() as stack:
        if not isinstance(graph, Graph) or graph.n_edges:
            try:
                run = stack.enter_context(open_run(graph, settings, progress, "nest"))
            except NoEdges as refusal:
                graph = _edgeless(refusal)
            else:
                yield run.graph, TopLevel.of(run)
                return
        select_for_graph(settings.device)  # which refuses one that cannot be used
        yield graph, TopLevel.of_edgeless(graph, settings)


def _edgeless(refusal: NoEdges) -> Graph:
    given: Nodes = refusal.nodes
    nodes = CPU.asarray(given.nodes if isinstance(given, Sides) else given)
    if not len(nodes):
        raise refusal
    matrix = Csr(CPU, np.zeros(len(nodes) + 1, np.int32), np.zeros(0, np.int32), None)
    return graph_of(matrix, nodes, 1.0, Reading())
