"""How a text table is laid out, judged from its first lines: delimiter, title and header."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpumod.errors import InputError
from gpumod.io.arguments import SPACES, TextOptions
from gpumod.io.table.cells import SAMPLE_ROWS, Cells, Table, is_number, is_value
from gpumod.io.text.delimited import HASHTAG, SPREADSHEET_ERROR, Dialect, read_columns, split_rows
from gpumod.io.text.lines import Block, Text, count_line_ends
from gpumod.runtime.limits import MAX_COLUMNS, MAX_LINE_LENGTH

# In order of preference: a comma is often inside a name or a number, and a tab seldom is.
DELIMITERS = ("\t", ";", ",", "|", SPACES)

# A title, export details and the header are looked for within this many rows.
TOP_ROWS = 30

Rows = list[list[str]]

# Whether some cells are a header by their words, given the rows below them.
IsHeader = Callable[[list[str], Rows], bool]


@dataclass(frozen=True)
class Layout:
    text: Text  # which stands at the first of `rows`
    dialect: Dialect
    names: list[str] | None
    rows: Rows  # the first ones below any header
    line: int  # of the header, or else of the first row
    comments: list[str]  # from the top of the file
    notes: list[str]

    def table(self) -> Table:
        read = partial(read_columns, self.text, self.dialect)
        places = range(self.dialect.width)
        sample = [[row[at] if at < len(row) else "" for row in self.rows] for at in places]
        unnamed = not any(sample[-1]) and not (self.names and self.names[-1])
        width = len(sample) - (unnamed and len(sample) > 1)  # a delimiter may end each row
        names = self.names and self.names[:width]

        def read_edges(used: list[int], ids: int) -> Cells:
            return read(used, used[:ids], ends=ids)

        return Table(self.text.name, names, sample[:width], read, read_edges=read_edges)


def read_layout(text: Text, style: TextOptions, is_header: IsHeader, base: Dialect) -> Layout:
    """Work out the layout, starting from `base`, and leave `text` at the table's first row."""
    marks = "#%" if style.comments is None else style.comments
    unsure = HASHTAG if style.comments is None else SPREADSHEET_ERROR
    dialect = replace(base, comments=marks, quotes=not style.ignore_quotes, decimal=style.decimal)
    text.skip_to(style.skip_lines + 1)
    comments = text.skip(f"(?!{unsure}){dialect.comment}")
    first, top = text.line, text.peek(SAMPLE_ROWS, least=5)
    dialect, rows, lines = _sample(top, dialect, style, text)
    comments += [line for line in top[: lines[0] - first] if line.strip()]

    if len(rows[0]) == dialect.width - 1 and _lacks_corner(rows[0], rows[1:], is_header):
        rows[0].insert(0, "")
    header = True if text.shared_header and lines[0] == 1 else style.header
    if header and style.header is None and all(map(is_number, rows[0][:2])):
        cause = "begins every part, and could be a header or an edge"
        raise text.fault(1, cause, "set `header=True` or `header=False`")
    start, headed = _table_start(rows, lines, header, is_header, text)
    names, line, rows = rows[start] if headed else None, lines[start], rows[start + headed :]
    if names and line == 1 and text.shared_header is False:
        raise text.fault(1, "is a header that other parts lack", "give all parts the same one")
    if not names and header is None and comments:  # as in `#node1 node2 score`
        last = Block(range(first, first + 1), comments[-1].lstrip(f" {marks}") or " ")
        for words in split_rows(last, replace(dialect, comments=""), text)[0].to_pylist():
            names = words if len(words) == dialect.width and is_header(words, rows) else None
    if names or start:
        text.skip_to(line + headed * (1 + count_line_ends("".join(names or []))))

    among_numbers = rows and all(is_number(row[0]) for row in rows)
    if style.comments is None and dialect.hashtags == "skip" and not among_numbers:
        dialect = replace(dialect, hashtags="refuse")  # `#1,2` is a comment; `#ai,ml` may not be
    dialect = replace(dialect, width=len(names) if names else dialect.width)
    notes = [f"the text above line {line} taken as a title"] * (start > 0)
    return Layout(text, dialect, names, rows, line, comments, notes)


def _sample(top: list[str], dialect: Dialect, style: TextOptions, text: Text) -> tuple[Any, ...]:
    """The dialect of a text's first lines, their rows, and the line of each."""
    block = Block(range(text.line, text.line + len(top)), "".join(top))
    if all(re.match(dialect.comment, line) or not line.strip() for line in top):
        dialect = replace(dialect, hashtags="keep")
    marks = style.delimiter or [mark for mark in DELIMITERS if mark in block.text + SPACES]
    trials = (split_rows(block, replace(dialect, delimiter=mark), text)[0] for mark in marks)
    splits = {mark: rows.to_pylist() for mark, rows in zip(marks, trials, strict=True)}
    delimiter = style.delimiter or _delimiter(splits, text)
    dialect = replace(dialect, delimiter=delimiter, width=_usual_width(splits[delimiter]))
    targets = (cell for row in splits[delimiter] for cell in row[1:2])
    if style.comments is None and any(re.match(HASHTAG, cell) for cell in targets):
        dialect = replace(dialect, hashtags="keep")  # if a target is a hashtag, a source may be
    rows, lines = split_rows(block, dialect, text)
    if not len(rows):
        raise InputError(f"{text.name} has no rows")
    widths = rows.value_lengths().to_numpy()
    if widths.max() > MAX_COLUMNS and text.limit == MAX_LINE_LENGTH:
        cause = f"has {widths.max():,} fields, over the limit of {MAX_COLUMNS:,}"
        raise text.fault(lines[widths.argmax()], cause, "give one edge a line")
    return dialect, rows.to_pylist(), lines.tolist()


