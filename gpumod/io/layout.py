"""How a text table is laid out, judged from its first lines: delimiter, title and header."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from gpumod.errors import InputError
from gpumod.io.columns import SAMPLE_ROWS, is_number
from gpumod.io.fields import (
    SPREADSHEET_ERRORS,
    Dialect,
    Row,
    could_be_name,
    is_comment,
    split_plainly,
    split_rows,
)
from gpumod.io.options import SPACES, TextOptions, option, shown
from gpumod.io.source import Text, count_line_ends

# In order of preference: a comma is often inside a name or a number, and a tab seldom is.
DELIMITERS = ("\t", ";", ",", "|")

# A title, export details and the header are looked for within this many rows.
TOP_ROWS = 30

# Only a data matrix has reason to be wider, and judging each column takes time.
MAX_COLUMNS = 10_000

# Whether some cells are a header by their words, given the rows below them.
NamesColumns = Callable[[list[str], list[list[str]]], bool]


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str] | None
    sample: list[list[str]]  # the first cells of each column
    line: int  # of the header, or else of the first row
    comments: list[str]  # from the top of the file
    notes: tuple[str, ...]

    @property
    def usual_decimal(self) -> str:
        """Spreadsheets write semicolons where the comma is the decimal mark."""
        return "," if self.dialect.delimiter == ";" else "."


def read_layout(
    text: Text, options: TextOptions, names_columns: NamesColumns, wide: bool = False
) -> Layout:
    """Work out the layout, and leave `text` at the table's first row."""
    marks = "#%" if options.comments is None else options.comments
    _skip_to(text, options.skip_lines + 1)
    comments = text.skip(_sure_comment(marks, given=options.comments is not None))
    first, lines = text.line, text.peek(SAMPLE_ROWS, least=5)
    dialect, rows = _dialect(lines, marks, options, text)
    widest = max(rows, key=lambda row: len(row.cells))
    if len(widest.cells) > MAX_COLUMNS and not wide:
        cause = f"has {len(widest.cells):,} fields, over the limit of {MAX_COLUMNS:,}"
        raise text.fault(widest.line, cause, "give one edge a line")
    comments += [line for line in lines[: rows[0].line - first] if is_comment(line, marks)]

    top, firsts = rows[0].cells, [row.cells[0] for row in rows[1:]]
    if 2 < len(top) == dialect.width - 1 and firsts == top[: len(firsts)]:
        top.insert(0, "")  # R leaves out the corner of a matrix
    start, headed = _table_start(rows, dialect.width, options.header, names_columns, text)
    line, cells = rows[start]
    body = [row.cells for row in rows[start + headed :]]
    names = cells if headed else None
    if not headed and options.header is None and comments:  # as in `#node1 node2 score`
        words = split_plainly(comments[-1].lstrip(f" {marks}"), dialect)
        words = [word.strip('"') for word in words]
        names = words if len(words) == dialect.width and names_columns(words, body) else None
    if names or start:
        _skip_to(text, line + headed * (1 + sum(map(count_line_ends, cells))))
    if names:
        if dialect.width == len(names) + 1 and _counts(body):
            names = ["", *names]  # R leaves out the name of its column of row numbers
        dialect = replace(dialect, width=len(names))

    sample = [[row[at] if at < len(row) else "" for row in body] for at in range(dialect.width)]
    if options.comments is None and dialect.marked_rows == "skip":
        dialect = _with_marked_rows(dialect, lines[text.line - first :], sample, headed)
    notes = (f"the text above line {line} taken as a title",) * (start > 0)
    return Layout(dialect, names, sample, line, comments, notes)


def _sure_comment(marks: str, given: bool) -> str:
    """The pattern of a comment's start. Unless the user gave the marks, `#ai` may be a name."""
    if not marks:
        return "(?!)"
    errors = "|".join(map(re.escape, SPREADSHEET_ERRORS))
    return rf"// |(?!{errors})[{re.escape(marks)}]" if given else r"// |##|%%|[#%](?![^ \t\r\n])"


