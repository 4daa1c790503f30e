"""Graphs, labels and data matrices: from files and other libraries, and back to files."""

from gpumod.io.files import read_data_matrix, read_graph, read_labels
from gpumod.io.formats.detection import FORMATS
from gpumod.io.matrices import DataMatrix
from gpumod.io.objects import as_graph
from gpumod.io.write.output import Outputs, check_outputs
from gpumod.io.write.tables import (
    EDGE_SUFFIXES,
    TABLE_SUFFIXES,
    write_edges,
    write_labels,
    write_table,
)

__all__ = [
    "EDGE_SUFFIXES",
    "FORMATS",
    "TABLE_SUFFIXES",
    "DataMatrix",
    "Outputs",
    "as_graph",
    "check_outputs",
    "read_data_matrix",
    "read_graph",
    "read_labels",
    "write_edges",
    "write_labels",
    "write_table",
]
