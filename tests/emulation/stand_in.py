"""A strict stand-in for the `cupy` module, with only names that CuPy 14.2 has."""

import shutil
import sys
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.data import unavailable
from tests.emulation.arrays import lift, ndarray, operand, refuse_inexact_sum, unwrap, wrap
from tests.emulation.machine import (
    Device,
    MemoryPool,
    OutOfMemoryError,
    Stream,
    machine,
    set_allocator,
)
from tests.emulation.modules import RawModule
from tests.emulation.sparse import cupyx_sparse

# These take arrays of the GPU, as their first argument at least.
_OF_ARRAYS = """all allclose amax amin any append argmax argmin argpartition argsort argwhere around
    array_equal array_split ascontiguousarray asfortranarray atleast_1d atleast_2d average bincount
    broadcast_arrays broadcast_to clip column_stack compress concatenate copy copyto count_nonzero
    cumprod cumsum delete diag diagonal diff digitize dot expand_dims extract
    fill_diagonal flatnonzero flip full_like hstack inner interp isclose isin kron lexsort max mean
    median meshgrid min moveaxis nan_to_num nonzero ones_like outer pad partition percentile prod
    ptp put_along_axis quantile ravel repeat reshape roll round searchsorted sort split squeeze
    stack std sum swapaxes take take_along_axis tensordot tile trace transpose tril triu union1d
    unique var vdot vstack where zeros_like"""
_OF_SIZES = "arange eye full identity linspace ones tril_indices triu_indices zeros"
_LINALG = "cholesky det eigh eigvalsh inv lstsq norm pinv qr solve svd"
_FROM_NUMPY = """bool_ int8 int16 int32 int64 intp uint8 uint16 uint32 uint64 float16 float32
    float64 floating integer number dtype finfo iinfo issubdtype promote_types inf nan pi newaxis"""
_MISSING_UFUNCS = """acos acosh asin asinh atan atan2 atanh bitwise_invert bitwise_left_shift
    bitwise_right_shift isnat matvec pow spacing vecdot vecmat"""

# The most of a host array that `asarray` may stage in pinned memory, which CuPy's pool then keeps.
PINNED_BYTES = 1 << 24


class _Ufunc:
    def __init__(self, ufunc):
        self._ufunc, self._lifted = ufunc, lift(ufunc.__name__, ufunc)

    def __call__(self, *arguments, **options):
        for argument in arguments:
            operand(argument)
        out = options.pop("out", None)
        outs = () if out is None else out if isinstance(out, tuple) else (out,)
        return self._lifted(*arguments, *outs, **options)

    def outer(self, left, right):
        return wrap(self._ufunc.outer(operand(left), operand(right)))

    def at(self, array, index, values):
        if self._ufunc not in (np.add, np.maximum, np.minimum):
            raise NotImplementedError(f"`{self._ufunc.__name__}.at` is not supported")
        if array.dtype.kind not in "iuf" or array.itemsize < 4:
            raise TypeError(f"`{self._ufunc.__name__}.at` does not support {array.dtype}")
        if self._ufunc is np.add:
            refuse_inexact_sum("add.at", operand(values))
        machine.operations += 1
        self._ufunc.at(unwrap(array), unwrap(index), operand(values))


def _of_arrays(name, function):
    lifted = lift(name, function)

    def checked(first, *arguments, **options):
        joined = name in ("concatenate", "stack", "hstack", "vstack", "column_stack")
        if not all(isinstance(array, ndarray) for array in (first if joined else [first])):
            raise TypeError(f"cupy.{name} takes arrays of the GPU, not {type(first)}")
        return lifted(first, *arguments, **options)

    return checked


def _of_sizes(name):
    lifted = lift(name, getattr(np, name))

    def checked(*arguments, **options):
        sizes = arguments[:1] if name == "full" else arguments
        if any(isinstance(size, ndarray) for size in sizes):
            raise TypeError(f"cupy.{name} takes sizes from the host: call int() on them")
        return lifted(*arguments, **options)

    return checked


