"""A file with a value for each node, as text or Parquet."""

import re
from typing import NamedTuple

import pyarrow.compute as pc
from pyarrow import parquet

from gpumod.graph import Graph
from gpumod.io.arguments import TextOptions
from gpumod.io.by_node import Kind, two_columns
from gpumod.io.formats.detection import format_of
from gpumod.io.id_counter import METADATA_KEY, counter_path, parse_counter
from gpumod.io.source import FilePath, Source, open_source
from gpumod.io.table.cells import TEXT, Cells, is_number, matches
from gpumod.io.table.names import simplified
from gpumod.io.table.parquet import open_parquet
from gpumod.io.table.spelling import arrow_column
from gpumod.io.text.delimited import Dialect
from gpumod.io.text.layout import Layout, Rows, read_layout
from gpumod.io.text.lines import Text


class NodeTable(NamedTuple):
    cells: Cells  # the nodes, and their values
    is_escaped: bool  # it is CSV, where a name may follow an apostrophe
    unused_id: int  # as stored with labels


def read_node_table(path: FilePath, graph: Graph, kind: Kind) -> NodeTable:
    with open_source(path) as source:
        if format_of(source) == "parquet":
            table = open_parquet(source).table()
            is_escaped = False
            metadata = None if source.parts else parquet.read_schema(source.seekable()).metadata
            counter = (metadata or {}).get(METADATA_KEY)
            where = path
        else:
            layout = _layout(source, graph, kind)
            table = layout.table()
            is_escaped = layout.dialect.delimiter == ","
            where = counter_path(path)
            counter = where.read_bytes() if where.is_file() else None
        filled = [at for at, cells in enumerate(table.sample) if any(cells) or at < 2]
        wanted = two_columns(table.names or [], filled, kind, table.name)
        unused_id = 0 if counter is None else parse_counter(counter, where)
        return NodeTable(table.read(wanted, wanted), is_escaped, unused_id)


def _layout(source: Source, graph: Graph, kind: Kind) -> Layout:
    """The graph's own names say whether a line could be a comment, or a row a header."""
    nodes = arrow_column(graph.nodes)
    usual = kind.names[0]

    def any_name(pattern: str) -> bool:
        return nodes.type == TEXT and bool(matches(nodes, pattern).any())

    def is_header(cells: list[str], below: Rows) -> bool:
        if {"node", usual} <= {*map(simplified, cells)}:
            return True
        words = len(cells) > 1 and bool(cells[-1] and below) and not any(map(is_number, cells))
        new = words and cells[-1] not in {row[-1] for row in below} and len(cells) == len(below[0])
        return new and pc.index(nodes.cast(TEXT), cells[0]).as_py() < 0

    remedy = (
        f"save the {kind.noun}s as plain CSV, with the header node,{usual} and nothing above it"
    )
    text = Text(source, remedy=remedy)
    own = re.match(rf"node([,\t]){usual}\b", "".join(text.peek(1)))
    marks = "" if own or any_name(r"^\s*([#%]|// )") else "#%"
    style = TextOptions(delimiter=own[1] if own else None, comments=marks)
    dialect = Dialect(trim=not (own and any_name(r"^[ \t]|[ \t]$")))
    return read_layout(text, style, is_header, dialect)
