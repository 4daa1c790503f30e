"""A stand-in for `cupy.ndarray` over NumPy, which refuses what CuPy refuses or cannot repeat."""

import operator
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.emulation.machine import Device, machine

_SCALARS = (bool, int, float, complex, np.bool_, np.number)

_METHODS = """all any argmax argmin argpartition argsort clip compress conj cumprod cumsum diagonal
    dot fill flatten max mean min nonzero partition prod ravel repeat reshape round searchsorted
    squeeze std sum swapaxes take trace transpose var view"""
_FETCHING = "item tolist tobytes __bool__ __int__ __float__ __format__ __repr__"
_OPERATORS = "neg pos abs invert lt le eq ne gt ge rmatmul"
_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor"

# NumPy takes these keywords and CuPy 14.2 does not.
_FOREIGN = {"where", "initial", "like", "device", "stable", "sorted", "correction", "mode", "mean"}
_FOREIGN_TO = {"count_nonzero": "keepdims", "lexsort": "axis", "partition": "kind", "isin": "kind"}

# The size of their result depends on the data, so the host waits for the GPU.
_SYNCHRONISING = "nonzero flatnonzero argwhere unique union1d bincount compress extract"

# NumPy answers these with a Python value, and CuPy with an array.
_ANSWERING = {"count_nonzero", "allclose", "array_equal"}

_FLOOR_DIVISIONS = {"__floordiv__", "__rfloordiv__", "__ifloordiv__", "floor_divide", "divmod"}

_PLUMBING = (
    *(str(Path(__file__).with_name(x)) for x in ("arrays.py", "stand_in.py")),
    *np.__path__,
)


class ndarray:
    """Build one with `cupy.asarray`. Other packages see no way in to its NumPy array."""

    __slots__ = ("__weakref__", "_gpu", "_host")
    __hash__ = None

    def __init__(self, host, gpu):
        self._host, self._gpu = host, gpu

    @property
    def device(self):
        return Device(self._gpu)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._host.ctypes.data, device_id=self._gpu)

    @property
    def T(self):
        return ndarray(self._host.T, self._gpu)

    @property
    def __cuda_array_interface__(self):
        return {"shape": self.shape, "typestr": self.dtype.str, "version": 3}

    def __dlpack_device__(self):
        return 2, self._gpu

    def __dlpack__(self, **options):
        return self

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return getattr(getattr(sys.modules["cupy"], ufunc.__name__), method)(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        path = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return operator.attrgetter(path)(sys.modules["cupy"])(*arguments, **options)

    def get(self, order="C"):
        machine.syncs += 1
        machine.operations += not self.flags.forc  # it is first packed on the GPU
        return self._host.copy(order)

    def set(self, host):
        if not self.flags.c_contiguous or (host.shape, host.dtype) != (self.shape, self.dtype):
            raise ValueError("set takes a host array of the same shape and type")
        machine.operations += 1
        machine.syncs += 1  # a copy from pageable memory waits for the stream
        unwrap(self)[...] = host

    def __reduce__(self):
        return upload, (self.get(),)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index):
        index = _index(index)
        if not any(isinstance(part, np.ndarray) for part in index):
            whole = index if any(part is ... for part in index) else (*index, ...)
            return ndarray(self._host[whole], self._gpu)  # a view, even of one number
        return wrap(np.array(unwrap(self)[index], copy=None, order="C"))

    def __setitem__(self, index, value):
        host, index, value = unwrap(self), _index(index), operand(value)
        host[index] = value
        machine.operations += 1
        scattered = any(isinstance(part, np.ndarray) and part.dtype != bool for part in index)
        if scattered and np.size(value) > 1:
            wanted = np.broadcast_to(value.astype(host.dtype), host[index].shape)
            if not np.array_equal(host[index], wanted, equal_nan=True):
                raise TypeError("on a GPU, any of the values for a repeated index may win")

    def __matmul__(self, other):
        if isinstance(other, ndarray) and max(self.ndim, other.ndim) > 2:
            # CuPy copies each operand of a batched product that is not row-major, a transpose too.
            self, other = (x.astype(x.dtype, "C", copy=False) for x in (self, other))
        return _operator("__matmul__")(self, other)

    def copy(self, order="C"):
        return wrap(self._host.copy(order))  # onto the current GPU, from any

    def __copy__(self):
        return self.copy()

    def astype(self, dtype, order="K", copy=True):
        host = unwrap(self).astype(dtype, order, copy=copy)
        return self if host is self._host else wrap(host)

    def sort(self, axis=-1, kind=None):
        if not self.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        machine.operations += 1
        unwrap(self).sort(axis, kind="stable")


def upload(host):
    return wrap(np.array(host))


def unwrap(value):
    """The NumPy arrays behind the arrays in an argument. A host array is refused."""
    if isinstance(value, ndarray):
        if value._gpu != machine.current:
            raise ValueError(f"the array is on GPU {value._gpu}, but {machine.current} is current")
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: a host array met a GPU's")
    if isinstance(value, list | tuple):
        return type(value)(unwrap(item) for item in value)
    return value


def operand(value):
    if not isinstance(value, (ndarray, np.ndarray, *_SCALARS)):
        raise TypeError(f"Unsupported type {type(value)}")
    return unwrap(value)


