"""A partition from a file, matched to the nodes of a graph."""

import re
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.backend import CPU
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.binary import read_parquet
from gpumod.io.cells import TEXT, checked_ids
from gpumod.io.columns import is_number, simplified
from gpumod.io.fields import Table, read_table
from gpumod.io.layout import read_layout
from gpumod.io.matrices import Locate
from gpumod.io.options import TextOptions, listed, option, shown
from gpumod.io.source import Source, Text
from gpumod.io.spelling import arrow_column, escape_formulas

# In order of preference. In Gephi's table of nodes, Label is the name that is displayed.
_NODE_NAMES = ("node", "id", "nodeid", "vertex", "name")
_LABEL_NAMES = ("cluster", "community", "modularityclass", "class", "group", "block", "label")

# Among numbers, these mark a missing label and not one more cluster.
_NO_LABEL = re.compile(r"(?i)nan|n/?a|<na>|none|null|#.*")

_REMEDY = "save the labels as plain CSV, with the header node,cluster and nothing above it"


def labels_of(source: Source, parquet: bool, graph: Graph, partial: bool) -> np.ndarray:
    nodes = arrow_column(graph.nodes)
    if parquet:
        stored, locate = read_parquet(source)
        wanted = _columns(stored.column_names, list(range(stored.num_columns)), source.name)
        table, escaped = Table([stored.column(at) for at in wanted], locate), False
    else:
        table, escaped = _read_text(Text(source, remedy=_REMEDY), nodes)
    names, labels = table.columns
    position = _positions(names, nodes, escaped, table)

    result = np.full(graph.n_nodes, -1)
    result[position] = _codes(labels, table.locate)
    missing = CPU.asarray(graph.adjacency.counts) > 0
    missing[position] = False
    if missing.any() and not partial:
        raise InputError(
            f"{source.name} has no label for {missing.sum():,} of the nodes that have an edge, "
            f"such as {shown(nodes[int(missing.argmax())])}: add a row for each, or set "
            f"{option('partial', True)} to make each a cluster of its own"
        )
    result[missing] = max(result.max(), -1) + 1 + np.arange(missing.sum())
    return result


def _read_text(text: Text, nodes: pa.Array) -> tuple[Table, bool]:
    """The two columns, and whether the file is CSV, where names may have been escaped."""
    known = nodes.cast(TEXT)

    def any_name(pattern: str) -> bool:
        return nodes.type == TEXT and pc.match_substring_regex(nodes, pattern).true_count > 0

    def is_header(cells: list[str], below: list[list[str]]) -> bool:
        if [simplified(cell) for cell in cells] == ["node", "cluster"]:
            return True
        if len(cells) < 2 or not cells[-1] or any(map(is_number, cells)):
            return False
        labels = {row[-1] for row in below}
        full = bool(below) and len(cells) == len(below[0])
        return full and cells[-1] not in labels and pc.index(known, cells[0]).as_py() < 0

    own = {"node,cluster": ",", "node\tcluster": "\t"}.get("".join(text.peek(1)).rstrip("\r\n"))
    options = TextOptions(delimiter=own, comments="" if any_name(r"^\s*([#%]|// )") else "#%")
    layout = read_layout(text, options, is_header)
    filled = [at for at, cells in enumerate(layout.sample) if any(cells) or at < 2]
    wanted = _columns(layout.names, filled, text.name)
    dialect = replace(layout.dialect, trim=not (own and any_name(r"^[ \t]|[ \t]$")))
    return read_table(text, dialect, wanted, wanted), dialect.delimiter == ","


def _columns(names: list[str] | None, filled: list[int], file: str) -> list[int]:
    plain = [simplified(name) for name in names or []]
    node, label = (
        next((plain.index(name) for name in usual if name in plain), None)
        for usual in (_NODE_NAMES, _LABEL_NAMES)
    )
    if node is not None and label is not None:
        return [node, label]
    if len(filled) == 2:
        return filled[::-1] if node == filled[1] else filled
    raise InputError(
        f"{file} must have two columns, the node and its label, or a header that names node and "
        f"cluster; it has {listed(names) if names else len(filled)}"
    )


def _positions(names: pa.ChunkedArray, nodes: pa.Array, escaped: bool, table: Table) -> np.ndarray:
    """Each row's node. The names are read as escaped or as verbatim, whichever fits more."""
    if names.type != TEXT:
        names = checked_ids(names, "node", table.locate)
    if names.type != nodes.type:
        names, nodes = names.cast(TEXT), nodes.cast(TEXT)
    spellings = [escape_formulas(nodes)[0]] if escaped and nodes.type == TEXT else []
    matches = (pc.index_in(names, spelling) for spelling in (*spellings, nodes))
    found = min(matches, key=lambda match: match.null_count)
    position = found.fill_null(-1).to_numpy()
    if found.null_count:
        row = int(position.argmin())
        raise InputError(
            f"{table.locate(row)} names {shown(names[row])}, which is not a node of the graph "
            f"({found.null_count:,} in all): give the labels of this graph, with its ids as written"
        )
    if (repeated := np.bincount(position)[position] > 1).any():
        first, second = np.flatnonzero(position == position[repeated.argmax()])[:2].tolist()
        raise InputError(
            f"{table.locate(second)} names {shown(names[second])} again, after "
            f"{table.locate(first)}: give each node one label"
        )
    return position


def _codes(labels: pa.ChunkedArray, locate: Locate) -> np.ndarray:
    labels = checked_ids(labels, "label", locate)
    if pa.types.is_signed_integer(labels.type):
        return labels.to_numpy()
    kinds = labels.unique().sort()
    words = [kind for kind in map(str, kinds.to_pylist()) if not re.fullmatch(r"-?[\d.]+", kind)]
    if 0 < len(words) < len(kinds) and all(map(_NO_LABEL.fullmatch, words)):
        row = pc.index(labels.cast(TEXT), words[0]).as_py()
        raise InputError(f"{locate(row)} has {shown(words[0])} for its label: give it a cluster")
    return pc.index_in(labels, kinds).to_numpy()


def match_labels(source: Any, graph: Graph) -> Any:
    """Each node's label in a pair of arrays (ids, labels), and the labels of the other ids."""
    ids, labels = source
    order, nodes = ids.argsort(), CPU.asarray(graph.nodes)
    place = order[ids[order].searchsorted(nodes).clip(0, len(ids) - 1)]
    known = ids[place] == nodes
    return SimpleNamespace(
        labels=np.where(known, labels[place], -1), departed=np.delete(labels, place[known])
    )
