"""Refusing a table of edges that cannot fit, before its rows are read."""

from gpumod.backend import CPU, select_backend
from gpumod.backend.memory import ON_DASK, require_memory
from gpumod.io.arguments import JOB_DEVICE

# Bytes a row at the peak of reading two columns, and for each further one.
_TO_READ = 30
_A_COLUMN = 5

_TO_CLUSTER = 40  # bytes a row, at the least. The leanest job that was measured took 46.


def require_memory_for(rows: int, columns: int) -> None:
    """The job's device is opened only if the answer depends on it."""
    device = JOB_DEVICE.get()
    job = rows * _TO_CLUSTER
    if device and job > CPU.free_memory() and select_backend(device, work=2 * rows).on_host:
        require_memory(CPU, job, ON_DASK)
    require_memory(CPU, rows * (_TO_READ + _A_COLUMN * (columns - 2)), ON_DASK)
