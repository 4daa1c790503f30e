"""Columns of node ids: checked, and numbered."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, Nodes, Sides, number_nodes
from gpumod.io.arguments import Locate, refusal, shown
from gpumod.io.cells import MISSING, TEXT, Cells, first_row, integers_if_canonical, matches, plain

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
    column = plain(column)
    missing = column.is_null(nan_is_null=True)
    if column.type == TEXT:
        missing = pc.or_kleene(missing, pc.equal(column, ""))
    if (row := first_row(missing)) >= 0:
        raise InputError(f"{locate(row)} has no {role}: complete the row or remove it")
    if pa.types.is_floating(column.type):  # pandas turns integers into floats at the least excuse
        values = column.to_numpy()
        whole = (np.abs(values) <= np.float64(2**53)).all() and (values == values.round()).all()
        return pa.chunked_array([values.astype(np.int64)]) if whole else column
    if column.type != TEXT and not pa.types.is_integer(column.type):
        raise InputError(f"each {role} must be a number or text, not {column.type}")
    return column


def with_integer_ids(cells: Cells) -> Cells:
    """The rows that have both ends, which are the first two columns, with those as int64."""
    ends = [plain(end).cast(TEXT).fill_null("") for end in cells.columns[:2]]
    kept = np.flatnonzero(~(matches(ends[0], f"^{MISSING}$") | matches(ends[1], f"^{MISSING}$")))
    columns = [column.take(kept) for column in (*ends, *map(plain, cells.columns[2:]))]
    try:
        columns[:2] = [end.cast(pa.decimal128(38)).cast(pa.int64()) for end in columns[:2]]
    except pa.ArrowInvalid:
        raise refusal("some ids are not 64-bit integers", "leave out `ids`") from None
    return replace(cells, columns=columns, locate=lambda row: cells.locate(int(kept[row])))


def number_ends(cells: Cells, ids: str | None, bipartite: bool | None) -> tuple[Any, ...]:
    """The nodes, then the first two columns as positions among them."""
    if not bipartite:
        return _number_ids(cells, [0, 1], ids)
    (left, source), (right, target) = (_number_ids(cells, [end], ids) for end in (0, 1))
    return Sides(left, right), source, target + len(left)


def _number_ids(cells: Cells, ends: list[int], ids: str | None) -> tuple[np.ndarray, ...]:
    """The sorted distinct ids of sources (0), targets (1) or both; then each as positions."""
    as_text, locate = ids == "text", cells.locate
    columns = [checked_ids(cells.columns[at], ("source", "target")[at], locate) for at in ends]
    if not len(columns[0]):
        raise InputError(NO_EDGES)
    if not as_text and not any(column.type == TEXT for column in columns):
        return number_nodes(*(column.to_numpy() for column in columns))
    chunks = [chunk for column in columns for chunk in column.cast(TEXT).chunks]
    encoded = pa.chunked_array(chunks, TEXT).dictionary_encode()
    names = encoded.chunks[-1].dictionary
    if not as_text:
        _check_not_integers(names, columns, locate)
    order = pc.sort_indices(names).to_numpy()
    rank = np.empty(len(names), np.int32)
    rank[order] = np.arange(len(names))
    position = np.concatenate([rank[chunk.indices.to_numpy()] for chunk in encoded.chunks])
    return names.take(order).to_numpy(zero_copy_only=False), *np.split(position, len(columns))


def _check_not_integers(names: pa.Array, columns: list[pa.ChunkedArray], locate: Locate) -> None:
    """Refuse ids that would be integers, but for missing values or how some are spelled."""
    if not matches(names[:9], f"{_INTEGER}|{_AS_FLOAT}|^{MISSING}$").all():
        return
    integers, floats, missing = (matches(names, x) for x in (_INTEGER, _AS_FLOAT, f"^{MISSING}$"))
    if missing.all() or not (integers | floats | missing).all():
        return
    odd, cause, effect = names.filter(missing), "a missing value", "drop such rows"
    if not len(odd) and integers.any():
        odd, cause, effect = names.filter(floats), "a float", "read them as whole numbers"
        again = pc.is_in(odd.cast(pa.float64()), names.filter(integers).cast(pa.float64()))
        odd = odd.filter(again.to_numpy(False) | matches(odd, "[.+]"))  # 1e3 may be hexadecimal
    rows = [first_row(pc.is_in(column.cast(TEXT), odd)) for column in columns]
    for row, at in sorted((row, at) for at, row in enumerate(rows) if row >= 0):
        found = f"{locate(row)} has {shown(columns[at][row])} among integer ids"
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
