"""Graphs from NetworkX and igraph objects."""

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import chain, compress
from operator import ior
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend.building import Edges
from gpumod.graph import Graph
from gpumod.graph.nodes import pair_namer
from gpumod.io.arguments import EdgeOptions, Locate, listed, refusal, shown
from gpumod.io.matrices import from_rows
from gpumod.io.table.names import ENDS, may_be_score

_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"  # XML gives every value as text

Edge = tuple[Any, Any, dict[Any, Any]]  # source, target and attributes


class Rows(NamedTuple):
    """Edges whose ends are positions among the nodes."""

    source: np.ndarray
    target: np.ndarray
    attributes: list[dict[Any, Any]]  # of each edge, or empty if they were not read

    def values(self, key: Any) -> list[Any]:
        """An edge that lacks the attribute weighs 1, as it does in NetworkX."""
        return [each.get(key, 1) for each in self.attributes]


def node_array(nodes: Collection[Any]) -> np.ndarray:
    """Ids of any hashable type as a 1-D array: int64 if they all fit, or else the objects."""
    whole = all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, nodes)))
    fit = whole and all(-(2**63) <= int(node) < 2**63 for node in nodes)
    return np.fromiter(nodes, np.int64 if fit else object, len(nodes))


def from_networkx(network: Any, options: EdgeOptions) -> Graph:
    """Each edge or arc is a row."""
    rows = networkx_rows(network, with_attributes=options.weighted)
    defaults = network.graph.get("edge_default")  # GraphML's
    if defaults and isinstance(defaults, dict):
        rows = rows._replace(attributes=[defaults | each for each in rows.attributes])
    graph = _from_attributed_rows(rows, node_array(network), options, ("weight",))
    return graph.noted(directed=network.is_directed())


def networkx_rows(network: Any, with_attributes: bool) -> Rows:
    """A row for each of `network.edges`, read from the adjacency with no Python step an edge."""
    place_of = {node: place for place, node in enumerate(network)}.__getitem__
    adjacency = dict(network.adjacency())
    neighbours = adjacency.values()
    source = np.fromiter(map(place_of, adjacency), np.int32).repeat(_lengths(neighbours))
    target = np.fromiter(map(place_of, chain.from_iterable(neighbours)), np.int32, len(source))
    attributes = _values(neighbours)
    if not network.is_directed():  # its adjacency lists each edge from both ends
        is_first = source <= target
        source = source[is_first]
        target = target[is_first]
        attributes = compress(attributes, is_first.tobytes())
    if network.is_multigraph():  # each pair maps the keys of its edges to their attributes
        pairs = list(attributes)
        repeats = _lengths(pairs)
        source = source.repeat(repeats)
        target = target.repeat(repeats)
        attributes = _values(pairs)
    return Rows(source, target, list(attributes) if with_attributes else [])


def _lengths(mappings: Collection[Mapping[Any, Any]]) -> np.ndarray:
    return np.fromiter(map(len, mappings), np.intp, len(mappings))


def _values(mappings: Iterable[Mapping[Any, Any]]) -> Iterator[Any]:
    return chain.from_iterable(each.values() for each in mappings)


def real_numbers(values: list[Any]) -> np.ndarray | None:
    """The values in float64, or None unless each is a real number. Text is not."""
    try:
        return np.asarray(array("d", values))
    except (TypeError, ValueError, OverflowError):
        return None


def from_attributed(
    ids: Iterable[Any], nodes: np.ndarray, edges: list[Edge], options: EdgeOptions, *usual: str
) -> Graph:
    """`nodes` renames the `ids`. The weight is the first `usual` attribute that any edge has."""
    position = {node: index for index, node in enumerate(ids)}
    ends = np.fromiter((position[end] for edge in edges for end in edge[:2]), np.int32)
    rows = Rows(ends[0::2], ends[1::2], [edge[2] for edge in edges])
    return _from_attributed_rows(rows, nodes, options, usual)


def _from_attributed_rows(
    rows: Rows, nodes: np.ndarray, options: EdgeOptions, usual: tuple[str, ...]
) -> Graph:
    samples: dict[Any, Any] = reduce(ior, filter(None, rows.attributes), {})
    key = _weight_attribute(samples, options, usual)
    if key is None:
        graph = from_rows(Edges(rows.source, rows.target, None), nodes, options)
        return with_unused(graph, samples, options)
    return _weighted(rows.source, rows.target, rows.values(key), key, nodes, options)


def from_igraph(network: Any, options: EdgeOptions) -> Graph:
    """The nodes are the vertices' names if they have them, or else their indices."""
    names = network.vs["name"] if "name" in network.vs.attributes() else range(network.vcount())
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        remedy = "make the names distinct, or delete the 'name' attribute to use the indices"
        raise refusal(f"{count} vertices are named {shown(name)}", remedy)
    key = _weight_attribute(network.es.attributes(), options, ("weight",))
    source, target = np.array(network.get_edgelist(), np.int32).reshape(-1, 2).T
    nodes = node_array(names)
    if key is not None:
        graph = _weighted(source, target, network.es[key], key, nodes, options)
    else:
        graph = from_rows(Edges(source, target, None), nodes, options)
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


def _weighted(
    source: np.ndarray,
    target: np.ndarray,
    values: list[Any],
    key: Any,
    nodes: np.ndarray,
    options: EdgeOptions,
) -> Graph:
    weight = real_numbers(values)
    if weight is None:
        weight = _parsed(values, pair_namer(source, target, nodes))
    graph = from_rows(Edges(source, target, weight), nodes, options)
    return graph.noted(f"weights from the attribute {shown(key)}")


def _parsed(values: list[Any], locate: Locate) -> np.ndarray:
    """Weights among which are text or None, which is how igraph says that an edge has none."""
    weight = np.ones(len(values))
    for row, value in enumerate(values):
        try:
            weight[row] = 1.0 if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            cause = f"{locate(row)} has the weight {shown(value)}"
            raise refusal(cause, "give a number, or set `ignore_weights=True`") from None
    return weight
