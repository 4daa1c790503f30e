"""A benchmark's parts: a workload gives one input to gpumod and its peers, a row for each."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpumod.backend import Backend

ROOT = Path(__file__).resolve().parents[1]

Row = dict[str, Any]  # as it is written to JSON
Setting = Mapping[str, Any]

# Inside the context, gives the most bytes that were held at once beyond those held on entry.
Meter = Callable[[], AbstractContextManager[Callable[[], int]]]


@dataclass(frozen=True)
class Case:
    """Where an input is made, and how large."""

    backend: Backend
    scale: float = 1.0
    folder: Path | None = None  # for files; removed afterwards
    store: Path | None = None  # for inputs that later rows of the run may use again


@dataclass(frozen=True)
class Trial:
    """One program, ready to run on one input. Only `call` is timed."""

    call: Callable[..., Any]  # of a `Phases` and a setting's keywords
    assess: Callable[[Any], Row]  # the figures of what `call` returned
    # Each ladder runs from the least effort to the most, and is climbed until the residual is
    # within `tolerance`. The quickest setting that gets there is the one timed.
    ladders: Sequence[Sequence[Setting]] = (({},),)
    tolerance: float = math.inf
    meter: Meter | None = None  # for memory that the device's own meter cannot see


@dataclass(frozen=True)
class Program:
    """gpumod in some form, or a peer."""

    prepare: Callable[[Any], Trial]  # of the workload's input
    needs: str | None = None  # a module that may not be installed
    runs_on: str | None = None  # "cpu" or "cuda", if it cannot follow the run's device
    only_on_cpu: bool = False  # it is left out of a run on a GPU


@dataclass(frozen=True)
class Workload:
    # The input has `size` (a few words) and `nbytes`, and perhaps `edges` or `floor_bytes`.
    make: Callable[[Case], Any]
    programs: Mapping[str, Program] = field(repr=False)
    on_cpu: bool = False  # whatever the run's device
    file: Path | None = None  # data that may be missing
    needs: str | None = None  # a module that makes the input, and may not be installed


def is_ours(program: str) -> bool:
    return program.startswith("gpumod")
