"""Formats whose lines differ in length: Pajek, adjacency lists, SIF and LGL.

NetworkX merges Pajek's vertices that share a label, and reads a list of them as one weighted edge.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gpumod.backend.building import Edges
from gpumod.errors import InputError
from gpumod.graph import Graph, Sides
from gpumod.graph.edges import NO_EDGES
from gpumod.io.arguments import SPACES, EdgeOptions, refusal, shown
from gpumod.io.formats.declared import check_count, positions, sizes_in
from gpumod.io.matrices import from_entries, from_rows
from gpumod.io.source import Source
from gpumod.io.table.cells import TEXT, Cells, integers_if_canonical, joined
from gpumod.io.table.ids import labels_or_ids, number_ends
from gpumod.io.text.delimited import Dialect, split_rows, whole_rows
from gpumod.io.text.lines import Text
from gpumod.runtime.limits import MAX_WIDE_LINE_LENGTH, check_declared_size

_EDGE_SECTIONS = ("edges", "arcs", "edgeslist", "arcslist", "matrix")
_DRAWING_KEYS = ("c", "l", "p", "w")  # colour, label, pattern and width, where a weight would be

Entry = tuple[int, str, str, str]  # line, source, target and weight


def _rows(text: Text, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    for block, _ in whole_rows(text, dialect):
        rows, lines = split_rows(block, dialect, text)
        yield from zip(lines.tolist(), rows.to_pylist(), strict=True)


def _cells(entries: list[Entry], text: Text) -> Cells:
    if not entries:
        raise InputError(f"in {text.name}, {NO_EDGES}")
    lines, *columns = zip(*entries, strict=True)
    arrays = [joined([integers_if_canonical(pa.array(cells, TEXT))]) for cells in columns]
    return Cells(arrays, lambda row: text.where(lines[row]), decimal=".")


def _weights(table: Cells, rows: int, options: EdgeOptions) -> np.ndarray | None:
    """A weight that is left out stands as 1, so a file in which all are 1 has none."""
    if not options.weighted:
        return None
    weights = table.numbers(2, "weight")[:rows]
    return weights if options.log_weights or (weights != 1).any() else None


def read_lists(kind: str, source: Source, options: EdgeOptions) -> Graph:
    """A node and its neighbours on a line; in SIF with a relation between; in LGL down the page."""
    options.allow(f"the format {kind}", "bipartite", *["ids"] * (options.ids == "text"))
    text = Text(source, MAX_WIDE_LINE_LENGTH, remedy="correct the line")
    mark = "\t" if kind == "sif" and b"\t" in source.head else SPACES
    dialect = Dialect(mark, comments="", quotes=False)
    if kind == "adjlist":  # a colon or a tab may set the node apart, whatever parts the rest
        top = re.sub(rb'#.*|"[^"]*"', b"", source.head)
        mark = "\t" if re.search(rb"\t.+\t\S", top) else "," if b"," in top else SPACES
        dialect = Dialect(mark, rewrites=((r"^(\S+?)(:\s|:$|\t)", rf"\1{mark}"),))
    entries: list[Entry] = []
    hubs: list[Entry] = []  # each as a loop, so that a node with no neighbour is kept
    for line, cells in _rows(text, dialect):
        cells = [cell for cell in cells if cell] or [""]
        if kind == "lgl" and len(cells) == 2 and cells[0] == "#":
            hubs.append((line, cells[1], cells[1], "1"))
        elif kind == "lgl" and len(cells) <= 2 and hubs:
            entries.append((line, hubs[-1][1], cells[0], [*cells, "1"][1]))
        elif (kind == "sif" and len(cells) != 2) or (kind == "adjlist" and cells[-1][-1:] != "}"):
            hubs.append((line, cells[0], cells[0], "1"))
            entries += [(line, cells[0], other, "1") for other in cells[1 + (kind == "sif") :]]
        else:
            raise refusal(f"{text.where(line)} is not {kind}", "correct it, or set `format`")
    table, rows = _cells(entries and entries + hubs, text), len(entries)
    if options.bipartite:  # a hub's loop would put it on the right too
        table.columns[1] = table.columns[1][:rows]
    nodes, sources, targets = number_ends(table, options.ids, options.bipartite)
    weight = _weights(table, rows, options)
    return from_rows(Edges(sources[:rows], targets[:rows], weight), nodes, options, table.locate)


def read_pajek(source: Source, options: EdgeOptions) -> Graph:
    options.allow("Pajek", "bipartite")
    text = Text(source, remedy="correct the line")
    section, where, size, left, matrix_row, arcs = "", text.name, 0, 0, 0, False
    labels: dict[str, str] = {}
    entries: list[Entry] = []
    for line, cells in _rows(text, Dialect(comments="%", rewrites=((r"^\s*\d+:", ""),))):
        if cells[0].startswith("*"):
            section = cells[0][1:].lower()
            if entries and (section == "matrix") != bool(matrix_row):
                raise InputError(f"{text.where(line)} mixes *Matrix with edges: keep one kind")
            if section == "vertices" and not size and (sizes := sizes_in(" ".join(cells[1:3]))):
                where, size, left = text.where(line), sizes[0], sum(sizes[1:]) % max(sizes[0], 1)
            elif section != "network" and (not size or section not in _EDGE_SECTIONS):
                remedy = "give *Vertices N, then *Edges, *Arcs, their lists or *Matrix"
                raise refusal(f"{text.where(line)} has {shown(cells[0])}", remedy)
        elif section == "vertices":
            labels[cells[0]] = cells[min(1, len(cells) - 1)]
        elif section == "matrix":  # of two modes, it has the first down and the second across
            if len(cells) != size - left:
                raise InputError(f"{text.where(line)} must have {size - left:,} values")
            node, matrix_row = str(matrix_row % (left or size) + 1), matrix_row + 1
            placed = enumerate(cells, left + 1)
            entries += [(line, node, str(at), cell) for at, cell in placed if cell.strip("0.")]
        elif section.endswith("list"):
            entries += [(line, cells[0], other, "1") for other in cells[1:]]
        elif section in _EDGE_SECTIONS and len(cells) > 1:
            weighed = len(cells) > 2 and cells[2] not in _DRAWING_KEYS
            entries.append((line, cells[0], cells[1], cells[2] if weighed else "1"))
        else:
            raise InputError(f"{text.where(line)} is neither a vertex nor an edge")
        arcs |= section.startswith("arcs") and not cells[0].startswith("*")
    table = _cells(entries, text)
    check_declared_size(where, size, len(entries) + len(labels))
    check_count(where, matrix_row + -matrix_row % (left or size), matrix_row, "matrix rows")
    sources, targets = (positions(end, size, table.locate) for end in table.columns[:2])

    def named(ids: np.ndarray) -> tuple[Any, list[str]]:
        names = [labels.get(node, node) for node in map(str, ids)] if labels else []
        return labels_or_ids(names, ids) if names else (ids, [])

    nodes, notes = named(numbers := np.arange(1, size + 1))
    if options.bipartite or (left and options.bipartite is None):
        if not left or ((sources < left) == (targets < left)).any():
            cause = f"{where} is not *Vertices N M, with each edge from the first M to the rest"
            raise refusal(cause, "correct it, or set `bipartite=False`")
        (first, notes), (second, more) = named(numbers[:left]), named(numbers[left:])
        nodes, notes = Sides(first, second), notes or more
    if matrix_row and not left:
        values = table.numbers(2, "weight")
        graph = from_entries(sources, targets, values, nodes, options, table.locate)
    else:
        weight = _weights(table, len(entries), options)
        graph = from_rows(Edges(sources, targets, weight), nodes, options, table.locate)
    return graph.noted(*notes, directed=arcs)
