"""One row: warm up, find the entrant's best setting, watch its memory, then time it."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import meters
from benchmarks.model import Case, Entrant, Row, Setting, Trial, Workload
from gpumod.backend import CPU, Backend, select_backend
from gpumod.progress import Phases

# A quick call is repeated for this long in each sample, so that the wait at its end is negligible.
_SAMPLE_SECONDS = 0.02

# A solver that stops on a float32 residual may be this far over it in float64.
_ROUNDING = 1.01


@dataclass(frozen=True)
class Options:
    device: str = "cpu"
    scale: float = 1.0
    repeats: int = 5
    timeout: float = 300.0  # seconds, for any one step and for all the repeats together


def measure(workload: Workload, entrant: Entrant, options: Options, folder: Path) -> Iterator[Row]:
    """The row's fields, as each becomes known. If it is cut short, those so far still hold."""
    home = CPU if workload.on_cpu else select_backend(options.device)
    backend = CPU if entrant.runs_on == "cpu" else home
    with home.active(), warnings.catch_warnings(action="ignore"):
        given = workload.make(Case(home, options.scale, folder))
        trial = entrant.prepare(given)
        yield {
            "size": given.size,
            "input_bytes": given.nbytes,
            "floor_bytes": getattr(given, "floor_bytes", None),
            "device": backend.name,
            "hardware": meters.hardware(backend),
            "versions": meters.versions(),
        }
        best: Row = {}
        for best in _tuned(trial, backend):
            yield best
        call = partial(_call, trial, backend, best["setting"])

        with trial.meter() if trial.meter else meters.peak_memory(backend) as peak:
            warm = meters.timed(backend, call)[0]
            yield {"peak_bytes": peak()}

        calls, times, phases = math.ceil(_SAMPLE_SECONDS / warm), [], []
        while len(times) < options.repeats and sum(times) < options.timeout:
            seconds, (output, timings) = meters.timed(backend, call, calls)
            times.append(seconds)
            phases.append(timings)
            by_phase = {name: median(each[name] for each in phases) for name in timings}
            yield {"seconds": median(times), "times": times, "phases": by_phase}
        yield _figures(trial, output)  # a peer need not give the same answer twice


def _call(trial: Trial, backend: Backend, setting: Setting) -> tuple[Any, dict[str, float]]:
    phases = Phases()
    phases.wait = partial(meters.wait, backend)
    return trial.call(phases, **setting), phases.timings


def _tuned(trial: Trial, backend: Backend) -> Iterator[Row]:
    """The best attempt so far, after each: the quickest accurate one, or else the most accurate."""
    attempts: list[Row] = []
    for ladder in trial.ladders:
        for setting in ladder:
            try:
                attempt = _attempt(trial, backend, setting)
                if not attempts:
                    first = attempt["seconds"]
                    if len(trial.ladders) > 1:  # compiling must not count against this ladder
                        attempt = _attempt(trial, backend, setting)
            except Exception as error:  # a solver may break down at one setting only
                failure = error
                continue
            attempts.append(attempt)
            yield min(attempts, key=_rank) | {"first_seconds": first}
            if attempt["accurate"]:
                break
    if not attempts:
        raise failure


def _attempt(trial: Trial, backend: Backend, setting: Setting) -> Row:
    seconds, (output, _) = meters.timed(backend, partial(_call, trial, backend, setting))
    return {"setting": dict(setting), "seconds": seconds, **_figures(trial, output)}


def _figures(trial: Trial, output: Any) -> Row:
    figures = trial.assess(output)
    if broken := [name for name, value in figures.items() if not math.isfinite(value)]:
        raise FloatingPointError(f"its {broken[0]} is not finite")
    return figures | {"accurate": figures.get("residual", 0) <= _ROUNDING * trial.tolerance}


def _rank(attempt: Row) -> tuple[float, float]:
    return 0 if attempt["accurate"] else attempt["residual"], attempt["seconds"]
