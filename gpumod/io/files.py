"""Graphs from files."""

import os
from typing import Any

from gpumod.graph import Graph
from gpumod.io.options import EdgeOptions


def read_graph(path: str | os.PathLike[str], **options: Any) -> Graph:
    """Read a tab-separated edge list with no header."""
    from pyarrow import csv

    from gpumod.io.tables import from_arrow

    unnamed = csv.ReadOptions(autogenerate_column_names=True)
    table = csv.read_csv(path, unnamed, csv.ParseOptions(delimiter="\t"))
    return from_arrow(table, EdgeOptions(**options))
