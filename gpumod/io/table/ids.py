"""Columns of node ids: checked, and numbered."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.errors import InputError
from gpumod.graph import Nodes, Sides
from gpumod.graph.edges import NO_EDGES
from gpumod.graph.nodes import check_exact_ids, number_nodes
from gpumod.io.arguments import Locate, refusal, shown
from gpumod.io.table.batches import coded
from gpumod.io.table.cells import (
    MISSING,
    TEXT,
    Cells,
    Coded,
    first_row,
    integers_if_canonical,
    matches,
    plain,
    renumbered,
)
from gpumod.io.table.names import ENDS

_INTEGER = r"^(0|-?[1-9]\d*)$"

# A whole number as a program writes a float: 2.0, 1e+05, 1.23457E+11.
_AS_FLOAT = r"^-?\d+(\.0*|(\.\d+)?[eE]\+?\d\d?)$"


def written_ids(names: list[str]) -> np.ndarray:
    """Names from a file as int64 if all are canonical integers, or else as strings."""
    return integers_if_canonical(pa.array(names, TEXT)).to_numpy(False, writable=True)


def labels_or_ids(labels: list[str], ids: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A file's labels as the nodes if they tell them apart, or else its ids and a note."""
    if len(set(labels)) == len(labels):
        return written_ids(labels), []
    return ids, ["some nodes share a label, so all are named by their ids"]


def checked_ids(column: pa.ChunkedArray, role: str, locate: Locate) -> pa.ChunkedArray:
    """A column of numbers or text, with none missing."""
    column = as_numbers_or_text(plain(column))
    missing = column.is_null(nan_is_null=True)
    if column.type == TEXT:
        missing = pc.or_kleene(missing, pc.equal(column, ""))
    if (row := first_row(missing)) >= 0:
        raise InputError(f"{locate(row)} has no {role}: complete the row or remove it")
    if pa.types.is_floating(column.type):  # pandas turns integers into floats at the least excuse
        values = column.to_numpy()
        is_whole = (values == values.round()).all()
        return pa.chunked_array([values.astype(np.int64)]) if is_whole else column
    if column.type != TEXT and not pa.types.is_integer(column.type):
        cause = f"each {role} must be a number or text, not {column.type}"
        raise refusal(cause, "convert the column to text, or choose another")
    return column


