"""Tables that are matrices: adjacency, or the incidence of two kinds of node."""

import numpy as np
import pyarrow.compute as pc

from gpumod.graph import Graph, Sides
from gpumod.io.arguments import EdgeOptions, refusal
from gpumod.io.matrices import from_dense
from gpumod.io.table.cells import MISSING, TEXT, Table, is_number, is_value, matches, plain
from gpumod.io.table.ids import checked_ids, written_ids
from gpumod.io.table.names import names_edges
from gpumod.io.totals import refuse_totals

_MARKS = {"true": "1", "false": "0"}


def _is_zero(cell: str) -> bool:
    return not cell.strip("0.,eE+") or not is_number(cell)


def names_first(table: Table) -> Table:
    """With the last column in front if it is pandas' index, or repeats the header."""
    *names, last = table.names or [""]
    if table.levels != 1 and {*table.sample[-1]} != {*names}:
        return table
    order, read = [len(names), *range(len(names))], table.read
    sample = [table.sample[at] for at in order]
    corner = last if names_edges([last, *names]) else ""
    return Table(table.name, [corner, *names], sample, lambda *_: read(order, order[:1]))


def row_names(table: Table, options: EdgeOptions) -> bool | None:
    """Whether a matrix's first column names its rows. None if the table is no matrix."""
    names, (first, *rest), width = table.names or [], table.sample, len(table.sample)
    cells = [_MARKS.get(cell.lower(), cell) for column in rest for cell in column[:50]]
    entries = {*first} == {*names[1:]} or all(map(is_value, cells))
    if options.source or options.target or width < 3 or not entries or table.levels > 1:
        return None
    text, zeros = not all(map(is_value, first)), sum(map(_is_zero, cells))
    ones = zeros and all(_is_zero(x) or x.rstrip("0").rstrip(".,") == "1" for x in cells)
    if len(first) < 2 or (names_edges(names) and first != names[1:] and not (text and ones)):
        return None
    gaps = width > 3 and 4 * zeros > len(cells) and (text or any(map(_is_zero, rest[0])))
    wide = width > 4 and bool(options.bipartite)
    by_pandas = [*filter(None, names)] in (["0", "1"], ["0", "1", "2"]) and not (text or ones)
    if len(set(first)) == len(first) and (names or (text and width > 3)) and not by_pandas:
        alike = 2 * len({*first} & {*names[1:]}) > len(first)
        if alike or ones or gaps or wide or (text and names and (width > 3 or not names[0])):
            return True
    corner, square = [tuple(column[:width]) for column in table.sample], len(first) >= width
    hollow = square and all(row[at] and _is_zero(row[at]) for at, row in enumerate(corner))
    symmetric = square and corner == list(zip(*corner, strict=True))
    adjacency = (hollow and symmetric) if width == 3 else (hollow or symmetric)  # 3 fit edges too
    incidence = ones and {*first} <= {"0", "1"} and (square or width > 3 or options.bipartite)
    return False if not text and (adjacency or incidence or wide) else None


def from_grid(table: Table, named: bool, options: EdgeOptions) -> Graph:
    """The graph of a matrix whose rows are `named` in its first column, or are not."""
    cells, notes = table.read(list(range(len(table.sample))), [0] * named), []
    columns, locate = cells.columns, cells.locate
    for at in range(named, len(columns)):
        if (column := plain(columns[at])).type == TEXT:
            for word, number in _MARKS.items():
                column = columns[at] = pc.replace_substring_regex(column, f"(?i)^{word}$", number)
        if (blank := matches(text := column.cast(TEXT).fill_null(""), f"^{MISSING}$")).any():
            columns[at], notes = pc.if_else(blank, "0", text), ["NA or blank taken as no edge"]
    values = np.column_stack([cells.numbers(at, "entry") for at in range(named, len(columns))])
    across = written_ids(table.names[named:]) if table.names else np.arange(values.shape[1])
    down = checked_ids(columns[0], "name", locate).to_numpy() if named else np.arange(len(values))
    place = {str(name): at for at, name in enumerate(down if named else across)}
    square = len(down) == len(across) == len(place) and place.keys() == set(map(str, across))
    if options.bipartite or not square:
        graph = from_crossed(values, Sides(down, across), options, locate(0))
        return graph.noted("read as an incidence table", *notes)
    graph = from_dense(values[[place[str(name)] for name in across]], options, across)
    return graph.noted("read as an adjacency matrix", *notes)


def from_crossed(values: np.ndarray, sides: Sides, options: EdgeOptions, where: str) -> Graph:
    """The graph of a matrix whose rows and columns have their own names."""
    if options.bipartite and all(len({*x}) == len(x) for x in (sides.left, sides.right)):
        return from_dense(values, options, sides)
    refuse_totals(values, sides.left, sides.right)
    cause = "begins an adjacency matrix whose rows and columns are not the same distinct nodes"
    remedy = "for two kinds of node set `bipartite=True`, or for edges `source` and `target`"
    raise refusal(f"{where} {cause}", f"correct the unmatched names, or {remedy}")
