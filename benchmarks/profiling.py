"""Where a call's time on a GPU goes, by kernel. It needs no profiler: CUDA events time each launch.

python -m benchmarks profiling planted-1m league/road-fla
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import counting, meters, report, runner
from benchmarks.model import Case, Workload
from benchmarks.workloads import WORKLOADS
from gpumod.backend import Backend, select_backend
from gpumod.runtime.progress import Phases


def kernel_seconds(backend: Backend, call: Callable[[], object]) -> dict[str, list[float]]:
    """The time of each launch. If the GPU was idle, that includes the launcher's own."""
    cuda, events = backend.xp.cuda, defaultdict(list)

    def between_events(name: str, queue: Callable[[], None]) -> None:
        start, end = cuda.Event(), cuda.Event()
        start.record()
        queue()
        end.record()
        events[name].append((start, end))

    with counting.around_launches(between_events):
        call()
    meters.wait(backend)
    return {
        name: [cuda.get_elapsed_time(*pair) / 1e3 for pair in pairs]
        for name, pairs in events.items()
    }


def profile(workload: Workload, case: Case) -> str:
    """A table for gpumod's call on this workload, the costliest kernel first."""
    given = workload.make(case)
    trial = workload.programs["gpumod"].prepare(given)

    def call() -> object:
        return trial.call(Phases(), **trial.ladders[0][0])

    call()  # compiles
    whole = meters.timed(case.backend, call)[0]
    kernels = sorted(kernel_seconds(case.backend, call).items(), key=lambda item: -sum(item[1]))
    lines = [
        f"{given.size}: {report.duration(whole)}. What the kernels leave is CuPy's and the host's.",
        "",
        "| kernel | launches | time | longest | of the call |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, times in kernels:
        spent = " | ".join(map(report.duration, (sum(times), max(times))))
        lines.append(f"| {name} | {len(times):,} | {spent} | {sum(times) / whole:.1%} |")
    return "\n".join(lines)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks profiling", description=__doc__)
    names = [name for name, workload in WORKLOADS.items() if not workload.on_cpu]
    parser.add_argument("workloads", nargs="+", choices=names, metavar="WORKLOAD")
    parser.add_argument("--scale", type=float, default=1.0, help="of generated inputs")
    asked, backend = parser.parse_args(arguments), select_backend("cuda")
    for name in asked.workloads:
        workload = WORKLOADS[name]
        reason = runner.obstacle(workload, workload.programs["gpumod"], backend.name)
        with TemporaryDirectory() as folder, backend.active():
            table = reason or profile(workload, Case(backend, asked.scale, Path(folder)))
        print(f"## {name}\n\n{table}\n", flush=True)
    return 0