def _dialect(
    lines: list[str], marks: str, options: TextOptions, text: Text
) -> tuple[Dialect, list[Row]]:
    """The dialect of a text's first lines, and their rows, of which there is at least one."""
    dialect = Dialect(SPACES, comments=marks, quotes=not options.ignore_quotes)
    all_marked = all(is_comment(line, marks) or not line.strip() for line in lines)
    trial = replace(dialect, comments="") if all_marked else dialect
    delimiter = options.delimiter or _delimiter(lines, trial, text)
    width = _usual_width(_sample(lines, replace(trial, delimiter=delimiter), text))
    dialect = replace(dialect, delimiter=delimiter, width=width)
    rows = _sample(lines, dialect, text)
    if options.comments is None:  # if a target is a hashtag, a source may be one too
        kept = replace(dialect, marked_rows="keep")
        with_marked = _sample(lines, kept, text)
        targets = (row.cells[1] for row in with_marked if 1 < len(row.cells) == width)
        if not rows or any(is_comment(name, marks) and could_be_name(name) for name in targets):
            dialect, rows = kept, with_marked
    if not rows:
        next(split_rows(lines, text.line, dialect, text), None)  # raises what stopped the sample
        raise InputError(f"{text.name} has no rows")
    return dialect, rows


def _counts(body: list[list[str]]) -> bool:
    return all(cells[0] == str(at) and cells[-1] for at, cells in enumerate(body, 1))


def _skip_to(text: Text, line: int) -> None:
    while text.line < line and next(text, None):
        pass


