"""Matrices of samples by features, from tables and arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from gpumod.errors import InputError
from gpumod.io.arguments import Column, Locate, TextOptions, listed, refusal, shown
from gpumod.io.binary import read_array
from gpumod.io.cells import Cells, Table, first_row, is_number
from gpumod.io.columns import find_column, simplified
from gpumod.io.delimited import Dialect
from gpumod.io.ids import checked_ids
from gpumod.io.layout import read_layout
from gpumod.io.lines import Text
from gpumod.io.matrices import DataMatrix
from gpumod.io.source import Source
from gpumod.io.totals import refuse_totals
from gpumod.runtime.limits import MAX_WIDE_LINE_LENGTH

# Each column of each block has a fixed cost, so a wide table is read in longer blocks.
_BLOCK_A_COLUMN = 2048

_REMEDY = "correct it, or set `drop` or `id_column` to that column"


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
                cause = "counts from 0, and could be a header or a sample"
                raise text.fault(text.line, cause, "set `header=True` or `header=False`")
            return True
        words = all(cells) and not any(map(is_number, cells))
        above_numbers = any(len(x) == len(cells) and any(map(is_number, x)) for x in below[:1])
        return (words and above_numbers) or (bool(given) and given <= set(map(simplified, cells)))

    layout = read_layout(text, style, is_header, Dialect())
    table = layout.table()
    text.block_size = min(text.block_size + len(table.sample) * _BLOCK_A_COLUMN, text.limit // 2)
    data = from_table(table, id_column, drop)
    return replace(data, notes=(*layout.notes, *data.notes))


def from_array(source: Source, id_column: Column | None, drop: Sequence[Column]) -> DataMatrix:
    values = read_array(source)
    if values.ndim != 2 or values.dtype.kind not in "biuf" or 0 in values.shape:
        cause = f"{source.name} holds {values.dtype} of shape {values.shape}"
        raise refusal(cause, "give a 2-D array of real numbers, samples by features")
    values = sparse.csr_array(values) if sparse.issparse(values) else values
    ids, features = _choose(values.shape[1], id_column, drop)
    names = None
    if ids:
        names = (values[:, ids].toarray() if sparse.issparse(values) else values[:, ids]).ravel()
    if len(features) < values.shape[1]:
        values = values[:, features]
    columns = [str(at + 1) for at in features]
    _check_finite(values, columns, lambda row: f"row {row + 1} of {source.name}")
    return DataMatrix(values, columns, names)


def _choose(
    width: int, id_column: Column | None, drop: Sequence[Column], table: Table | None = None
) -> tuple[list[int], list[int]]:
    """The position of the id column, if there is one, and those of the features."""
    names, levels = (table.names, table.levels) if table else (None, 0)
    dropped = {find_column(names, width, column, "drop") for column in drop}
    plain = [simplified(name) or name for name in names or []]
    keys = [at for at, name in enumerate(plain) if name == "id"] + [*range(width - levels, width)]
    keys += [0] * (plain[:1] in ([""], ["unnamed0"]))  # row names, as pandas and R write them
    ids = [at for at in keys if at not in dropped][:1]
    ids = ids if id_column is None else [find_column(names, width, id_column, "id_column")]
    features = sorted({*range(width)} - {*dropped, *keys, *ids})
    if not features:
        raise InputError("no column is left to be a feature")
    return ids, features


def from_table(table: Table, id_column: Column | None, drop: Sequence[Column]) -> DataMatrix:
    ids, features = _choose(len(table.sample), id_column, drop, table)
    names = [name or str(at + 1) for at, name in enumerate(table.names or [""] * len(table.sample))]
    cells, columns = table.read(features + ids, ids), [names[at] for at in features]
    if not len(cells.columns[0]):
        raise InputError(f"{table.name} has no rows of numbers")
    if vectors := [slot for slot in range(len(features)) if _holds_vectors(cells.columns[slot])]:
        if len(vectors) > 1:
            cause = f"the columns {listed([columns[slot] for slot in vectors])} all hold vectors"
            raise refusal(cause, "set `drop` to all but one")
        # Beside an embedding, a year or a count of tokens describes the row and is no coordinate.
        (slot,) = vectors
        features, values = [features[slot]], _vectors(cells, slot, columns[slot])
        columns = [f"{columns[slot]}[{at}]" for at in range(values.shape[1])]
    else:
        values = np.empty((len(cells.columns[0]), len(features)), order="F")
        for slot, name in enumerate(columns):
            values[:, slot] = cells.numbers(slot, f"value in column {shown(name)}", _REMEDY)
    _check_finite(values, [*map(shown, columns)], cells.locate)
    row_names = checked_ids(cells.columns[-1], "id", cells.locate).to_numpy() if ids else None
    if not vectors:
        refuse_totals(values, row_names, columns, "set `drop` to it")
    notes = tuple(f"ids from the column {shown(names[at])}" for at in ids)
    if unused := sorted({*range(len(names))} - {*features, *ids}):
        notes += (f"columns left out: {listed([names[at] for at in unused])}",)
    return DataMatrix(np.ascontiguousarray(values), columns, row_names, notes)


def _holds_vectors(column: pa.ChunkedArray) -> bool:
    kind = getattr(column.type, "storage_type", column.type)  # a tensor is stored as a list
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    return pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)


def _vectors(cells: Cells, slot: int, name: str) -> np.ndarray:
    """A column of lists as rows, in their own precision. A missing value becomes NaN."""
    column = cells.columns[slot]
    column = column.cast(getattr(column.type, "storage_type", column.type))
    lengths = pc.list_value_length(column).fill_null(0)
    width = pc.mode(lengths)[0]["mode"].as_py() or pc.max(lengths).as_py() or 1
    if (row := first_row(pc.not_equal(lengths, width))) >= 0:
        cause = f"has {lengths[row]} numbers in column {shown(name)}, and not {width}"
        raise refusal(f"{cells.locate(row)} {cause}", _REMEDY)
    return pc.list_flatten(column).to_numpy().reshape(-1, width).copy()  # Arrow's is read-only


def _check_finite(values: Any, columns: list[str], locate: Locate) -> None:
    if not np.isfinite(values.data if sparse.issparse(values) else values).all():
        entries = sparse.coo_array(values.astype(np.promote_types(values.dtype, np.float32)))
        at = np.isfinite(entries.data).argmin()
        cause = f"has {entries.data[at]} in column {columns[entries.col[at]]}, which must be finite"
        raise refusal(f"{locate(entries.row[at])} {cause}", _REMEDY)
