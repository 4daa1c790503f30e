"""Graphs from NetworkX and igraph objects."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from gpumod.errors import InputError
from gpumod.graph import Graph, pair_namer
from gpumod.io.columns import NO_WEIGHT
from gpumod.io.matrices import from_rows
from gpumod.io.options import EdgeOptions, listed, option, shown


def node_array(nodes: Collection[Any]) -> np.ndarray:
    """Ids of any hashable type as a 1-D array: int64 if they all fit, or else the objects."""
    kinds = set(map(type, nodes))
    whole = all(kind is int or issubclass(kind, np.integer) for kind in kinds)
    if whole and all(-(2**63) <= int(node) < 2**63 for node in nodes):
        return np.fromiter(nodes, np.int64, len(nodes))
    return np.fromiter(nodes, object, len(nodes))


def from_networkx(
    network: Any,
    options: EdgeOptions,
    nodes: np.ndarray | None = None,
    usual: tuple[str, ...] = ("weight",),
    notes: tuple[str, ...] = (),
) -> Graph:
    """Each edge or arc is a row. `nodes` renames the nodes, in the network's own order.

    The weight is the first of the `usual` attributes that any edge has.
    """
    position = {node: index for index, node in enumerate(network)}
    edges = list(network.edges(data=True))
    ends = np.fromiter((position[end] for edge in edges for end in edge[:2]), np.int32)
    key = _weight_attribute({key for edge in edges for key in edge[2]}, options, usual)
    defaults = network.graph.get("edge_default")  # as GraphML declares them
    default = defaults.get(key) if isinstance(defaults, dict) else None
    weights = None if key is None else [edge[2].get(key, default) for edge in edges]
    nodes = node_array(position) if nodes is None else nodes
    return _build(ends, weights, key, nodes, options, notes)


def from_igraph(network: Any, options: EdgeOptions) -> Graph:
    """The nodes are the vertices' names if they have them, or else their indices."""
    nodes = np.arange(network.vcount())
    if "name" in network.vs.attributes():
        names = network.vs["name"]
        if len(set(names)) < len(names):
            name, count = Counter(names).most_common(1)[0]
            raise InputError(
                f"{count} vertices are named {shown(name)}: make the names distinct, or delete "
                "the 'name' attribute to use the indices"
            )
        nodes = node_array(names)
    key = _weight_attribute(network.es.attributes(), options, ("weight",))
    ends = np.array(network.get_edgelist(), np.int32).ravel()
    return _build(ends, None if key is None else network.es[key], key, nodes, options)


def _weight_attribute(keys: Iterable[Any], options: EdgeOptions, usual: tuple[str, ...]) -> Any:
    options.refuse("a graph that names its edges' ends", "source", "target")
    if options.ignore_weights or options.weight == NO_WEIGHT:
        return None
    keys = sorted(keys, key=str)
    for name in usual if options.weight is None else (options.weight,):
        if name in keys:
            return name
        for key in keys:
            if str(key).casefold() == str(name).casefold():
                return key
    if options.weight is not None:
        raise InputError(
            f"no edge has the attribute {shown(options.weight)}: set {option('weight')} to one "
            f"of {listed([*map(str, keys), NO_WEIGHT])}"
        )
    return None


def _build(
    ends: np.ndarray,
    values: list[Any] | None,
    key: Any,
    nodes: np.ndarray,
    options: EdgeOptions,
    notes: tuple[str, ...] = (),
) -> Graph:
    """An edge that lacks the weight attribute weighs 1, as it does in NetworkX."""
    source, target = ends[0::2], ends[1::2]
    if values is None:
        return from_rows(source, target, None, nodes, options, notes=notes)
    weight = np.ones(len(values))
    for row, value in enumerate(values):
        try:
            weight[row] = 1.0 if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{pair_namer(source, target, nodes)(row)} has the weight {shown(value)}, which "
                f"is not a number: correct it or set {option('ignore_weights', True)}"
            ) from None
    return from_rows(
        source,
        target,
        weight,
        nodes,
        options,
        notes=(*notes, f"weights from the attribute {shown(key)}"),
    )
