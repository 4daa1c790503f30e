"""What a table is and which of its columns count, judged from its schema and its first rows.

One machine and Dask's workers follow the same plan.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpumod.errors import InputError
from gpumod.graph import Graph, Nodes
from gpumod.graph.edges import NO_EDGES
from gpumod.io.arguments import EdgeOptions, listed, refusal
from gpumod.io.table.cells import Cells, Table
from gpumod.io.table.columns import Columns, choose_columns
from gpumod.io.table.grids import names_first, row_names
from gpumod.io.table.ids import look_alikes, with_data_sets, with_integer_ids
from gpumod.io.table.names import NAMELESS, kinds, named_ends, simplified, twin_ends


@dataclass(frozen=True)
class EdgePlan:
    """How rows become edges. It holds no part of the table, so it can be sent to workers."""

    columns: Columns
    options: EdgeOptions
    bipartite: bool
    notes: tuple[str, ...]
    directed: bool  # as the table itself declares

    def ends_and_weights(self, cells: Cells) -> Cells:
        """Of the `used` columns of any rows: the ids of their two ends, and then any weights."""
        if self.options.ids == "integer":
            cells = with_integer_ids(cells)
        if self.columns.data_sets:
            cells = with_data_sets(cells, self.options.ids)
        return cells

    def weights(self, cells: Cells) -> np.ndarray | None:
        if not self.columns.weight:
            return None
        return cells.numbers(2, "weight", "correct it, or set `weight` or `ignore_weights=True`")

    def explained(self, graph: Graph, nodes: Nodes, dropped: int) -> Graph:
        """The graph with an account of its reading, in which so many rows lacked an id."""
        notes = [self.columns.note]
        if self.options.ids == "integer":
            notes.append(f"rows dropped for a missing id: {dropped:,}")
        graph = graph.noted(*notes, *self.notes, *look_alikes(nodes), directed=self.directed)
        return replace(graph, unused_scores=self.columns.unused_scores)


@dataclass(frozen=True)
class Plan:
    table: Table  # as it is to be read
    edges: EdgePlan | None  # or None, if the table is a matrix
    has_row_names: bool = False  # in a matrix's first column


def plan_of(table: Table, options: EdgeOptions) -> Plan:
    if not any(table.sample):
        raise InputError(f"{table.name} has no rows, so {NO_EDGES}")
    if table.is_typed:
        table, options = _without_made_up_names(table, options)
    grid = names_first(table)
    has_row_names = row_names(grid, options)
    if has_row_names is not None:
        return Plan(grid, None, has_row_names)
    columns = choose_columns(table, options)
    bipartite, notes = _sides(table, columns, options)
    names = table.names or []
    by_gephi = "Type" in names and "Directed" in table.sample[names.index("Type")]
    return Plan(table, EdgePlan(columns, options, bipartite, notes, by_gephi))


def _without_made_up_names(table: Table, options: EdgeOptions) -> tuple[Table, EdgeOptions]:
    """pandas, Polars, Arrow and Spark call unnamed columns 0, column_0, f0 and _c0."""
    if not table.names or not all(name.lstrip("column_f").isdigit() for name in table.names):
        return table, options
    places = {name: at + 1 for at, name in enumerate(table.names)}
    chosen: Any = {key: places[str(x)] for key, x in vars(options).items() if str(x) in places}
    return replace(table, names=None), replace(options, **chosen)


def _sides(table: Table, columns: Columns, options: EdgeOptions) -> tuple[bool, tuple[str, ...]]:
    """Whether the ends are two kinds of node, and a note if the header decided it."""
    ends = [table.names[at] for at in columns.ends] if table.names else []
    found = kinds(ends)
    if options.bipartite is not None or not found:
        return bool(options.bipartite), ()
    if len(found) == 2:
        return True, ("the header names two kinds of thing (see --no-bipartite)",)
    if any(re.fullmatch(NAMELESS, simplified(end)) for end in ends):
        cause = f"{listed(ends)} in {table.name} could be one kind of node or two"
        raise refusal(cause, "set `bipartite=True` or `bipartite=False`")
    if named_ends(ends) or twin_ends(ends):
        return False, ()
    return False, ("both ends share one set of ids (see --bipartite)",)
