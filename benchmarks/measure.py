"""One row: warm up, find the program's best setting, watch its memory, then time it."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import counting, meters
from benchmarks.model import Case, Row, Setting, Trial, Workload, is_ours
from benchmarks.shares import shares
from gpumod.backend import CPU, Backend, select_backend
from gpumod.backend.host import COMPILED_WORK
from gpumod.runtime.progress import Phases
from gpumod.runtime.resources import usable_cores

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


def measure(
    workload: Workload,
    name: str,
    options: Options,
    folder: Path | None = None,
    store: Path | None = None,
) -> Iterator[Row]:
    """The fields of one program's row, as each becomes known."""
    program = workload.programs[name]
    home = CPU if workload.on_cpu else select_backend(options.device)
    backend = CPU if program.runs_on == "cpu" else home
    with home.active(), warnings.catch_warnings(action="ignore"):
        given = workload.make(Case(home, options.scale, folder, store))
        trial = program.prepare(given)
        yield {
            "size": given.size,
            "input_bytes": given.nbytes,
            **{key: getattr(given, key) for key in ("edges", "floor_bytes") if hasattr(given, key)},
            "device": backend.name,
            "cores": usable_cores(),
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

        # A trial with a meter of its own works where this process cannot count.
        if is_ours(name) and not backend.on_host and not trial.meter:
            with counting.counted(backend) as counts:
                trial.call(Phases(), **best["setting"])
            yield counts
        # Under this size Numba is never loaded, and there is only one thread.
        elif is_ours(name) and not trial.meter and 2 * getattr(given, "edges", 0) >= COMPILED_WORK:
            with shares() as figures:
                call()
            yield figures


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
    within = figures.get("residual", 0) <= _ROUNDING * trial.tolerance
    return figures | {"accurate": within and figures.get("converged", True)}


def _rank(attempt: Row) -> tuple[float, float]:
    return 0 if attempt["accurate"] else attempt.get("residual", math.inf), attempt["seconds"]
