"""The text formats that declare their size and number their nodes from 1.

Nothing is allocated on a header's word: the entries are read first, and must bear it out.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, Graph
from gpumod.io.cells import TEXT, first_row, labels_or_ids, parse_numbers
from gpumod.io.fields import Dialect, read_table, split_rows
from gpumod.io.matrices import Locate, check_declared_size, from_entries, from_rows, noted
from gpumod.io.options import SPACES, EdgeOptions, option, shown
from gpumod.io.source import Source, Text, split_lines
from gpumod.limits import MAX_WIDE_LINE_LENGTH

_WHOLE = re.compile("[0-9]{1,30}")
_EDGE_SECTIONS = ("edges", "arcs", "edgeslist", "arcslist", "matrix")
_DRAWING_KEYS = ("c", "l", "p", "w")  # colour, label, pattern and width, where a weight would be


def _sizes(line: str) -> list[int]:
    """The whole numbers that make up a line, or nothing if it holds anything else."""
    words = line.split(maxsplit=8)
    return [int(word) for word in words] if all(map(_WHOLE.fullmatch, words)) else []


def _positions(cells: pa.ChunkedArray, count: int, locate: Locate) -> np.ndarray:
    """Node numbers from 1 to `count`, as positions from 0."""
    if cells.type == TEXT:
        wrong = first_row(pc.invert(pc.match_substring_regex(cells, "^[0-9]{1,18}$")))
    else:
        wrong = None
    if wrong is None:
        numbers = cells.cast(pa.int64()).to_numpy()
        outside = (numbers < 1) | (numbers > count)
        if not outside.any():
            return (numbers - 1).astype(np.int32)
        wrong = int(outside.argmax())
    raise InputError(
        f"{locate(wrong)} has {shown(cells[wrong].as_py())} where a node from 1 to {count:,} "
        "should be"
    )


def _check_count(where: str, declared: int, found: int, what: str, kind: str) -> None:
    if declared != found:
        raise InputError(
            f"{where} declares {declared:,} {what} but {found:,} follow: the file is truncated "
            f"or corrupt, or is not {kind} and needs {option('format')}"
        )


def read_matrix_market(source: Source, options: EdgeOptions) -> Graph:
    text = Text(source, remedy="the file is truncated or corrupt, so get a whole copy")
    text.skip("(?!)")
    banner = re.fullmatch(
        r"%%?matrixmarket matrix (coordinate|array) (real|double|integer|pattern) "
        "(general|symmetric)",
        " ".join(next(text, "").lower().split()),
    )
    if not banner:
        raise InputError(
            f"{text.where(max(text.line - 1, 1))} must be the Matrix Market banner of a real, "
            "integer or pattern matrix that is general or symmetric: for an edge list, set "
            f"{option('format', 'edges')}"
        )
    dense, pattern = banner[1] == "array", banner[2] == "pattern"
    comment = "".join(text.skip("%")[-1:])
    where, sizes = text.where(text.line), _sizes("".join(text.peek(1)))
    if not dense and len(sizes) != 3 and len(_sizes(comment.lstrip(" %"))) == 3:
        where, sizes = text.where(text.line - 1), _sizes(comment.lstrip(" %"))  # commented out
    else:
        next(text, None)
    if len(sizes) != 3 - dense:
        raise InputError(f"{where} should be the size line: rows, columns and entries")
    size = sizes[0]
    if size != sizes[1]:
        raise InputError(f"{where} declares a {size:,} × {sizes[1]:,} matrix: it must be square")
    symmetric = banner[3] == "symmetric"
    entries = sizes[2] if not dense else size * (size + 1) // 2 if symmetric else size * size
    check_declared_size(where, size, entries)

    width = 1 if dense else 3 - pattern
    ids = () if dense else (0, 1)
    table = read_table(text, Dialect(SPACES, width, "%", quotes=False), list(range(width)), ids)
    _check_count(where, entries, len(table.columns[0]), "entries", "Matrix Market")
    if not dense:
        rows, columns = (_positions(cells, size, table.locate) for cells in table.columns[:2])
    elif symmetric:
        columns, rows = np.triu_indices(size)
    else:
        columns, rows = np.divmod(np.arange(entries), max(size, 1))
    values = np.ones(entries)
    if width != 2:
        values = parse_numbers(table.columns[-1], "value", table.locate, decimal=".")
    nodes = np.arange(1, size + 1)
    return from_entries(rows, columns, values, nodes, options, table.locate, mirrored=symmetric)


def read_metis(source: Source, options: EdgeOptions) -> Graph:
    text = Text(source, MAX_WIDE_LINE_LENGTH)
    text.skip("%")
    sizes = _sizes(next(text, ""))
    where = text.where(max(text.line - 1, 1))
    size, edges, code, constraints = (*sizes, *(0, 0, 0, 1)[len(sizes) :])[:4]
    if not 2 <= len(sizes) <= 4 or not re.fullmatch("[01]{1,3}", str(code)) or constraints > 999:
        raise InputError(
            f"{where} is not a METIS header, `nodes edges [fmt [ncon]]`: for an edge list, set "
            f"{option('format', 'edges')}"
        )
    check_declared_size(where, size, edges)
    lead = code // 100 + code // 10 % 10 * max(constraints, 1)  # a node's own size and weights
    step = 1 + code % 10

    words, counts, numbers = [], [np.empty(0, int)], [np.empty(0, int)]
    for span, block in text.blocks():
        lines = pc.ascii_trim_whitespace(pa.array(split_lines(block), TEXT))
        rows = pc.invert(pc.starts_with(lines, "%"))
        lines = lines.filter(rows)
        split = pc.ascii_split_whitespace(pc.if_else(pc.equal(lines, ""), None, lines))
        words.append(split.flatten())
        counts.append(split.value_lengths().fill_null(0).to_numpy())
        numbers.append(span.start + np.flatnonzero(rows.to_numpy(zero_copy_only=False)))
    count, number = np.concatenate(counts), np.concatenate(numbers)
    # A blank line is a node with no edge, and editors add and remove those at the end.
    used = int(np.flatnonzero(count).max(initial=-1)) + 1
    _check_count(where, size, max(size, used), "nodes", "METIS")
    count = count[:used]
    if (uneven := (count < lead) | ((count - lead) % step > 0)).any():
        raise InputError(f"{text.where(number[uneven.argmax()])} lacks a weight that fmt promises")
    owner = np.repeat(np.arange(used), count)
    place = np.arange(len(owner)) - (np.cumsum(count) - count)[owner] - lead
    at = np.flatnonzero((place >= 0) & (place % step == 0))
    _check_count(where, 2 * edges, len(at), "ends of edges", "METIS")

    def locate(entry: int) -> str:
        return text.where(number[owner[at[entry]]])

    cells = pa.chunked_array(words, TEXT)
    neighbours = _positions(cells.take(at), size, locate)
    values = np.ones(len(at))
    if step == 2:
        values = parse_numbers(cells.take(at + 1), "weight", locate, decimal=".")
    return from_entries(owner[at], neighbours, values, np.arange(1, size + 1), options, locate)


def read_pajek(source: Source, options: EdgeOptions) -> Graph:
    """Not through NetworkX, whose reader merges vertices that share a label, takes a list of
    neighbours for one weighted edge, and takes a comment or a second section's title for an edge.
    """
    text = Text(source, remedy="correct the line")
    section, where, size, matrix_row = "", text.name, 0, 0
    labels: dict[str, str] = {}
    edges: list[tuple[str, str, str]] = []
    lines: list[int] = []
    dialect = Dialect(SPACES, comments="%")
    for span, block in (block for block in text.blocks() if not block.blank):
        for line, cells in split_rows(split_lines(block), span.start, dialect, text):
            if cells[0].startswith("*"):
                section = cells[0][1:].lower()
                if edges and (section == "matrix") != bool(matrix_row):
                    raise InputError(f"{text.where(line)} mixes *Matrix with edges: keep one kind")
                if section == "vertices" and not size and _sizes("".join(cells[1:2])):
                    where, size = text.where(line), int(cells[1])
                elif section != "network" and (not size or section not in _EDGE_SECTIONS):
                    raise InputError(
                        f"{text.where(line)} has {shown(cells[0])}: a Pajek file must have "
                        "*Vertices N, then *Edges, *Arcs, their lists or *Matrix"
                    )
            elif section == "vertices":
                labels[cells[0]] = cells[min(1, len(cells) - 1)]
            elif section == "matrix":
                if len(cells) != size:
                    raise InputError(f"{text.where(line)} must have {size:,} values, one a vertex")
                node, matrix_row = str(matrix_row % size + 1), matrix_row + 1
                edges += [
                    (node, str(at), cell) for at, cell in enumerate(cells, 1) if cell.strip("0.")
                ]
            elif section.endswith("list"):
                edges += [(cells[0], other, "1") for other in cells[1:]]
            else:
                if section not in _EDGE_SECTIONS or len(cells) < 2:
                    raise InputError(f"{text.where(line)} is neither a vertex nor an edge")
                weighed = len(cells) > 2 and cells[2] not in _DRAWING_KEYS
                edges.append((cells[0], cells[1], cells[2] if weighed else "1"))
            lines += [line] * (len(edges) - len(lines))
    if not edges:
        raise InputError(f"{text.name} may be truncated, for {NO_EDGES}")
    check_declared_size(where, size, len(edges) + len(labels))
    _check_count(where, -(-matrix_row // size) * size, matrix_row, "matrix rows", "Pajek")

    def locate(row: int) -> str:
        return text.where(lines[row])

    *ends, weights = (pa.chunked_array([cells], TEXT) for cells in zip(*edges, strict=True))
    sources, targets = (_positions(cells, size, locate) for cells in ends)
    nodes = np.arange(1, size + 1)
    notes: tuple[str, ...] = ()
    if labels:
        names = [labels.get(str(node), str(node)) for node in range(1, size + 1)]
        nodes, notes = labels_or_ids(names, nodes)
    if matrix_row:
        values = parse_numbers(weights, "weight", locate, decimal=".")
        return noted(from_entries(sources, targets, values, nodes, options, locate), *notes)
    weight = (
        None if options.ignore_weights else parse_numbers(weights, "weight", locate, decimal=".")
    )
    return from_rows(sources, targets, weight, nodes, options, locate, notes)
