"""Graphs, labels and data matrices: from files and other libraries, and back to files."""

from gpumod.io.files import read_graph
from gpumod.io.objects import as_graph

__all__ = ["as_graph", "read_graph"]
