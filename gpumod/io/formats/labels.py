"""A partition from a file or from arrays, matched to the nodes of a graph by their ids."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from gpumod.backend import CPU
from gpumod.graph import Graph
from gpumod.io.arguments import Locate, TextOptions, refusal, shown
from gpumod.io.formats.detection import format_of
from gpumod.io.id_counter import METADATA_KEY, counter_path, parse_counter
from gpumod.io.source import FilePath, open_source
from gpumod.io.table.cells import MISSING, TEXT, Cells, is_number, matches, plain
from gpumod.io.table.columns import simplified
from gpumod.io.table.ids import checked_ids
from gpumod.io.table.parquet import read_parquet
from gpumod.io.table.tables import IN_MEMORY
from gpumod.io.text.delimited import Dialect
from gpumod.io.text.layout import Rows, read_layout
from gpumod.io.text.lines import Text
from gpumod.io.write.spelling import arrow_column, escape_formulas

# In order of preference. In Gephi's table of nodes, Label is the name that is displayed.
_NAMES = (
    ("node", "id", "nodeid", "vertex", "name"),
    ("cluster", "community", "modularityclass", "class", "group", "block", "label"),
)

# "3,100" is a number with a thousands separator, unless it stands among names such as "3,99".
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s]\d{2,3})*[,.'’\s]\d{3}([.,]0+)?")
_SUBCLUSTER = re.compile(r"\d+([,.][1-9]\d?|,0)")

_REMEDY = "save the labels as plain CSV, with the header node,cluster and nothing above it"


@dataclass(frozen=True, eq=False)
class MatchedLabels:
    """Earlier labels as int64, on the host. Names get the next ids, in sorted order."""

    labels: np.ndarray  # one for each node of the graph; −1 where it has none
    known: np.ndarray  # whether it has one, which may itself be −1
    departed: np.ndarray  # the label of each earlier node that is not in the graph
    names: dict[str, int]  # the number that stands for each label that is no whole number
    unused_id: int = 0  # as stored with the file


def match_labels(
    source: FilePath | tuple[Any, Any], graph: Graph, strict: bool = False
) -> MatchedLabels:
    """Match a labels file, or a pair of arrays (ids, labels), to the nodes of `graph`.

    "7" is 7, and so is "007" unless another id spells 7. `strict` refuses that, and any other id
    that is not a node.
    """
    size = graph.n_nodes
    if isinstance(source, str | os.PathLike):
        cells, escaped, unused_id = _read(source, nodes := arrow_column(graph.nodes))
        names, locate = cells.columns[0], cells.locate
        codes, named = _codes(cells.columns[1], locate)
    else:
        ids, (codes, named) = source[0], _codes(plain(arrow_column(source[1])), IN_MEMORY)
        if isinstance(ids, np.ndarray) and np.array_equal(ids, CPU.asarray(graph.nodes)):
            return MatchedLabels(codes, np.ones(size, bool), codes[:0], named)
        names, nodes = plain(arrow_column(ids)), arrow_column(graph.nodes)
        locate, escaped, unused_id = IN_MEMORY, False, 0
    names = plain(names) if plain(names).type == TEXT else checked_ids(names, "node", locate)
    place = _positions(names, nodes, escaped, strict)
    if len(absent := np.flatnonzero(place < 0)) and strict:
        cause = f"{locate(absent[0])} names {shown(names[absent[0]])}, which is not a node"
        raise refusal(f"{cause} ({len(absent):,} in all)", "give this graph's ids, as written")
    others = names.take(absent).combine_chunks().dictionary_encode("encode")
    place[absent] = size + others.indices.to_numpy()
    labels, known = (np.full(size + len(others.dictionary), none) for none in (-1, False))
    labels[place], known[place] = codes, True
    for row in np.flatnonzero(labels[place] != codes)[:1]:
        other = np.flatnonzero((place == place[row]) & (codes != codes[row]))[0]
        cause = f"{locate(other)} names {shown(names[row])} again, after {locate(row)}"
        raise refusal(cause, "give each node one label")
    return MatchedLabels(labels[:size], known[:size], labels[size:], named, unused_id)


def _read(path: FilePath, nodes: pa.Array) -> tuple[Cells, bool, int]:
    """The nodes and labels; whether it is CSV, where names may be escaped; and its id counter."""

    def any_name(pattern: str) -> bool:
        return nodes.type == TEXT and bool(matches(nodes, pattern).any())

    def is_header(cells: list[str], below: Rows) -> bool:
        if {"node", "cluster"} <= {*map(simplified, cells)}:
            return True
        words = len(cells) > 1 and bool(cells[-1] and below) and not any(map(is_number, cells))
        new = words and cells[-1] not in {row[-1] for row in below} and len(cells) == len(below[0])
        return new and pc.index(nodes.cast(TEXT), cells[0]).as_py() < 0

    with open_source(path) as source:
        if format_of(source) == "parquet":
            table, escaped = read_parquet(source), False
            metadata = None if source.parts else parquet.read_schema(source.seekable()).metadata
            counter, where = (metadata or {}).get(METADATA_KEY), path
        else:
            where = counter_path(path)
            counter = where.read_bytes() if where.is_file() else None
            text = Text(source, remedy=_REMEDY)
            own = re.match(r"node([,\t])cluster\b", "".join(text.peek(1)))
            marks = "" if own or any_name(r"^\s*([#%]|// )") else "#%"
            style = TextOptions(delimiter=own[1] if own else None, comments=marks)
            dialect = Dialect(trim=not (own and any_name(r"^[ \t]|[ \t]$")))
            layout = read_layout(text, style, is_header, dialect)
            table, escaped = layout.table(), layout.dialect.delimiter == ","
        header = [simplified(name) for name in table.names or []]
        node, label = ([header.index(x) for x in usual if x in header][:1] for usual in _NAMES)
        filled = [at for at, cells in enumerate(table.sample) if any(cells) or at < 2]
        wanted = node + label if node and label else filled[::-1] if node == filled[1:] else filled
        if len(wanted) != 2:
            remedy = "give two columns, the node and its label, or name node and cluster"
            raise refusal(f"{table.name} has {len(filled)} columns", remedy)
        unused_id = 0 if counter is None else parse_counter(counter, where)
        return table.read(wanted, wanted), escaped, unused_id


def _positions(names: pa.ChunkedArray, nodes: pa.Array, escaped: bool, strict: bool) -> np.ndarray:
    """Each name's node, or −1. Names are read as escaped or as verbatim, whichever fits more."""
    if names.type != nodes.type:
        if not strict and pa.int64() in (names.type, nodes.type):
            names, nodes = (_unpadded(x) if x.type == TEXT else x for x in (names, nodes))
        names, nodes = names.cast(TEXT), nodes.cast(TEXT)
    spellings = [escape_formulas(nodes)[0]] if escaped and nodes.type == TEXT else []
    found = min((pc.index_in(names, x) for x in (*spellings, nodes)), key=lambda x: x.null_count)
    return found.fill_null(-1).to_numpy().astype(np.int64)


