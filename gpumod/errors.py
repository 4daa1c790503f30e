"""What gpumod raises and warns of, and the checks that every entry point shares."""

import inspect
from collections.abc import Collection
from importlib import import_module
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The graph, a file or a setting cannot be used. The message says what to change.

    Examples:
        >>> import gpumod
        >>> gpumod.cluster([[0, 1], [1, 0]], 0)
        Traceback (most recent call last):
        gpumod.errors.InputError: k must be a whole number of at least 1; got 0
    """


class InsufficientMemory(MemoryError):
    """The job does not fit its device. The message says what it needs and what to change.

    Examples:
        >>> import gpumod
        >>> gpumod.datasets.planted_partition(10**9, 2, mean_degree=10**6)
        Traceback (most recent call last):
        gpumod.errors.InsufficientMemory: not enough memory on cpu: the job needs ...
    """


class ConvergenceWarning(UserWarning):
    """The eigensolver stopped short of its tolerance, so the result may be poor.

    Examples:
        >>> import gpumod
        >>> graph, _ = gpumod.datasets.planted_partition(600, 3)
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=gpumod.ConvergenceWarning):
        ...     gpumod.cluster(graph, 9, method="normalized", max_products=1).converged
        False
    """


def callers_depth() -> int:
    """The `stacklevel` at which a warning names the code that called gpumod."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("gpumod."):
        frame, depth = frame.f_back, depth + 1
    return depth


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a setting that is not one of its choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def check_integer(name: str, value: object, least: int) -> int:
    """Return a setting as an int, or refuse it if it is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}")
    return int(value)


def require_extra(module: str, extra: str) -> Any:
    """Import an optional package, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {error.name}: run pip install ".[{extra}]" in the gpumod checkout',
            name=error.name,
        ) from None