def as_numbers_or_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals, UUIDs and bytes as they are usually written. Floats must still be exact."""
    kind = column.type
    if pa.types.is_floating(kind):
        check_exact_ids(column.filter(pc.invert(column.is_null(nan_is_null=True))).to_numpy())
        return column
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    elif not (kind == pa.uuid() or "binary" in str(kind).partition("<")[0]):
        return column
    is_key = pa.types.is_fixed_size_binary(kind)
    names = [None if x is None else _spelled(x, is_key) for x in column.to_pylist()]
    return pa.chunked_array([names], TEXT)


def _spelled(value: Any, is_key: bool) -> str:
    """Some writers store text as bytes, though never at a fixed width, as keys are."""
    if isinstance(value, UUID):
        return str(value)
    if not isinstance(value, bytes):
        return re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", f"{value:f}")
    text = value.decode(errors="surrogateescape")
    if not is_key and text.isprintable() and not text.startswith("0x"):
        return text
    return f"0x{value.hex()}"


def with_integer_ids(cells: Cells) -> Cells:
    """The rows that have both ends, which are the first two columns, with those as int64."""
    ends = [_as_text(coded(column)) for column in cells.columns[:2]]
    rest = cells.columns[2:]
    lacking = [matches(end.values, f"^{MISSING}$") for end in ends]
    kept = ~(lacking[0][ends[0].codes] | lacking[1][ends[1].codes])
    if not kept.all():
        ends = [end.filter(kept) for end in ends]
        rest = [plain(column).filter(kept) for column in rest]
    for end in ends:
        _check_written_floats(end.values)
    try:
        ends = [Coded(x.values.cast(pa.decimal128(38)).cast(pa.int64()), x.codes) for x in ends]
    except pa.ArrowInvalid:
        raise refusal("some ids are not 64-bit integers", "leave out `ids`") from None
    locate = cells.locate
    return replace(
        cells, columns=ends + rest, locate=lambda row: locate(int(kept.nonzero()[0][row]))
    )


def _as_text(end: Coded) -> Coded:
    return Coded(as_numbers_or_text(end.values).cast(TEXT).fill_null(""), end.codes)


def _check_written_floats(names: pa.Array | pa.ChunkedArray) -> None:
    floats = names.filter(matches(names, _AS_FLOAT) & matches(names, "[.+]"))
    check_exact_ids(floats.cast(pa.float64()).to_numpy())


def with_data_sets(cells: Cells, ids: str | None) -> Cells:
    """The ends as names such as "crm:7", in place of their ids and the two columns after them."""
    ends = []
    for at in (0, 1):
        end = _checked(cells, at, ENDS[at])
        if ids != "text" and end.values.type == TEXT:
            _check_not_integers(end.values.combine_chunks(), [end], cells.locate)
        sets = _checked(cells, 2 + at, "data set")
        pairs, codes = number_nodes(sets.codes.astype(np.int64) * len(end.values) + end.codes)
        # With no colon in a data set's name, no two records can get the same one.
        prefixes = pc.replace_substring(sets.values.cast(TEXT), ":", "%3A")
        prefixes = prefixes.take(pairs // len(end.values))
        names = end.values.cast(TEXT).take(pairs % len(end.values))
        names = pc.binary_join_element_wise(prefixes, names, pa.scalar(":", TEXT))
        ends.append(Coded(names, codes.astype(np.int32)))
    return replace(cells, columns=ends + cells.columns[4:])


def number_ends(cells: Cells, ids: str | None, bipartite: bool | None) -> tuple[Any, ...]:
    """The nodes, then the first two columns as positions among them. Codes are overwritten."""
    if not bipartite:
        return _number_ids(cells, [0, 1], ids)
    (left, source), (right, target) = (_number_ids(cells, [end], ids) for end in (0, 1))
    target += len(left)
    return Sides(left, right), source, target


def _checked(cells: Cells, at: int, role: str) -> Coded:
    column = coded(cells.columns[at])
    values = checked_ids(column.values, role, lambda code: cells.locate(column.row_of(code)))
    return Coded(values, column.codes)


def _number_ids(cells: Cells, ends: list[int], ids: str | None) -> tuple[np.ndarray, ...]:
    """The sorted distinct ids of sources (0), targets (1) or both; then each as positions."""
    as_text, columns = ids == "text", [_checked(cells, at, ENDS[at]) for at in ends]
    if not len(columns[0]):
        raise InputError(NO_EDGES)
    if not as_text and not any(column.values.type == TEXT for column in columns):
        values = (column.values.to_numpy() for column in columns)
        nodes, *places = number_nodes(*values, rows=len(columns[0]))
    else:
        chunks = [chunk for column in columns for chunk in column.values.cast(TEXT).chunks]
        both = coded(pa.chunked_array(chunks, TEXT), len(columns[0]))
        names = both.values.chunk(0)
        if not as_text:
            _check_not_integers(names, columns, cells.locate)
        order = pc.sort_indices(names).to_numpy()
        rank = np.empty(len(names), np.int32)
        rank[order] = np.arange(len(names))
        nodes = names.take(order).to_numpy(zero_copy_only=False)
        places = np.split(rank[both.codes], [len(columns[0].values)])
    return nodes, *map(renumbered, (column.codes for column in columns), places)


def _check_not_integers(names: pa.Array, columns: list[Any], locate: Locate) -> None:
    """Refuse ids that would be integers, but for missing values or how some are spelled."""
    if not matches(names[:9], f"{_INTEGER}|{_AS_FLOAT}|^{MISSING}$").all():
        return
    integers, floats, missing = (matches(names, x) for x in (_INTEGER, _AS_FLOAT, f"^{MISSING}$"))
    if missing.all() or not (integers | floats | missing).all():
        return
    _check_written_floats(names)
    odd, cause, effect = names.filter(missing), "a missing value", "drop such rows"
    if not len(odd) and integers.any():
        odd, cause, effect = names.filter(floats), "a float", "read them as whole numbers"
        again = pc.is_in(odd.cast(pa.float64()), names.filter(integers).cast(pa.float64()))
        odd = odd.filter(again.to_numpy(False) | matches(odd, "[.+]"))  # 1e3 may be hexadecimal
    firsts = [(x, first_row(pc.is_in(x.values.cast(TEXT), odd))) for x in map(coded, columns)]
    cells = [(end.row_of(code), end.values[code]) for end, code in firsts if code >= 0]
    for row, value in sorted(cells, key=lambda cell: cell[0]):
        found = f"{locate(row)} has {shown(value)} among integer ids"
        remedy = f"set `ids=integer` to {effect}, or `ids=text` to keep all as written"
        raise refusal(f"{found}, which could be {cause} or a name", remedy)


def look_alikes(nodes: Nodes) -> list[str]:
    """A note if names differ only in letter case, kinds of space or how accents are stored."""
    if isinstance(nodes, Sides):
        return look_alikes(nodes.left) or look_alikes(nodes.right)
    if nodes.dtype != object:
        return []
    folded = pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(pa.array(nodes), "NFKD")))
    counts = folded.value_counts()
    if len(counts) == len(nodes):
        return []
    shared = counts.field("values")[int(counts.field("counts").to_numpy().argmax())]
    pair = nodes[np.flatnonzero(pc.equal(folded, shared))[:2]]
    return [f"names that look alike kept apart, such as {' and '.join(map(shown, pair))}"]