def _unpadded(names: Any) -> Any:
    """Digits without their leading zeros, unless that would make two names one."""
    bare = pc.replace_substring_regex(names, r"^0+(\d+)$", r"\1")
    return bare if bare.equals(names) or len(bare.unique()) == len(names.unique()) else names


def _codes(labels: pa.ChunkedArray, locate: Locate) -> tuple[np.ndarray, dict[str, int]]:
    """Whole numbers are kept however they are spelled, as "7" or 7.0. Other labels are names."""
    if pa.types.is_integer((labels := checked_ids(labels, "label", locate)).type):
        return labels.to_numpy().astype(np.int64), {}
    places = pc.index_in(labels, kinds := labels.unique().sort()).to_numpy()
    with suppress(pa.ArrowInvalid):
        whole = kinds.cast(TEXT).cast(pa.decimal128(38)).cast(pa.int64()).to_numpy()
        if len(set(whole)) == len(
            pc.replace_substring_regex(kinds.cast(TEXT), r"\.0*$", "").unique()
        ):
            return whole[places], {}  # or else "01" and "1" would become one cluster
    texts = [*map(str, kinds.to_pylist())]
    words = [text for text in texts if not re.fullmatch(r"-?[\d.]+", text)]
    gaps = len(words) < len(texts) and all(re.fullmatch(MISSING, word) for word in words)
    grouped = [] if any(map(_SUBCLUSTER.fullmatch, texts)) else filter(_GROUPED.fullmatch, texts)
    for odd in [*grouped, *words * gaps][:1]:
        cause = f"{locate(int((places == texts.index(odd)).argmax()))} has {shown(odd)}"
        remedy = "remove its thousands separator" if odd[:1].isdigit() else "give it a cluster"
        raise refusal(f"{cause} for its label", remedy)
    # Names come after the numbers beside them, as with Scanpy's "2" and "3,0".
    ids = {
        text: int(float(text)) for text in texts if re.fullmatch(r"(0|-?[1-9]\d{,8})(\.0)?", text)
    }
    first = max([-1, *ids.values()]) + 1
    named = {text: id for id, text in enumerate((x for x in texts if x not in ids), first)}
    return np.array([*map((ids | named).get, texts)], np.int64)[places], named
