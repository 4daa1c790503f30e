"""Columns of node ids: checked, and numbered."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, Nodes, Sides, number_nodes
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
    ends = [
        Coded(x.values.cast(TEXT).fill_null(""), x.codes) for x in map(coded, cells.columns[:2])
    ]
    lacking, rest = [matches(end.values, f"^{MISSING}$") for end in ends], cells.columns[2:]
    kept = ~(lacking[0][ends[0].codes] | lacking[1][ends[1].codes])
    if not kept.all():
        ends, rest = [end.filter(kept) for end in ends], [plain(x).filter(kept) for x in rest]
    try:
        ends = [Coded(x.values.cast(pa.decimal128(38)).cast(pa.int64()), x.codes) for x in ends]
    except pa.ArrowInvalid:
        raise refusal("some ids are not 64-bit integers", "leave out `ids`") from None
    locate = cells.locate
    return replace(
        cells, columns=ends + rest, locate=lambda row: locate(int(kept.nonzero()[0][row]))
    )


def number_ends(cells: Cells, ids: str | None, bipartite: bool | None) -> tuple[Any, ...]:
    """The nodes, then the first two columns as positions among them. Codes are overwritten."""
    if not bipartite:
        return _number_ids(cells, [0, 1], ids)
    (left, source), (right, target) = (_number_ids(cells, [end], ids) for end in (0, 1))
    target += len(left)
    return Sides(left, right), source, target


def _checked_end(cells: Cells, at: int) -> Coded:
    end, role = coded(cells.columns[at]), ("source", "target")[at]
    return Coded(checked_ids(end.values, role, lambda x: cells.locate(end.row_of(x))), end.codes)


def _number_ids(cells: Cells, ends: list[int], ids: str | None) -> tuple[np.ndarray, ...]:
    """The sorted distinct ids of sources (0), targets (1) or both; then each as positions."""
    as_text, columns = ids == "text", [_checked_end(cells, at) for at in ends]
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
