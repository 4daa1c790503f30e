"""The validated graph, and the rules by which rows become one."""

from gpumod.graph.graph import Graph, assembled_graph, graph_of
from gpumod.graph.nodes import Nodes, Sides
from gpumod.graph.reading import COMBINED, Reading

__all__ = ["COMBINED", "Graph", "Nodes", "Reading", "Sides", "assembled_graph", "graph_of"]
