"""Delimited text as cells, with the line that each row came from. Arrow does the parsing.

A regular block of lines goes to it as it is. Any other is first rid of its comments and padding.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpumod.backend.building import is_long
from gpumod.errors import InputError
from gpumod.io.arguments import SPACES, shown
from gpumod.io.table.batches import Batch, gathered
from gpumod.io.table.cells import (
    TEXT,
    Cells,
    integers_if_canonical,
    is_number,
    matches,
    numbers_if_plain,
)
from gpumod.io.table.memory import require_memory_for
from gpumod.io.text.lines import Block, Text, count_line_ends, split_lines
from gpumod.runtime.limits import THREAD_ROOM, has_room, require_room
from gpumod.runtime.threads import parallel_map

# This many blocks are parsed side by side.
BATCH_BLOCKS = 8

# The wanted columns of a block, and the line of each row.
Parsed = tuple[list[pa.Array], Any]

# What a failed formula leaves in its cell. A row that begins with one is no comment.
SPREADSHEET_ERROR = r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"

# A comment's mark that is joined to what follows, as it is in a hashtag.
HASHTAG = r"[ \t]*(?:#[^#\s]|%[^%\s])"


@dataclass(frozen=True)
class Dialect:
    delimiter: str = SPACES
    width: int = 0  # the number of fields in a row; 0 if any will do
    comments: str = "#%"
    hashtags: Literal["skip", "keep", "refuse"] = "skip"  # a line such as `#ai,ml` may be a row
    quotes: bool = True
    decimal: str | None = None
    trim: bool = True  # whether spaces around a field are padding
    spare_numbers: bool = False  # whether a row may have more numbers than `width` has room for
    rewrites: tuple[tuple[str, str], ...] = ()  # patterns to replace in each line

    @property
    def padding(self) -> str:
        return " \t".replace(self.delimiter, "") if self.trim and self.delimiter != SPACES else ""

    @property
    def mark(self) -> str:
        """The delimiter, for a pattern's set of characters."""
        return r" \t" if self.delimiter == SPACES else f"\\x{ord(self.delimiter):02x}"

    @property
    def comment(self) -> str:
        """The pattern of a comment's start."""
        marks = "|".join(map(re.escape, [*self.comments, "// "]))
        return rf"[ \t]*(?:{marks})" if self.comments else r"[^\s\S]"


def _arrow(data: bytes, mark: str, width: int, wanted: list[int], quotes: bool) -> list[pa.Array]:
    names = [str(at) for at in range(width)]
    kept = dict.fromkeys((names[at] for at in wanted), pa.string())
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
        csv.ParseOptions(delimiter=mark, quote_char=quotes and '"'),
        csv.ConvertOptions(check_utf8=False, column_types=kept, include_columns=list(kept)),
    )
    return [column.combine_chunks() for column in table.columns]


def _found(data: bytes, pattern: str) -> bool:
    return bool(matches(pa.array([data], pa.large_binary()), pattern)[0])


def _plainly_quoted(block: str, dialect: Dialect) -> bool:
    """Whether all quotes enclose whole fields, with no padding or line end."""
    mark, edge, inner = dialect.mark, r'([^"\r\n \t]|"")', r'([^"\r\n]|"")'
    bare = r'[^"\r\n \t]+' if dialect.delimiter == SPACES else rf'[^"\r\n{mark}]*'
    field = f'("({edge}({inner}*{edge})?)?"|{bare})'
    line = f"({field}(\\x{ord(dialect.delimiter):02x}{field})*)?"
    return _found(block.encode(), rf"^{line}([\r\n]{line})*$")


def _row_pattern(dialect: Dialect) -> str:
    """A row or a comment with its line end. A row goes on past a line end inside quotes."""
    mark, pad = dialect.mark, f"[{dialect.padding}]*+" if dialect.padding else ""
    quoted = rf'"(?:[^"]++|"")*+"{pad}(?![^{mark}\r\n])'
    field = rf'{pad}(?>{quoted}|(?!"(?:[^"\r\n]++|"")*+(?!"))[^{mark}\r\n]*+)'
    return rf"(?:{dialect.comment}[^\r\n]*+|{field}(?:[{mark}]{field})*+)(?:\r\n?|\n|\Z)"


def whole_rows(text: Text, dialect: Dialect) -> Iterator[tuple[Block, bool]]:
    """Blocks that end where a row does, and whether their quotes are plain."""
    rows, blocks = re.compile(f"(?:{_row_pattern(dialect)})*+"), text.blocks()
    for block in blocks:
        plain = not (dialect.quotes and '"' in block.text) or _plainly_quoted(block.text, dialect)
        end = len(block.text) * plain
        while (found := rows.match(block.text, end)) and (end := found.end()) < len(block.text):
            if len(block.text) - end > text.limit or not (more := next(blocks, None)):
                line = block.lines.start + count_line_ends(block.text[:end])
                remedy = "close it, or set `ignore_quotes=True`"
                raise text.fault(line, "opens a quote that does not close", remedy)
            block = Block(range(block.lines.start, more.lines.stop), block.text + more.text)
        yield block, plain


