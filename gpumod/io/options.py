"""The settings that say how input is read, and how messages name them."""

from dataclasses import dataclass
from typing import TypeAlias

from gpumod.errors import InputError, check_integer

# A column's name, or its position counted from 1.
Column: TypeAlias = str | int

# The delimiter that stands for any run of spaces and tabs.
SPACES = " "

DELIMITER_NAMES = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": SPACES}


def option(name: str, value: object = None) -> str:
    """A setting as both Python and the command spell it, such as "weight=3 (--weight 3)"."""
    flag = name.replace("_", "-")
    if value is None:
        return f"{name} (--{flag})"
    if isinstance(value, bool):
        return f"{name}={value} (--{'' if value else 'no-'}{flag})"
    return f"{name}={value!r} (--{flag} {value if str(value).isalnum() else repr(value)})"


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


@dataclass(frozen=True)
class EdgeOptions:
    """Which columns or attributes make the edges, and what becomes of the weights."""

    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    ignore_weights: bool = False
    log_weights: bool = False

    def __post_init__(self) -> None:
        if self.ignore_weights and self.log_weights:
            both = f"{option('ignore_weights')} or {option('log_weights')}"
            raise InputError(f"choose {both}, not both")

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse settings that would have no effect on this kind of input."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{option(name)} does not apply to {kind}: leave it out")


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
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError(f"header must be True, False or None; got {self.header!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ','; got {self.decimal!r}")
        if self.delimiter is not None:
            mark = {**DELIMITER_NAMES, "\\t": "\t"}.get(self.delimiter, self.delimiter)
            if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
                raise InputError(
                    f"{option('delimiter')} must be one punctuation mark or one of "
                    f"{', '.join(DELIMITER_NAMES)}; got {self.delimiter!r}"
                )
            object.__setattr__(self, "delimiter", mark)
