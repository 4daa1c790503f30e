"""Which device a call runs on, and which device an array is on."""

import copyreg
import ctypes
import logging
import re
import sys
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gpumod.backend.contract.device import Array, refuse_on_dask
from gpumod.backend.contract.sparse import Backend
from gpumod.backend.cuda import CudaBackend
from gpumod.backend.host import compiled_backend, host_backend
from gpumod.backend.reference import CPU
from gpumod.errors import InputError

# Importing CuPy and opening a GPU take a second or more, which is about what the CPU needs for a
# whole graph with this many entries.
GPU_WORK = 500_000

OLDEST_CUPY = (14, 2)  # earlier ones cast 64-bit sparse indices to 32 bits

_INSTALL = 'run pip install ".[cuda12]", or ".[cuda13]" for CUDA 13, in a clone of gpumod'
_DLPACK_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged
_NO_GPU = (34, 100)  # CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE

_opening = Lock()


class _UnusableError(InputError):
    """Why there is no GPU to run on, and what would mend it."""


def select_backend(device: str, resident: Backend = CPU, work: int = 0) -> Backend:
    """The backend for "cpu", "cuda", "cuda:N" or "auto".

    `resident` is where the data is now, and `work` is how many numbers it holds. Data on a GPU
    stays on it unless another device is named; otherwise "cuda" is CuPy's current GPU.
    """
    if isinstance(device, str) and device == "dask":
        raise InputError("device dask is for clustering a graph: choose auto, cpu or cuda")
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,9})?", device):
        raise InputError(
            f"device must be auto, cpu, cuda or cuda:N, such as cuda:0; got {device!r}"
        )
    if device in ("auto", "cuda") and not resident.on_host:
        return resident
    if device == "cpu" or (device == "auto" and work < GPU_WORK):
        return host_backend(work)
    try:
        return _gpu(int(device[5:]) if ":" in device else None)
    except _UnusableError as reason:
        if device != "auto":
            raise InputError(
                f"cannot use device {device}: {reason}; or choose device cpu"
            ) from None
        if gpu_present():
            _warn_once(f"running on the CPU, though this machine has a GPU: {reason}")
        return host_backend(work)


def select_for_graph(device: str, resident: Backend = CPU, entries: int = 0) -> Backend:
    """The same for a graph, which may also be on "dask". Once it is there, it stays."""
    if resident.is_whole and device != "dask":
        return select_backend(device, resident, entries)
    if resident.is_whole:
        from gpumod.backend.sharded.workers import Workers, current_client

        return sharded_backend(Workers(current_client()), entries)
    if device not in ("auto", "dask"):
        select_backend(device)
        refuse_on_dask(f"device {device}")
    return resident


def sharded_backend(workers: Any, entries: int) -> Backend:
    """For a graph with this many entries. A level that the client takes goes to its GPU, if any."""
    local = select_backend("auto", work=entries)
    if compiled_backend() is CPU:  # this call heeds Ctrl-C while Numba loads
        raise InputError("Dask's workers run compiled code: unset NUMBA_DISABLE_JIT")
    from gpumod.backend.sharded import ShardedBackend

    return ShardedBackend(workers, local, entries)


def backend_to_check(device: str) -> Backend:
    """The backend that large work would run on, but "auto" never passes over a faulty GPU."""
    if device == "auto" and gpu_present():
        device = "cuda"
    return compiled_backend() if device in ("auto", "cpu") else select_backend(device)


def _by_name(gpu: Backend) -> tuple[Any, tuple[str]]:
    """There is one backend for each GPU, so a pickled graph finds it again."""
    return select_backend, (gpu.name,)


copyreg.pickle(CudaBackend, _by_name)


def backend_of(array: Any) -> Backend:
    """The backend that holds an array: NumPy, CuPy (sparse too), DLPack or a sequence."""
    if _is_cupy_sparse(array):
        array = array.data
    return _gpu(adopt(array).device.id) if _on_a_gpu(array) else CPU


def is_sparse(matrix: Any) -> bool:
    """Whether this is a SciPy or CuPy sparse matrix."""
    return issparse(matrix) or _is_cupy_sparse(matrix)


