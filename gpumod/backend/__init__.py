"""The heavy steps: their contract, its three implementations, and the choice between them."""

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.graphs import Backend, Csr, Level
from gpumod.backend.devices import adopt, backend_of, select_backend
from gpumod.backend.reference import CPU

__all__ = ["CPU", "Array", "Backend", "Csr", "Level", "adopt", "backend_of", "select_backend"]
