"""Tables that are adjacency matrices, as pandas, R and NumPy write them."""

import numpy as np
import pyarrow as pa

from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.cells import TEXT, parse_numbers, written_ids
from gpumod.io.columns import is_number, named_ends
from gpumod.io.matrices import Locate, from_dense, noted
from gpumod.io.options import EdgeOptions, option


def _has_row_names(names: list[str] | None, first: list[str]) -> bool:
    labels = (names or [])[1:]
    unnamed = labels in (["0", "1"], ["0", "1", "2"])  # as pandas writes a few edges
    return len(first) > 1 and first == labels[: len(first)] and not unnamed


def is_matrix(names: list[str] | None, sample: list[list[str]], options: EdgeOptions) -> bool:
    """Whether the rows are named as the columns are, or have a matrix's diagonal or symmetry."""
    if options.source is not None or options.target is not None or named_ends(names or []):
        return False
    if _has_row_names(names, sample[0]):
        return True
    count = len(sample[0])
    corner = [tuple(cells) for cells in sample[:count]]
    if count < 3 or {len(cells) for cells in corner} != {len(corner)}:
        return False
    if not all(map(is_number, corner[0] + corner[1])):
        return False
    hollow = all(cells[at] and not cells[at].strip("0.,eE+") for at, cells in enumerate(corner))
    symmetric = corner == list(zip(*corner, strict=True))
    return (hollow and symmetric) if count == 3 else (hollow or symmetric)  # 3 fit edges too


def from_matrix_columns(
    columns: list[pa.ChunkedArray],
    names: list[str] | None,
    options: EdgeOptions,
    locate: Locate,
    decimal: str | None = None,
    usual: str = ".",
) -> Graph:
    rows = len(columns[0])
    if names and rows + 1 == len(names) and columns[0].cast(TEXT).to_pylist() == names[1:]:
        columns, names = columns[1:], names[1:]
    if not rows == len(columns) == len(set(names or range(rows))) or (names and not names[0]):
        raise InputError(
            f"{locate(0)} begins an adjacency matrix whose rows and columns are not the same "
            f"distinct nodes: correct it, or for edges set {option('source')} and "
            f"{option('target')}"
        )
    remedy = "write 0 for no edge"
    values = [parse_numbers(cells, "weight", locate, remedy, decimal, usual) for cells in columns]
    graph = from_dense(np.column_stack(values), options, written_ids(names) if names else None)
    return noted(graph, "read as an adjacency matrix")
