"""A caller's points, in any form, as a matrix with the ids of its rows."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.memory import require_memory
from gpumod.errors import InputError
from gpumod.io import DataMatrix, read_data_matrix
from gpumod.io.arguments import Column, one_line, refusal, shown
from gpumod.io.by_node import counts_rows
from gpumod.io.networks import node_array
from gpumod.io.table.names import column_names
from gpumod.samples.arrays import as_rectangular, in_memory
from gpumod.samples.identifiers import refuse_id_columns
from gpumod.samples.rectangular import Rectangular

REMEDY = "Use fewer rows, columns or neighbours"

# A table's cells are gathered in float64, and then copied into rows.
_BYTES_A_CELL = 16


@dataclass(frozen=True, eq=False)
class Data:
    matrix: Rectangular  # where the caller had it, and not yet known to be finite
    ids: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    counts_rows: bool = False  # it has no ids but pandas' default index

    def __post_init__(self) -> None:
        if self.ids is not None and len(set(ids := self.ids.tolist())) < len(ids):
            first: dict[Any, int] = {}
            again = next(id for row, id in enumerate(ids) if first.setdefault(id, row) < row)
            remedy = "make the ids distinct, reset the index, or set `drop` to the id column"
            raise refusal(f"several rows have the id {shown(again)}", remedy)


def as_data(
    points: Any,
    id_column: Column | None = None,
    drop: Column | Sequence[Column] = (),
    nodes: np.ndarray | None = None,
) -> Data:
    """From an array, a sparse matrix, a table or one of its columns, or a file.

    `nodes` are the ids that the rows are expected to have.
    """
    drop = [drop] if isinstance(drop, str | int) else drop
    points = in_memory(points)
    if hasattr(points, "to_frame"):
        points = points.to_frame("value")
    if hasattr(points, "null_count") and hasattr(points, "type"):  # a column of an Arrow table
        import pyarrow as pa

        points = pa.table({"value": points})
    if isinstance(points, str | os.PathLike):
        points = read_data_matrix(points, id_column=id_column, drop=drop)
    has_default = hasattr(points, "iloc") and counts_rows(points.index)
    index = None
    if hasattr(points, "iloc") and not has_default:
        index = node_array(points.index.tolist())
    is_table = hasattr(points, "iloc") or hasattr(points, "__arrow_c_stream__")
    if is_table and not hasattr(points, "sparse"):  # pandas has that only if every column is
        points = _from_table(points, index, id_column, drop)
    elif not isinstance(points, DataMatrix) and (id_column is not None or len(drop)):
        raise InputError("id_column and drop are for a table or a file: slice the matrix instead")
    if not isinstance(points, DataMatrix):
        return Data(as_rectangular(points), index, counts_rows=has_default)
    check_columns(points, nodes)
    ids = index if points.ids is None else points.ids
    is_counted = ids is None and (has_default or points.counts_rows)
    return Data(as_rectangular(points.values), ids, points.notes, is_counted)


def check_columns(data: DataMatrix, nodes: np.ndarray | None = None) -> None:
    """Refuse a table in which one of the features seems to hold the ids."""
    if not all(
        name.endswith("]") for name in data.columns
    ):  # or they are the elements of one column of lists
        refuse_id_columns(data.values, data.columns, "set `id_column` or `drop` to it", nodes)


def _from_table(
    table: Any, index: np.ndarray | None, id_column: Column | None, drop: Sequence[Column]
) -> DataMatrix:
    """A pandas, Polars or Arrow table, by the rules for a file."""
    import pyarrow as pa

    from gpumod.io.formats.data_matrix import from_table
    from gpumod.io.table.cells import Cells, Table, plain
    from gpumod.io.table.held import arrow_table, as_arrow

    is_pandas = hasattr(table, "iloc")
    table = table if is_pandas else as_arrow(table)
    names = [*map(str, column_names(table) or [])]
    require_memory(CPU, _BYTES_A_CELL * len(table) * len(names), REMEDY)
    if not is_pandas:
        return from_table(arrow_table(table, row_ids=True), id_column, drop)

    def column(at: int) -> pa.ChunkedArray:
        try:
            return plain(pa.array(table.iloc[:, at]))
        except (pa.ArrowException, OverflowError, TypeError) as error:
            cause = f"the column {shown(names[at])} cannot be read ({one_line(error)})"
            raise refusal(cause, "convert it, or set `drop` to that column") from None

    def locate(row: int) -> str:
        return f"row {row}" + ("" if index is None else f" (index {shown(index[row])})")

    def read(wanted: list[int], _: Container[int]) -> Cells:
        return Cells([*map(column, wanted)], locate)

    # Filtering or shuffling a frame leaves an index of integers with no name, which a column beats.
    has_index = index is not None and (index.dtype == object or table.index.name is not None)
    columns = Table("the table", names, [[] for _ in names], read)
    return from_table(columns, id_column, drop, has_index)
