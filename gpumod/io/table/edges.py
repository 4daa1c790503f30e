"""The graph of a table, read on this machine."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from gpumod.backend.building import Edges
from gpumod.graph import Graph, Sides
from gpumod.graph.nodes import pair_namer
from gpumod.io.arguments import IN_MEMORY, EdgeOptions
from gpumod.io.matrices import from_dense, from_rows
from gpumod.io.networks import node_array
from gpumod.io.table.cells import Cells, Table
from gpumod.io.table.grids import from_crossed, from_grid
from gpumod.io.table.held import is_adjacency, is_crossed, pandas_table
from gpumod.io.table.ids import number_ends
from gpumod.io.table.plan import plan_of

# Sees the chosen columns' cells and positions before they are used.
Check = Callable[[Cells, list[int]], None]


def from_table(table: Table, options: EdgeOptions, check: Check | None = None) -> Graph:
    whole = plan_of(table, options)
    plan = whole.edges
    if plan is None:
        return from_grid(whole.table, whole.has_row_names, options)
    used = plan.columns.used
    if table.read_edges:
        cells = table.read_edges(used, len(plan.columns.ids))
    else:
        cells = table.read(used, plan.columns.ids)
    if check:
        check(cells, used)

    rows = len(cells.columns[0])
    locate = None if cells.locate is IN_MEMORY else cells.locate
    cells = plan.ends_and_weights(cells)
    nodes, source, target = number_ends(cells, options.ids, plan.bipartite)
    dropped = rows - len(source)
    if locate:
        locate = cells.locate
    else:
        cells = replace(cells, locate=pair_namer(source, target, nodes))
    edges = Edges(source, target, plan.weights(cells))
    del cells, source, target  # the graph takes their room
    pa.default_memory_pool().release_unused()
    return plan.explained(from_rows(edges, nodes, options, locate), nodes, dropped)


def from_pandas(frame: Any, options: EdgeOptions) -> Graph:
    """An edge table, or a matrix whose rows are named by the index."""
    labels = list(frame.columns)
    if is_adjacency(frame, options):
        entries = frame.loc[labels]
        if all(kind.kind in "biuf" for kind in frame.dtypes):
            entries = entries.astype(float).fillna(0)
        return from_dense(entries.to_numpy(), options, node_array(labels))
    if is_crossed(frame, options):
        sides = Sides(node_array(frame.index.tolist()), node_array(labels))
        return from_crossed(frame.astype(float).fillna(0).to_numpy(), sides, options, IN_MEMORY(0))
    return from_table(pandas_table(frame), options)
