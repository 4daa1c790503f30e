"""Any graph that a caller holds, as a `Graph`."""

import os
from dataclasses import replace
from typing import Any

from gpumod.backend import select_for_graph
from gpumod.graph import Graph
from gpumod.io.arguments import Column, EdgeOptions, refusal
from gpumod.io.edge_index import from_edge_index
from gpumod.io.files import read_graph
from gpumod.io.matrices import from_dense, from_entries, from_sparse
from gpumod.io.networks import from_igraph, from_networkx


def as_graph(
    obj: Any,
    *,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    ignore_weights: bool = False,
    log_weights: bool = False,
    bipartite: bool | None = None,
    ids: str | None = None,
    geometric: bool | None = None,
    device: str = "auto",
) -> Graph:
    """Make a `Graph` of a path, a matrix, a NetworkX or igraph graph, or an edge table.

    An object with `edge_index` and `num_nodes`, such as PyTorch Geometric's `Data`, will do too.
    The node ids are kept, arrays on a GPU stay there, and `obj` is never changed. The settings
    are those of `read_graph`. With `device="dask"`, the workers of the current Dask client read a
    Dask frame or a Parquet path, and keep its edges. "auto" does that only for a Dask frame that
    this machine has no room for.

    Examples:
        >>> import gpumod, pyarrow
        >>> edges = pyarrow.table({"source": ["ann", "bob"], "target": ["bob", "cy"]})
        >>> gpumod.as_graph(edges).nodes.tolist()
        ['ann', 'bob', 'cy']
        >>> gpumod.as_graph([[0, 1], [1, 0]])
        <Graph: 2 nodes, 1 edge, on cpu>
    """
    options = EdgeOptions(source, target, weight, ignore_weights, log_weights, bipartite, ids)
    graph = converted(obj, options, device).declared(geometric)
    return graph if device == "auto" else graph.to(device)


def converted(obj: Any, options: EdgeOptions, device: str) -> Graph:
    """The graph where it is read. Only Dask's workers read for the device."""
    if not isinstance(obj, Graph):
        select_for_graph(device)  # a missing GPU or cluster should not cost a long read first
    obj = obj.to_frame() if _is_a(obj, "dask", "Series") else obj
    if _is_a(obj, "dask", "DataFrame"):
        from gpumod.io.table.frames import from_frame

        return from_frame(obj, options, device)
    if device == "dask" and isinstance(obj, str | os.PathLike):
        from gpumod.io.table.frames import from_parquet

        return from_parquet(obj, options)
    if isinstance(obj, Graph):
        return _reweighted(obj, options)
    if isinstance(obj, str | os.PathLike):
        return read_graph(obj, **vars(options))
    if _is_a(obj, "networkx", "Graph"):
        return from_networkx(obj, options)
    if _is_a(obj, "igraph", "Graph"):
        return from_igraph(obj, options)
    if _is_a(obj, "polars", "LazyFrame"):
        obj = obj.collect()
    if _is_a(obj, "pandas", "Series") and obj.index.nlevels > 1:
        obj = obj.to_frame()
    if _is_a(obj, "pandas", "DataFrame") or hasattr(obj, "__arrow_c_stream__"):
        from gpumod.io.table import edges, held

        if _is_a(obj, "pandas", "DataFrame"):
            return edges.from_pandas(obj, options)
        return edges.from_table(held.arrow_table(obj), options)
    if hasattr(obj, "edge_types") and hasattr(obj, "to_homogeneous"):
        cause = "heterogeneous data numbers each type of node on its own"
        raise refusal(cause, "pass data.to_homogeneous(), which numbers them together")
    if hasattr(obj, "edge_index") and hasattr(obj, "num_nodes"):
        return from_edge_index(obj, options)
    if hasattr(obj, "tocoo"):
        return from_sparse(obj, options)
    protocols = ("__array__", "__dlpack__", "__cuda_array_interface__")
    widths = {isinstance(row, list) and len(row) for row in obj} if isinstance(obj, list) else {0}
    nested = len(widths) == 1 and all(widths)
    if nested or any(hasattr(obj, protocol) for protocol in protocols):
        return from_dense(obj, options)
    remedy = "pass a path, a matrix, a NetworkX or igraph graph, an edge table, an object with "
    remedy += "edge_index and num_nodes, or Graph.from_edges"
    remedy = "call gpumod.tl.cluster(adata)" if hasattr(obj, "obsp") else remedy
    raise refusal(f"cannot make a graph of this {type(obj).__name__}", remedy)


def _is_a(obj: Any, package: str, name: str) -> bool:
    """`isinstance` for a class of a package that may not be installed, and is not imported."""
    return (package, name) in {(x.__module__.split(".")[0], x.__name__) for x in type(obj).__mro__}


def _reweighted(graph: Graph, options: EdgeOptions) -> Graph:
    options.allow("a Graph", *["bipartite"] * (graph.bipartite and options.bipartite is True))
    if not options.ignore_weights and not options.log_weights:
        return graph
    graph.backend.require_whole("changing the weights of a Graph")
    matrix = graph.adjacency
    with graph.backend.active():
        values = matrix.values() * graph.weight_unit
        new = from_entries(matrix.rows(), matrix.indices, values, graph.nodes, options)
    changes = replace(graph.changes, notes=graph.changes.notes + new.changes.notes)
    graph = replace(graph, adjacency=new.adjacency, weight_unit=new.weight_unit, changes=changes)
    return replace(graph, unused_scores=()) if options.ignore_weights else graph
