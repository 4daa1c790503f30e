"""Cluster large sparse graphs on a GPU by penalized modularity."""

from gpumod.errors import ConvergenceWarning, InputError
from gpumod.graph import Graph

__all__ = ["ConvergenceWarning", "Graph", "InputError"]
