"""Graphs from GML and GraphML, through NetworkX."""

import re
import warnings
from typing import Any

from gpumod.errors import require_extra
from gpumod.graph import Graph
from gpumod.io.cells import labels_or_ids, written_ids
from gpumod.io.networks import from_networkx
from gpumod.io.options import EdgeOptions
from gpumod.io.source import Source, Text, damaged
from gpumod.limits import MAX_WIDE_LINE_LENGTH

# The line that opens a GML graph.
GML_START = r"(?m)^(?:[^#\n]*[\s\"])?graph\s*\["


def _parsed(source: Source, parser: str, content: Any, **settings: Any) -> Any:
    networkx = require_extra("networkx", "networkx")
    try:
        with warnings.catch_warnings(action="ignore"):  # about attributes that are of no use here
            return getattr(networkx, parser)(content, **settings)
    except MemoryError:
        raise
    except Exception as error:  # on bad input these parsers raise a dozen kinds
        raise damaged(source.name, error) from None


def read_gml(source: Source, options: EdgeOptions) -> Graph:
    content = "".join(block for _, block in Text(source, MAX_WIDE_LINE_LENGTH).blocks()).rstrip()
    # Published files repeat edges without saying so, which NetworkX would refuse.
    content = re.sub(GML_START, r"\g<0> multigraph 1 ", content, count=1)
    network = _parsed(source, "parse_gml", content, label="id")
    labels = [
        str(data.get("label", data.get("name", node))) for node, data in network.nodes.items()
    ]
    nodes, notes = labels_or_ids(labels, written_ids([str(node) for node in network]))
    return from_networkx(network, options, nodes, ("weight", "value"), notes)


def read_graphml(source: Source, options: EdgeOptions) -> Graph:
    network = _parsed(source, "read_graphml", source.stream, force_multigraph=True)
    nodes = written_ids(list(network))
    notes: tuple[str, ...] = ()
    # igraph writes n0, n1, … as the ids, and the user's own under "name".
    if all(node == f"n{at}" and "name" in network.nodes[node] for at, node in enumerate(network)):
        nodes, notes = labels_or_ids([str(name) for _, name in network.nodes("name")], nodes)
    return from_networkx(network, options, nodes, notes=notes)