def _sample(lines: list[str], dialect: Dialect, text: Text) -> list[Row]:
    """The rows up to the first fault, which may be only that the sample ends inside a quote."""
    rows = []
    with suppress(InputError):
        for row in split_rows(lines, text.line, dialect, text):
            rows.append(row)
    return rows


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of fields, and the last to occur of those that are equally common."""
    widths = Counter(len(row.cells) for row in reversed(rows) if _filled(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _delimiter(lines: list[str], dialect: Dialect, text: Text) -> str:
    """The mark that splits the most rows alike; spaces only if they do clearly better."""
    alike = {}
    for mark in (*DELIMITERS, SPACES):
        present = mark == SPACES or any(mark in line for line in lines)
        rows = _sample(lines, replace(dialect, delimiter=mark), text) if present else []
        width = _usual_width(rows)
        alike[mark] = [row.cells for row in rows if 1 < len(row.cells) == width]
    best = max(DELIMITERS, key=lambda mark: len(alike[mark]))
    if not alike[best] or len(alike[SPACES]) > 2 * len(alike[best]):
        return SPACES
    cut, spaced = alike[best][-TOP_ROWS:], alike[SPACES][-TOP_ROWS:]
    lumps = all(" " in cells[0] + cells[1] for cells in cut)
    if lumps and _ends_agree(spaced) and not _ends_agree(cut):  # `1 2 0,5`, or `sp|P1 sp|P2`
        return SPACES
    decimal_comma = re.compile(r"\S+\s+\S+\s+\d+,\d+")
    if best == "," and all(decimal_comma.fullmatch(",".join(cells)) for cells in alike[best]):
        remedy = f"set {option('delimiter')} to comma or space"
        raise text.fault(text.line, "could be split at commas or at spaces", remedy)
    return best


def _ends_agree(rows: list[list[str]]) -> bool:
    """Whether the first two columns are mostly numbers, or mostly the same names."""
    firsts, seconds = ({cells[at] for cells in rows} for at in (0, 1))
    numbers = sum(is_number(cells[0]) and is_number(cells[1]) for cells in rows)
    return 2 * numbers > len(rows) or 2 * len(firsts & seconds) >= len(seconds) > 0


def _with_marked_rows(
    dialect: Dialect, lines: list[str], sample: list[list[str]], headed: bool
) -> Dialect:
    """Among numbers `#1,2` is a comment. Below a header `#ai,ml` is a row, unless ai is a node."""
    if sample[0] and all(map(is_number, sample[0])):
        return dialect
    marked = [line for line in lines if is_comment(line, dialect.comments)]
    bare = {split_plainly(line, dialect)[0][1:] for line in marked}
    commented_out = any(bare.intersection(column) - {""} for column in sample)
    keep = headed and dialect.delimiter != SPACES and not commented_out
    return replace(dialect, marked_rows="keep" if keep else "refuse")


def _table_start(
    rows: list[Row], width: int, header: bool | None, names_columns: NamesColumns, text: Text
) -> tuple[int, bool]:
    """The position of the table's first row below any title, and whether it is a header."""
    seen = Counter(cell for row in rows for cell in set(row.cells))
    last = [row.cells for row in rows[1:][-TOP_ROWS:] if len(row.cells) == width]
    numeric = {at for at in range(width) if 2 * sum(is_number(row[at]) for row in last) > len(last)}

    def is_data(cells: list[str]) -> bool:
        """Whether a row, whole or not, begins with numbers or with a name that comes again."""
        ends = cells[:2] if len(cells) > 1 else cells[0].split()[:2]
        words = [cell for cell in ends if cell and not is_number(cell)]
        return any(seen[word] > (word in cells) for word in words) or (all(ends) and not words)

    def is_full(cells: list[str]) -> bool:
        return len(cells) == width and _filled(cells) >= min(width, 2)

    def has_words_over_numbers(cells: list[str]) -> bool:
        return any(cell and not is_number(cell) for at, cell in enumerate(cells) if at in numeric)

    def is_short_edge(row: Row, below: Row) -> bool:
        """Whether a title could as well be two names that lack their weight."""
        shaped = len(row.cells) == _filled(row.cells) == 2 and row.line + 1 == below.line
        return shaped and not numeric & {0, 1}

    def title_or_row(line: int) -> InputError:
        remedy = f"set {option('skip_lines', line)} or {option('header', False)}"
        return text.fault(line, "could be a title or a row", remedy)

    top = rows[:TOP_ROWS]
    for start, row in enumerate(top if header is not False else []):
        if names_columns(row.cells, [below.cells for below in rows[start + 1 :]]):
            apart = start and row.line > rows[start - 1].line + 1
            for title in rows[:start]:
                if is_full(title.cells) and not apart and not has_words_over_numbers(title.cells):
                    raise text.fault(
                        row.line,
                        f"looks like a header, but line {title.line} above it looks like a row, "
                        f"from {shown(title.cells[0])}",
                        f"set {option('skip_lines', row.line - 1)} or {option('header', False)}",
                    )
            return start, True
        if is_data(row.cells):
            break
    start = next((at for at, row in enumerate(top) if is_full(row.cells) or is_data(row.cells)), 0)
    if header is False and start and is_short_edge(rows[start - 1], rows[start]):
        return start - 1, False
    if header is not None:
        return start, header

    def is_label(cells: list[str]) -> bool:
        words = not any(map(is_number, cells)) and has_words_over_numbers(cells)
        return words and not is_data(cells)

    cells, below = rows[start].cells, rows[start + 1 :]
    set_apart = len(below) > 1 and rows[start].line + 1 < below[0].line == below[1].line - 1
    if set_apart and not is_data(cells):
        if is_label(below[0].cells):
            return start + 1, True
        if has_words_over_numbers(cells) and not is_label(cells):
            raise title_or_row(rows[start].line)
    over_row_names = not cells[0] and bool(below) and all(row.cells[0] for row in below)
    headed = over_row_names or is_label(cells)
    if start and not headed and is_short_edge(rows[start - 1], rows[start]):
        raise title_or_row(rows[start - 1].line)
    return start, headed
