"""Delimited text as columns of cells, with the line that each row came from.

`split_rows` defines the syntax. Arrow reads each block that is regular enough for it to agree.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpumod.errors import InputError
from gpumod.io.cells import integers_if_canonical, joined
from gpumod.io.columns import is_number
from gpumod.io.matrices import Locate
from gpumod.io.options import SPACES, option, shown
from gpumod.io.source import Block, Text, split_lines
from gpumod.threads import parallel_map

# This many blocks are parsed side by side.
BATCH_BLOCKS = 8

# The wanted columns of a block, and the line of each row.
Parsed: TypeAlias = tuple[list[pa.Array], Sequence[int] | np.ndarray]

# What a failed formula leaves in its cell. A row that begins with one is no comment.
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")

BLANKS = " \t"
_INSIDE_QUOTES = re.compile(r'((?:[^"]++|"")*+)"')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int = 0  # the number of fields in a row; 0 while that is not known
    comments: str = "#%"
    # A line such as `#ai,ml` has the shape of a row, and may be one.
    marked_rows: Literal["skip", "keep", "refuse"] = "skip"
    quotes: bool = True
    trim: bool = True  # whether spaces around a field are padding

    @property
    def padding(self) -> str:
        if self.delimiter == SPACES:
            return BLANKS
        return BLANKS.replace(self.delimiter, "") if self.trim else ""


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    columns: list[pa.ChunkedArray]
    locate: Locate  # names a row's line


def is_comment(line: str, marks: str) -> bool:
    line = line.lstrip(BLANKS)
    starts = (*marks, "// ") if marks else ()
    return line.startswith(starts) and not line.startswith(SPREADSHEET_ERRORS)


def could_be_name(comment: str) -> bool:
    """Whether a comment's mark is joined to what follows, as it is in a hashtag."""
    start = comment.lstrip(BLANKS)[:2]
    return start[1:] not in f"{start[0]} \t\r\n"


def split_rows(
    lines: Sequence[str], first: int, dialect: Dialect, text: Text, more: bool = False
) -> Iterator[Row]:
    """The rows in some lines of `text`. With `more`, an open quote may run on past them."""
    numbered = enumerate(chain(lines, text if more else ()), first)
    end = first + len(lines) - 1
    number = first - 1
    while number < end and (item := next(numbered, None)):
        start, line = item
        number = start
        if is_comment(line, dialect.comments) and not _is_marked_row(line, number, dialect, text):
            continue
        if "\0" in line or "{'" in line or ('"' in line and dialect.quotes):
            cells, number = _split_with_care(line, numbered, number, dialect, text)
        else:
            cells = split_plainly(line, dialect)
        if dialect.delimiter == "\t" and len(cells) < dialect.width:
            words = " ".join(cells).split()  # numbers, with a space typed for a tab
            cells = words if len(words) == dialect.width and all(map(is_number, words)) else cells
        if any(cells):
            yield Row(start, cells)


def split_plainly(line: str, dialect: Dialect) -> list[str]:
    line, padding = line.rstrip("\r\n"), dialect.padding
    if dialect.delimiter == SPACES:
        return [cell for cell in line.replace("\t", " ").split(" ") if cell]
    return [cell.strip(padding) for cell in line.split(dialect.delimiter)]


def _is_marked_row(line: str, number: int, dialect: Dialect, text: Text) -> bool:
    if dialect.marked_rows == "skip" or not could_be_name(line):
        return False
    try:
        cells, _ = _split_with_care(line, iter(()), number, dialect, text)
    except InputError:
        return False
    if len(cells) == dialect.width and dialect.marked_rows == "refuse":
        raise text.fault(
            number,
            f"could be a comment, or a row that begins with the name {shown(cells[0])}",
            f"set {option('comments', cells[0][0])} to skip such lines, or "
            f"{option('comments', '')} to read them",
        )
    return len(cells) == dialect.width