def empty(shape, dtype=float, order="C"):
    """Poisoned, so that whatever is read before it is written spoils the result."""
    host = np.empty(shape, dtype, order)
    kind = host.dtype.kind
    host.fill(np.iinfo(host.dtype).max // 3 if kind in "iu" else np.nan)
    machine.allocate(host)  # which a GPU does with no operation
    return ndarray(host, machine.current)


def empty_like(array, dtype=None):
    return empty(array.shape, array.dtype if dtype is None else dtype)


def array(source, dtype=None, copy=True, order="K"):
    if isinstance(source, list | tuple) and source and isinstance(source[0], ndarray):
        source = unwrap(source)
    if not isinstance(source, ndarray):
        host = np.array(source, dtype, order=order)
        if host.nbytes > PINNED_BYTES:
            raise TypeError("CuPy would pin a copy of this host array: use the backend's asarray")
        return wrap(host)
    if source._gpu != machine.current:
        source = source.copy()
    return source.astype(source.dtype if dtype is None else dtype, order, copy)


def asarray(source, dtype=None, order=None):
    return array(source, dtype, False, order or "K")


def asnumpy(source):
    return source.get() if isinstance(source, ndarray) else np.asarray(source)


def from_dlpack(source):
    if source.__dlpack_device__()[0] != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    return source.__dlpack__(stream=1)


def _module(name, **members):
    module = ModuleType(name)
    vars(module).update(members)
    return module


_runtime = SimpleNamespace(
    getDevice=lambda: machine.current,
    getDeviceCount=lambda: machine.gpus,
    getDeviceProperties=lambda gpu: {
        "name": b"Stand-in",
        "totalGlobalMem": machine.capacity,
        "major": 9,
        "minor": 0,
    },
    driverGetVersion=lambda: 12080,
    memGetInfo=lambda: (machine.capacity - machine.live_bytes, machine.capacity),
    deviceSynchronize=Stream().synchronize,
)

cupy = _module(
    "cupy",
    __version__="14.2.0",
    ndarray=ndarray,
    RawModule=RawModule,
    get_default_memory_pool=MemoryPool,
    einsum=lift("einsum", np.einsum),
    linalg=SimpleNamespace(**{n: _of_arrays(n, getattr(np.linalg, n)) for n in _LINALG.split()}),
    cuda=SimpleNamespace(
        Device=Device,
        Stream=Stream,
        get_current_stream=lambda: Stream(null=True),
        runtime=_runtime,
        set_allocator=set_allocator,
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    ),
    **{name: getattr(np, name) for name in _FROM_NUMPY.split()},
    **{name: _of_sizes(name) for name in _OF_SIZES.split()},
    **{name: _of_arrays(name, getattr(np, name)) for name in _OF_ARRAYS.split()},
    **{
        name: _Ufunc(ufunc)
        for name, ufunc in vars(np).items()
        if isinstance(ufunc, np.ufunc) and name not in _MISSING_UFUNCS.split()
    },
)
vars(cupy).update(
    {f.__name__: f for f in (empty, empty_like, array, asarray, asnumpy, from_dlpack)}
)

_cupyx_scipy = _module("cupyx.scipy", sparse=cupyx_sparse)
_MODULES = {
    "cupy": cupy,
    "cupyx": _module("cupyx", scipy=_cupyx_scipy),
    "cupyx.scipy": _cupyx_scipy,
    "cupyx.scipy.sparse": cupyx_sparse,
}


@contextmanager
def installed():
    """While this lasts, `import cupy` finds the stand-in. Yields its `Machine`."""
    if sys.platform != "linux" or not shutil.which("g++"):
        unavailable("running the kernels on the CPU needs Linux and g++")
    earlier = {name: sys.modules[name] for name in _MODULES if name in sys.modules}
    sys.modules.update(_MODULES)
    machine.reset()
    try:
        yield machine
    finally:
        for name in _MODULES:
            sys.modules.pop(name, None)
        sys.modules.update(earlier)
