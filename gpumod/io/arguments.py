"""The settings that say how input is read, and the messages that name them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeAlias

from gpumod.errors import InputError, check_choice, check_integer
from gpumod.graph.edges import Weighing

# A column's name, or its position counted from 1.
Column: TypeAlias = str | int

# Names a row in a message, such as "line 7 of edges.tsv".
Locate: TypeAlias = Callable[[int], str]

IN_MEMORY: Locate = "the row at position {}".format

# The delimiter that stands for any run of spaces and tabs.
SPACES = " "

DELIMITER_NAMES = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": SPACES}

# Where the graph that is being read will be clustered, if that is known.
JOB_DEVICE: ContextVar[str | None] = ContextVar("job_device", default=None)


@contextmanager
def to_be_clustered(device: str) -> Iterator[None]:
    """A file that states its size is refused if the whole job cannot fit, not only its reading."""
    token = JOB_DEVICE.set(device)
    try:
        yield
    finally:
        JOB_DEVICE.reset(token)


def refusal(cause: str, remedy: str) -> InputError:
    """In the remedy, `weight=3` is spelled for Python and the command: weight=3 (--weight 3)."""

    def spelled(setting: re.Match[str]) -> str:
        (name, value), flag = setting.groups(), setting[1].replace("_", "-")
        if value is None:
            return f"{name} (--{flag})"
        if value in ("True", "False"):
            return f"{name}={value} (--{'no-' * (value == 'False')}{flag})"
        word = value if value.isalnum() else repr(value)
        return f"{name}={value if value.isdigit() else repr(value)} (--{flag} {word})"

    return InputError(f"{cause}: " + re.sub(r"`(\w+)(?:=([^`]*))?`", spelled, remedy))


def shown(value: object) -> str:
    """A piece of the user's text for a message: short, quoted, and with no control character."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listed(values: list[str]) -> str:
    return ", ".join(map(shown, values[:12])) + ", …" * (len(values) > 12)


def one_line(error: BaseException) -> str:
    """A library's complaint, which may quote the file, made fit for a message."""
    text = str(error).partition("\n")[0][:160] or type(error).__name__
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _check_flag(name: str, value: object) -> None:
    if value is not None and not isinstance(value, bool):
        raise InputError(f"{name} must be True, False or None; got {value!r}")


@dataclass(frozen=True)
class EdgeOptions:
    """Which columns or attributes make the edges, and what becomes of the ids and weights."""

    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    ignore_weights: bool = False
    log_weights: bool = False
    bipartite: bool | None = None
    ids: str | None = None

    def __post_init__(self) -> None:
        _check_flag("bipartite", self.bipartite)
        check_choice("ids", self.ids or "text", ("text", "integer"))
        if self.ignore_weights and self.log_weights:
            raise refusal("these exclude each other", "set `ignore_weights` or `log_weights`")

    @property
    def weighted(self) -> bool:
        return not self.ignore_weights and self.weight != "none"

    @property
    def weighing(self) -> Weighing:
        return Weighing(self.ignore_weights, self.log_weights)

    def allow(self, kind: str, *names: str) -> None:
        """Refuse any setting but these that would have no effect on this kind of input."""
        for name in ("source", "target", "weight", "bipartite", "ids"):
            if name not in names and all(getattr(self, name) is not x for x in (None, False)):
                raise refusal(f"{name} does not apply to {kind}", f"leave out `{name}`")


@dataclass(frozen=True)
class TextOptions:
    """How a text table is laid out. What is None is worked out from the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    comments: str | None = None
    skip_lines: int = 0
    ignore_quotes: bool = False

    def __post_init__(self) -> None:
        check_integer("skip_lines", self.skip_lines, 0)
        _check_flag("header", self.header)
        if self.decimal not in (None, ".", ","):
            raise refusal(f"{self.decimal!r} is no decimal mark", "set `decimal` to '.' or ','")
        if self.delimiter is not None:
            mark = {**DELIMITER_NAMES, "\\t": "\t"}.get(self.delimiter, self.delimiter)
            if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
                marks = f"one punctuation mark or one of {', '.join(DELIMITER_NAMES)}"
                raise refusal(f"{mark!r} cannot part fields", f"set `delimiter` to {marks}")
            object.__setattr__(self, "delimiter", mark)
