"""Graphs from GML, GraphML, GEXF and node-link JSON.

NetworkX reads GML. In the others it would drop nested graphs, refuse mixed directions, and take
D3's positions for names, so the standard library parses them.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from gpumod.errors import require_extra
from gpumod.graph import Graph
from gpumod.io.arguments import EdgeOptions, shown
from gpumod.io.networks import Edge, from_attributed
from gpumod.io.source import Source, parsing
from gpumod.io.table.ids import labels_or_ids, written_ids
from gpumod.io.text.lines import Text
from gpumod.runtime.limits import MAX_WIDE_LINE_LENGTH

# Expat's codes for a document that ends too soon.
_CUT_SHORT = (3, 5, 6, 20)


def _built(labels: dict[Any, Any], edges: list[Edge], options: EdgeOptions, *usual: str) -> Graph:
    """`labels` has each declared id, with its label or None. Any other end is a node too."""
    edges = [(str(source), str(target), data) for source, target, data in edges]
    names = {str(node): str(node if label is None else label) for node, label in labels.items()}
    names |= {end: end for edge in edges for end in edge[:2] if end not in names}
    nodes, notes = labels_or_ids([*names.values()], written_ids([*names]))
    return from_attributed(names, nodes, edges, options, *usual).noted(*notes)


def read_gml(source: Source, options: EdgeOptions) -> Graph:
    networkx = require_extra("networkx", "networkx")
    content = "".join(block.text for block in Text(source, MAX_WIDE_LINE_LENGTH).blocks()).rstrip()
    # Published files repeat edges without saying so, which NetworkX would refuse.
    content = re.sub(r'(?m)^(?:[^#\n]*[\s"])?graph\s*\[', r"\g<0> multigraph 1 ", content, count=1)
    # It takes 2e-05 for 2, but reads 2.0e-05 right.
    exponent = r'"[^"]*"|#.*|(?<=\s)([-+]?\d+)([eE][-+]?\d+)\b'
    content = re.sub(exponent, lambda x: f"{x[1]}.0{x[2]}" if x[1] else x[0], content)
    with parsing(source, "GML", lambda error: "found EOF" in str(error) or content[-1:] != "]"):
        network = networkx.parse_gml(content, label="id")
    labels = {node: data.get("label", data.get("name")) for node, data in network.nodes.items()}
    graph = _built(labels, [*network.edges(data=True)], options, "weight", "value")
    return graph.noted(directed=network.is_directed())


def read_xml(source: Source, options: EdgeOptions) -> Graph:
    """GraphML or GEXF. The nodes and edges of nested graphs count like the rest."""
    with parsing(source, "GraphML or GEXF", lambda error: getattr(error, "code", 0) in _CUT_SHORT):
        root = ElementTree.parse(source.stream).getroot()
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]  # without its namespace
        if len(root.findall("graph")) != 1 or root.findall(".//hyperedge"):
            raise ValueError("it must hold one graph, with no hyperedge")
        nodes = {node["id"]: node for node in _elements(root, "node")}
        edges = [(edge["source"], edge["target"], edge) for edge in _elements(root, "edge")]
    # igraph writes n0, n1, … as the ids, and the user's own under "name".
    by_igraph = all(node == f"n{at}" for at, node in enumerate(nodes))
    labels = {node: data.get("name") if by_igraph else None for node, data in nodes.items()}
    for node, data in nodes.items():
        if data.get("name") == "" and not node.strip("_"):  # as `write_graph` spells an empty name
            labels[node] = ""
    graphs = [value for graph in root.iter("graph") for value in graph.attrib.values()]
    arcs = (edge.get("type") == "directed" or edge.get("directed") == "true" for *_, edge in edges)
    directed = "directed" in graphs or any(arcs)
    return _built(labels, edges, options, "weight").noted(directed=directed)


def _elements(root: Any, kind: str) -> Iterator[dict[Any, Any]]:
    """The attributes of each node or edge, by their declared names and with their defaults."""
    keys = [key for key in root.iter("key") if key.get("for", "all") in (kind, "all")]
    keys += root.findall(f".//attributes[@class='{kind}']/attribute")
    names = {key.get("id"): key.get("attr.name", key.get("title", key.get("id"))) for key in keys}
    defaults = {names[key.get("id")]: x.text for key in keys for x in key.findall("default")}
    for element in root.iter(kind):
        given = {x.get("key"): x.text or "" for x in element.findall("data")}
        given |= {x.get("for", x.get("id")): x.get("value") for x in element.findall("*/attvalue")}
        yield defaults | {names.get(key, key): given[key] for key in given} | element.attrib


def read_json(source: Source, options: EdgeOptions) -> Graph:
    """Node-link JSON as NetworkX, D3, Cytoscape or Graphology writes it."""
    content = source.stream.read()
    cut = content.count(b"{") > content.count(b"}")
    with parsing(source, "node-link JSON", lambda x: cut and isinstance(x, json.JSONDecodeError)):
        top: Any = json.loads(content)
        top = {"links": top} if isinstance(top, list) else top
        top = top if "nodes" in top else top.get("elements", top.get("graph", top))
        nodes = [*map(_flattened, top.get("nodes", []))]
        links = map(_flattened, top["links" if "links" in top else "edges"])
        edges = [(link["source"], link["target"], link) for link in links]
        ids = [str(x.get("id", x.get("key", x.get("name", at)))) for at, x in enumerate(nodes)]
        labels: dict[Any, Any] = dict.fromkeys(ids)
        ends = [end for edge in edges for end in edge[:2]]
        if stray := [end for end in ends if end is None or (ids and str(end) not in labels)]:
            if not all(type(end) is int and 0 <= end < len(ids) for end in ends):
                raise ValueError(f"a link ends at {shown(stray[0])}, which is not among its nodes")
            labels = dict(enumerate(ids))  # D3 links nodes by their positions
    return _built(labels, edges, options, "weight", "value").noted(directed=top.get("directed"))


def _flattened(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {"id": item}
    inner = item.get("data", item.get("attributes"))
    return inner | item if isinstance(inner, dict) else item
