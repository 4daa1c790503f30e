"""Arrow columns as text and as numbers."""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.io.arguments import Locate, refusal, shown
from gpumod.runtime.threads import parallel_map, slices

TEXT = pa.large_string()

# How many rows are looked at to tell what a column holds.
SAMPLE_ROWS = 1000

# So many rows' temporary arrays stay in a core's cache.
_CACHED_ROWS = 2**16

# How databases, R, pandas and spreadsheets write that there is no value.
MISSING = r"(?i:[(\[<]?null[)\]>]?|\\N|n/?a|<na>|nan|none|nil|undefined|#[A-Z/0]+[!?]|#N/A|[-?.]|)"

_DECIMAL = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))$"
_NUMBER = re.compile(r"[-+]?(?:[.,]?\d[\d.,]*(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values and an int32 for each row, so that a check sees each once.

    Values that are not integers come in the order of their first rows.
    """

    values: pa.ChunkedArray
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def row_of(self, code: int) -> int:
        """The first row with this value."""
        return int((self.codes == code).argmax())

    def filter(self, rows: np.ndarray) -> "Coded":
        """The rows of a mask, and only their values."""
        codes, used = self.codes[rows], np.zeros(len(self.values), bool)
        used[codes] = True
        return Coded(self.values.filter(used), renumbered(codes, used.cumsum() - 1))


def renumbered(codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Overwrite each code with its number."""
    numbers = numbers.astype(np.int32, copy=False)

    def look_up(part: slice) -> None:
        codes[part] = numbers.take(codes[part])

    parallel_map(look_up, slices(len(codes), _CACHED_ROWS))
    return codes


@dataclass(frozen=True)
class Cells:
    """Some columns of a table."""

    columns: list[pa.ChunkedArray]  # or `Coded`, for the ends of edges
    locate: Locate
    decimal: str | None = None  # the decimal mark, if the user or the format gives it
    usual: str = "."  # the one that the file suggests
    pointed: bool = False  # whether cells with a decimal point were made numbers as they were read

    def numbers(self, at: int, what: str, remedy: str = "correct it") -> np.ndarray:
        """A column as float64, or an error that names its first cell that is no number."""
        column = plain(self.columns[at])
        if column.null_count:
            raise refusal(f"{self.locate(first_row(column.is_null()))} has no {what}", remedy)
        if column.type != TEXT:
            kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
            if column.type != pa.bool_() and not any(kind(column.type) for kind in kinds):
                raise refusal(f"the {what} is of type {column.type}, not a number", remedy)
            return _floats(column, lambda chunk: chunk)
        if (self.decimal or self.usual) == ".":
            with suppress(pa.ArrowInvalid):
                return _floats(column, lambda chunk: chunk)
        spelled = partial(_with_decimal_points, decimal=self.decimal or self._decimal_mark(column))
        numeric = parallel_map(lambda chunk: matches(spelled(chunk), _DECIMAL), column.chunks)
        if all(part.all() for part in numeric):
            return _floats(column, spelled)
        cell = column[row := int(np.concatenate(numeric).argmin())].as_py()
        fault = f"{shown(cell)} for its {what}, which is not a number" if cell else f"no {what}"
        if re.fullmatch(r"[\d.,]*\d[.,][\d.,]+", cell):
            remedy = "write all numbers one way, or set `decimal` to the decimal mark"
            if self.decimal:
                remedy = f"write all numbers with {self.decimal!r} as the decimal mark"
        raise refusal(f"{self.locate(row)} has {fault}", remedy)

    def _decimal_mark(self, column: pa.ChunkedArray) -> str:
        other = "," if self.usual == "." else "."
        marked = matches(column, rf"^[-+]?[\d\s\pZ']*\{other}[\d{other}eE+-]*$")
        if not marked.any() or self.pointed or matches(column, re.escape(self.usual)).any():
            return self.usual
        doubtful = matches(column, _grouped(re.escape(other)) + "$")[marked]
        if doubtful.all() and not (other == "." and marked.all()):
            row = int(marked.argmax())
            cause = f"has {shown(column[row])}, where {other!r} could mark decimals or thousands"
            raise refusal(f"{self.locate(row)} {cause}", "set `decimal` to the decimal mark")
        return other


@dataclass(frozen=True)
class Table:
    """A table of which only the top has been looked at."""

    name: str  # for messages
    names: list[str] | None
    sample: list[list[str]]  # the first cells of each column
    read: Callable[[list[int], Container[int]], Cells]  # these columns, of which those are ids
    levels: int = 0  # how many of the last columns are the index, as pandas stores it
    # Of a file: these columns, of which so many come first as ids, and are coded.
    read_edges: Callable[[list[int], int], Cells] | None = None
    is_typed: bool = False  # its names are a schema's, and may be those that a library made up
    counts_rows: bool = False  # pandas stored it with an unnamed index of 0..n−1


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell is a number, or stands where one is missing."""
    return is_number(cell) or re.fullmatch(MISSING, cell) is not None


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def first_row(mask: pa.ChunkedArray) -> int:
    """The position of the first true value, or −1."""
    return pc.index(mask, True).as_py()


def plain(column: pa.Array | pa.ChunkedArray | Coded) -> pa.ChunkedArray:
    """A column with its categories spelled out, and its text in one type."""
    column = column.values.take(column.codes) if isinstance(column, Coded) else column
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    categories = pa.types.is_dictionary(column.type)
    kind = column.type.value_type if categories else column.type
    kind = TEXT if kind in (pa.string(), pa.string_view()) else kind
    chunks = [x.dictionary.cast(kind).take(x.indices) if categories else x for x in column.chunks]
    return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)


def integers_if_canonical(cells: pa.Array) -> pa.Array:
    """Text as int64 if writing the numbers would give the same text back; otherwise as it is."""
    try:
        cells.slice(0, 1).cast(pa.int64())  # a failing cast is slow, so names fail on one cell
        numbers = cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return cells
    # Arrow also reads 007, -0 and 0x1F, all of which begin with a character before "1".
    odd = cells.filter(pc.less(cells, pa.scalar("1", cells.type)))
    return numbers if odd.cast(pa.int64()).cast(cells.type).equals(odd) else cells


def numbers_if_plain(cells: pa.Array) -> pa.Array:
    """Text as float64 if it has a decimal point and is all numbers, or `integers_if_canonical`."""
    if first_row(pc.match_substring(cells[:SAMPLE_ROWS], ".")) >= 0:
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    return integers_if_canonical(cells)


def joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """One column from chunks. Integers among floats become floats, and any among text, text."""
    kinds = {chunk.type for chunk in chunks} or {pa.int64()}
    if kinds & {TEXT, pa.string()}:
        kind = TEXT
    elif len(kinds) == 1:
        kind = kinds.pop()
    else:
        kind = pa.int64() if all(map(pa.types.is_integer, kinds)) else pa.float64()
    is_exact = pa.types.is_integer(kind)
    return pa.chunked_array([chunk.cast(kind, safe=is_exact) for chunk in chunks], kind)


def _floats(column: pa.ChunkedArray, spelled: Callable[[pa.Array], pa.Array]) -> np.ndarray:
    """Chunk by chunk, so that there is no second copy of the whole."""
    values, chunks = np.empty(len(column)), column.chunks
    places = np.split(values, np.cumsum([*map(len, chunks)])[:-1].astype(int))

    def convert(at: int) -> None:
        places[at][:] = spelled(chunks[at]).cast(pa.float64(), safe=False).to_numpy()

    parallel_map(convert, range(len(chunks)), len(column))
    return values


def _grouped(separator: str) -> str:
    """The pattern of a whole number with this between its thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+"


def _with_decimal_points(column: pa.Array, decimal: str) -> pa.Array:
    """The same numbers with no thousands separators, and a point as the decimal mark."""
    separator = "[,' \u00a0\u202f]" if decimal == "." else "[.' \u00a0\u202f]"
    grouped = pc.match_substring_regex(column, rf"{_grouped(separator)}(\{decimal}\d*)?$")
    if pc.any(grouped).as_py():
        column = pc.if_else(grouped, pc.replace_substring_regex(column, separator, ""), column)
    if decimal == ".":
        return column
    # A point that is left separates no thousands, and must not pass for a decimal mark.
    return pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
