"""What is installed, and what it can run on."""

import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Annotated

import typer

from gpumod.backend import CPU
from gpumod.backend.selection import backend_to_check, describe_devices
from gpumod.cli.options import DEVICE_VARIABLE, general
from gpumod.cli.terminal import aligned, complain, show
from gpumod.results.quoting import visible
from gpumod.runtime.resources import usable_cores

_DISTRIBUTION = "gpumod-cluster"
_LIBRARIES = "numpy scipy numba pyarrow networkx pandas scikit-learn faiss-cpu matplotlib jinja2"


def show_version(asked: bool) -> None:
    if asked:
        show(f"gpumod {version(_DISTRIBUTION)}")
        raise typer.Exit


def info(
    check: Annotated[
        bool, general("Run every kernel against the reference, and fail on a mismatch.", "--check")
    ] = False,
    # Not the other commands' option, which refuses an unusable GPU before anything is listed.
    device: Annotated[
        str,
        general(
            "What to check: auto, cpu, cuda or cuda:N. auto takes the GPU if there is one.",
            "--device",
            metavar="DEVICE",
            envvar=DEVICE_VARIABLE,
        ),
    ] = "auto",
) -> None:
    """List the libraries and the GPUs, or say why no GPU can be used."""
    facts = {
        "gpumod": version(_DISTRIBUTION),
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{name: _installed(name) for name in _LIBRARIES.split()},
        "device": f"{device} by default",
        "cpu": f"{usable_cores()} cores, {CPU.free_memory() / 2**30:.1f} GiB free",
        **describe_devices(),
    }
    show("\n".join(map(visible, aligned(facts, indent=""))))
    if check:
        _check(device)


def _check(device: str) -> None:
    from gpumod.backend.checks import run_checks  # numpy.testing would slow every command

    backend, faults = backend_to_check(device), []
    show(f"\nChecking {backend.name} against the reference")
    for name, fault in run_checks(backend):
        show(visible(f"FAILED  {name}: {fault}" if fault else f"ok      {name}"))
        faults.append(bool(fault))
    if any(faults):
        complain("error", f"{sum(faults)} of {len(faults)} checks failed on {backend.name}")
        raise typer.Exit(1)


def _installed(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"
