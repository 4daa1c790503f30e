"""The tables that Dask's workers can read: a Dask frame, or Parquet on a shared disk."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from gpumod.backend.sharded.workers import Future, Workers
from gpumod.errors import InputError
from gpumod.io.arguments import EdgeOptions, one_line, refusal
from gpumod.io.source import FilePath, open_source
from gpumod.io.table import batches
from gpumod.io.table.cells import SAMPLE_ROWS, Cells, Table
from gpumod.io.table.held import is_adjacency, is_crossed, pandas_columns, pandas_table
from gpumod.io.table.parquet import Part, open_parquet
from gpumod.io.table.plan import EdgePlan, plan_of

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

_PIECE_ROWS = 1 << 19  # Parquet's row groups are read together until they have this many

# Takes a piece's number, and the plan's columns of its rows.
Task = Callable[[int, Cells], Any]


@dataclass(frozen=True)
class Spread:
    """A table of which the client has seen only the top."""

    name: str
    plan: EdgePlan
    read: Callable[[Task], list[Future]]  # has the workers call a task on each piece


def spread_frame(workers: Workers, frame: "DataFrame", options: EdgeOptions) -> Spread:
    from dask import delayed

    top = _top(workers, frame)
    table = pandas_table(top, "the frame")
    if len(top) and (is_adjacency(top, options) or is_crossed(top, options)):
        raise _is_a_matrix(table)
    plan = _edge_plan(table, options)

    def read(task: Task) -> list[Future]:
        width = len(frame.columns)
        own = [at for at in plan.columns.used if at < width]
        chosen = frame[[frame.columns[at] for at in own]]
        places = [
            own.index(at) if at < width else len(own) + at - width for at in plan.columns.used
        ]
        each = delayed(partial(_of_partition, places, task), name="gpumod-read", pure=False)
        return workers.computed([each(x, at) for at, x in enumerate(chosen.to_delayed())])

    return Spread(table.name, plan, read)


def _top(workers: Workers, frame: "DataFrame") -> Any:
    """Its first rows in pandas. A square frame comes whole, so that it is seen to be one."""
    import pandas as pd

    wanted = max(SAMPLE_ROWS, len(frame.columns) + 1)
    heads = []
    for partition in frame.partitions:
        heads += workers.gather(workers.computed([partition.to_delayed()[0].head(wanted)]))
        if sum(map(len, heads)) >= wanted:
            break
    return pd.concat([*filter(len, heads)] or heads[:1]).head(wanted)


def _of_partition(places: list[int], task: Task, partition: Any, number: int) -> Any:
    columns = pandas_columns(partition, places)
    return task(number, Cells(columns, f"the row at position {{}} of partition {number}".format))


def spread_parquet(workers: Workers, path: FilePath, options: EdgeOptions) -> Spread:
    with open_source(path) as source:
        if not source.head.startswith(b"PAR1") or not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"Dask reads only Parquet, which {source.name} is not: convert it")
        stored = open_parquet(source)
        plan = _edge_plan(stored.table(), options)
    files = [part.file if source.parts else path for part in stored.parts]
    parts = [
        replace(part, file=os.path.abspath(file), groups=groups)  # noqa: PTH100
        for part, file in zip(stored.parts, files, strict=True)
        for groups in _runs_of_groups(part)
    ]

    def read(task: Task) -> list[Future]:
        each = partial(_of_part, stored.schema, plan.columns.used, task)
        return [workers.submit(at, partial(each, part), at) for at, part in enumerate(parts)]

    return Spread(source.name, plan, read)


def _runs_of_groups(part: Part) -> list[range]:
    firsts = np.unique(np.array(part.starts[:-1]) // _PIECE_ROWS, return_index=True)[1].tolist()
    return [*map(range, firsts, [*firsts[1:], len(part.groups)])]


def _of_part(schema: pa.Schema, wanted: list[int], task: Task, part: Part, number: int) -> Any:
    try:
        rows = list(part.batches(schema, wanted, batches.BATCH_ROWS))
    except (OSError, pa.ArrowException) as error:
        cause = f"a Dask worker cannot read {part.file} ({one_line(error)})"
        remedy = "each must see a whole copy at that path, which does not change during the job"
        raise InputError(f"{cause}: {remedy}") from None
    columns = [
        pa.chunked_array([batch[slot] for batch in rows], schema.field(at).type)
        for slot, at in enumerate(wanted)
    ]
    return task(number, Cells(columns, lambda row: f"row {part.rows[row] + 1} of {part.file}"))


def _edge_plan(table: Table, options: EdgeOptions) -> EdgePlan:
    plan = plan_of(table, options).edges
    if plan is None:
        raise _is_a_matrix(table)
    return plan


def _is_a_matrix(table: Table) -> InputError:
    cause = f"{table.name} is a matrix, and Dask's workers read only tables of edges"
    return refusal(
        cause, "read it on one machine, or if its rows are edges, set `source` and `target`"
    )
