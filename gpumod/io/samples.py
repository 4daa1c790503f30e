"""Matrices of samples by features, from tables and arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gpumod.errors import InputError
from gpumod.io.binary import read_array, read_parquet
from gpumod.io.cells import checked_ids, parse_numbers
from gpumod.io.columns import find_column, is_number, simplified
from gpumod.io.data_matrix import DataMatrix
from gpumod.io.fields import Table, read_table
from gpumod.io.layout import read_layout
from gpumod.io.matrices import check_declared_size
from gpumod.io.options import Column, TextOptions, option, shown
from gpumod.io.source import Source, Text
from gpumod.limits import MAX_WIDE_LINE_LENGTH

# What pandas, R and people call a column of row names, without punctuation.
_ID_NAMES = ("", "id", "unnamed0", "indexlevel0")

# Each column of each block has a fixed cost, so a wide table is read in longer blocks.
_BLOCK_A_COLUMN = 2048

_REMEDY = f"correct it, or set {option('drop')} or {option('id_column')} to that column"


def from_text(
    source: Source, id_column: Column | None, drop: Sequence[Column], style: TextOptions
) -> DataMatrix:
    text = Text(source, MAX_WIDE_LINE_LENGTH)
    given = {simplified(str(name)) for name in (id_column, *drop) if name is not None}
    given = {name for name in given if not name.isdigit()}

    def is_header(cells: list[str], below: list[list[str]]) -> bool:
        if len(cells) > 1 and cells == [str(at) for at in range(len(cells))] and not style.header:
            # pandas' names for unnamed columns, unless the rows are whole numbers too.
            if not below or all(cell.lstrip("-").isdigit() for cell in below[0]):
                raise InputError(
                    f"the first row of {text.name} counts from 0, and could be a header or a "
                    f"sample: set {option('header', True)} or {option('header', False)}"
                )
            return True
        words = all(cells) and not any(map(is_number, cells))
        above_numbers = (
            bool(below) and len(below[0]) == len(cells) and any(map(is_number, below[0]))
        )
        return (words and above_numbers) or (bool(given) and given <= set(map(simplified, cells)))

    layout = read_layout(text, style, is_header, wide=True)
    width = layout.dialect.width
    ids, features = _choose(layout.names, width, id_column, drop)
    # A delimiter at the end of each row makes a last column with no name and no values.
    blank = not any(layout.sample[-1]) and not (layout.names and layout.names[-1])
    features = [at for at in features if at < width - blank]
    text.least_block = min(width * _BLOCK_A_COLUMN, text.limit // 2)
    table = read_table(text, layout.dialect, features + ids, ids)
    data = _assemble(
        table, layout.names, features, ids, source, style.decimal, layout.usual_decimal
    )
    return replace(data, notes=layout.notes + data.notes)


def from_parquet(source: Source, id_column: Column | None, drop: Sequence[Column]) -> DataMatrix:
    stored, locate = read_parquet(source)
    ids, features = _choose(stored.column_names, stored.num_columns, id_column, drop)
    table = Table([stored.column(at) for at in features + ids], locate)
    return _assemble(table, stored.column_names, features, ids, source)


def from_array(source: Source, id_column: Column | None, drop: Sequence[Column]) -> DataMatrix:
    values = read_array(source)
    if values.ndim != 2 or values.dtype.kind not in "biuf" or 0 in values.shape:
        raise InputError(
            f"{source.name} must hold a 2-D array of real numbers, samples by features; it has "
            f"{values.dtype} of shape {values.shape}"
        )
    if sparse.issparse(values):
        check_declared_size(source.name, max(values.shape), values.data.size, "rows or columns")
        values = sparse.csr_array(values)
    ids, features = _choose(None, values.shape[1], id_column, drop)
    names = None
    if ids:
        names = (values[:, ids].toarray() if sparse.issparse(values) else values[:, ids]).ravel()
    if len(features) < values.shape[1]:
        values = values[:, features]
    if (place := _first_non_finite(values)) is not None:
        raise InputError(
            f"row {place[0] + 1} of {source.name} has {values[place]} in column "
            f"{features[place[1]] + 1}, which must be finite: {_REMEDY}"
        )
    return DataMatrix(values, [str(at + 1) for at in features], names)


def _choose(
    names: list[str] | None, width: int, id_column: Column | None, drop: Sequence[Column]
) -> tuple[list[int], list[int]]:
    """The position of the id column, if there is one, and those of the features."""
    dropped = {find_column(names, width, column, "drop") for column in drop}
    if id_column is not None:
        ids = [find_column(names, width, id_column, "id_column")]
    else:
        plain = [simplified(name) or name for name in names or []]
        ends = [0, *[width - 1] * (plain[-1:] == ["indexlevel0"])] if plain else []
        ids = [at for at in ends if plain[at] in _ID_NAMES and at not in dropped][-1:]
    features = [at for at in range(width) if at not in dropped and at not in ids]
    if not features:
        raise InputError("no column is left to be a feature")
    return ids, features


def _assemble(
    table: Table,
    names: list[str] | None,
    features: list[int],
    ids: list[int],
    source: Source,
    decimal: str | None = None,
    usual: str = ".",
) -> DataMatrix:
    def name(at: int) -> str:
        return names[at] if names and names[at] else str(at + 1)

    if not features or not len(table.columns[0]):
        raise InputError(f"{source.name} has no rows of numbers")
    values = np.empty((len(table.columns[0]), len(features)), order="F")
    for slot, at in enumerate(features):
        what = f"value in column {shown(name(at))}"
        cells = table.columns[slot]
        values[:, slot] = parse_numbers(cells, what, table.locate, _REMEDY, decimal, usual)
    if (place := _first_non_finite(values)) is not None:
        raise InputError(
            f"{table.locate(place[0])} has {values[place]} in column "
            f"{shown(name(features[place[1]]))}, which must be finite: {_REMEDY}"
        )
    row_names = checked_ids(table.columns[-1], "id", table.locate).to_numpy() if ids else None
    notes = tuple(f"ids from the column {shown(name(at))}" for at in ids)
    return DataMatrix(np.ascontiguousarray(values), [name(at) for at in features], row_names, notes)


def _first_non_finite(values: Any) -> tuple[int, int] | None:
    if not sparse.issparse(values):
        finite = np.isfinite(values)
        return None if finite.all() else divmod(int(finite.argmin()), values.shape[1])
    if (finite := np.isfinite(values.data)).all():
        return None
    entry = int(finite.argmin())
    return int(values.indptr.searchsorted(entry, "right")) - 1, int(values.indices[entry])
