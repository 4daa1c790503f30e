"""Graphs from objects with `edge_index` and `num_nodes`, such as PyTorch Geometric's `Data`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpumod.backend import Array, adopt, backend_of
from gpumod.backend.building import Edges
from gpumod.errors import InputError, check_integer
from gpumod.graph import Graph
from gpumod.graph.edges import NoEdges
from gpumod.graph.nodes import declared_nodes
from gpumod.io.arguments import EdgeOptions, one_line, refusal, shown
from gpumod.io.matrices import from_rows


def from_edge_index(data: Any, options: EdgeOptions) -> Graph:
    """Each column of `edge_index` is a row, so an edge that is listed both ways counts once."""
    options.allow("an object with edge_index", "weight")
    ends = _ends(data)
    count = ends.shape[1]
    name = _weight_attribute(data, count, options)
    weight = None if name is None else _weights(data, name, count)
    backend = backend_of(ends)
    with backend.active():
        nodes = _nodes(ends, data.num_nodes)
        weight = None if weight is None else backend.asarray(weight)
        graph = from_rows(Edges(ends[0], ends[1], weight), nodes, options)
    if name is not None:
        return graph.noted(f"weights from the attribute {shown(name)}")
    # Features of edges are as often lengths or types as strengths, so they count only if named.
    if options.weighted and _is_one_an_edge(getattr(data, "edge_attr", None), count):
        note = "edge_attr left out, unless weight='edge_attr' is set"
        return replace(graph, unused_scores=("edge_attr",)).noted(note)
    return graph


def _ends(data: Any) -> Array:
    if data.edge_index is None:
        remedy = "set it to the edges, or link the nodes' features with gpumod.neighbors(data.x)"
        raise refusal("edge_index is None", remedy)
    ends = _array(data.edge_index, "edge_index")
    if ends.ndim != 2 or len(ends) != 2:
        cause = f"edge_index has the shape {ends.shape}"
        raise refusal(
            cause, "give a row of sources and a row of targets, with the shape (2, edges)"
        )
    if not ends.size:
        raise NoEdges(np.arange(check_integer("num_nodes", data.num_nodes or 0, 0)))
    if ends.dtype.kind not in "iu":
        raise refusal(f"edge_index holds {ends.dtype}", "give integers, as edge_index.long() does")
    return ends


def _nodes(ends: Array, declared: Any) -> Array:
    """With no number declared, the last node is the highest in use, as in PyTorch Geometric."""
    lowest = int(ends.min())
    highest = int(ends.max())
    if lowest < 0:
        raise refusal(f"edge_index has the node {lowest}", "number the nodes from 0")
    if declared is None:
        declared = highest + 1
    if getattr(declared, "ndim", None) == 0:  # as edge_index.max() + 1 is
        declared = declared.item()
    count = check_integer("num_nodes", declared, 1)
    if highest >= count:
        cause = f"edge_index has the node {highest}, but num_nodes is {count}"
        raise refusal(cause, f"number the nodes from 0, or raise num_nodes to {highest + 1}")
    return declared_nodes(ends[0], ends[1], count)


def _weight_attribute(data: Any, count: int, options: EdgeOptions) -> str | None:
    if not options.weighted:
        return None
    if options.weight is not None:
        name = str(options.weight)
        if getattr(data, name, None) is None:
            cause = f"the {type(data).__name__} has no attribute {shown(name)}"
            raise refusal(cause, "set `weight` to one with a number for each edge, or to 'none'")
        return name
    if getattr(data, "edge_weight", None) is not None:
        return "edge_weight"
    # PyTorch Geometric's `from_networkx` keeps this name, for nodes' weights as well as edges'.
    return "weight" if _is_one_an_edge(getattr(data, "weight", None), count) else None


def _is_one_an_edge(values: Any, count: int) -> bool:
    return tuple(getattr(values, "shape", ())) in ((count,), (count, 1))


def _weights(data: Any, name: str, count: int) -> Array:
    values = getattr(data, name)
    if hasattr(values, "is_floating_point") and values.is_floating_point():
        values = values.double()  # NumPy has no bfloat16
    weight = _array(values, name)
    if not _is_one_an_edge(weight, count):
        cause = f"{name} has the shape {weight.shape}, and edge_index has {count:,} columns"
        raise refusal(cause, "give one number for each column, or set `weight=none`")
    return weight.reshape(count)


def _array(tensor: Any, name: str) -> Array:
    """A NumPy or CuPy array on the tensor's device. PyTorch shares none that needs a gradient."""
    try:
        return adopt(tensor.detach() if hasattr(tensor, "detach") else tensor)
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        cause = f"cannot read {name} ({one_line(error)})"
        raise refusal(cause, "give a dense array on the CPU or on a CUDA GPU") from None
