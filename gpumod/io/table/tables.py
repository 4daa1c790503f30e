"""Graphs from tables: text, Parquet, pandas, Polars and Arrow."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from gpumod.backend.building import Edges
from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, Graph, Sides, consume_edges, pair_namer
from gpumod.io.arguments import EdgeOptions, Locate, listed, one_line, refusal, shown
from gpumod.io.matrices import from_dense
from gpumod.io.networks import node_array
from gpumod.io.table.batches import BATCH_ROWS
from gpumod.io.table.cells import SAMPLE_ROWS, Cells, Table, plain
from gpumod.io.table.columns import (
    NAMELESS,
    choose_columns,
    kinds,
    named_ends,
    simplified,
    twin_ends,
)
from gpumod.io.table.grids import from_crossed, from_grid, names_edges, names_first, row_names
from gpumod.io.table.ids import look_alikes, number_ends, with_integer_ids
from gpumod.runtime.threads import slices

IN_MEMORY = "the row at position {}".format

# Sees the chosen columns' cells and positions before they are used.
Check = Callable[[Cells, list[int]], None]


def from_table(table: Table, options: EdgeOptions, check: Check | None = None) -> Graph:
    if not any(table.sample):
        raise InputError(f"{table.name} has no rows, so {NO_EDGES}")
    if (named := row_names(grid := names_first(table), options)) is not None:
        return from_grid(grid, named, options)
    used, note = choose_columns(table, options)
    cells = table.read_edges(used) if table.read_edges else table.read(used, used[:2])
    notes, names = [note], table.names or []
    if check:
        check(cells, used)
    if options.ids == "integer":
        rows, cells = len(cells.columns[0]), with_integer_ids(cells)
        notes.append(f"rows dropped for a missing id: {rows - len(cells.columns[0]):,}")
    ends = [names[at] for at in used[:2] if names]
    if (bipartite := options.bipartite) is None and (found := kinds(ends)):
        if bipartite := len(found) == 2:
            notes.append("the header names two kinds of thing (see --no-bipartite)")
        elif any(re.fullmatch(NAMELESS, simplified(end)) for end in ends):
            cause = f"{listed(ends)} in {table.name} could be one kind of node or two"
            raise refusal(cause, "set `bipartite=True` or `bipartite=False`")
        elif not named_ends(ends) and not twin_ends(ends):
            notes.append("both ends share one set of ids (see --bipartite)")
    nodes, source, target = number_ends(cells, options.ids, bipartite)
    notes += look_alikes(nodes) + ["weights ignored"] * options.ignore_weights
    locate = None if cells.locate is IN_MEMORY else cells.locate
    cells = replace(cells, locate=locate or pair_namer(source, target, nodes))
    remedy = "correct it, or set `weight` or `ignore_weights=True`"
    edges = Edges(source, target, cells.numbers(2, "weight", remedy) if len(used) > 2 else None)
    turned = some_reversed(source, target)
    del cells, source, target  # the graph takes their room
    pa.default_memory_pool().release_unused()
    graph = consume_edges(edges, nodes, options.ignore_weights, options.log_weights, locate)
    by_gephi = "Type" in names and "Directed" in table.sample[names.index("Type")]
    return graph.noted(*notes, directed=by_gephi or (turned and graph.changes.merged > 0))


def some_reversed(source: np.ndarray, target: np.ndarray) -> bool:
    """Whether, in a sample of the rows, some come again the other way round and some do not."""
    first, second = (end[:: len(source) // SAMPLE_ROWS + 1] for end in (source, target))
    starts, stops = np.zeros((2, 1 + max(source.max(), target.max())), bool)
    starts[first] = stops[second] = True
    sample = (first.astype(np.int64) << 32 | second)[first != second]
    back = np.zeros(len(sample), bool)
    for part in slices(len(source), BATCH_ROWS):
        rows = part.start + np.flatnonzero(stops.take(source[part]))
        if len(rows := rows[starts[target[rows]]]):
            turned = np.sort(target[rows].astype(np.int64) << 32 | source[rows])
            back |= turned.take(turned.searchsorted(sample), mode="clip") == sample
    return bool(back.any() and not back.all())


def from_typed(table: Table, options: EdgeOptions) -> Graph:
    """pandas, Polars, Arrow and Spark call unnamed columns 0, column_0, f0 and _c0."""
    if table.names and all(name.lstrip("column_f").isdigit() for name in table.names):
        places = {name: at + 1 for at, name in enumerate(table.names)}
        chosen: Any = {key: places[str(x)] for key, x in vars(options).items() if str(x) in places}
        table, options = replace(table, names=None), replace(options, **chosen)
    return from_table(table, options)


def _index_of(schema: pa.Schema) -> list[Any]:
    return (schema.pandas_metadata or {}).get("index_columns", [])


def stored_ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    """The levels of pandas' index that have a name, and that it stored as their ends alone."""
    named = [x for x in _index_of(schema) if isinstance(x, dict) and x["name"]]
    runs = {str(x["name"]): range(x["start"], x["stop"], x["step"]) for x in named}
    return {name: run for name, run in runs.items() if len(run) == rows}


