"""The heavy steps: their contract, its four implementations, and the choice between them."""

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.sparse import Backend, Csr, Level
from gpumod.backend.reference import CPU
from gpumod.backend.selection import adopt, backend_of, select_backend, select_for_graph

__all__ = [
    "CPU",
    "Array",
    "Backend",
    "Csr",
    "Level",
    "adopt",
    "backend_of",
    "select_backend",
    "select_for_graph",
]
