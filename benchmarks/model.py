"""What a benchmark is made of: a workload gives one input to several entrants, a row for each."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpumod.backend import Backend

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


@dataclass(frozen=True)
class Trial:
    """One entrant, ready to run on one input. Only `call` is timed."""

    call: Callable[..., Any]  # of a `Phases` and a setting's keywords
    assess: Callable[[Any], Row]  # the figures of what `call` returned
    # Each ladder runs from the least effort to the most, and is climbed until the residual is
    # within `tolerance`. The quickest setting that gets there is the one timed.
    ladders: Sequence[Sequence[Setting]] = (({},),)
    tolerance: float = math.inf
    meter: Meter | None = None  # for memory that the device's own meter cannot see


@dataclass(frozen=True)
class Entrant:
    prepare: Callable[[Any], Trial]  # of the workload's input
    needs: str | None = None  # a module that may not be installed
    runs_on: str | None = None  # "cpu" or "cuda", if it cannot follow the run's device


@dataclass(frozen=True)
class Workload:
    # The input has `size` (a few words) and `nbytes`, and a kernel's has `floor_bytes` too.
    make: Callable[[Case], Any]
    entrants: Mapping[str, Entrant] = field(repr=False)
    on_cpu: bool = False  # whatever the run's device
    file: Path | None = None  # data that may be missing


def is_ours(entrant: str) -> bool:
    return entrant.startswith("gpumod")
