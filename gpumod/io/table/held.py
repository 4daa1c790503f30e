"""Tables in memory: those of Arrow, Polars and pandas."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import pyarrow as pa

from gpumod.errors import InputError
from gpumod.io.arguments import IN_MEMORY, EdgeOptions, one_line, refusal, shown
from gpumod.io.table.cells import SAMPLE_ROWS, TEXT, Cells, Table, plain
from gpumod.io.table.names import names_edges

# What pandas calls an index with no name, when it stores one.
UNNAMED_INDEX = "__index_level_0__"


def _index_of(schema: pa.Schema) -> list[Any]:
    return (schema.pandas_metadata or {}).get("index_columns", [])


def stored_ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    """Any level of pandas' index that it stored as its ends alone."""
    levels = [x for x in _index_of(schema) if isinstance(x, dict)]
    runs = {
        str(x["name"] or UNNAMED_INDEX): range(x["start"], x["stop"], x["step"]) for x in levels
    }
    return {name: run for name, run in runs.items() if len(run) == rows}


def is_column(name: str, run: range, row_ids: bool) -> bool:
    """With `row_ids`, pandas' unnamed index is a column too, unless it only counts the rows."""
    return name != UNNAMED_INDEX or (row_ids and run != range(len(run)))


def as_arrow(stored: Any) -> pa.Table:
    """An Arrow table, or anything that exports itself as one, such as a Polars frame."""
    try:
        table = pa.table(stored)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"this is not a table ({one_line(error)})") from None
    for at, kind in enumerate(getattr(stored, "dtypes", ())):
        if str(kind) == "Object":  # such as UUIDs, of which Polars exports only the addresses
            cells = [None if x is None else str(x) for x in stored.to_series(at)]
            table = table.set_column(at, table.column_names[at], pa.array(cells, TEXT))
    return table


def arrow_table(stored: Any, row_ids: bool = False) -> Table:
    stored = as_arrow(stored)
    ranges = stored_ranges(stored.schema, len(stored))
    columns = [name for name, run in ranges.items() if is_column(name, run, row_ids)]
    for name in columns:
        stored = stored.append_column(name, pa.array(ranges[name]))
    table = typed_table(stored, "the table", columns)
    return replace(table, counts_rows=len(columns) < len(ranges))


def typed_table(stored: pa.Table, name: str, ranges: Sequence[str]) -> Table:
    """`ranges` names those of its columns that were `stored_ranges`."""
    index = [*_index_of(stored.schema), *ranges]
    names = stored.column_names
    levels = len([*takewhile(index.__contains__, reversed(names))])
    sample = [_sample(column) for column in stored.slice(0, SAMPLE_ROWS).columns]

    def read(wanted: list[int], _: Container[int]) -> Cells:
        return Cells([*map(stored.column, wanted)], IN_MEMORY)

    return Table(name, names, sample, read, levels, is_typed=True)


def _sample(column: pa.ChunkedArray) -> list[str]:
    if pa.types.is_temporal(column.type):  # some have no Python value
        return ["0:00"] * len(column)
    return [*map(str, column.to_pylist())]


def is_adjacency(frame: Any, options: EdgeOptions) -> bool:
    """Whether a pandas frame's rows are named as its columns are."""
    labels = set(frame.columns)
    is_square = len(frame) == len(frame.columns) == len(labels) and not _is_unnamed(frame)
    return is_square and set(frame.index) == labels and not options.bipartite


def is_crossed(frame: Any, options: EdgeOptions) -> bool:
    """Whether a pandas frame is a matrix whose rows and columns have their own names."""
    index = frame.index
    has_text = index.dtype.kind == "O" and index.nlevels == 1
    is_pivot = bool(frame.columns.name) and any(index.names)
    if not (has_text or is_pivot) or options.source or names_edges(_names(frame)):
        return False
    return all(kind.kind in "biuf" for kind in frame.dtypes) and index.is_unique


def _is_unnamed(frame: Any) -> bool:
    """As a few edges with no names would be."""
    return list(frame.columns) in ([0, 1], [0, 1, 2])


def _names(frame: Any) -> list[str]:
    """A named index is a column, after the others. So is each level of one that `groupby` made."""
    index = frame.index
    is_key = index.name and index.dtype.kind in "iuO" and not _is_unnamed(frame)
    levels = index.names if is_key or index.nlevels > 1 else []
    return [*map(str, frame.columns), *(str(name or "") for name in levels)]


def pandas_table(frame: Any, name: str = "the table") -> Table:
    names = _names(frame)
    sample = [[*map(str, x.array[:SAMPLE_ROWS].tolist())] for x in _columns(frame, len(names))]

    def read(wanted: list[int], _: Container[int]) -> Cells:
        return Cells(pandas_columns(frame, wanted), IN_MEMORY)

    return Table(name, names, sample, read, len(names) - len(frame.columns), is_typed=True)


def pandas_columns(frame: Any, wanted: list[int]) -> list[pa.ChunkedArray]:
    """By position. The levels of the index come after the frame's own columns."""
    columns = _columns(frame, max(wanted) + 1)
    arrays = []
    for at in wanted:
        try:
            arrays.append(plain(pa.array(columns[at])))
        except (pa.ArrowException, OverflowError) as error:
            cause = f"the column {shown(columns[at].name)} must be all numbers or all text"
            raise refusal(f"{cause} ({one_line(error)})", "convert it with astype") from None
    return arrays


def _columns(frame: Any, count: int) -> list[Any]:
    """At least so many."""
    columns = [column for _, column in frame.items()]
    return [*columns, *map(frame.index.get_level_values, range(count - len(columns)))]
