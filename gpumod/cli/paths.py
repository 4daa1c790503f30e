"""Checks of a command's other inputs, which should not cost a long read of the graph first."""

from collections.abc import Collection, Sequence

from gpumod.errors import InputError
from gpumod.io import check_outputs
from gpumod.io.source import STANDARD, open_source
from gpumod.io.write.output import is_stream


def check_readable(flag: str, path: str, graph: str) -> None:
    if path == graph == STANDARD:
        raise InputError(f"only one of the graph and {flag} can come from standard input")
    if not is_stream(path):  # a look at a pipe would use up its start
        with open_source(path):
            pass


def check_init(
    path: str, graph: str, outputs: Sequence[tuple[str | None, Collection[str]]]
) -> None:
    """Only the first output may take the place of --init, and only by renaming a whole file."""
    check_readable("--init", path, graph)
    first = outputs[0][0]
    check_outputs(outputs if first is None or is_stream(first) else outputs[1:], [path])