def wrap(result, inputs=()):
    """A NumPy result as the current GPU's. It is new memory unless it views one of `inputs`."""
    if isinstance(result, list | tuple):
        items = [wrap(item, inputs) for item in result]
        return result._make(items) if hasattr(result, "_make") else type(result)(items)
    if not isinstance(result, np.ndarray | np.generic):
        return result
    result = np.asarray(result)
    if result.dtype.kind not in "biufc" or result.dtype.char in "gG":
        raise ValueError(f"Unsupported dtype {result.dtype}")
    for array in inputs:
        if array._host is result:
            return array
    if not any(_owner(array._host) is _owner(result) for array in inputs):
        machine.allocate(_owner(result))
        machine.operations += 1
    return ndarray(result, machine.current)


def _owner(host):
    return host.base if isinstance(host.base, np.ndarray) else host


def _index(index):
    """As in CuPy, an index may come from the host. Unlike there, it may not be out of range."""
    parts = []
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, slice):
            ends = (part.start, part.stop, part.step)
            part = slice(*(int(end) if isinstance(end, ndarray) else end for end in ends))
        elif isinstance(part, ndarray):
            part = unwrap(part)
        elif isinstance(part, list | tuple | np.ndarray):
            part = np.array(part, None if np.size(part) else int)
            machine.operations += 1  # its upload
        machine.syncs += isinstance(part, np.ndarray) and part.dtype == bool
        parts.append(part)
    return tuple(parts)


def refuse_inexact_sum(name, values):
    """Floating-point sums that a GPU makes in no fixed order are taken only when exact."""
    values = np.asarray(values)
    if values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        remedy = "give it an axis" if name == "cumsum" else "use the backend's group_sums"
        raise TypeError(f"on a GPU, {name} adds floats in no fixed order: {remedy}")


def refuse_float_floor_division(name, result):
    """CuPy's is floor(x / y), and NumPy's rests on fmod. So 1 // 0.1 is 10, or 9."""
    first = result[0] if isinstance(result, tuple) else result
    if name in _FLOOR_DIVISIONS and first.dtype.kind == "f":
        raise TypeError("CuPy rounds // on floats unlike NumPy: use floor(x / y), or integers")


def _is_prebuilt(name, dtype, asked):
    """False for a reduction of this type for which CuPy ships no kernel. It never promotes one."""
    if name in ("any", "all", "count_nonzero"):
        return False
    if name in ("sum", "prod", "mean") and asked is not None:
        return dtype.kind != "b" and dtype == asked
    if name in ("sum", "prod", "mean"):
        return dtype.kind in "fc" or (name != "mean" and dtype.itemsize == 8)
    return dtype.kind != "b" or name not in ("min", "max", "amin", "amax", "argmin", "argmax")


def _caller():
    frame = sys._getframe()
    while frame.f_code.co_filename.startswith(_PLUMBING):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _written(function, arguments, options):
    """The arrays that a call was given to write its result in."""
    return options.get("out"), *arguments[getattr(function, "nin", len(arguments)) :]


def lift(name, function):
    """A NumPy function or method as CuPy's."""

    def lifted(*arguments, **options):
        if foreign := options.keys() & {*_FOREIGN, _FOREIGN_TO.get(name)}:
            raise TypeError(f"CuPy's {name}() takes no keyword {foreign.pop()!r}")
        inputs = [a for a in (*arguments, *options.values()) if isinstance(a, ndarray)]
        arguments, options = unwrap(arguments), {key: unwrap(v) for key, v in options.items()}
        if name in ("sort", "argsort"):
            options["kind"] = "stable"
        elif name == "cumsum" and (*arguments, options.get("axis"))[1] is None:
            refuse_inexact_sum(name, arguments[0])
        elif name == "bincount":
            refuse_inexact_sum(name, (*arguments, options.get("weights"))[1])
        if inputs and not _is_prebuilt(name, inputs[0].dtype, options.get("dtype")):
            machine.slow_reductions.append((name, inputs[0].dtype.name, _caller()))
        machine.syncs += (
            name in _SYNCHRONISING.split()
            or (name == "repeat" and len(inputs) > 1)
            or (name == "where" and len(arguments) == 1)
        )
        if isinstance(function, np.ufunc) and len(arguments) > function.nin:
            result = function(*arguments[: function.nin], out=arguments[function.nin :], **options)
        else:
            result = function(*arguments, **options)
        refuse_float_floor_division(name, result)
        results = result if isinstance(result, tuple) else (result,)
        machine.operations += result is None or any(
            one is given for one in results for given in _written(function, arguments, options)
        )
        return wrap(np.asarray(result) if name in _ANSWERING else result, inputs)

    return lifted


def _operator(name):
    function = getattr(np.ndarray, name)

    def method(self, *others):
        if others and not isinstance(others[0], (ndarray, np.ndarray, *_SCALARS)):
            return NotImplemented
        result = function(unwrap(self), *map(unwrap, others))
        refuse_float_floor_division(name, result)
        machine.operations += result is self._host  # in place
        return wrap(result, [self])

    return method


def _fetching(name):
    return lambda self, *arguments: getattr(self.get(), name)(*arguments)


def _complete_ndarray():
    for name in ["shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"]:
        setattr(ndarray, name, property(operator.attrgetter(f"_host.{name}")))
    for name in _METHODS.split():
        setattr(ndarray, name, lift(name, getattr(np.ndarray, name)))
    for name in _FETCHING.split():
        setattr(ndarray, name, _fetching(name))
    for name in _OPERATORS.split():
        setattr(ndarray, f"__{name}__", _operator(f"__{name}__"))
    for name in _ARITHMETIC.split():
        for form in (f"__{name}__", f"__r{name}__", f"__i{name}__"):
            setattr(ndarray, form, _operator(form))


_complete_ndarray()
