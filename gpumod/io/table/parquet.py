"""A Parquet file or a folder of them, as a table whose chosen columns are read in batches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from gpumod.backend import CPU, select_backend
from gpumod.backend.memory import ON_DASK, require_memory
from gpumod.io.arguments import JOB_DEVICE, refusal
from gpumod.io.source import Source, parsing
from gpumod.io.table import batches
from gpumod.io.table.cells import SAMPLE_ROWS, Cells, Table, plain
from gpumod.io.table.tables import arrow_table, stored_ranges
from gpumod.runtime.limits import require_room

# Bytes a row at the peak of reading two columns, or three; and the least that clustering takes.
_TO_READ, _TO_CLUSTER = {2: 30, 3: 35}, 80

# With no buffer, Arrow reads a column's whole row group at once, which may be the whole file.
_open = partial(parquet.ParquetFile, pre_buffer=False, buffer_size=2**20)

# A file, and the values that the names of its folders give to some columns.
Part = tuple[Any, dict[str, Any]]


def read_parquet(source: Source) -> Table:
    if not source.head.startswith(b"PAR1"):
        raise refusal(f"{source.name} does not begin as Parquet does", "set `format`")
    damage = partial(parsing, source, "Parquet", lambda error: type(error) is pa.ArrowInvalid)
    with damage():
        schema, parts, rows = _parts(source)
    ranges = stored_ranges(schema, rows)

    def chunks(wanted: list[int], size: int) -> Iterator[list[pa.Array]]:
        """The columns that pandas left out as ranges come after those of the schema."""
        stored, done = [at for at in wanted if at < len(schema)], 0
        with damage():
            for count, columns in _batches(schema, parts, stored, size):
                runs = (run[done : done + count] for run in ranges.values())
                columns |= {
                    at: pa.array(x) for at, x in enumerate(runs, len(schema)) if at in wanted
                }
                yield [columns[at] for at in wanted]
                done += count

    def read(wanted: list[int], ends: int) -> Cells:
        if ends:
            _require_memory(rows, len(wanted))
        each = ([plain(x).chunks for x in batch] for batch in chunks(wanted, batches.BATCH_ROWS))
        columns = batches.gathered(each, len(wanted), ends, rows)
        return Cells(columns, lambda row: f"row {row + 1} of {source.name}")

    whole = pa.schema([*schema, *((name, pa.int64()) for name in ranges)], schema.metadata)
    top: list[pa.RecordBatch] = []
    for columns in chunks([*range(len(whole))], SAMPLE_ROWS):
        top.append(pa.record_batch(columns, schema=whole))
        if sum(map(len, top)) >= SAMPLE_ROWS:
            break
    with damage():
        table = arrow_table(pa.Table.from_batches(top, whole), source.name, ranges=[*ranges])
    return replace(table, read=lambda wanted, _: read(wanted, 0), read_edges=partial(read, ends=2))


def _require_memory(rows: int, columns: int) -> None:
    """The job's device is opened only if the answer depends on it."""
    device, job = JOB_DEVICE.get(), rows * _TO_CLUSTER
    if device and job > CPU.free_memory() and select_backend(device, work=2 * rows).on_host:
        require_memory(CPU, job, ON_DASK)
    require_memory(CPU, rows * _TO_READ[columns], ON_DASK)


def _parts(source: Source) -> tuple[pa.Schema, list[Part], int]:
    """The columns of all parts together, the parts, and the number of rows."""
    if not source.parts:
        file = _open(stream := source.seekable())
        return file.schema_arrow, [(stream, {})], file.metadata.num_rows
    from pyarrow.dataset import dataset, get_partition_keys

    folder = dataset(source.name, partitioning="hive")  # subfolders such as year=2020 give columns
    files = list(folder.get_fragments())
    schemas = [folder.schema, *(file.physical_schema for file in files)]
    parts = [(file.path, get_partition_keys(file.partition_expression)) for file in files]
    rows = sum(file.metadata.num_rows for file in files)
    return pa.unify_schemas(schemas, promote_options="permissive"), parts, rows


def _batches(
    schema: pa.Schema, parts: list[Part], wanted: list[int], size: int
) -> Iterator[tuple[int, dict[int, pa.Array]]]:
    """The length and these columns of each batch. A dataset's scanner would read far ahead."""
    by_name = len({*schema.names}) == len(schema)
    names = [schema.names[at] for at in wanted] if by_name else None
    for place, keys in parts:
        with _open(place) as file:
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                require_room()
                batch.validate(full=True)
                columns, present = {}, {*batch.schema.names} - {*keys}
                for at in wanted:
                    if (field := schema.field(at)).name in present:
                        columns[at] = batch[field.name if by_name else at].cast(field.type)
                    else:
                        value = pa.scalar(keys.get(field.name)).cast(field.type)
                        columns[at] = pa.repeat(value, len(batch))
                yield len(batch), columns
