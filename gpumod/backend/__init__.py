"""The heavy steps, once for each device, and the choice between the devices."""

from gpumod.backend.base import Backend
from gpumod.backend.cpu import CPU
from gpumod.backend.devices import adopt, backend_of, select_backend
from gpumod.backend.structures import Array, Csr

__all__ = ["CPU", "Array", "Backend", "Csr", "adopt", "backend_of", "select_backend"]
