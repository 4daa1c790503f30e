"""Graphs from text with one edge a line."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, Graph
from gpumod.io.adjacency import from_matrix_columns, is_matrix
from gpumod.io.cells import TEXT, first_row, number_ends, parse_numbers
from gpumod.io.columns import (
    NO_WEIGHT,
    Columns,
    choose_columns,
    is_number,
    named_ends,
    twin_ends,
)
from gpumod.io.fields import Table, read_table
from gpumod.io.layout import Layout, read_layout
from gpumod.io.matrices import from_rows, noted
from gpumod.io.options import SPACES, EdgeOptions, TextOptions, listed, option, shown
from gpumod.io.source import Source, Text
from gpumod.io.tables import WEIGHT_REMEDY


def read_edge_list(source: Source, options: EdgeOptions, style: TextOptions) -> Graph:
    text = Text(source)
    layout = read_layout(text, style, lambda cells, below: _names_ends(cells, below, options))
    if not layout.sample[0] and not text.peek(1):
        raise InputError(f"{text.name} has only a header, so {NO_EDGES}")
    if is_matrix(layout.names, layout.sample, options):
        table = read_table(text, layout.dialect, list(range(layout.dialect.width)))
        marks = style.decimal, layout.usual_decimal
        graph = from_matrix_columns(table.columns, layout.names, options, table.locate, *marks)
        return noted(graph, *layout.notes)
    konect = re.match(r"%\s*(sym|asym|bip)\s+\w+\s*$", "".join(layout.comments[:1]))
    attributes = layout.dialect.width == 3 and _are_dicts(layout.sample[2])
    try:
        columns = _columns(layout, options, bool(konect), attributes)
    except InputError as error:
        raise InputError(f"in {text.name}, {error}") from None
    table = read_table(text, layout.dialect, columns.used, columns.used[:2])
    notes = (*layout.notes, columns.note)

    ends = table.columns[:2]
    _check_ids(ends, table, layout.dialect.delimiter)
    if konect and konect[1] == "bip":  # each side is numbered from 1
        sides = (pa.scalar(side, TEXT) for side in ("left", "right"))
        ends = [
            pc.binary_join_element_wise(side, end.cast(TEXT), pa.scalar(":", TEXT))
            for side, end in zip(sides, ends, strict=True)
        ]
        notes += ("a bipartite file: its ids are prefixed with left: and right:",)
    nodes, sources, targets = number_ends(ends[0], ends[1], table.locate)
    if layout.names and nodes.dtype == object:
        _check_one_header([layout.names[at] for at in columns.used[:2]], ends, table)
    if style.header is None and nodes.dtype == object and not konect:
        _check_header(layout, columns, nodes, sources, targets, text)

    weight = None
    if columns.weight is not None:
        cells = _attribute(table.columns[2], options) if attributes else table.columns[2]
        weight = parse_numbers(
            cells, "weight", table.locate, WEIGHT_REMEDY, style.decimal, layout.usual_decimal
        )
    notes += _shortfall(layout.comments, len(sources), bool(konect)) + _look_alikes(nodes)
    return from_rows(sources, targets, weight, nodes, options, table.locate, notes)


def _names_ends(cells: list[str], below: list[list[str]], options: EdgeOptions) -> bool:
    """Whether a row is a header by its words: the user's, or those that people give to ends."""
    wanted = [str(name).casefold() for name in (options.source, options.target, options.weight)]
    wanted = [name for name in wanted if name != NO_WEIGHT and not name.isdigit()]
    if wanted and {cell.casefold() for cell in cells}.issuperset(wanted):
        return True
    if any(map(is_number, cells)):
        return False
    if named_ends(cells):
        return True
    if not (twins := twin_ends(cells)):
        return False
    # node1, node2 is an edge above node3, node4; and u, v is one above a, b.
    stem = cells[twins[0]][:-1]
    others = (row[at] for row in below for at in twins if at < len(row) and not is_number(row[at]))
    return not any(cell.startswith(stem) if stem else len(cell) == 1 for cell in others)


def _are_dicts(cells: list[str]) -> bool:
    return bool(cells) and all(re.fullmatch(r"\{('.*)?\}", cell) for cell in cells)


def _attribute(dicts: pa.ChunkedArray, options: EdgeOptions) -> pa.ChunkedArray:
    """The weight in each of the dicts that NetworkX writes; 1 where there is none."""
    key = re.escape(str(options.weight or "weight"))
    found = pc.extract_regex(dicts, rf"'{key}': (?:np\.\w+\()?(?P<value>[^,)}}]*)")
    if options.weight and found.null_count == len(found):
        raise InputError(f"no edge has the attribute {shown(options.weight)}")
    absent = pc.if_else(pc.ends_with(dicts, "}"), pa.scalar("1", TEXT), dicts)
    return pc.coalesce(pc.struct_field(found, "value"), absent)


