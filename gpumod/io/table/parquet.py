"""A Parquet file or a folder of them, as a table whose chosen columns are read in batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from gpumod.io.arguments import refusal
from gpumod.io.source import Source, parsing, parts_of
from gpumod.io.table import batches
from gpumod.io.table.cells import SAMPLE_ROWS, TEXT, Cells, Table, integers_if_canonical, plain
from gpumod.io.table.held import is_column, stored_ranges, typed_table
from gpumod.io.table.memory import require_memory_for
from gpumod.runtime.limits import require_room

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"

# With no buffer, Arrow reads a column's whole row group at once, which may be the whole file.
_open = partial(parquet.ParquetFile, pre_buffer=False, buffer_size=2**20)


@dataclass(frozen=True)
class Part:
    """Some of a file's row groups, and the columns that it has without storing them."""

    file: Any  # a path, or a stream
    keys: dict[str, str | None]  # from the names of its folders, such as year=2020
    ranges: dict[str, range]  # pandas' index
    starts: list[int]  # the first row of each of the file's groups, and then its length
    groups: range

    @property
    def rows(self) -> range:
        return range(self.starts[self.groups.start], self.starts[self.groups.stop])

    def batches(self, schema: pa.Schema, wanted: list[int], size: int) -> Iterator[list[pa.Array]]:
        """These columns of the whole table's schema. A dataset's scanner would read far ahead."""
        by_name = len({*schema.names}) == len(schema)
        names = [schema.names[at] for at in wanted] if by_name else None
        first = self.rows.start
        with _open(self.file) as file:
            for batch in file.iter_batches(size, self.groups, names, use_threads=False):
                require_room()
                batch.validate(full=True)
                rows = slice(first, first + len(batch))
                stored = set(batch.schema.names)
                columns = []
                for at in wanted:
                    field = schema.field(at)
                    if field.name in stored:
                        columns.append(batch[field.name if by_name else at].cast(field.type))
                    else:
                        columns.append(self._implied(field, rows))
                yield columns
                first = rows.stop

    def _implied(self, field: pa.Field, rows: slice) -> pa.Array:
        if field.name in self.ranges:
            run = self.ranges[field.name][rows]
            return pa.array(np.arange(run.start, run.stop, run.step)).cast(field.type)
        value = pa.scalar(self.keys.get(field.name)).cast(field.type)
        return pa.repeat(value, rows.stop - rows.start)


@dataclass(frozen=True)
class Stored:
    """The parts of a table, and the columns of all of them together."""

    source: Source
    schema: pa.Schema
    parts: list[Part]
    ranges: list[str]  # the columns that some part has as a range

    def table(self) -> Table:
        top: list[pa.RecordBatch] = []
        for columns in self._batches([*range(len(self.schema))], SAMPLE_ROWS):
            top.append(pa.record_batch(columns, schema=self.schema))
            if sum(map(len, top)) >= SAMPLE_ROWS:
                break
        with _reading(self.source):
            head = pa.Table.from_batches(top, self.schema)
            table = typed_table(head, self.source.name, self.ranges)
        counts_rows = len(self.parts) == 1 and len(self.ranges) < len(self.parts[0].ranges)
        table = replace(table, counts_rows=counts_rows)
        return replace(table, read=lambda wanted, _: self._read(wanted, 0), read_edges=self._read)

    def _read(self, wanted: list[int], ids: int) -> Cells:
        rows = sum(len(part.rows) for part in self.parts)
        if ids:
            require_memory_for(rows, len(wanted))
        each = ([plain(x).chunks for x in row] for row in self._batches(wanted, batches.BATCH_ROWS))
        name = self.source.name
        columns = batches.gathered(each, len(wanted), ids, rows)
        return Cells(columns, lambda row: f"row {row + 1} of {name}")

    def _batches(self, wanted: list[int], size: int) -> Iterator[list[pa.Array]]:
        with _reading(self.source):
            for part in self.parts:
                yield from part.batches(self.schema, wanted, size)


def open_parquet(source: Source, row_ids: bool = False) -> Stored:
    if not source.head.startswith(b"PAR1"):
        raise refusal(f"{source.name} does not begin as Parquet does", "set `format`")
    with _reading(source):
        if source.parts:
            opened = [
                _part(str(x), _keys(x.relative_to(source.name))) for x in parts_of(source.name)
            ]
            schema = _united([schema for _, schema in opened])
        else:
            opened = [_part(source.seekable(), {})]
            schema = opened[0][1]
    parts = [part for part, _ in opened]

    for key in {key: None for part in parts for key in part.keys if key not in schema.names}:
        values = pa.array([part.keys.get(key) for part in parts], TEXT)
        schema = schema.append(pa.field(key, integers_if_canonical(values.drop_null()).type))
    ranges = {
        name: None
        for part in parts
        for name, run in part.ranges.items()
        if is_column(name, run, row_ids)
    }
    for name in ranges:
        if name not in schema.names:
            schema = schema.append(pa.field(name, pa.int64()))
    return Stored(source, schema, parts, [*ranges])


def _reading(source: Source) -> Any:
    return parsing(source, "Parquet", lambda error: type(error) is pa.ArrowInvalid)


def _part(file: Any, keys: dict[str, str | None]) -> tuple[Part, pa.Schema]:
    with _open(file) as opened:
        schema = opened.schema_arrow
        groups = range(opened.num_row_groups)
        starts = np.cumsum([0, *(opened.metadata.row_group(at).num_rows for at in groups)]).tolist()
    return Part(file, keys, stored_ranges(schema, starts[-1]), starts, groups), schema


def _keys(path: Path) -> dict[str, str | None]:
    """They stay text, so that 001 is not taken for 1."""
    pairs = (unquote(folder).partition("=") for folder in path.parts[:-1] if "=" in folder)
    return {key: None if value == _NULL_KEY else value for key, _, value in pairs}


def _united(schemas: list[pa.Schema]) -> pa.Schema:
    """Parts may differ in the widths of their types, and in whether they have a dictionary."""

    def loosened(field: pa.Field) -> pa.Field:
        return pa.field(field.name, plain(pa.chunked_array([], field.type)).type)

    distinct = [x for at, x in enumerate(schemas) if not at or x != schemas[at - 1]]
    loose = [pa.schema(map(loosened, schema), schema.metadata) for schema in distinct]
    return pa.unify_schemas(loose, promote_options="permissive")
