"""What a command says. Text is printed plain, never as markup, with hidden characters spelled."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpumod.results.quoting import visible
from gpumod.runtime.progress import Listener, listening


def show(text: object) -> None:
    """A command's answer, on standard output."""
    print(text, flush=True)


def tell(quiet: bool, lines: Iterable[str]) -> None:
    """A command's log of its work, on standard error."""
    if not quiet:
        print(*map(visible, lines), sep="\n", file=sys.stderr)


def complain(kind: str, message: object) -> None:
    tell(False, [f"gpumod: {kind}: {message}"])


def aligned(rows: Mapping[str, object], indent: str = "  ") -> list[str]:
    """Names and values in the columns of a result's log, without the rows that are empty."""
    width = max(11, *map(len, rows))
    return [f"{indent}{name:<{width}} {text}" for name, text in rows.items() if text]


def as_json(facts: Mapping[str, Any]) -> str:
    return json.dumps(facts, indent=2)


@contextmanager
def progress(quiet: bool) -> Iterator[Listener | None]:
    """One display for all the phases of a command."""
    with listening(not quiet) as listener:
        if listener and sys.stderr.isatty():
            from rich.console import Console

            Console(stderr=True).show_cursor()  # a signal would leave it hidden for good
        yield listener