def split_rows(block: Block, dialect: Dialect, text: Text) -> tuple[pa.ListArray, np.ndarray]:
    """The cells of each row, however many it has, and the line on which it begins."""
    quoted = dialect.quotes and '"' in block.text
    if quoted:  # a line whose quote is left open, as at the end of a sample, stands alone
        found = re.findall(rf"{_row_pattern(dialect)}|[^\r\n]+\r?\n?", block.text)
        lines = np.cumsum([block.lines.start, *map(count_line_ends, found[:-1])])
    else:
        found, lines = split_lines(block.text), np.arange(block.lines.start, block.lines.stop)
    rows = pc.ascii_rtrim(pa.array(found, pa.string()), "\r\n")
    if "\0" in block.text and (stray := matches(rows, r'^[^"]*\x00[^"]*$')).any():
        raise text.fault(lines[stray][0], "has a NUL byte", "if the file is text, save it as UTF-8")
    comment = matches(rows, f"^{dialect.comment}") & ~matches(rows, f"^ *{SPREADSHEET_ERROR}")
    hashtag = comment & matches(rows, f"^{HASHTAG}") & (dialect.hashtags != "skip")
    keep = hashtag | ~(comment | matches(rows, rf'^(("")?[ \t{dialect.mark}])*("")?$'))
    rows, lines, hashtag = rows.filter(keep), lines[keep], hashtag[keep]
    for pattern, replacement in dialect.rewrites:
        rows = pc.replace_substring_regex(rows, pattern, replacement)
    if dialect.delimiter == SPACES:
        if any(f" {mark}" in block.text for mark in {*dialect.comments} & {*"#%"}):
            rows = pc.replace_substring_regex(rows, r'^([^"]*?\S)\s+[#%](\s.*)?$', r"\1")
        rows = pc.ascii_trim_whitespace(rows)
    cells = _cells(rows, dialect, quoted and len(rows) > 0)
    shaped = (cells.value_lengths().to_numpy() == dialect.width) | (not dialect.width)
    if dialect.hashtags == "refuse" and len(doubtful := np.flatnonzero(hashtag & shaped)):
        name = cells[int(doubtful[0])][0].as_py()
        cause = f"could be a comment, or a row that begins with the name {shown(name)}"
        remedy = f"set `comments={name[:1]}` to skip such lines, or `comments=` to read them"
        raise text.fault(lines[doubtful[0]], cause, remedy)
    return cells.filter(shaped | ~hashtag), lines[shaped | ~hashtag]


def _cells(rows: pa.Array, dialect: Dialect, quoted: bool) -> pa.ListArray:
    delimiter, mark, padding = dialect.delimiter, dialect.mark, dialect.padding
    if not quoted and delimiter == SPACES:
        return pc.ascii_split_whitespace(rows)
    if not quoted:
        cells = pc.split_pattern(rows, delimiter)
        return pa.ListArray.from_arrays(cells.offsets, pc.ascii_trim(cells.values, padding))
    # Arrow takes only rows of one width, so each field becomes a row: as quoted, then as bare.
    pad, gap = f"[{padding}]*" if padding else "", f"[{mark}]" + "+" * (delimiter == SPACES)
    field = rf'{pad}(?:("(?:[^"]|"")*")|([^{mark}\r\n]*?)){pad}{gap}'
    rows = pc.binary_join_element_wise(rows, "", delimiter)
    counts = pc.count_substring_regex(rows, field).to_numpy()
    pair = r"\1" + delimiter.replace("\\", r"\\") + "x\\2\n"
    data = "".join(pc.replace_substring_regex(rows, field, pair).to_pylist())
    inside, bare = _arrow(data.encode(), delimiter, 2, [0, 1], quotes=True)
    cells = pc.binary_join_element_wise(inside, pc.utf8_slice_codeunits(bare, 1), "")
    return pa.ListArray.from_arrays(np.append(0, counts.cumsum()).astype(np.int32), cells)


