"""A graph with its clusters as GraphML or GEXF, which Gephi, Cytoscape and the libraries open.

Arrow spells the lines a batch at a time. NetworkX's writers would build a Python object for each
edge, and would write the characters that XML forbids.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from string import Formatter
from typing import Any, NamedTuple

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.source import FilePath
from gpumod.io.write.output import Outputs, check_outputs, suffix_among
from gpumod.runtime.limits import require_room

_BATCH = 1 << 18  # lines spelled at once, which bounds their memory and the wait for Ctrl-C

# XML 1.0 has no way to spell these.
_FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"

# The ampersand is first. A parser would turn the last three into spaces in an attribute.
_ENTITIES = {
    "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;",
    "\r": "&#13;",
}  # fmt: skip


class _Format(NamedTuple):
    """The parts of a file, in order. Only a bipartite graph has sides."""

    head: str
    side_key: str
    node: str
    side: str
    middle: str
    edge: str
    tail: str


_FORMATS = {
    # igraph takes a node's name from the attribute `name`, and Gephi and NetworkX from its id.
    ".graphml": _Format(
        head='<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        '<key id="name" for="node" attr.name="name" attr.type="string"/>\n'
        '<key id="cluster" for="node" attr.name="cluster" attr.type="int"/>\n{side_key}'
        '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>\n'
        '<graph edgedefault="undirected">\n',
        side_key='<key id="side" for="node" attr.name="side" attr.type="string"/>\n',
        node='<node id="{id}"><data key="name">{name}</data>'
        '<data key="cluster">{cluster}</data>{side}</node>\n',
        side='<data key="side">{side}</data>',
        middle="",
        edge='<edge source="{source}" target="{target}">'
        '<data key="weight">{weight}</data></edge>\n',
        tail="</graph>\n</graphml>\n",
    ),
    # NetworkX reads no later version than 1.2.
    ".gexf": _Format(
        head='<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
        '<graph defaultedgetype="undirected" mode="static">\n<attributes class="node">\n'
        '<attribute id="cluster" title="cluster" type="integer"/>\n{side_key}'
        "</attributes>\n<nodes>\n",
        side_key='<attribute id="side" title="side" type="string"/>\n',
        node='<node id="{name}" label="{name}"><attvalues>'
        '<attvalue for="cluster" value="{cluster}"/>{side}</attvalues></node>\n',
        side='<attvalue for="side" value="{side}"/>',
        middle="</nodes>\n<edges>\n",
        edge='<edge id="{number}" source="{source}" target="{target}" weight="{weight}"/>\n',
        tail="</edges>\n</graph>\n</gexf>\n",
    ),
}

GRAPH_SUFFIXES = tuple(_FORMATS)


def write_graph(graph: Graph, labels: Array, path: FilePath, outputs: Outputs | None) -> None:
    """In the format of the path's suffix. A pipe that has none gets GraphML."""
    graph.backend.require_whole("write_graph")
    check_outputs([(path, GRAPH_SUFFIXES)])
    form, names = _FORMATS[suffix_among(path, GRAPH_SUFFIXES) or ".graphml"], xml_names(graph)
    with nullcontext(outputs) if outputs else Outputs() as files, files.open(path) as stream:
        for part in _parts(form, graph, names, CPU.asarray(labels)):
            stream.write(part)


def xml_names(graph: Graph) -> Any:
    """The nodes' ids as an Arrow array of escaped text. Those that XML cannot hold are refused."""
    require_room()
    import pyarrow as pa
    import pyarrow.compute as pc

    from gpumod.io.table.spelling import arrow_column

    names = arrow_column(graph.nodes).cast(pa.large_string())
    if graph.nodes.dtype.kind in "iu":
        return names
    if len(unfit := names.filter(pc.match_substring_regex(names, _FORBIDDEN))):
        raise InputError(
            f"the name {unfit[0].as_py()!a} holds a character that XML forbids: rename the node, "
            "or write the labels as a table"
        )
    if len(counts := names.value_counts()) < len(names):
        twice = counts.field("values").filter(pc.greater(counts.field("counts"), 1))[0].as_py()
        raise InputError(f"two nodes are both written {twice!r}: rename one of them")
    for letter, entity in _ENTITIES.items():
        names = pc.replace_substring(names, letter, entity)
    return names


def _graphml_ids(names: Any) -> Any:
    """The names themselves. igraph refuses an empty id, so that name gets one that no node has."""
    import pyarrow.compute as pc

    is_empty = pc.equal(names, "")
    if not pc.any(is_empty).as_py():
        return names
    spare = "_"
    while pc.any(pc.equal(names, spare)).as_py():
        spare += "_"
    return pc.if_else(is_empty, spare, names)


def _parts(form: _Format, graph: Graph, names: Any, labels: np.ndarray) -> Iterator[Any]:
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
    yield form.head.format(side_key=form.side_key * graph.bipartite).encode()
    node, columns = form.node.replace("{side}", form.side * graph.bipartite), {"cluster": labels}
    ids = _graphml_ids(names) if "{id}" in node else names
    columns |= {"id": ids, "name": names}
    if graph.sides is not None:
        columns["side"] = graph.sides
    for start in range(0, graph.n_nodes, _BATCH):
        yield _lines(node, **{key: x[start : start + _BATCH] for key, x in columns.items()})
    yield form.middle.encode()

    matrix = graph.adjacency.to(CPU)
    rows = matrix.rows()
    once = np.flatnonzero(rows < matrix.indices)
    for start in range(0, len(once), _BATCH):
        entries = once[start : start + _BATCH]
        weights = np.ones(len(entries)) if matrix.weights is None else matrix.weights[entries]
        yield _lines(
            form.edge,
            number=start + np.arange(len(entries)),
            source=ids.take(rows[entries]),
            target=ids.take(matrix.indices[entries]),
            weight=weights * graph.weight_unit,
        )
    yield form.tail.encode()


def _lines(template: str, **columns: Any) -> Any:
    """The template, filled in for each row of the columns, as one buffer."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text, pieces = pa.large_string(), []
    for literal, field, _, _ in Formatter().parse(template):
        pieces.append(pa.scalar(literal, text))
        if field:
            pieces.append(pc.cast(columns[field], text))
    nothing = pa.scalar("", text)
    lines = pc.binary_join_element_wise(*pieces, nothing)
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, nothing)[0].as_buffer()