def _split_with_care(
    line: str, following: Iterator[tuple[int, str]], start: int, dialect: Dialect, text: Text
) -> tuple[list[str], int]:
    """A row's cells and its last line. Quotes count only when they enclose a whole field."""
    mark = BLANKS if dialect.delimiter == SPACES else re.escape(dialect.delimiter)
    padding = re.compile(f"[{dialect.padding}]*" if dialect.padding else "")
    bare = re.compile(f"[^{mark}\r\n]*")
    if mark == BLANKS and line.rstrip().endswith("}"):  # NetworkX's dict of an edge's attributes
        bare = re.compile(r"\{'.*\}|" + bare.pattern)

    def past(pattern: re.Pattern[str], at: int) -> int:
        return found.end() if (found := pattern.match(line, at)) else at

    def unclosed() -> InputError:
        remedy = f"close it, or set {option('ignore_quotes', True)}"
        return text.fault(start, "opens a quote that does not close", remedy)

    cells: list[str] = []
    number, at = start, 0
    while True:
        at = past(padding, at)
        if mark == BLANKS and line[at : at + 1] in "\r\n":
            return cells, number
        cell = None
        if dialect.quotes and line.startswith('"', at):
            pieces, size, inside = [], 0, at + 1
            while not (closed := _INSIDE_QUOTES.match(line, inside)):
                pieces.append(line[inside:])
                size += len(line)
                number, line = next(following, (number, ""))
                inside = 0
                if not line or size > text.limit:
                    raise unclosed()
            after = closed.end() if mark == BLANKS else past(padding, closed.end())
            if past(bare, after) == after:
                cell, at = "".join([*pieces, closed[1]]).replace('""', '"'), after
            elif pieces:
                raise unclosed()
        if cell is None:
            begin, at = at, past(bare, at)
            cell = line[begin:at].rstrip(dialect.padding)
            if "\0" in cell:
                raise text.fault(start, "has a NUL byte", "the file is corrupt, or is not UTF-8")
        cells.append(cell)
        if line[at : at + 1] in "\r\n":
            return cells, number
        at += 1


