"""Arrow columns as node ids and as numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, number_nodes
from gpumod.io.matrices import Locate
from gpumod.io.options import option, shown

TEXT = pa.large_string()

_DECIMAL = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))$"


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())


def first_row(mask: pa.ChunkedArray) -> int | None:
    """The position of the first true value."""
    row = pc.index(mask, True).as_py()
    return None if row < 0 else row


def plain(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """A column with its categories spelled out, and its text in one type."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_dictionary(column.type):
        kind = TEXT if is_text(column.type.value_type) else column.type.value_type
        spelled = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks]
        column = pa.chunked_array(spelled, kind)
    return column.cast(TEXT) if is_text(column.type) else column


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


def joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """One column from chunks of `integers_if_canonical`: int64 only if every chunk is."""
    kind = pa.int64() if {chunk.type for chunk in chunks} == {pa.int64()} else TEXT
    return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)


def written_ids(names: list[str]) -> np.ndarray:
    """Names from a file as int64 if all are canonical integers, or else as strings."""
    return integers_if_canonical(pa.array(names, TEXT)).to_numpy(False, writable=True)


def labels_or_ids(labels: list[str], ids: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """A file's labels as the nodes if they tell them apart, or else its ids and a note."""
    if len(set(labels)) == len(labels):
        return written_ids(labels), ()
    return ids, ("some nodes share a label, so all are named by their ids",)


def number_ends(
    source: pa.ChunkedArray, target: pa.ChunkedArray, locate: Locate
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted distinct ids in two columns, and both columns as positions among them."""
    if not len(source):
        raise InputError(NO_EDGES)
    ends = [checked_ids(source, "source", locate), checked_ids(target, "target", locate)]
    if not any(end.type == TEXT for end in ends):
        return number_nodes(*(end.to_numpy() for end in ends))
    chunks = [chunk for end in ends for chunk in end.cast(TEXT).chunks]
    encoded = pa.chunked_array(chunks, TEXT).dictionary_encode()
    names = encoded.chunks[-1].dictionary
    order = pc.sort_indices(names).to_numpy()
    rank = np.empty(len(names), np.int32)
    rank[order] = np.arange(len(names))
    position = np.concatenate([rank[chunk.indices.to_numpy()] for chunk in encoded.chunks])
    nodes = names.take(order).to_numpy(zero_copy_only=False)
    return nodes, position[: len(source)], position[len(source) :]


def checked_ids(column: pa.ChunkedArray, role: str, locate: Locate) -> pa.ChunkedArray:
    """A column of numbers or text, with none missing."""
    column = plain(column)
    missing = column.is_null(nan_is_null=True)
    if column.type == TEXT:
        missing = pc.or_kleene(missing, pc.equal(column, ""))
    if (row := first_row(missing)) is not None:
        raise InputError(f"{locate(row)} has no {role}: complete the row or remove it")
    if pa.types.is_floating(column.type):  # pandas turns integers into floats at the least excuse
        values = column.to_numpy()
        whole = (np.abs(values) <= np.float64(2**53)).all() and (values == values.round()).all()
        return pa.chunked_array([values.astype(np.int64)]) if whole else column
    if column.type != TEXT and not pa.types.is_integer(column.type):
        raise InputError(f"each {role} must be a number or text, not {column.type}")
    return column


def parse_numbers(
    column: pa.ChunkedArray,
    what: str,
    locate: Locate,
    remedy: str = "correct it",
    decimal: str | None = None,
    usual: str = ".",
) -> np.ndarray:
    """A column as float64, or an error that names its first cell that is no number.

    `decimal` is the decimal mark if the user gave one, and `usual` the one that the file suggests.
    """
    column = plain(column)
    if (row := first_row(column.is_null())) is not None:
        raise InputError(f"{locate(row)} has no {what}: {remedy}")
    if column.type != TEXT:
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        if column.type != pa.bool_() and not any(kind(column.type) for kind in kinds):
            raise InputError(f"the {what} is of type {column.type}, not a number: {remedy}")
        return column.cast(pa.float64(), safe=False).to_numpy()
    if (decimal or usual) == ".":
        try:
            return column.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    text = _with_decimal_points(column, what, locate, decimal, usual)
    if (row := first_row(pc.invert(pc.match_substring_regex(text, _DECIMAL)))) is not None:
        cell = column[row].as_py()
        fault = f"{shown(cell)} for its {what}, which is not a number" if cell else f"no {what}"
        if re.fullmatch(r"[\d.,]*\d[.,][\d.,]+", cell):
            remedy = f"write all numbers one way, or set {option('decimal')} to the decimal mark"
            remedy = (
                f"write all numbers with {decimal!r} as the decimal mark" if decimal else remedy
            )
        raise InputError(f"{locate(row)} has {fault}: {remedy}")
    return text.cast(pa.float64()).to_numpy()


def _grouped(separator: str) -> str:
    """The pattern of a whole number with this between its thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+"


def _with_decimal_points(
    column: pa.ChunkedArray, what: str, locate: Locate, decimal: str | None, usual: str
) -> pa.ChunkedArray:
    """The same numbers with no thousands separators, and a point as the decimal mark."""
    decimal = decimal or _decimal_mark(column, what, locate, usual)
    separator = "[,' \u00a0\u202f]" if decimal == "." else "[.' \u00a0\u202f]"
    grouped = pc.match_substring_regex(column, rf"{_grouped(separator)}(\{decimal}\d*)?$")
    if pc.any(grouped).as_py():
        column = pc.if_else(grouped, pc.replace_substring_regex(column, separator, ""), column)
    if decimal == ".":
        return column
    # A point that is left separates no thousands, and must not pass for a decimal mark.
    return pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")


def _decimal_mark(column: pa.ChunkedArray, what: str, locate: Locate, usual: str) -> str:
    other = "," if usual == "." else "."
    marked = pc.match_substring_regex(column, rf"^[-+]?[\d\s\pZ']*\{other}[\d{other}eE+-]*$")
    if (row := first_row(marked)) is None or pc.any(pc.match_substring(column, usual)).as_py():
        return usual
    doubtful = pc.match_substring_regex(column.filter(marked), _grouped(re.escape(other)) + "$")
    if pc.all(doubtful).as_py() and not (other == "." and pc.all(marked).as_py()):
        raise InputError(
            f"{locate(row)} has {shown(column[row].as_py())} for its {what}, where {other!r} "
            f"could mark decimals or thousands: set {option('decimal')} to the decimal mark"
        )
    return other
