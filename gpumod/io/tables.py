"""Graphs from typed edge tables: pandas, Polars, Arrow and Parquet."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from gpumod.errors import InputError
from gpumod.graph import NO_EDGES, Graph
from gpumod.io.adjacency import from_matrix_columns, is_matrix
from gpumod.io.cells import number_ends, parse_numbers, plain
from gpumod.io.columns import SAMPLE_ROWS, choose_columns
from gpumod.io.matrices import Locate, from_dense, from_rows
from gpumod.io.networks import node_array
from gpumod.io.options import EdgeOptions, one_line, option, shown

WEIGHT_REMEDY = f"correct it, or set {option('weight')} or {option('ignore_weights', True)}"


def from_pandas(frame: Any, options: EdgeOptions) -> Graph:
    """An edge table, or an adjacency matrix if its rows are labelled as its columns are."""
    labels = list(frame.columns)
    small_and_unnamed = labels in ([0, 1], [0, 1, 2])  # as a few edges with no names would be
    square = len(frame) == len(labels) == len(set(labels)) and not small_and_unnamed
    if square and set(frame.index) == set(labels):
        return from_dense(frame.loc[labels].to_numpy(), options, node_array(labels))

    def column(at: int) -> pa.ChunkedArray:
        try:
            return plain(pa.array(frame.iloc[:, at]))
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(
                f"the column {shown(labels[at])} must be all numbers or all text "
                f"({one_line(error)}): convert it with astype"
            ) from None

    sample = [frame.iloc[:SAMPLE_ROWS, at].tolist() for at in range(len(labels))]
    return _from_columns([str(label) for label in labels], sample, column, options)


def from_arrow(table: Any, options: EdgeOptions, locate: Locate | None = None) -> Graph:
    """An Arrow table, or anything that exports itself as one, such as a Polars frame."""
    try:
        table = pa.table(table)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"this is not a table of edges ({one_line(error)})") from None
    head = table.slice(0, SAMPLE_ROWS).columns
    sample: list[list[Any]]
    sample = [[] if pa.types.is_temporal(cells.type) else cells.to_pylist() for cells in head]
    return _from_columns(table.column_names, sample, table.column, options, locate)


def _from_columns(
    names: list[str],
    sample: list[list[Any]],
    column: Callable[[int], pa.ChunkedArray],
    options: EdgeOptions,
    locate: Locate | None = None,
) -> Graph:
    if not any(sample):
        raise InputError(NO_EDGES)
    # What pandas, Polars and Arrow call the columns of a table that has no names.
    unnamed = all(name.lstrip("column_f").isdigit() for name in names)
    if unnamed:
        options = _by_position(names, options)
    cells = [[str(value) for value in values] for values in sample]
    header, locate = None if unnamed else names, locate or "the row at position {}".format
    if is_matrix(header, cells, options):
        return from_matrix_columns([*map(column, range(len(names)))], header, options, locate)
    columns = choose_columns(header, cells, options)
    ends = column(columns.source), column(columns.target)
    nodes, source, target = number_ends(*ends, locate)

    def name_pair(row: int) -> str:
        return "the pair ({!r}, {!r})".format(*(end[row].as_py() for end in ends))

    weight = None
    if columns.weight is not None:
        weight = parse_numbers(column(columns.weight), "weight", name_pair, WEIGHT_REMEDY)
    return from_rows(source, target, weight, nodes, options, name_pair, (columns.note,))


def _by_position(names: list[str], options: EdgeOptions) -> EdgeOptions:
    """The same choice of columns, with each of these names replaced by its position."""
    wanted = (options.source, options.target, options.weight)
    source, target, weight = (names.index(str(w)) + 1 if str(w) in names else w for w in wanted)
    return EdgeOptions(source, target, weight, options.ignore_weights, options.log_weights)
