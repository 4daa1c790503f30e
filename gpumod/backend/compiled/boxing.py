"""Handing a step's results to Python without running any Python code.

A signal that arrives during a step is acted on by the first Python code that runs after it. Numba
runs some as it boxes a result, to unpickle the class of an array or of a named tuple, and does not
expect that to fail. Ctrl-C would then end in a `SystemError` or a crash. Here those classes are
constants of the compiled function, so the signal is acted on once the step has returned.
"""

from typing import Any

from numba.core import types
from numba.core.compiler import Compiler
from numba.core.cpu import CPUContext
from numba.core.pythonapi import PythonAPI


class Pipeline(Compiler):
    """Numba's own. It has a copy of the context to itself, so no one else's code is affected."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.state.targetctx.__class__ = _Context


class _Context(CPUContext):
    def get_python_api(self, builder: Any) -> PythonAPI:
        return _Api(self, builder)


class _Api(PythonAPI):
    def from_native_return(self, typ: Any, val: Any, env_manager: Any) -> Any:
        return _Boxer(self, env_manager).from_native_value(typ, val, env_manager)


class _Boxer(PythonAPI):
    """Numba asks for an object as `unserialize(serialize_object(it))`, and gets a constant."""

    def __init__(self, api: PythonAPI, constants: Any) -> None:
        super().__init__(api.context, api.builder)
        self._constants = constants

    def serialize_object(self, obj: Any) -> Any:
        return self._constants.read_const(self._constants.add_const(obj))

    def unserialize(self, structptr: Any) -> Any:
        self.incref(structptr)
        return structptr

    def from_native_value(self, typ: Any, val: Any, env_manager: Any = None) -> Any:
        if not isinstance(typ, types.NamedTuple | types.NamedUniTuple):
            return super().from_native_value(typ, val, env_manager)
        # A named tuple's own constructor is Python code, which only calls that of `tuple`.
        items = super().from_native_value(types.Tuple(typ.types), val, env_manager)
        new, kind = map(self.serialize_object, (tuple.__new__, typ.instance_class))
        named = self.call_function_objargs(new, [kind, items])
        self.decref(items)
        return named