def read_columns(
    text: Text, dialect: Dialect, wanted: list[int], ids: Container[int], ends: int = 0
) -> Cells:
    """These columns of the rest of a text. Those in `ids` are int64 if that loses nothing.

    The first `ends` of them are coded, and any others are then weights.
    """
    # Spreadsheets write semicolons where the comma is the decimal mark.
    usual, types = "," if dialect.delimiter == ";" else ".", set()
    expected, numbers = text.expected_lines, []  # the lines of each block's rows
    if ends:
        require_memory_for(expected, len(wanted))

    def compact(at: int, cells: pa.Array) -> pa.Array:
        if cells.type == pa.int64():
            return cells
        if ends and at not in ids and (dialect.decimal or usual) == ".":
            cells = numbers_if_plain(cells)
        elif ends or at in ids:
            cells = integers_if_canonical(cells)
        types.add(cells.type)
        return cells.cast(TEXT) if cells.type == pa.string() else cells

    def parse(long: bool, item: tuple[Block, bool]) -> Parsed | InputError:
        block, plain = item
        try:
            regular = plain and _regular(block, dialect, wanted, long)
            columns, lines = regular or _irregular(block, dialect, wanted, text)
        except InputError as error:
            return error  # to be raised in the file's order
        if len(lines) and lines[-1] - lines[0] == len(lines) - 1:
            lines = range(lines[0], lines[-1] + 1)
        return [*map(compact, wanted, columns)], lines

    def batches() -> Iterator[Batch]:
        blocks = whole_rows(text, dialect)
        while some := list(islice(blocks, BATCH_BLOCKS if has_room(THREAD_ROOM) else 1)):
            require_room()
            parts, long = [], ends == 2 and is_long(max(expected, text.line))
            for parsed in parallel_map(partial(parse, long), some):
                if isinstance(parsed, InputError):
                    raise parsed
                parts.append(parsed[0])
                numbers.append(parsed[1])
            yield [*map(list, zip(*parts, strict=True))]

    columns = gathered(batches(), len(wanted), ends, expected)
    starts = list(accumulate(map(len, numbers), initial=0))

    def locate(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return text.where(numbers[part][row - starts[part]])

    return Cells(columns, locate, dialect.decimal, usual, pa.float64() in types)


def _regular(
    block: Block, dialect: Dialect, wanted: list[int], long: bool = False
) -> Parsed | None:
    """The columns of a block in which each line is blank or a full row. None for any other.

    If it is part of a `long` table of edges, compiled code may find its ends to be integers.
    """
    text, data, spaced = block.text, block.text.encode(), dialect.delimiter == SPACES
    quoted, marked = dialect.quotes and '"' in text, any(x in text for x in f"{dialect.comments}/")
    comment = rf"(^|[\r\n]){dialect.comment}" + r"| [#%]\s" * spaced
    odd = dialect.rewrites or "\0" in text or text[0] == "\ufeff"
    if odd or (marked and _found(data, comment)):
        return None
    if long and not quoted:
        from gpumod.backend.compiled.fields import plain_rows

        marks, count = " \t" if spaced else dialect.delimiter, len(block.lines)
        if found := plain_rows(data, count, marks, dialect.width, wanted):
            weights = pa.LargeStringArray.from_buffers(
                len(found[1]) - 1, *map(pa.py_buffer, found[1:])
            )
            return [*map(pa.array, found[0]), weights][: len(wanted)], block.lines
    try:
        data = _squeezed(data) if spaced and not quoted else data
        columns = _arrow(data, dialect.delimiter, dialect.width, wanted, quoted)
    except pa.ArrowInvalid:
        return None
    if any(blank in text for blank in dialect.padding):
        columns = [pc.ascii_trim(cells, dialect.padding) for cells in columns]
    if not pc.min(pc.binary_length(columns[0])).as_py():  # perhaps a row of bare delimiters
        return None
    if len(columns[0]) == len(block.lines):
        return columns, block.lines
    filled = [bool(line.strip(" \t\r\n")) for line in split_lines(text)]
    return columns, block.lines.start + np.flatnonzero(filled)


def _irregular(block: Block, dialect: Dialect, wanted: list[int], text: Text) -> Parsed:
    """The columns of any block. A short row's last cells are empty."""
    (rows, lines), width = split_rows(block, dialect, text), dialect.width
    counts, starts = rows.value_lengths().to_numpy(), rows.offsets.to_numpy()[:-1]
    surplus = pc.binary_join(pc.list_slice(rows, width), " ")
    spare = r"[-+.\deE ]*" if dialect.spare_numbers else " *"
    wrong = ~matches(surplus, f"^({spare}|[#%]( .*)?)$")
    if block.text[-1] not in "\r\n":  # its last line may be half there
        wrong |= (lines == block.lines[-1]) & (counts < width)
    for row in np.flatnonzero(wrong)[:1]:
        remedy = "quote any name that holds the delimiter, or set `delimiter`"
        if counts[row] < width:
            remedy = "the file looks truncated"
        elif width == 2 and is_number(surplus[row].as_py()):
            remedy = "if the last is a weight, add the missing weights or set `weight=none`"
        raise text.fault(lines[row], f"has {counts[row]} fields, and not {width}", remedy)
    places = (pa.array(starts + at, mask=counts <= at) for at in wanted)
    return [rows.values.take(place).fill_null("") for place in places], lines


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
