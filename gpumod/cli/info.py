"""What is installed, and what it can run on."""

import os
import platform
from importlib.metadata import PackageNotFoundError, version

import typer

from gpumod.backend import CPU
from gpumod.backend.devices import describe_devices
from gpumod.cli.options import DEVICE_VARIABLE
from gpumod.cli.terminal import aligned, show
from gpumod.report.quoting import visible

_DISTRIBUTION = "gpumod-cluster"
_LIBRARIES = "numpy scipy pyarrow networkx pandas scikit-learn matplotlib jinja2"


def show_version(asked: bool) -> None:
    if asked:
        show(f"gpumod {version(_DISTRIBUTION)}")
        raise typer.Exit


def info() -> None:
    """List the libraries and the GPUs, or say why no GPU can be used."""
    facts = {
        "gpumod": version(_DISTRIBUTION),
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{name: _installed(name) for name in _LIBRARIES.split()},
        "device": f"{os.environ.get(DEVICE_VARIABLE) or 'auto'} by default",
        "cpu": f"{os.cpu_count()} cores, {CPU.free_memory() / 2**30:.1f} GiB free",
        **describe_devices(),
    }
    show("\n".join(map(visible, aligned(facts, indent=""))))


def _installed(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"