def read_table(text: Text, dialect: Dialect, wanted: list[int], ids: Container[int] = ()) -> Table:
    """These columns of the rest of a text. Those in `ids` are int64 if that loses nothing."""
    chunks: list[list[pa.Array]] = [[] for _ in wanted]
    starts, numbers = [0], []

    def typed(columns: list[pa.Array]) -> list[pa.Array]:
        pairs = zip(wanted, columns, strict=True)
        return [integers_if_canonical(cells) if at in ids else cells for at, cells in pairs]

    def attempt(block: Block) -> Parsed | None:
        parsed = _read_quickly(block, dialect, wanted)
        return parsed and (typed(parsed[0]), parsed[1])

    for batch in _batches(text):
        for block, parsed in zip(batch, parallel_map(attempt, batch), strict=True):
            if parsed is None:
                columns, lines = _read_by_row(block, dialect, wanted, text)
                parsed = typed(columns), lines
            if len(parsed[1]):
                for parts, cells in zip(chunks, parsed[0], strict=True):
                    parts.append(cells)
                starts.append(starts[-1] + len(parsed[1]))
                numbers.append(parsed[1])

    def locate(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return text.where(numbers[part][row - starts[part]])

    return Table([joined(parts) for parts in chunks], locate)


def _batches(text: Text) -> Iterator[list[Block]]:
    """Blocks to parse at once. One with a quote ends its batch, as it may need the next lines."""
    batch: list[Block] = []
    for block in text.blocks():
        batch += [] if block.blank else [block]
        if len(batch) == BATCH_BLOCKS or '"' in block.text:
            yield batch
            batch = []
    yield batch


def _read_by_row(block: Block, dialect: Dialect, wanted: list[int], text: Text) -> Parsed:
    rows = list(split_rows(split_lines(block.text), block.lines.start, dialect, text, more=True))
    cut = 0 if block.text[-1] in "\r\n" else block.lines[-1]  # a last line that may be half there
    cells = [
        row.cells if len(row.cells) == dialect.width else _fitted(row, dialect, text, cut)
        for row in rows
    ]
    columns = [pa.array([row[at] for row in cells], pa.string()) for at in wanted]
    return columns, np.array([row.line for row in rows])


def _fitted(row: Row, dialect: Dialect, text: Text, cut: int) -> list[str]:
    """The cells of a row that has too few or too many."""
    cells, width = row.cells, dialect.width
    surplus = cells[width:]
    if (any(surplus) and surplus[0] not in ("#", "%")) or (row.line == cut and len(cells) < width):
        remedy = "the file looks truncated"
        if surplus:
            remedy = f"quote any name that holds the delimiter, or set {option('delimiter')}"
        raise text.fault(row.line, f"has {len(cells)} fields where the table has {width}", remedy)
    return cells[:width] + [""] * (width - len(cells))


def _read_quickly(whole: Block, dialect: Dialect, wanted: list[int]) -> Parsed | None:
    """Arrow's reading of a block, or None if it could differ from `split_rows`."""
    (lines, block), delimiter = whole, dialect.delimiter
    data = block.encode()
    quoted = dialect.quotes and '"' in block
    marks = "".join(re.escape(mark) for mark in dialect.comments if mark in block)
    if (
        "\0" in block
        or ("{" in block and "{'" in block)
        or block.startswith("\ufeff")
        or (marks and _matches(data, f"(^|[\r\n])[ \t]*[{marks}]"))
        or (dialect.comments and "/" in block and _matches(data, "(^|[\r\n])[ \t]*// "))
        or (quoted and not _matches(data, _plainly_quoted(delimiter)))
    ):
        return None
    if delimiter == SPACES and not quoted:
        data = _squeezed(data)
    names = [str(at) for at in range(dialect.width)]
    kept = [names[at] for at in wanted]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, quote_char='"' if quoted else False),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(kept, pa.string()),
                include_columns=kept,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if delimiter != SPACES and any(blank in block for blank in dialect.padding):
        columns = [pc.ascii_trim(cells, dialect.padding) for cells in columns]
    if not pc.min(pc.binary_length(columns[0])).as_py():  # perhaps a row of bare delimiters
        return None
    if len(table) == len(lines):
        return columns, lines
    filled = [bool(line.strip(" \t\r\n")) for line in split_lines(block)]
    return columns, lines.start + np.flatnonzero(filled)


def _matches(data: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.array([data], pa.large_binary()), pattern)[0].as_py())


def _plainly_quoted(delimiter: str) -> str:
    """The pattern of lines whose quotes enclose whole fields, with no padding or line end."""
    mark = f"\\x{ord(delimiter):02x}"
    edge, inner = r'([^"\r\n \t]|"")', r'([^"\r\n]|"")'
    bare = r'[^"\r\n \t]+' if delimiter == SPACES else rf'[^"\r\n{mark}]*'
    field = f'("({edge}({inner}*{edge})?)?"|{bare})'
    line = f"({field}({mark}{field})*)?"
    return rf"^{line}([\r\n]{line})*$"


def _squeezed(data: bytes) -> bytes:
    """Text with one space between its fields, and none at either end of a line."""
    codes = np.frombuffer(data.replace(b"\t", b" ") if b"\t" in data else data, np.uint8)
    for shift in (-1, 1):  # drop a space that comes before a gap, then one that comes after
        space = codes == ord(" ")
        beside_gap = np.roll(space | (codes == ord("\n")) | (codes == ord("\r")), shift)
        beside_gap[-1:] |= shift < 0
        beside_gap[:1] |= shift > 0
        if (spare := space & beside_gap).any():
            codes = codes[~spare]
    return codes.tobytes()