def _columns(layout: Layout, options: EdgeOptions, konect: bool, attributes: bool) -> Columns:
    weighted = not options.ignore_weights and options.weight != NO_WEIGHT
    if attributes:
        note = (
            f"columns: source 1, target 2, the attribute {shown(options.weight or 'weight')} in 3"
        )
        if weighted:
            return Columns(0, 1, 2, note)
        options = replace(options, weight=NO_WEIGHT)
    if konect and weighted and layout.dialect.width > 2:  # a fourth column is a time
        options = replace(options, weight=options.weight or 3)
    unnamed = not layout.names and options.source is None and not attributes
    if unnamed and layout.dialect.delimiter == SPACES and layout.dialect.width > 2:
        ids, third = layout.sample[1:3]
        words = sum(bool(cell) and not is_number(cell) and not cell[0].isdigit() for cell in third)
        if not all(map(is_number, ids)) and words > sum(map(is_number, third)):
            raise InputError(
                "the rows have three words or more, so it is not clear which are the ends of an "
                f"edge: quote any name with a space, or set {option('source')} and "
                f"{option('target')}"
            )
    return choose_columns(layout.names, layout.sample, options)


def _check_ids(ends: list[pa.ChunkedArray], table: Table, delimiter: str) -> None:
    """Refuse ids that are the sign of a misreading."""
    for end, other in (ends, ends[::-1]):
        if end.type != TEXT or not len(end):
            continue
        if (row := first_row(pc.match_substring(end, "\n"))) is not None:
            swallowed = pc.match_substring_regex(end, f"\\x{ord(delimiter):02x}.*\n")
            if (row := first_row(swallowed)) is not None:
                raise InputError(
                    f"{table.locate(row)} opens a quote that takes in the rows below it: close "
                    f"it, or set {option('ignore_quotes', True)}"
                )
        if (row := first_row(pc.starts_with(end, "\ufeff"))) is not None:
            raise InputError(
                f"{table.locate(row)} has a byte-order mark, as where two files were joined: "
                "remove it"
            )
        stuck = r"^([(\[]+\d+,?|\d+[)\];:,]+)$"  # (1, 2) or 1 2;
        row = 0 if re.match(stuck, end[0].as_py()) else None
        if row is not None and not pc.all(pc.match_substring_regex(end, stuck)).as_py():
            row = None
        if row is None and other.type != TEXT:
            row = first_row(pc.match_substring_regex(end, r"^\d+\s+[#%]"))
        if row is not None:
            raise InputError(
                f"{table.locate(row)} has {shown(end[row])} for an id: remove the marks or the "
                "comment around the number"
            )
        if other.type != TEXT and pc.all(pc.match_substring_regex(end, r"^\d+\.0+$")).as_py():
            raise InputError(
                f"{table.locate(0)} has the ids {shown(end[0])} and {shown(other[0])}: ids are "
                "kept as written, so write both columns as whole numbers"
            )


def _check_one_header(names: list[str], ends: list[pa.ChunkedArray], table: Table) -> None:
    same = [pc.equal(end.cast(TEXT), name) for end, name in zip(ends, names, strict=True)]
    if (row := first_row(pc.and_(*same))) is not None:
        raise InputError(
            f"{table.locate(row)} repeats the header, as where two files were joined: remove it, "
            f"or set {option('header', False)} if both are edges"
        )


def _check_header(
    layout: Layout,
    columns: Columns,
    nodes: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    text: Text,
) -> None:
    """Refuse a guess about the first row that the whole file does not bear out."""
    first = layout.names or [cells[0] for cells in layout.sample if cells]
    if not first:
        return
    pair = [first[columns.source], first[columns.target]]
    uses = np.bincount(source, minlength=len(nodes)) + np.bincount(target, minlength=len(nodes))
    places = np.minimum(nodes.searchsorted(pair), len(nodes) - 1)
    counts = np.where(nodes[places] == pair, uses[places], 0)
    if layout.names:
        recurs = counts.all() if named_ends(first) else counts.any()
        doubtful = bool(recurs) and columns.weight is None
    else:
        # Two words that never come again, where a header would be.
        words = all(re.fullmatch(r"\D\D+", name) for name in pair) and not any(map(is_number, pair))
        among_numbers = all(map(is_number, layout.sample[columns.source][1:]))
        unlike_a_row = not any(map(is_number, first)) or among_numbers or bool(named_ends(first))
        doubtful = words and unlike_a_row and counts.max() == 1 < uses.max()
    if doubtful:
        raise InputError(
            f"{text.where(layout.line)} ({listed(pair)}) could be a header or an edge: set "
            f"{option('header', True)} or {option('header', False)}"
        )


def _look_alikes(nodes: np.ndarray) -> tuple[str, ...]:
    """A note if names differ only in letter case, kinds of space or how accents are stored."""
    if nodes.dtype != object:
        return ()
    folded = pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(pa.array(nodes), "NFKD")))
    counts = folded.value_counts()
    if len(counts) == len(nodes):
        return ()
    shared = counts.field("values")[int(counts.field("counts").to_numpy().argmax())]
    pair = nodes[np.flatnonzero(pc.equal(folded, shared))[:2]]
    return (f"names that look alike kept apart, such as {' and '.join(map(shown, pair))}",)


def _shortfall(comments: list[str], rows: int, konect: bool) -> tuple[str, ...]:
    """A note if there are fewer rows than SNAP or KONECT promises. People take samples."""
    pattern = r"^%\s*(\d{1,18}) \d+ \d+\s*$" if konect else r"Nodes: \d+,? Edges: (\d{1,18})"
    promised = re.search(pattern, "\n".join(comments), re.MULTILINE)
    if not promised or rows >= int(promised[1]):
        return ()
    return (f"the file has only {rows:,} of the {int(promised[1]):,} rows that it declares",)
