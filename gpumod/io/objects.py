"""Any graph that a caller holds, as a `Graph`."""

import os
from dataclasses import replace
from typing import Any

from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.files import read_graph
from gpumod.io.matrices import from_dense, from_entries, from_sparse
from gpumod.io.networks import from_igraph, from_networkx
from gpumod.io.options import Column, EdgeOptions


def as_graph(
    obj: Any,
    *,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    ignore_weights: bool = False,
    log_weights: bool = False,
) -> Graph:
    """Make a `Graph` of a path, a square matrix, a NetworkX or igraph graph, or an edge table.

    The node ids are kept, arrays on a GPU stay there, and `obj` is never changed. `source`,
    `target` and `weight` name a table's columns, and `weight` also an edge attribute. With
    `ignore_weights` each pair counts once; with `log_weights` a weight w becomes log(1 + w).
    """
    options = EdgeOptions(source, target, weight, ignore_weights, log_weights)
    if isinstance(obj, Graph):
        return obj if options == EdgeOptions() else _reweighted(obj, options)
    if isinstance(obj, str | os.PathLike):
        return read_graph(obj, **vars(options))
    if _is_a(obj, "networkx", "Graph"):
        return from_networkx(obj, options)
    if _is_a(obj, "igraph", "Graph"):
        return from_igraph(obj, options)
    if _is_a(obj, "polars", "LazyFrame"):
        obj = obj.collect()
    if _is_a(obj, "pandas", "DataFrame") or hasattr(obj, "__arrow_c_stream__"):
        from gpumod.io import tables

        read = tables.from_pandas if _is_a(obj, "pandas", "DataFrame") else tables.from_arrow
        return read(obj, options)
    if hasattr(obj, "tocoo"):
        return from_sparse(obj, options)
    protocols = ("__array__", "__dlpack__", "__cuda_array_interface__")
    nested = isinstance(obj, list) and all(
        isinstance(row, list) and len(row) == len(obj) for row in obj
    )
    if nested or any(hasattr(obj, protocol) for protocol in protocols):
        return from_dense(obj, options)
    raise InputError(
        f"cannot make a graph of this {type(obj).__name__}: pass a path, a square matrix, a "
        "NetworkX or igraph graph, an edge table, or Graph.from_edges(source, target, weight)"
    )


def _is_a(obj: Any, package: str, name: str) -> bool:
    """`isinstance` for a class of a package that may not be installed, and is not imported."""
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] == package
        for kind in type(obj).__mro__
    )


def _reweighted(graph: Graph, options: EdgeOptions) -> Graph:
    options.refuse("a Graph", "source", "target", "weight")
    matrix = graph.adjacency
    with graph.backend.active():
        values = matrix.values() * graph.weight_unit
        new = from_entries(matrix.rows(), matrix.indices, values, graph.nodes, options)
    changes = replace(graph.changes, notes=graph.changes.notes + new.changes.notes)
    return replace(new, changes=changes, home=graph.home)
