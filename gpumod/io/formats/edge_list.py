"""Graphs from text with one edge a line."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.graph import Graph
from gpumod.io.arguments import SPACES, EdgeOptions, TextOptions, listed, refusal, shown
from gpumod.io.networks import with_unused
from gpumod.io.source import Source
from gpumod.io.table.cells import TEXT, Cells, Coded, first_row, is_number, matches
from gpumod.io.table.edges import from_table
from gpumod.io.table.names import kinds, named_ends, names_edges, twin_ends
from gpumod.io.text.delimited import Dialect
from gpumod.io.text.layout import Layout, Rows, read_layout
from gpumod.io.text.lines import Text

# A first row that ends in the dict of its attributes, as NetworkX writes it.
_WITH_DICT = rb"""(?:\s|#.*+)*+[^{\r\n]++\{(['"][^\r\n]*)?\}"?[ \t]*(?![^\r\n])"""

_ATTRIBUTE = r"""['"](\w+)['"]+ *: *(?:np\.\w+\()?([^,)}]*)"""

_CORNERS = ("name", "Name", "id", "Id", "ID", "node")
_OR_LISTS = "or for lists of neighbours set `format=adjlist` or `format=sif`"


def read_edge_list(source: Source, options: EdgeOptions, style: TextOptions) -> Graph:
    dialect, notes = Dialect(spare_numbers=not options.weighted), []
    unused: dict[str, str] = {}
    if re.match(_WITH_DICT, source.head):  # each dict gives way to its weight, or to 1
        key = str(options.weight or "weight")
        value = rf"""['"](?i:{re.escape(key)})['"]+ *: *(?:np\.\w+\()?['"]*([^,)}}'"]*)"""
        rewrites = (rf'"?\{{.*{value}.*\}}"?\s*$', r"\1"), (r'"?\{.*\}"?\s*$', "1")
        dialect = replace(dialect, rewrites=rewrites)
        if options.weighted and not key.isdigit():
            if re.search(value.encode(), source.head):
                notes.append(f"weights from the attribute {shown(key)}")
            elif options.weight:
                raise refusal(f"no edge has the attribute {shown(key)}", "correct `weight`")
            else:
                unused = dict(re.findall(_ATTRIBUTE, source.head.decode(errors="replace")))
            options = replace(options, weight=3)
    elif re.match(rb"\d+::\d+", source.head):  # MovieLens's user::movie::rating::time
        dialect = replace(dialect, rewrites=(("::", " "),))
        if options.bipartite is None and re.match(rb"\d+::\d+::[\d.]+::\d{9}", source.head):
            options = replace(options, bipartite=True)
    elif source.suffix == ".net" and re.match(rb"(?:\s|#.*+)*+\d+[ \t]+\d+\s", source.head):
        dialect = replace(dialect, rewrites=((r"^\s*\d+\s+\d+\s*$", r"\0 1"),))  # as in Pajek
    layout = read_layout(Text(source), style, partial(_names_ends, options), dialect)
    about = "\n".join(layout.comments)
    if konect := re.match(r"(?m)%\s*(sym|asym|bip)\s+\w+\s*$", about):
        weight = 3 if layout.dialect.width > 2 else None  # a fourth column is a time
        sides = konect[1] == "bip" if options.bipartite is None else options.bipartite
        options = replace(options, weight=options.weight or weight, bipartite=sides)
    if not layout.names and options.source is None:
        _check_shape(layout)

    def check(cells: Cells, used: list[int]) -> None:
        _check_ids(layout, cells, used)
        if style.header is None and not konect:
            _check_first_row(layout, cells.columns[:2], used)

    graph = from_table(layout.table(), options, check)
    if unused:
        graph = with_unused(graph, unused, options)
    size = r"(?m)^%\s*(\d{1,18}) \d+ \d+\s*$" if konect else r"Nodes: \d+,? Edges: (\d{1,18})"
    rows, promised = graph.changes.rows, max(map(int, re.findall(size, about)), default=0)
    if rows < promised:  # which is no error, since people take samples
        notes.append(f"the file has only {rows:,} of the {promised:,} rows that it declares")
    directed = bool(re.search(r"(?im)^[#%]\s*(asym|directed)\b", about))
    return graph.noted(*layout.notes, *notes, directed=directed)


def _names_ends(options: EdgeOptions, cells: list[str], below: Rows) -> bool:
    """Whether a row is a header by its words: the user's, or those that people give to ends."""
    wanted = {str(name).casefold() for name in (options.source, options.target, options.weight)}
    wanted = {name for name in wanted if name != "none" and not name.isdigit()}
    if wanted and wanted <= {cell.casefold() for cell in cells}:
        return True
    if cells[2:] == ["0"] and names_edges(cells):  # as pandas saves the sizes of groups
        return True
    if any(map(is_number, cells)):  # as above a pivot table: userId,1,2,3
        return len(set(cells)) == len(cells) > 3 and bool(kinds(cells[:1]) or cells[0] in _CORNERS)
    if named_ends(cells) or len(kinds(cells)) > 1:
        return True
    if not (twins := twin_ends(cells)):
        return False
    # node1, node2 is an edge above node3, node4; and u, v is one above a, b.
    stem = cells[twins[0]][:-1]
    others = (row[at] for row in below for at in twins if at < len(row) and not is_number(row[at]))
    return not any(cell.startswith(stem) if stem else len(cell) == 1 for cell in others)


def _check_shape(layout: Layout) -> None:
    """Refuse rows with no header that are not plainly two ends and what goes with them."""
    rows, fault, spaced = layout.rows, layout.text.fault, layout.dialect.delimiter == SPACES
    first, *rest = widths = [len(row) - row.count("") * (row[-1] == "") for row in rows]
    alone = (len({*rest}) == 1 or first == 1) and first not in rest[-1:] and rows[0][0].isdigit()
    if alone and rest and not (layout.dialect.spare_numbers and first == 2):
        remedy = f"if it holds counts, set `skip_lines={layout.line}`; if an edge has no weight, "
        remedy += "add the missing weights or set `weight=none`"
        raise fault(layout.line, f"has {first} fields where the table has {rest[-1]}", remedy)
    thirds = [row[2] for row in rows if len(row) > 2 and not is_number(row[1])]
    words = sum(not re.match(r"[-+.\d]", cell) for cell in thirds) * spaced
    if 2 * words > sum(width > 2 for width in widths) or len({*widths}) > 2:
        cause = "begins rows in which it is not clear which fields are the ends of an edge"
        remedy = f"quote any name with a space, or set `source` and `target`, {_OR_LISTS}"
        raise fault(layout.line, cause, remedy)


def _check_ids(layout: Layout, cells: Cells, used: list[int]) -> None:
    """Refuse ids that are the sign of a misreading."""
    signs = {
        rf"[{layout.dialect.mark}].*\n": "opens a quote that takes in the rows below it: close it, "
        "or set `ignore_quotes=True`",
        "^\ufeff": "has a byte-order mark, as where two files were joined: remove it",
        r"^\d+\s+[#%] ": "has a comment after an id: remove the comment",
    }
    ends = [end for end in cells.columns[:2] if end.values.type == TEXT]
    for end in ends:
        ids, stuck = end.values, r"^([(\[]+\d+,?|\d+[)\];:,]+)$"  # (1, 2) or 1 2;
        if re.match(stuck, ids[0].as_py()) and matches(ids, stuck).all():
            cause = f"{cells.locate(0)} has {shown(ids[0])} for an id"
            raise refusal(cause, f"remove the marks, {_OR_LISTS}")
        suspect = any(re.search(b"[\n#%\xef]", part.buffers()[2] or b"") for part in ids.chunks)
        if suspect and (at := first_row(pc.match_substring_regex(ids, "|".join(signs)))) >= 0:
            fault = next(signs[sign] for sign in signs if re.search(sign, ids[at].as_py()))
            raise refusal(*f"{cells.locate(end.row_of(at))} {fault}".rsplit(": ", 1))
    if layout.names and len(ends) == 2:
        pairs = zip(ends, (layout.names[at] for at in used), strict=False)
        source, target = (end.codes == pc.index(end.values, name).as_py() for end, name in pairs)
        for row in np.flatnonzero(source & target)[:1].tolist():
            cause = f"{cells.locate(row)} repeats the header, as where two files were joined"
            raise refusal(cause, "remove it, or set `header=False` if both are edges")


def _check_first_row(layout: Layout, columns: list[Coded], used: list[int]) -> None:
    """Refuse a reading of the first row that the rest of the file does not bear out."""
    first, *below = [layout.names, *layout.rows] if layout.names else layout.rows
    pair = [first[at] if at < len(first) else "" for at in used[:2]]
    ends = [end.values if layout.names else _below_the_first(end) for end in columns]
    ids = [row[at] for row in below for at in used[:2] if at < len(row)]
    what, remedy, rows = "a header", "set `header=True`", len(columns[0]) - (not layout.names)

    def recurs(name: str) -> bool:
        keys = ((end, name if end.type == TEXT else name.isdecimal() and int(name)) for end in ends)
        return any(key is not False and pc.index(end, key).as_py() >= 0 for end, key in keys)

    if layout.names:
        usual = named_ends(first) or kinds(first)
        text = TEXT in (ends[0].type, ends[1].type)
        doubtful = text and len(used) == 2 and (all if usual else any)(map(recurs, pair))
    elif first == [str(at) for at in range(len(first))]:  # pandas' names for unnamed columns
        doubtful = rows > 1 and _like_pandas(layout, {x for x in "012" if recurs(x)})
    elif all(re.fullmatch("[0-9]{1,18}", cell) for cell in pair):  # nodes and edges, either way
        what, remedy = "counts", f"set `skip_lines={layout.line}`"
        numbers = first[1:] if pair[0] == pair[1] and first[2:] == [str(rows)] else pair
        counts = (rows, rows / 2, rows * 2)  # edges are listed, and counted, from one end or both
        size, count = sorted(map(int, numbers), key=lambda number: number in counts)
        doubtful = rows > 2 and count in counts and _could_count(size, ends)
    else:  # two words that never come again, above names that do
        words = all(re.fullmatch(r"\D\D+", name) and not is_number(name) for name in pair)
        unlike = not any(map(is_number, first)) or all(map(is_number, ids[::2]))
        repeats = len({*ids}) < len(ids) or rows > len(below)
        doubtful = words and unlike and repeats and not any(map(recurs, pair))
    if doubtful:
        cause = f"({listed(pair)}) could be {what} or an edge"
        raise layout.text.fault(layout.line, cause, f"{remedy} or `header=False`")


def _below_the_first(end: Coded) -> pa.ChunkedArray:
    """The distinct values of the other rows."""
    first = end.codes[0]
    only_there = not (end.codes[1:] == first).any()
    return end.values.filter(np.arange(len(end.values)) != first) if only_there else end.values


def _like_pandas(layout: Layout, used: set[str]) -> bool:
    """Whether a first row 0,1 or 0,1,2 is unlike the rest, which has these of the three as ids."""
    pairs = [tuple(row[:2]) for row in layout.rows[1:]]
    if layout.dialect.delimiter == SPACES:
        return not used
    only_repeat = ("0", "1") in pairs and len({*pairs}) == len(pairs) > 2
    tree = len(pairs) < len({end for pair in pairs for end in pair})  # in which 0 may be a leaf
    alone = "0" not in used and ("1" not in used or (layout.dialect.delimiter == "," and not tree))
    fractions = all("." in "".join(row[2:]) for row in layout.rows[1:]) and len(pairs) > 2
    return alone or only_repeat or fractions


def _could_count(size: int, ends: list[pa.ChunkedArray]) -> bool:
    """Whether there could be this many nodes, some of which may have no edge."""
    ids = pa.chunked_array([part for end in ends for part in end.cast(TEXT).chunks]).unique()
    highest = max(pc.max(end).as_py() if end.type != TEXT else 0 for end in ends)
    return size == len(ids) or size >= max(highest, len(ids))