def _usual_width(rows: Rows) -> int:
    """The commonest number of fields, and the last to occur of those that are equally common."""
    widths = Counter(len(row) for row in reversed(rows) if len(row) - row.count("") > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _delimiter(splits: dict[str, Rows], text: Text) -> str:
    """The mark that splits the most rows alike. Spaces must do clearly better, or give ids."""
    widths = {mark: _usual_width(rows) for mark, rows in splits.items()}
    alike = {mark: [row for row in splits[mark] if 1 < len(row) == widths[mark]] for mark in splits}
    spaced = alike.pop(SPACES)
    best, cut = max(alike.items(), key=lambda split: len(split[1]), default=(SPACES, []))
    numbers = all(is_number(cell) for row in spaced for cell in row)  # and a space typed for a tab
    if not cut or len(spaced) > len(cut) * (1 if best == "\t" and numbers else 2):
        return SPACES
    if all(" " in row[0] + row[1] for row in cut) and _ends_agree(spaced) > _ends_agree(cut):
        return SPACES  # `1 2 0,5`, or `sp|P1 sp|P2`
    if best == "," and all(re.fullmatch(r"\S+\s+\S+\s+\d+,\d+", ",".join(row)) for row in cut):
        raise text.fault(text.line, "could be split at commas or at spaces", "set `delimiter`")
    return best


def _ends_agree(rows: Rows) -> bool:
    """Whether the first two columns are mostly numbers, or mostly the same names."""
    firsts, seconds = ({row[at] for row in rows[-TOP_ROWS:]} for at in (0, 1))
    numbers = sum(is_number(row[0]) and is_number(row[1]) for row in rows)
    return 2 * numbers > len(rows) or 2 * len(firsts & seconds) >= len(seconds) > 0


def _lacks_corner(top: list[str], below: Rows, is_header: IsHeader) -> bool:
    """Whether a header has no name for the first column, as R's has none above its row names."""
    names = [row[0] for row in below]
    if names == [str(at + 1) for at in range(len(below))] and is_header(top, below):
        return all(row[-1] for row in below)
    distinct = len(set(names)) == len(names) and not any(map(is_number, names))
    grid = len(top) > 2 and all(is_value(cell) for row in below for cell in row[1:])
    return grid and (distinct or names == top[: len(names)])


def _table_start(
    rows: Rows, lines: list[int], header: bool | None, is_header: IsHeader, text: Text
) -> tuple[int, bool]:
    """The position of the table's first row below any title, and whether it is a header."""
    width, seen = _usual_width(rows), Counter(cell for row in rows for cell in set(row))
    last = [row for row in rows[1:][-TOP_ROWS:] if len(row) == width]
    counts = Counter(at for row in last for at, x in enumerate(row) if is_number(x) or x == "NA")
    numeric = {at for at in counts if 2 * counts[at] > len(last)}

    def is_data(row: list[str]) -> bool:  # it begins with numbers, or with a name that comes again
        ends = row[:2] if len(row) > 1 else row[0].split()[:2]
        words = [cell for cell in ends if cell and not is_number(cell)]
        return any(seen[word] > (word in row) for word in words) or (all(ends) and not words)

    def is_label(row: list[str]) -> bool:  # it has words above columns of numbers
        words = sum(not is_value(cell) for at, cell in enumerate(row) if at in numeric)
        return not any(map(is_number, row)) and words > 2 * is_data(row)

    top = rows[:TOP_ROWS]
    full = [len(row) == width and width - row.count("") >= min(width, 2) for row in top]
    data = next((at for at, row in enumerate(top) if is_data(row)), len(top) - 1)
    heads = [at for at in range(data + 1) if is_header(rows[at], rows[at + 1 :])][:1]
    heads = heads or [at for at in range(data + 1) if full[at] and is_label(rows[at])][-1:]
    start = next((at for at, row in enumerate(top) if full[at] or is_data(row)), 0)
    start = heads[0] if heads and header is not False else start
    corner, *names = rows[start]  # `,a,b` and `,0,1` are headers; `,7,0.5` is a row with no source
    titles = len(names) > 2 or names[:1] == ["0"] or not all(map(is_number, names))
    over_row_names = not corner and titles and all(row[0] for row in rows[start + 1 :] or [[""]])
    headed = bool(heads) or over_row_names if header is None else header

    # A blank line sets a title apart. One that has a row's shape, or lacks only a weight, needs it.
    apart = [lines[at] + 1 < lines[at + 1] for at in range(len(lines) - 1)] + [True] * 2
    two_names = len(rows[start - 1]) == 2 and all(rows[start - 1]) and not numeric & {0, 1}
    shaped = any(full[at] and not is_label(rows[at]) for at in range(start))
    above = start > 0 and not apart[start - 1] and (shaped if headed else two_names)
    odd = any(not is_number(cell) for at, cell in enumerate(rows[start][:2]) if at in numeric)
    if header is None and (above or (odd and not headed and apart[start] > apart[start + 1])):
        remedy = f"set `skip_lines={lines[start - above]}` or `header=False`"
        raise text.fault(lines[start - above], "could be a title or a row", remedy)
    return start - (above and header is False), headed