def arrow_table(
    stored: Any,
    name: str = "the table",
    locate: Locate = IN_MEMORY,
    ranges: Sequence[str] | None = None,
) -> Table:
    """An Arrow table, or anything that exports itself as one, such as a Polars frame.

    `ranges` names its `stored_ranges`, if they are among its columns already.
    """
    try:
        stored = pa.table(stored)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"this is not a table of edges ({one_line(error)})") from None
    index = [*_index_of(stored.schema), *(ranges or [])]
    for key, run in stored_ranges(stored.schema, len(stored)).items() if ranges is None else ():
        stored, index = stored.append_column(key, pa.array(run)), [*index, key]
    head = stored.slice(0, SAMPLE_ROWS).columns
    values = (["0:00"] * len(x) if pa.types.is_temporal(x.type) else x.to_pylist() for x in head)
    sample = [[*map(str, column)] for column in values]
    names, take = stored.column_names, stored.column
    levels = len([*takewhile(index.__contains__, reversed(names))])
    return Table(name, names, sample, lambda at, _: Cells([*map(take, at)], locate), levels)


def from_pandas(frame: Any, options: EdgeOptions) -> Graph:
    """An edge table, or a matrix whose rows are named by the index."""
    labels, names = list(frame.columns), [*map(str, frame.columns)]
    small_and_unnamed = labels in ([0, 1], [0, 1, 2])  # as a few edges with no names would be
    square = len(frame) == len(labels) == len(set(labels)) and not small_and_unnamed
    numbers = all(kind.kind in "biuf" for kind in frame.dtypes)
    if square and set(frame.index) == set(labels) and not options.bipartite:
        entries = frame.loc[labels].astype(float).fillna(0) if numbers else frame.loc[labels]
        return from_dense(entries.to_numpy(), options, node_array(labels))
    index = frame.index
    keyed = index.name and index.dtype.kind in "iuO" and not small_and_unnamed
    levels = index.nlevels if keyed or index.nlevels > 1 else 0
    names += [str(name or "") for name in index.names[:levels]]
    crossed = (index.dtype.kind == "O" and levels < 2) or (frame.columns.name and any(index.names))
    if crossed and numbers and index.is_unique and not (options.source or names_edges(names)):
        sides = Sides(node_array(index.tolist()), node_array(labels))
        return from_crossed(frame.astype(float).fillna(0).to_numpy(), sides, options, IN_MEMORY(0))
    columns = [column for _, column in frame.items()]
    columns += map(index.get_level_values, range(levels))

    def read(wanted: list[int], _: Container[int]) -> Cells:
        try:
            return Cells([plain(pa.array(columns[last := at])) for at in wanted], IN_MEMORY)
        except (pa.ArrowException, OverflowError) as error:
            cause = f"the column {shown(names[last])} must be all numbers or all text"
            raise refusal(f"{cause} ({one_line(error)})", "convert it with astype") from None

    sample = [[*map(str, column.array[:SAMPLE_ROWS].tolist())] for column in columns]
    return from_typed(Table("the table", names, sample, read, levels), options)