def adopt(array: Any) -> Array:
    """Any of those dense arrays as a NumPy or CuPy array on the same device, without a copy."""
    if not _on_a_gpu(array):
        only_dlpack = hasattr(array, "__dlpack__") and not hasattr(array, "__array__")
        return np.from_dlpack(array) if only_dlpack else np.asarray(array)
    cupy = _cupy()
    if isinstance(array, cupy.ndarray):
        return array
    return cupy.from_dlpack(array) if hasattr(array, "__dlpack__") else cupy.asarray(array)


def describe_devices() -> dict[str, str]:
    """CuPy's version and each GPU with its memory, or under "gpu" the reason there is none."""
    facts = {}
    try:
        cupy = _cupy()
        facts["cupy"] = cupy.__version__
        for index in range(_count(cupy)):
            gpu = cupy.cuda.runtime.getDeviceProperties(index)
            facts[f"cuda:{index}"] = (
                f"{gpu['name'].decode()}, {gpu['totalGlobalMem'] / 2**30:.1f} GiB, "
                f"compute capability {gpu['major']}.{gpu['minor']}"
            )
        version = cupy.cuda.runtime.driverGetVersion()
        facts["driver"] = f"CUDA {version // 1000}.{version % 1000 // 10}"
        _gpu(None)
    except _UnusableError as reason:
        facts["gpu"] = f"none usable: {reason}"
    return facts


def gpu_present() -> bool:
    """Whether an NVIDIA driver shows this process a GPU, working or not. Needs no CuPy."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) not in _NO_GPU


def _is_cupy_sparse(matrix: Any) -> bool:
    sparse = sys.modules.get("cupyx.scipy.sparse")
    return sparse is not None and sparse.issparse(matrix)


def _on_a_gpu(array: Any) -> bool:
    if hasattr(array, "__cuda_array_interface__"):
        return True
    try:
        return array.__dlpack_device__()[0] in _DLPACK_CUDA
    except (AttributeError, TypeError):  # Arrow raises TypeError for strings and for nulls
        return False


def _cupy() -> Any:
    try:
        import cupy
    except Exception as error:  # a broken install may raise anything
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            raise _UnusableError(f"CuPy is not installed; {_INSTALL}") from None
        unwritable = isinstance(error, OSError)
        remedy = "set CUPY_CACHE_DIR to a writable folder" if unwritable else _INSTALL
        raise _UnusableError(f"CuPy does not load ({_one_line(error)}); {remedy}") from None
    if tuple(map(int, cupy.__version__.split(".")[:2])) < OLDEST_CUPY:
        raise _UnusableError(f"CuPy {cupy.__version__} is too old; {_INSTALL}")
    return cupy


def _count(cupy: Any) -> int:
    try:
        return cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise _UnusableError(
            f"CUDA finds no GPU ({_one_line(error)}); check the NVIDIA driver, "
            "CUDA_VISIBLE_DEVICES and, in a container, --gpus"
        ) from None


def _gpu(index: int | None) -> Backend:
    """The one backend of a GPU, or of the current GPU."""
    cupy = _cupy()
    count = _count(cupy)
    if index is not None and index >= count:
        names = ", ".join(f"cuda:{other}" for other in range(count))
        raise _UnusableError(f"there is no such GPU; name one of {names}")
    try:
        with _opening:
            return _open(cupy, cupy.cuda.runtime.getDevice() if index is None else index)
    except Exception as error:  # CuPy's compiler and library errors share no narrower base
        raise _UnusableError(
            f"the GPU cannot run a kernel ({_one_line(error)}); free it if it is busy or full, "
            f"or else {_INSTALL}"
        ) from None


@cache
def _open(cupy: Any, index: int) -> Backend:
    """Compile, launch and multiply once, so that a broken install shows before the work starts."""
    backend = CudaBackend(cupy, index)
    with backend.active():
        block = backend.uniform(4, 0, np.float32).reshape(2, 2)
        backend.to_host(block @ block)
    return backend


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("gpumod").warning(message)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__
