"""How functions are compiled: without the GIL, for our own threads, and cached where possible."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba.extending
from llvmlite import ir
from numba.core import caching, cgutils, event, serialize, types
from numba.core.runtime import rtsys

from gpumod.backend.compiled.boxing import Pipeline
from gpumod.runtime.interrupts import heed_ctrl_c, holding_ctrl_c
from gpumod.runtime.progress import announce

_intrinsic: Any = numba.extending.intrinsic  # what it returns has other arguments than it took

COMPILING = "compiling for this CPU, once"

_UNWRAPPED: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

# Every helper and constant that is compiled in comes from one of these folders.
SOURCES = tuple(Path(__file__).parents[2] / name for name in ("backend", "runtime"))


@cache
def _digest(folders: tuple[Path, ...]) -> bytes:
    files = sorted(file for folder in folders for file in folder.rglob("[!.]*.py"))
    return sha256(b"".join(map(Path.read_bytes, files))).digest()


class _CheckedFiles(caching.IndexDataCacheFile):
    """A function's files in the cache. One that is damaged or stale counts as absent.

    Numba writes the index before the code, so after a failed write or a race the index can name
    the code of other sources or other argument types. Each file therefore vouches for itself.
    """

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps((self._source_stamp, key, data))
        super().save(key, (sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling a damaged file can raise anything
            checksum, content = super().load(key)
            if checksum == sha256(content).digest():
                stamp, stored_key, data = pickle.loads(content)
                return data if (stamp, stored_key) == (self._source_stamp, key) else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}


class _Cache(caching.FunctionCache):
    """Numba's cache, which by itself notices only edits to the file that defines the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _digest(SOURCES)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first loads all that its compiler knows, which takes a fifth of a second."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            super().save_overload(sig, data)


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, as a decorator with or without options."""
    if function is None:
        return lambda function: jit(function, **options)
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(function, pipeline_class=Pipeline, **options)
    if compiled is function:  # NUMBA_DISABLE_JIT is set, so it is never called
        return function
    # This method also loads from the cache. Either way Numba imports more, and LLVM calls Python.
    compiled.compile = holding_ctrl_c()(compiled.compile)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)
    return compiled


def cache_folder(step: Any) -> Path | None:
    return Path(step._cache.cache_path) if isinstance(step._cache, _Cache) else None


def is_cached(step: Any) -> bool:
    """Whether the cache has code for this step, from today's sources."""
    return isinstance(step._cache, _Cache) and bool(step._cache._cache_file._load_index())


def helper(function: Callable[..., Any], allocates: bool = False) -> Any:
    """A function that only compiled code calls, and that is written into its callers.

    Unless it `allocates` arrays, it counts no references to them, which is slow to compile and run.
    """
    options: dict[str, Any] = _UNWRAPPED | {"_nrt": allocates}
    return numba.njit(function, forceinline=True, **options)


def inner_step(function: Callable[..., Any]) -> Any:
    """The same, but called: it is too large to be written out twice."""
    return numba.njit(function, **_UNWRAPPED)


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the number at this flat index of a contiguous array. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, as data
        return context.get_dummy_value()

    return types.void(array, index), emit


@_intrinsic
def pick(_: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other` with no branch, for a condition that cannot be predicted."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return one(types.boolean, one, one), emit


class _Notice(event.Listener):
    """Numba sends this event only when its cache has nothing."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("gpumod."):
            announce(COMPILING)

    def on_end(self, compilation: Any) -> None:
        pass


class _BetweenPasses(event.Listener):
    """A step can take seconds to compile, so Ctrl-C does not wait for the end of that."""

    def on_start(self, compiler_pass: Any) -> None:
        heed_ctrl_c()

    def on_end(self, compiler_pass: Any) -> None:
        pass


event.register("numba:compile", _Notice())
event.register("numba:run_pass", _BetweenPasses())
