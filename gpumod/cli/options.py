"""The options that commands share. Each has the name that it has in Python."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from gpumod.backend import select_backend
from gpumod.graph import Graph
from gpumod.io import FORMATS, read_graph
from gpumod.runtime.progress import Phases

DEVICE_VARIABLE = "GPUMOD_DEVICE"


def panel(title: str) -> Callable[..., Any]:
    """Makes the options that the help lists under one title."""

    def option(help: str, *flags: str, metavar: str = " ", **more: Any) -> Any:
        return Option(*flags, help=help, metavar=metavar, rich_help_panel=title, **more)

    return option


general, writing, solving, reading = map(panel, ("Options", "Output", "Solver", "Reading"))


def either(choices: tuple[str, ...]) -> str:
    return f"{', '.join(choices[:-1])} or {choices[-1]}"


def _usable(device: str) -> str:
    if device != "dask":
        select_backend(device)  # so that a job with no GPU ends before it reads anything
    return device


Device = Annotated[
    str,
    general(
        "auto, cpu, cuda or cuda:N. Only auto ever falls back to the CPU.",
        "--device",
        metavar="DEVICE",
        envvar=DEVICE_VARIABLE,
        callback=_usable,
    ),
]
Seed = Annotated[int, general("The same seed gives the same answer on one device.", metavar="N")]
Quiet = Annotated[bool, general("Show no progress and no log.", "--quiet", "-q")]
MaxK = Annotated[int | None, general("The most clusters, if the graph decides.", metavar="K")]
Json = Annotated[bool, writing("Print everything, as JSON.", "--json")]
Summary = Annotated[
    str | None, writing("Write the run's figures as JSON.", "--summary", metavar="FILE.json")
]
Tol = Annotated[
    float | None, solving("The residual to reach, relative to the matrix's norm.", metavar="X")
]
MaxProducts = Annotated[int, solving("Give up after this many block products.", metavar="N")]


def table_output(what: str) -> Any:
    help = f"Write {what} as .csv, .tsv, either with .gz, or .parquet; - is standard output."
    return writing(help, "--output", "-o", metavar="FILE")


def column(help: str) -> Any:
    return reading(f"{help}, by name or by position from 1.", metavar="COLUMN")


@dataclass(frozen=True, kw_only=True)
class TextFile:
    """How a text table is laid out, where that cannot be worked out."""

    header: Annotated[bool | None, reading("Whether the first row names the columns.")] = None
    delimiter: Annotated[
        str | None, reading("One mark, or tab, comma, semicolon, pipe or space.", metavar="MARK")
    ] = None
    decimal: Annotated[str | None, reading("The decimal mark: '.' or ','.", metavar="MARK")] = None
    skip_lines: Annotated[int, reading("Lines to pass over at the top.", metavar="N")] = 0
    comments: Annotated[
        str | None, reading("The characters that begin a comment line.", metavar="MARKS")
    ] = None
    ignore_quotes: Annotated[
        bool, reading("Take quotation marks as part of the names.", "--ignore-quotes")
    ] = False


@dataclass(frozen=True, kw_only=True)
class GraphFile(TextFile):
    """The arguments of `read_graph`."""

    path: Annotated[
        str,
        Argument(metavar="FILE", help="A graph file, or a folder of parts; - is standard input."),
    ]
    format: Annotated[str | None, reading(f"{either(FORMATS)}.", metavar="NAME")] = None
    source: Annotated[str | None, column("One end of each edge")] = None
    target: Annotated[str | None, column("The other end")] = None
    weight: Annotated[str | None, column("The weights (or none)")] = None
    ignore_weights: Annotated[bool, reading("Count each pair once.", "--ignore-weights")] = False
    log_weights: Annotated[bool, reading("Take a weight w as log(1 + w).", "--log-weights")] = False
    bipartite: Annotated[
        bool | None, reading("Whether the two ends, or rows and columns, are two kinds of node.")
    ] = None
    geometric: Annotated[
        bool, reading("It links points to their neighbours, so look for shapes.", "--geometric")
    ] = False
    ids: Annotated[
        str | None,
        reading(
            "text keeps ids as written; integer reads 2.0 as 2 and drops NULL.", metavar="KIND"
        ),
    ] = None

    def read(self, phases: Phases) -> Graph:
        with phases.phase("read"):
            return read_graph(**asdict(self))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer takes it: a parameter that is a dataclass gives way to its fields."""
    own = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in own.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @wraps(command)
    def flattened(**given: Any) -> None:
        for name, fields in groups.items():
            given[name] = own[name].annotation(**{field: given.pop(field) for field in fields})
        command(**given)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in groups.get(name, {name: own[name]}).values()
    ]
    # The help follows this order, and the options for reading are the least often needed.
    parameters.sort(key=lambda p: p.annotation.__metadata__[0].rich_help_panel == "Reading")
    flattened.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
