"""What gpumod raises and warns of, and the checks that every entry point shares."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """The graph, a file or a setting cannot be used. The message says what to change."""


class ConvergenceWarning(UserWarning):
    """The eigensolver stopped short of its tolerance, so the result may be poor."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a setting that is not one of its choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def check_integer(name: str, value: object, least: int) -> int:
    """Return a setting as an int, or refuse it if it is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}")
    return int(value)
