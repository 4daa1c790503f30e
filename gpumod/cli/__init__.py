"""The `gpumod` command. docs/cli.md is its manual."""

import gc
import os
import sys
import warnings
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from gpumod.cli import clustering, generated, info, nested, samples
from gpumod.cli.options import general, with_groups
from gpumod.cli.publishing import NotConverged
from gpumod.cli.signals import stop_at_once
from gpumod.cli.terminal import complain
from gpumod.errors import InputError, InsufficientMemory
from gpumod.io.source import STANDARD

FAILED, BAD_INPUT, NOT_CONVERGED = 1, 2, 3

app = typer.Typer(
    help="Cluster large sparse graphs on a GPU by penalized modularity.",
    epilog="Exit status: 0 done, 2 bad input or usage, 3 not converged, 1 anything else.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    clustering.cluster,
    nested.nest,
    clustering.diagnose,
    clustering.score,
    samples.mca,
    generated.generate,
    generated.demo,
    info.info,
):
    app.command()(with_groups(command))


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, general("Show the version.", "--version", callback=info.show_version)
    ] = False,
) -> None:
    pass


class _WithoutPandas:
    """No command needs pandas, but Arrow loads it if it can, which adds half to the start-up."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the gpumod command runs without pandas", name=name)


def _fill_closed_streams() -> None:
    """No file may take a closed stream's number. Standard output stays None, and is refused."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    sys.stdin = sys.stdin or os.fdopen(number, closefd=False)
    sys.stderr = sys.stderr or os.fdopen(number, "w", errors="ignore", closefd=False)


def main() -> None:
    """The entry point, which has the process to itself."""
    stop_at_once()
    _fill_closed_streams()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error already is
    sys.meta_path.insert(0, _WithoutPandas())
    # Arrow's own allocator claims 1 GiB of address space at once, and keeps what NumPy could reuse.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # On a read-only root with no volume, kernels are compiled on each run rather than not at all.
    cache = os.environ.get("CUPY_CACHE_DIR")
    if cache and Path(cache).is_dir() and not os.access(cache, os.W_OK):
        os.environ.setdefault("CUPY_CACHE_IN_MEMORY", "1")
    try:
        run()
    finally:
        # Every write was flushed. What one that failed left behind would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        gc.freeze()  # or Python would search all that it has loaded for garbage, as it exits


def run() -> None:
    """Run the command in `sys.argv` and exit. A fault that was foreseen gets no traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: complain("warning", message)
            app(prog_name="gpumod")
    except InputError as error:
        _fail(BAD_INPUT, error)
    except NotConverged as error:
        _fail(NOT_CONVERGED, error)
    except (InsufficientMemory, ModuleNotFoundError) as error:
        _fail(FAILED, error)
    except MemoryError:
        _fail(FAILED, "the host ran out of memory: give the job more, or use a smaller input")
    except OSError as error:
        name = "standard output" if error.filename == STANDARD else error.filename
        _fail(FAILED, f"{name}: {error.strerror}" if name else error)


def _fail(status: int, message: object) -> NoReturn:
    complain("error", message)
    sys.exit(status)
