"""A command's outputs, which appear together or not at all."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np

from gpumod.backend import CPU
from gpumod.cli.signals import guarded_outputs
from gpumod.cli.terminal import as_json
from gpumod.io import Outputs, check_outputs, write_table
from gpumod.io.write.output import is_stream
from gpumod.results.nested import CommunityTree
from gpumod.results.quoting import visible
from gpumod.results.result import Result

SUMMARY_SUFFIXES = (".json",)

# Writes one output to a path, and returns how many names it escaped.
Writer: TypeAlias = Callable[[str, Outputs], int]


class NotConverged(Exception):
    """The eigensolver stopped short, so there is no result."""


def table(columns: Mapping[str, Any], unused_id: int | None = None) -> Writer:
    def write(path: str, outputs: Outputs) -> int:
        on_screen = is_stream(path) and sys.stdout and sys.stdout.isatty()
        shown = {name: _printable(cells) if on_screen else cells for name, cells in columns.items()}
        return write_table(path, shown, outputs=outputs, unused_id=unused_id)

    return write


def _printable(cells: Any) -> np.ndarray:
    cells = CPU.asarray(cells)
    return cells if cells.dtype.kind in "iuf" else np.array(list(map(visible, cells)), object)


def content(data: bytes) -> Writer:
    def write(path: str, outputs: Outputs) -> int:
        with outputs.open(path) as stream:
            stream.write(data)
        return 0

    return write


def graph_file(result: Result) -> Writer:
    def write(path: str, outputs: Outputs) -> int:
        result.write_graph(path, outputs=outputs)
        return 0

    return write


def community_table(tree: CommunityTree) -> Writer:
    def write(path: str, outputs: Outputs) -> int:
        tree.write(path, outputs=outputs)
        return 0

    return write


def json_file(facts: Mapping[str, Any]) -> Writer:
    return content(f"{as_json(facts)}\n".encode())


def publish(*wanted: tuple[str | None, Writer]) -> dict[str, str]:
    """Write each output that has a path, and return the log's rows about them.

    Pipes come last, since they cannot be taken back. A reader that leaves early costs no file.
    """
    asked = [(path, write) for path, write in wanted if path is not None]
    escaped = 0
    with guarded_outputs() as outputs:
        for path, write in sorted(asked, key=lambda output: is_stream(output[0])):
            with suppress(BrokenPipeError):
                escaped += write(path, outputs)
    escapes = (
        f"{escaped:,} name{'s' * (escaped != 1)} that a spreadsheet would run as a formula; "
        ".tsv and .parquet keep names as they are"
    )
    files = ", ".join(path for path, _ in asked if not is_stream(path))
    return {"wrote": files, "escaped": escapes if escaped else ""}


def withhold(summary: str | None, facts: Mapping[str, Any], source: str) -> NoReturn:
    """End a run that did not converge. It leaves only its summary, and replaces no result."""
    message = "not converged, so no result was written"
    if summary is not None:
        if not is_stream(summary) and Path(summary).exists():
            summary = str(Path(summary).with_suffix(".unconverged.json"))
            check_outputs([(summary, SUMMARY_SUFFIXES)], [source])
        publish((summary, json_file(facts)))
        message += f"; the run's summary is in {summary}"
    raise NotConverged(message)
