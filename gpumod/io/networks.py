"""Graphs from NetworkX and igraph objects."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gpumod.backend.building import Edges
from gpumod.graph import Graph
from gpumod.graph.nodes import pair_namer
from gpumod.io.arguments import EdgeOptions, listed, refusal, shown
from gpumod.io.matrices import from_rows
from gpumod.io.table.names import ENDS, may_be_score

_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"  # XML gives every value as text

Edge = tuple[Any, Any, dict[Any, Any]]  # source, target and attributes


def node_array(nodes: Collection[Any]) -> np.ndarray:
    """Ids of any hashable type as a 1-D array: int64 if they all fit, or else the objects."""
    whole = all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, nodes)))
    fit = whole and all(-(2**63) <= int(node) < 2**63 for node in nodes)
    return np.fromiter(nodes, np.int64 if fit else object, len(nodes))


def from_networkx(network: Any, options: EdgeOptions) -> Graph:
    """Each edge or arc is a row."""
    edges = list(network.edges(data=True))
    if (defaults := network.graph.get("edge_default")) and isinstance(defaults, dict):  # GraphML's
        edges = [(source, target, defaults | data) for source, target, data in edges]
    graph = from_attributed(network, node_array(network), edges, options, "weight")
    return graph.noted(directed=network.is_directed())


def from_attributed(
    ids: Iterable[Any], nodes: np.ndarray, edges: list[Edge], options: EdgeOptions, *usual: str
) -> Graph:
    """`nodes` renames the `ids`. The weight is the first `usual` attribute that any edge has."""
    position = {node: index for index, node in enumerate(ids)}
    ends = np.fromiter((position[end] for edge in edges for end in edge[:2]), np.int32)
    samples = {key: value for edge in edges for key, value in edge[2].items()}
    key = _weight_attribute(samples, options, usual)
    graph = _build(ends, key and [edge[2].get(key) for edge in edges], key, nodes, options)
    return graph if key else with_unused(graph, samples, options)


def from_igraph(network: Any, options: EdgeOptions) -> Graph:
    """The nodes are the vertices' names if they have them, or else their indices."""
    names = network.vs["name"] if "name" in network.vs.attributes() else range(network.vcount())
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        remedy = "make the names distinct, or delete the 'name' attribute to use the indices"
        raise refusal(f"{count} vertices are named {shown(name)}", remedy)
    key = _weight_attribute(network.es.attributes(), options, ("weight",))
    ends = np.array(network.get_edgelist(), np.int32).ravel()
    graph = _build(ends, key and network.es[key], key, node_array(names), options)
    if not key:
        values = {name: network.es[name] for name in network.es.attributes()}
        samples = {name: x for name, each in values.items() for x in each if x is not None}
        graph = with_unused(graph, samples, options)
    return graph.noted(directed=network.is_directed())


def _weight_attribute(keys: Iterable[Any], options: EdgeOptions, usual: tuple[str, ...]) -> Any:
    options.allow("a graph that names its edges' ends", "weight")
    keys = sorted(keys, key=str)
    for name in (usual if options.weight is None else [options.weight]) if options.weighted else ():
        if found := [key for key in keys if str(key).casefold() == str(name).casefold()]:
            return name if name in found else found[0]
    if options.weighted and options.weight is not None:
        remedy = f"set `weight` to one of {listed([*map(str, keys), 'none'])}"
        raise refusal(f"no edge has the attribute {shown(options.weight)}", remedy)
    return None


def with_unused(graph: Graph, attributes: dict[Any, Any], options: EdgeOptions) -> Graph:
    """A graph with no weights, and the scores among these attributes, each with some value."""
    if not options.weighted:
        return graph
    others = {str(key): value for key, value in attributes.items() if key not in ENDS}
    numeric = (key for key, value in others.items() if re.fullmatch(_NUMBER, str(value)))
    return replace(graph, unused_scores=tuple(filter(may_be_score, numeric)))


def _build(ends: Any, values: Any, key: Any, nodes: np.ndarray, options: EdgeOptions) -> Graph:
    """An edge that lacks the weight attribute weighs 1, as it does in NetworkX."""
    source, target = ends[0::2], ends[1::2]
    if values is None:
        return from_rows(Edges(source, target, None), nodes, options)
    weight = np.ones(len(values))
    for row, value in enumerate(values):
        try:
            weight[row] = 1.0 if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            cause = f"{pair_namer(source, target, nodes)(row)} has the weight {shown(value)}"
            raise refusal(cause, "give a number, or set `ignore_weights=True`") from None
    graph = from_rows(Edges(source, target, weight), nodes, options)
    return graph.noted(f"weights from the attribute {shown(key)}")
